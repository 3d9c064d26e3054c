"""Scores from reports alone, so that a checkpoint and a server are measured by the same code."""
