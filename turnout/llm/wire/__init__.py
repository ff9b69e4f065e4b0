"""Speaks to model servers through pydantic-ai. Slow to import, so it is loaded on first use."""
