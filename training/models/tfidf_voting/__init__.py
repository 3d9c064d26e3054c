"""The fusion paper's baseline for titles: TF-IDF, and a vote of three linear classifiers."""
