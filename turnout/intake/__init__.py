"""How requests come in: webhooks, API calls, the inbox and its relay."""
