"""Deterministic Temporal code."""
