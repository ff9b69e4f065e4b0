"""The demo past the draft: a review remark, the revision, the merge."""

import asyncio
from collections.abc import Callable

from cli.demo import project
from cli.demo.pull_page import DEVELOPER, Inline, PullPage
from cli.run_report import POLL_SECONDS, follow_revision, show_revision
from cli.terminal import Screen
from turnout.core.errors import Unavailable
from turnout.services import Services
from turnout.triage.views import RunView

WEBHOOK_SECONDS = 60


async def review_and_merge(screen: Screen, services: Services, run: RunView, page: PullPage) -> RunView:
    caller = await services.workspaces.operator_of(None)

    async def until(has_happened: Callable[[RunView], object]) -> RunView:
        for _ in range(int(WEBHOOK_SECONDS / POLL_SECONDS)):
            if has_happened(now := await services.runs.get(caller, run.id)):
                return now
            await asyncio.sleep(POLL_SECONDS)
        raise Unavailable(f"Turnout did not hear from the code host within {WEBHOOK_SECONDS} s.")

    screen.heading(f"{DEVELOPER} reviews the draft, and requests a change")
    await page.review("requests_changes", project.VERDICT, [Inline("billing/shares.py", 5, project.REMARK)])
    await until(lambda now: now.following and now.following.revisions)
    screen.say("  The review came by webhook, and Turnout began a revision.")
    revised = await follow_revision(screen, services, caller, run.id)
    for revision in revised.following.revisions if revised.following else ():
        show_revision(screen, revision)

    screen.heading(f"{DEVELOPER} merges it")
    await page.merge()
    merged = await until(lambda now: now.pull_state == "merged")
    assert merged.following
    await services.runner.wait_for(merged.following.workflow_id, WEBHOOK_SECONDS)
    return merged
