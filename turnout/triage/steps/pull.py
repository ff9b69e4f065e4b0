from turnout.core.db.base import now
from turnout.core.errors import Refused
from turnout.integrations.github.client import DraftsUnavailable, PullRequest
from turnout.llm.ledger import usage_of
from turnout.triage.attempt import Attempt, stored
from turnout.triage.pull_text import pull_body, pull_title
from turnout.triage.records import Pull


async def open_draft(attempt: Attempt) -> str:
    run = attempt.run
    if run.mode != "live":
        return (
            "Nothing to open in a dry run"
            if run.mode == "dry_run"
            else "Nothing to open for a local repository"
        )
    if run.pull_request is None:
        pull = await _find_or_open(attempt)
        await attempt.save(
            pull_request=Pull(number=pull.number, url=pull.url, draft=pull.draft),
            pull_state="open",
            pull_checked_at=now(),
        )
    return stored(run.pull_request).url


async def _find_or_open(attempt: Attempt) -> PullRequest:
    run, github = attempt.run, await attempt.github()
    name, branch = attempt.repository.full_name, stored(run.branch)
    for pull in await github.pulls_from(name, branch):
        if pull.state == "open":
            return pull
        if run.marker in pull.body:
            raise Refused(f"Somebody closed pull request {pull.number} before the run had finished.")
    async with attempt.db.read() as session:
        body = pull_body(run, await usage_of(session, attempt.account.calls))

    async def open_pull(*, draft: bool) -> PullRequest:
        base, title = stored(run.base_branch), pull_title(run)
        return await attempt.write(
            lambda: github.open_pull(name, branch=branch, base=base, title=title, body=body, draft=draft)
        )

    try:
        return await open_pull(draft=True)
    except DraftsUnavailable as error:
        if not attempt.options.allow_non_draft:
            raise Refused(
                f"{error} Set the repository's allow_non_draft option to open an ordinary one."
            ) from None
        return await open_pull(draft=False)
