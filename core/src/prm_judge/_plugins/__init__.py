"""Find and load plugins."""
