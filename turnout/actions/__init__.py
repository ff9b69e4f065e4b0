"""What agents can do: platform actions and outside tools, how they are found, and how they are run."""
