"""Simulate and film the example rollouts with MuJoCo."""
