"""A state-informed judge behind an OpenAI-compatible endpoint."""
