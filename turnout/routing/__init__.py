"""Deciding where a request goes."""
