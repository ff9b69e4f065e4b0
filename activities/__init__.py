"""Adapters from Temporal to the library."""
