"""`make live`: each part whose settings are there, against the user's own services. See docs/live.md."""

import argparse
import asyncio
import os
import secrets
import signal
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from cli.runtime.access import interruption
from tests.live.settings import Listening, SignInSettings
from tests.live.sign_in import sign_in
from tests.live.sites import FOLDER_VARIABLE, SITE_VARIABLE, SITES
from tests.live.sweep import Sweep
from turnout.core.errors import NotConfigured, Refused, TurnoutError
from turnout.core.settings import load_settings
from turnout.llm.choice import choose

PARTS = ("sign-in", *SITES, "model")  # first what needs a person, and last what costs money
PYTEST = (
    *("pytest", str(Path(__file__).with_name("contracts.py"))),
    *("--noconftest", "--verbose", "--no-header", "--tb=short", "--timeout=900"),
    *("--disable-plugin-autoload", "-p", "asyncio", "-p", "timeout", "-p", "no:cacheprovider"),
)
GRACE_SECONDS = 60


class NotSet(Exception):
    """The user has not asked for this part."""


class Run:
    def __init__(self, folder, fix_arguments):
        self._folder, self._fix_arguments = folder, fix_arguments
        self._settings = load_settings()
        self._secrets = self._settings.held_secrets

    def say(self, text):
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "[redacted]")
        with suppress(OSError):  # a closed terminal must not stop the cleaning up
            print(text, flush=True)

    async def parts(self, names):
        """The exit status."""
        outcomes = {}
        with interruption((signal.SIGINT, signal.SIGTERM, signal.SIGHUP)) as self._stop:
            for name in names:
                outcomes[name] = await self._outcome(name)
        self.say("")
        for name, (word, detail) in outcomes.items():
            self.say(f"{name:<9}{word:<9}{detail}")
        words = {word for word, _ in outcomes.values()}
        if self._stop.is_set():
            return 130
        if words == {"not run"}:
            self.say("\nNothing was run, since no part has its settings. See docs/live.md.")
        return int("failed" in words or "passed" not in words)

    async def _outcome(self, name):
        if self._stop.is_set():
            return "not run", "Interrupted."
        part = {"sign-in": self._sign_in, "model": self._model}.get(name) or partial(self._site, name)
        try:
            return "passed", await part()
        except NotSet as reason:
            return "not run", str(reason)
        except TurnoutError as error:
            return "failed", str(error)

    async def _sign_in(self):
        given = _if_set(SignInSettings.load)
        self.say(f"\n== Signing in at {given.issuer}")
        return await self._until_stopped(sign_in(given, Listening.load().port, self._folder, self.say))

    async def _site(self, name):
        site = _if_set(SITES[name], self._folder)
        self._secrets += site.given.secrets
        Listening.load()  # a mistake in these is told before anything is made
        self.say(f"\n== {site.name} at {site.given.url}. What is made there is named {site.tag}")
        await self._until_stopped(site.connect())
        sweep = Sweep()
        try:
            where = {SITE_VARIABLE: name, FOLDER_VARIABLE: str(self._folder)}
            status, last_line = await self._python(*PYTEST, variables=where)
        finally:
            self.say("Cleaning up...")
            await site.clean(sweep)
            self.say(str(sweep))
        detail = "Interrupted." if self._stop.is_set() else f"{last_line.strip('= ')}."
        if sweep.failures:
            raise Refused(f"{detail} Cleaning up failed: remove by hand what is named {site.tag}.")
        detail += f" Left behind: {len(sweep.kept) or 'nothing'}."
        if status:
            raise Refused(detail)
        return detail

    async def _model(self):
        try:
            choose(self._settings, None, "chat")
        except NotConfigured as error:
            raise NotSet(f"{error} Only the environment and .env count here.") from None
        self.say("\n== Your model")
        for command in (["benchmarks.tool_chat"], ["benchmarks.fix", *self._fix_arguments]):
            status, last_line = await self._python(*command)
            if status or self._stop.is_set():
                raise Refused("Interrupted." if self._stop.is_set() else last_line)
        return "It called a tool. The fix benchmark's figures are above."

    async def _until_stopped(self, work):
        task, stopping = asyncio.create_task(work), asyncio.create_task(self._stop.wait())
        await asyncio.wait([task, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        task.cancel()
        try:
            return await task
        except asyncio.CancelledError:
            raise Refused("Interrupted.") from None

    async def _python(self, *arguments, variables=None):
        """A module's exit status and last line. It has ended on return, so it makes nothing after a sweep."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-u", "-m", *arguments),
            env=os.environ | (variables or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C reaches it once, from here
            limit=2**24,
        )

        async def end_on_request():
            await self._stop.wait()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
                await asyncio.sleep(GRACE_SECONDS)
                os.killpg(process.pid, signal.SIGKILL)

        ending, last_line = asyncio.create_task(end_on_request()), ""
        async for raw in process.stdout:
            self.say(line := raw.decode(errors="replace").rstrip())
            last_line = line or last_line
        status = await process.wait()
        ending.cancel()
        return status, last_line


def _if_set(load, *arguments):
    try:
        return load(*arguments)
    except NotConfigured as error:
        raise NotSet(error) from None


def main():
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--parts", default="")
    own, fix_arguments = parser.parse_known_args()
    asked = own.parts.lower().replace(",", " ").split() or PARTS
    if unknown := [name for name in asked if name not in PARTS]:
        return f"There is no part {unknown[0]}. The parts are: {', '.join(PARTS)}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, f"turnout-live-{secrets.token_hex(4)}")
        folder.mkdir()
        try:
            return asyncio.run(Run(folder, fix_arguments).parts([name for name in PARTS if name in asked]))
        except TurnoutError as error:
            return str(error)


if __name__ == "__main__":
    sys.exit(main())
