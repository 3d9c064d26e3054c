"""Load tests, the regression gate built on them, and the benchmark against peers."""
