"""`make bench`: Platewise against its peers, and its other ways in, as Markdown tables."""
