"""A small CPU baseline judge."""
