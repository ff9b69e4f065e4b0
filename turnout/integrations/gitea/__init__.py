"""Gitea, as a tracker and as a code host."""
