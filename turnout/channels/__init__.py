"""Conversations and triage notices in a channel such as Slack."""
