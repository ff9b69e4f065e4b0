from turnout.core.errors import Refused
from turnout.core.roles.code_host import DraftsUnavailable, NewPull, PullRequest
from turnout.llm.ledger import usage_of
from turnout.triage.attempt import Attempt
from turnout.triage.following.tables import FollowedPull
from turnout.triage.pull_text import pull_body, pull_title
from turnout.triage.records import Pull
from turnout.triage.stages import Fixed


async def open_draft(attempt: Attempt, fixed: Fixed) -> str:
    if attempt.run.pull_request:
        return attempt.run.pull_request.url
    if not fixed.branch:
        return "Nothing to open, since nothing was pushed"
    if not (pull := await _find_or_open(attempt, fixed, fixed.branch)):
        return "Nothing to open: the repository has no pull requests"
    run = attempt.run
    followed = FollowedPull(
        id=run.id,
        workspace_id=run.workspace_id,
        repository=run.repository_name.lower(),
        number=pull.number,
        head_commit=run.head_commit,
    )
    async with attempt.db.write() as session:
        await session.merge(followed)
    await attempt.save(
        pull_request=Pull(number=pull.number, url=pull.url, draft=pull.draft),
        pull_state="open",
    )
    return pull.url


async def _find_or_open(attempt: Attempt, fixed: Fixed, branch: str) -> PullRequest | None:
    run, host = attempt.run, await attempt.host()
    for pull in await host.pulls_from(branch):
        if pull.state == "open":
            return pull
        if run.marker in pull.body:
            raise Refused(f"Somebody closed pull request {pull.number} before the run had finished.")
    async with attempt.db.read() as session:
        usage = await usage_of(session, attempt.account.calls)
    can_close = run.repository and await attempt.roles.is_on_trackers_site(run, run.repository)
    new = NewPull(
        branch=branch,
        base=fixed.base_branch,
        title=pull_title(fixed),
        body=pull_body(run, fixed, usage),
        draft=True,
        closes=fixed.ticket.key if can_close else None,
    )
    try:
        return await attempt.write(lambda: host.open_pull(new))
    except DraftsUnavailable as error:
        if not run.options.allow_non_draft:
            raise Refused(
                f"{error} Set the repository's allow_non_draft option to open an ordinary one."
            ) from None
        return await attempt.write(lambda: host.open_pull(new.model_copy(update={"draft": False})))
