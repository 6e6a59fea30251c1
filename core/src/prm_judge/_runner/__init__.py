"""Get a raw trace for each case."""
