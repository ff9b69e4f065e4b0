"""One module per step. Each takes the attempt and its stage, stores what it made, and returns a summary."""
