"""Where requests can go: agents and workflows."""
