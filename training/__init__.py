"""Data sets, models, recipes, the training loop and evaluation."""
