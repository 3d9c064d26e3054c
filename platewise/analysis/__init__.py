"""From what PlateNet saw and what the user knows to a report. NumPy only."""
