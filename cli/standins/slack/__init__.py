"""Slack's Web API, Events API and Socket Mode, for the demo and the tests."""
