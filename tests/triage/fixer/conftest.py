"""The fixer alone: real git and a real sandbox, a model that is a list of replies, and no server."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import pytest

from cli.demo import project
from cli.demo.script import PLAN
from tests.sandboxes import git
from turnout.code.git import Remote
from turnout.llm.messages import Abilities, Completion, ToolCall
from turnout.sandbox import Limits
from turnout.testbed import Bench, detect_projects
from turnout.triage.fixer.conversation import Model
from turnout.triage.fixer.fixer import Fixer
from turnout.triage.fixer.progress import Progress
from turnout.triage.fixer.prompt import Bug
from turnout.triage.fixer.work import Work
from turnout.triage.fixer.working_copy import WorkingCopy
from turnout.triage.records import Ticket
from turnout.triage.testbeds import Untestable


class Session:
    """A reply is a call, a list of calls, text, or an error to raise. The last one is repeated."""

    def __init__(self, folder, sandbox):
        self.folder, self.repository, self.sandbox = folder, folder / "repo", sandbox
        self.bug = Bug(Ticket(key="PILOT-1", summary=project.SUMMARY, description=project.DESCRIPTION))
        self.abilities = Abilities(context_tokens=100_000, reply_tokens=8000, sees_images=True)
        self.protected, self.held, self.max_steps, self.limits = [], [], 40, Limits(seconds=60)
        self.stored, self.requests, self.offered, self._ids = "{}", [], [], count()
        self.repository.mkdir()
        git(self.repository, "init", "--quiet")
        self.add(project.FILES)

    def add(self, files, message="Change"):
        for name, content in files.items():
            (self.repository / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / name).write_bytes(content.encode() if isinstance(content, str) else content)
        git(self.repository, "add", *files)
        git(self.repository, "commit", "--quiet", "--message", message)

    @property
    def progress(self):
        return Progress.model_validate_json(self.stored)

    @property
    def outputs(self):
        return [use.output for use in self.progress.tool_uses() if use.tool != "plan"]

    @property
    def heard(self):
        return "\n".join(message.content for request in self.requests for message in request)

    async def plan(self, *replies):
        async with self._fixer(replies) as fixer:
            await fixer.plan()
            await fixer.save()

    async def fix(self, *replies, plan=None):
        if not (plan or self.progress.plan):
            await self.plan(PLAN)
        async with self._fixer(replies) as fixer:
            await fixer.fix(plan or self.progress.plan)
        return self.progress

    def patched(self):
        """The repository's folder, with the final patch applied."""
        (self.folder / "fix.patch").write_bytes(self.progress.patch.encode())
        git(self.repository, "apply", "--whitespace=nowarn", self.folder / "fix.patch")
        return self.repository

    @asynccontextmanager
    async def _fixer(self, replies):
        left, progress, remote = list(replies), self.progress, Remote(str(self.repository))

        async def ask(messages, *, tools):
            self.requests.append(messages)
            self.offered.append([each.name for each in tools])
            return self._completion(left.pop(0) if len(left) > 1 else left[0])

        async def save():
            self.stored = progress.model_dump_json()

        async with AsyncExitStack() as stack:
            checkout = await stack.enter_async_context(remote.checkout(await remote.head_of("HEAD"), depth=9))
            bench, root = Untestable("There is no sandbox."), checkout.path
            if self.sandbox:
                options = {"cache": self.folder / "cache", "network": False, "limits": self.limits}
                prepared = Bench.prepare(self.sandbox, root, detect_projects(root, []), **options)
                bench = await stack.enter_async_context(prepared)
            copy = await WorkingCopy(checkout, self.protected, self.held).start(progress.patch, lent=())
            model = Model(ask, self.abilities, self.max_steps, 120)
            yield Fixer(model, self.bug, Work(progress, copy, bench, None, self.held), save)

    def _completion(self, reply):
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, Completion):
            return reply
        text, given = (reply, []) if isinstance(reply, str) else ("", reply)
        calls = [
            ToolCall(
                id=f"c{next(self._ids)}", name=name, arguments=a if isinstance(a, str) else json.dumps(a)
            )
            for name, a in ([given] if isinstance(given, tuple) else given)
        ]
        return Completion(text=text, tool_calls=calls, input_tokens=1, output_tokens=1, truncated=False)


@pytest.fixture
def reading(tmp_path):
    """Where nothing may run."""
    return Session(tmp_path, None)


@pytest.fixture
def running(tmp_path, sandbox):
    return Session(tmp_path, sandbox)
