"""Intervals, policy comparisons and the judge audit."""
