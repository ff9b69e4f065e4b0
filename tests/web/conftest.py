import os
import shutil

import pytest

pytest.register_assert_rewrite("tests.web.browser")

from tests.web.browser import CHROMIUM, KeyboardTab, Tab, chromium  # noqa: E402


@pytest.fixture(scope="session")
async def browser():
    if not (CHROMIUM and shutil.which("npm")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "The web app's browser tests need npm, and chromium on PATH or in TURNOUT_TEST_CHROMIUM."
        )
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def tab(browser, one_team):
    """Signed in as the team's admin."""
    async with Tab.opened(browser, one_team.deployment.url, one_team.key) as tab:
        yield tab


@pytest.fixture
async def keyboard_tab(browser, one_team):
    """The same at a phone's width, with the keyboard alone."""
    async with KeyboardTab.opened(browser, one_team.deployment.url, one_team.key) as tab:
        yield tab


@pytest.fixture(params=[Tab, KeyboardTab], ids=["mouse", "keyboard-on-phone"])
async def each_tab(request, browser, one_team):
    """Runs the test in both ways."""
    async with request.param.opened(browser, one_team.deployment.url, one_team.key) as tab:
        yield tab
