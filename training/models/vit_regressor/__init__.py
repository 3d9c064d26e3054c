"""A ViT that regresses the totals from one photo, and the CNNs that its paper compares."""
