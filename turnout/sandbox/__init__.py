"""Runs untrusted commands with no network, no credentials and no host files, within caps."""

from turnout.sandbox.find import NoSandbox, find_sandbox
from turnout.sandbox.protocol import CHECKOUT, Cap, Limits, Mount, Result, Sandbox

__all__ = ["CHECKOUT", "Cap", "Limits", "Mount", "NoSandbox", "Result", "Sandbox", "find_sandbox"]
