"""Chromium, and a tab in it that notices console errors and accessibility faults."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import async_playwright, expect

from turnout.core.settings import Settings

AXE = "axe-core@4.14.1"
CHROMIUM = shutil.which(os.environ.get("TURNOUT_TEST_CHROMIUM", "chromium"))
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


class Tab:
    def __init__(self, page):
        self.page, self.errors, self.expected = page, [], []
        self.main, self.text = page.locator("main"), page.get_by_text
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    @classmethod
    @asynccontextmanager
    async def opened(cls, browser, url, key=None, **options):
        async with await browser.new_context(**{"base_url": url, "viewport": DESKTOP} | options) as context:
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

    async def press(self, name, *, confirm=False):
        await self.button(name).click()
        if confirm:
            await self.page.locator("#confirm .danger").click()

    async def fill(self, path, /, **values):
        await self.page.goto(path)
        for name, value in values.items():
            field = self.field(name)
            is_list = await field.evaluate("field => field.tagName == 'SELECT'")
            await (field.select_option(label=value) if is_list else field.fill(value))

    async def say(self, text):
        await self.button("Send").wait_for()
        await self.field("content").fill(text)
        await self.field("content").press("Enter")

    async def sees(self, text):
        await expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)
        await self.page.wait_for_load_state()

    async def is_sound(self):
        """No serious axe-core finding, no sideways scrolling, and `MARKUP` has stayed text."""
        if not await self.page.evaluate("'axe' in window"):
            await self.page.evaluate(axe_source())
        found = await self.page.evaluate(
            "axe.run({resultTypes: ['violations'], preload: false}).then(results => results.violations)"
        )
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], self.page.url
        assert await self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        assert await self.page.locator("#injected").count() == 0, self.page.url
