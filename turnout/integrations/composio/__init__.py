"""Composio, which delivers triggers and outside tools."""
