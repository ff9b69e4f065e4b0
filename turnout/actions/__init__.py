"""The platform actions: what an agent can do with Turnout itself."""
