"""The serving steps as plain functions, and the thin adapters that run them."""
