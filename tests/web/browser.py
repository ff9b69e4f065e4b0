"""Chromium, and tabs in it that notice console errors and accessibility faults."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import async_playwright, expect

from turnout.core.settings import Settings

AXE = "axe-core@4.14.1"
# The headless shell is the same engine without the browser's own windows, which are costly to open.
CHROMIUM = shutil.which(
    os.environ.get("TURNOUT_TEST_CHROMIUM") or shutil.which("chromium-headless-shell") or "chromium"
)
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
MARKUP = "<img src=/static/logo.svg id=injected>"

expect.set_options(timeout=40_000)  # only ends a test that would hang


@asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


def axe_source():
    cached = Settings().cache_dir / f"{AXE}.js"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
            subprocess.run(
                ["npm", "pack", "--silent", AXE], cwd=folder, check=True, stdout=subprocess.DEVNULL
            )
            with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
                (script := Path(folder, "axe.js")).write_bytes(
                    package.extractfile("package/axe.min.js").read()
                )
            script.replace(cached)
    return cached.read_text()


_TOO_SMALL_TO_TOUCH = """() => [...document.querySelectorAll("a, button, input, select, textarea, summary")]
    .map((each) => each.type === "checkbox" ? each.closest("label") : each)
    .filter((each) => each.checkVisibility() && !each.matches(".skip"))
    .filter((each) => getComputedStyle(each).display !== "inline") // a link in a sentence
    .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 44)
    .map((each) => each.outerHTML.slice(0, 200))"""
_WAY_TO = """(goal) => goal === document.activeElement ? null
    : goal.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING
    ? "Shift+Tab" : "Tab" """


class Tab:
    """Used with a mouse. A test that acts only through its methods also runs in a `KeyboardTab`."""

    viewport = DESKTOP

    def __init__(self, page):
        self.page, self.errors, self.expected = page, [], []
        self.main, self.text = page.locator("main"), page.get_by_text
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    @classmethod
    @asynccontextmanager
    async def opened(cls, browser, url, key=None, **options):
        async with await browser.new_context(
            **{"base_url": url, "viewport": cls.viewport} | options
        ) as context:
            if key:
                await context.request.post(
                    "/sign-in", data={"key": key}, headers={"X-Requested-With": "Turnout"}
                )
            tab = cls(await context.new_page())
            yield tab
            assert [each for each in tab.errors if not any(part in each for part in tab.expected)] == []

    def field(self, name):
        return self.main.locator(f"[name={name}]")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    async def activate(self, control):
        """A button, a link, a checkbox or a summary."""
        await control.click()

    async def type(self, field, text):
        await field.fill(text)

    async def choose(self, field, label):
        await field.select_option(label=label)

    async def press(self, name, *, confirm=False):
        await self.activate(self.button(name))
        if confirm:
            await self.activate(self.page.locator("#confirm .danger"))

    async def follow(self, name):
        await self.activate(self.main.get_by_role("link", name=name, exact=True))

    async def enter(self, **values):
        for name, value in values.items():
            field = self.field(name)
            is_list = await field.evaluate("field => field.tagName == 'SELECT'")
            await (self.choose if is_list else self.type)(field, value)

    async def fill(self, path, /, **values):
        await self.page.goto(path)
        await self.enter(**values)

    async def say(self, text):
        await self.button("Send").wait_for()
        await self.enter(content=text)
        await self.page.keyboard.press("Enter")

    async def is_told(self, field, mistake):
        """The field is marked, and described by these words."""
        await expect(field).to_have_attribute("aria-invalid", "true")
        await expect(field).to_have_accessible_description(re.compile(re.escape(mistake)))

    async def sees(self, text):
        await expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)
        await self.page.wait_for_load_state()

    async def is_sound(self):
        """No serious axe-core finding, sideways scrolling or small touch target. `MARKUP` has stayed text."""
        if not await self.page.evaluate("'axe' in window"):
            await self.page.evaluate(axe_source())
        found = await self.page.evaluate(
            "axe.run({resultTypes: ['violations'], preload: false}).then(results => results.violations)"
        )
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], self.page.url
        assert await self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        assert await self.page.locator("#injected").count() == 0, self.page.url
        if self.page.viewport_size == PHONE:
            assert await self.page.evaluate(_TOO_SMALL_TO_TOUCH) == [], self.page.url


class KeyboardTab(Tab):
    """At a phone's width, with the keyboard alone: whatever the Tab key cannot reach fails the test."""

    viewport = PHONE

    async def reach(self, control):
        await expect(control).to_be_visible()
        for _ in range(200):
            if not (key := await control.evaluate(_WAY_TO)):
                return
            await self.page.keyboard.press(key)
        raise AssertionError(f"The Tab key does not reach {control}")

    async def activate(self, control):
        await self.reach(control)
        await self.page.keyboard.press(
            "Space" if await control.get_attribute("type") == "checkbox" else "Enter"
        )

    async def type(self, field, text):
        await self.reach(field)
        await self.page.keyboard.press("ControlOrMeta+a")
        await (self.page.keyboard.insert_text(text) if text else self.page.keyboard.press("Delete"))

    async def choose(self, field, label):
        await self.reach(field)
        now, labels = await field.evaluate(
            "list => [list.selectedIndex, [...list.options].map((each) => each.label)]"
        )
        for _ in range(abs(steps := labels.index(label) - now)):
            await self.page.keyboard.press("ArrowDown" if steps > 0 else "ArrowUp")
        await self.page.keyboard.press("Tab")
