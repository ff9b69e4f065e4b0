"""Builds and runs Temporal workers."""
