"""Installs a user's repository and runs its tests, in the sandbox."""

from turnout.testbed.bench import Bench
from turnout.testbed.detect import detect_projects
from turnout.testbed.project import Project
from turnout.testbed.registries import RegistryToken
from turnout.testbed.related import is_test_file, related_tests
from turnout.testbed.results import TestRun
from turnout.testbed.weakening import weakened_tests

__all__ = [
    "Bench",
    "Project",
    "RegistryToken",
    "TestRun",
    "detect_projects",
    "is_test_file",
    "related_tests",
    "weakened_tests",
]
