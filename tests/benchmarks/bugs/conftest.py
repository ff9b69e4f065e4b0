from tests.sandboxes import sandbox  # noqa: F401
