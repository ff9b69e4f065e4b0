"""Conversations, and following a request as it is answered."""
