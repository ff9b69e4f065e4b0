"""Local servers that behave like the outside services, for the demo and the tests."""
