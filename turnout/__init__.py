"""Turnout as a library: everything but Temporal and the HTTP front door."""
