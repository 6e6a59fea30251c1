"""Helpers that the core shares with the project's own plugins, which pin its minor version.

It is private: other plugins must not import it.
"""
