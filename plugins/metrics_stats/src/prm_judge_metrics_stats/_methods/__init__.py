"""Statistical methods: arrays in and out. docs/reference/statistics.md has their formulas."""
