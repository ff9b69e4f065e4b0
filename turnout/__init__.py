"""Turnout as a library: everything but Temporal and HTTP."""
