"""One module per step. Each takes the attempt, stores what it made, and returns a one-line summary."""
