"""Everything after the raw traces. `pipeline.analyse` has the order."""
