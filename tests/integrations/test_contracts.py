"""What features rely on in every tracker and every code host. `make live` runs these on a user's own."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest
from pydantic import TypeAdapter

from cli.demo import project
from cli.demo.world import stand_ins
from tests.forges import forge_of
from tests.in_memory import MemoryHost, MemoryTracker
from tests.sandboxes import commit
from turnout.code.git import Remote
from turnout.core.db.base import now
from turnout.core.errors import NotFound
from turnout.core.roles.code_host import NewPull
from turnout.core.roles.comment import Comment, Paragraph
from turnout.core.settings import Settings
from turnout.integrations.local.host import LocalRepository
from turnout.integrations.local.tracker import TicketFile
from turnout.services import AnyCredentials
from turnout.triage.dry_run import DryHost, DryTracker
from turnout.triage.records import Ticket

SETTINGS = Settings(allow_private_addresses=True)
SUMMARY, DESCRIPTION = "Shares lose a cent: één", "It happens with three payers."
PATCH = "diff --git a/NEW b/NEW\nnew file mode 100644\n--- /dev/null\n+++ b/NEW\n@@ -0,0 +1 @@\n+New\n"

credentials_of = TypeAdapter(AnyCredentials).validate_python


@dataclass
class Played:
    role: object
    writes: bool = True
    key: str = ""
    missing_key: str = ""
    summary: str = SUMMARY
    status: str = "in review"
    branch: str = "fix/one"


@pytest.fixture
async def sites(gitea, tmp_path):
    """Opens a site on demand."""
    async with AsyncExitStack() as stack:
        world = stack.enter_context(stand_ins(tmp_path / "sites"))
        yield world, lambda kind: stack.enter_async_context(forge_of(kind, gitea, world.github))


@pytest.fixture(params=["jira", "github", "gitea", "file", "dry run", "memory"])
async def tracker(request, sites):
    (world, open_forge), kind = sites, request.param
    if kind == "file":
        return Played(
            TicketFile(Ticket(key="bug", summary=SUMMARY, description=DESCRIPTION)), False, "bug", "x"
        )
    if kind == "memory":
        role = MemoryTracker()
        return Played(role, True, role.file(SUMMARY, DESCRIPTION), "x")
    if kind == "jira":
        site = {"base_url": world.jira.url, "email": world.jira.email, "api_token": world.jira.token}
        role = credentials_of({"kind": "jira"} | site).tracker(SETTINGS)
        return Played(role, True, world.jira.add_issue(SUMMARY, DESCRIPTION).key, "PILOT-999")
    forge = await open_forge("github" if kind == "dry run" else kind)
    role, key = (
        credentials_of(forge.credentials).tracker(SETTINGS),
        await forge.file(title=SUMMARY, body=DESCRIPTION),
    )
    return Played(
        DryTracker(role) if kind == "dry run" else role, kind != "dry run", forge.key(key), forge.key(999)
    )


@pytest.fixture(params=["github", "gitea", "folder", "dry run", "memory"])
async def host(request, sites, tmp_path):
    (_, open_forge), kind = sites, request.param
    if kind in ("folder", "memory"):
        path = str(commit(tmp_path / "repo", project.FILES))
        return Played(LocalRepository(path), False) if kind == "folder" else Played(MemoryHost(path))
    forge = await open_forge("github" if kind == "dry run" else kind)
    role = credentials_of(forge.credentials).host(SETTINGS, forge.name)
    return Played(DryHost(role), False) if kind == "dry run" else Played(role)


async def test_a_ticket_is_read_as_it_was_written_and_a_missing_one_is_not_found(tracker):
    issue = await tracker.role.issue(tracker.key)
    assert (issue.key, issue.summary, issue.description) == (tracker.key, tracker.summary, DESCRIPTION)
    with pytest.raises(NotFound):
        await tracker.role.issue(tracker.missing_key)


async def test_our_comments_come_back_in_order_signed_and_as_ours_however_long(tracker):
    role, key = tracker.role, tracker.key
    for text, signature in (("First", "turnout-ab12-plan"), ("Long " * 30_000, "turnout-ab12-outcome")):
        await role.add_comment(key, Comment([Paragraph(text)], signature), internal=False)

    comments, me = await role.comments(key), await role.myself()
    signed = [(each.author.id, "ab12-plan" in each.body, "ab12-outcome" in each.body) for each in comments]
    assert signed == [(me.id, True, False), (me.id, False, True)] * tracker.writes
    assert len({each.id for each in comments}) == len(comments)


async def test_linking_and_moving_can_be_repeated_and_change_no_text(tracker):
    for _ in range(2):
        await tracker.role.link(tracker.key, url="https://host.test/pulls/1", title="Pull request 1")
        await tracker.role.move_to(tracker.key, tracker.status)
    issue = await tracker.role.issue(tracker.key)
    assert (issue.summary, await tracker.role.comments(tracker.key)) == (tracker.summary, [])


async def test_a_pull_request_is_opened_once_closed_and_still_found_without_its_branch(host):
    role, access = host.role, await host.role.access()
    await role.require_push()
    remote = Remote(access.url, token=access.token)
    base = await remote.default_branch()
    async with remote.checkout(await remote.head_of(base), files=False) as checkout:
        head = await checkout.commit(PATCH, "Add a file", at=now())
        if not access.read_only:
            await checkout.push(host.branch)
    new = NewPull(
        branch=host.branch, base=base, title="Long " * 99, body="Long " * 30_000 + "\nEnd", draft=True
    )
    first, again = await role.open_pull(new), await role.open_pull(new)
    if not host.writes:
        assert (first, await role.pulls_from(host.branch)) == (None, [])
        return

    assert (again.number, first.draft, first.state, first.merged) == (first.number, True, "open", False)
    assert (await role.pull(first.number)).body.endswith("End")
    assert await role.pulls_from(f"{host.branch}-other") == []
    for _ in range(2):
        await role.close_pull(first.number)
    assert await remote.delete_branch(host.branch, expected=head)
    assert [(each.number, each.state) for each in await role.pulls_from(host.branch)] == [
        (first.number, "closed")
    ]
