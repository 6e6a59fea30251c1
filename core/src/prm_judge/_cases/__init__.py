"""From sources to the selected cases."""
