"""Clients of outside services. None retries: Temporal does."""
