"""Fit a profile to a place: its fixed camera from weighed plates, and its menu."""
