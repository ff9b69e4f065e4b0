"""Read-only SQL on a workspace's own databases."""
