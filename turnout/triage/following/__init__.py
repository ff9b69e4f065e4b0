"""A pull request from its opening to its merge or close: looking at it, and revising it."""
