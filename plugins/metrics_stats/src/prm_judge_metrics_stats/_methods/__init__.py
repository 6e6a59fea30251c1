"""Statistical methods: arrays in and out. docs/statistics.md has their formulas and papers."""
