"""The fix loop: a model writes a failing test, then the fix, and Turnout checks both in the sandbox."""
