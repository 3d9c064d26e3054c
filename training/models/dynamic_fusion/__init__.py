"""The dish, from a photo and a caption joined by the entropy of the caption’s prediction."""
