"""`turnout demo`: the real product, between stand-ins for Jira, GitHub, Composio and the model."""
