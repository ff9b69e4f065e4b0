"""Slack, as a channel."""
