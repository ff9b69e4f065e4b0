"""Calls to other people's servers: each has a deadline and a cap on its reply, and can be cancelled."""
