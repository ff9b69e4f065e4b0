from sqlalchemy import select

from turnout.code.git import Remote
from turnout.core.roles.code_host import PullRequest
from turnout.triage.attempt import Attempt
from turnout.triage.records import Cleanup
from turnout.triage.tables import Run


async def undo_writes(attempt: Attempt) -> Cleanup:
    """Remove the pull request and branch that this attempt made, unless a person has built on them.

    It checks what exists, not what was recorded: a write can take effect and lose its reply.
    """
    run = attempt.run
    if not (run.branch and run.head_commit):
        return Cleanup()
    branch, head_commit, host = run.branch, run.head_commit, await attempt.host()
    remote, pulls = await Remote.on(host), await host.pulls_from(branch)
    ours = [pull for pull in pulls if run.marker in pull.body]
    still_open = [f"Kept pull request {pull.url}." for pull in pulls if pull.state == "open"]
    head = await remote.head_of(branch)

    def kept(why: str) -> Cleanup:
        return Cleanup(kept=[f"Kept the branch {branch}, because {why}.", *still_open])

    def undone(*more: str) -> Cleanup:
        return Cleanup(undone=list(dict.fromkeys([*run.cleanup.undone, *more])))

    if head not in (None, head_commit):
        return kept("somebody else has pushed to it")
    if any(pull.state == "open" and pull not in ours for pull in pulls):
        return kept("somebody opened a pull request from it")
    if any((pull.state == "open" or pull.merged) and _closed(pull) in run.cleanup.undone for pull in ours):
        return kept("somebody reopened its pull request")
    if still_open and (heir := await _adopted_by(attempt)):
        return kept(f"attempt {heir} has taken over its pull request")

    # The branch goes first: its deletion is the only write that fails if a person pushes meanwhile.
    if head is not None:
        await attempt.save(cleanup=undone(f"Deleted the branch {branch}."))
        if not await remote.delete_branch(branch, expected=head_commit):
            return kept("somebody is working on it")
    for pull in ours:
        if pull.state == "open":
            await host.close_pull(pull.number)
    return undone(*(_closed(pull) for pull in ours if not pull.merged))


def _closed(pull: PullRequest) -> str:
    return f"Closed pull request {pull.url}."


async def _adopted_by(attempt: Attempt) -> int | None:
    run = attempt.run
    its_ticket = {"workspace_id": run.workspace_id, "site": run.site, "issue_key": run.issue_key}
    async with attempt.db.read() as session:
        return await session.scalar(select(Run.attempt).filter_by(**its_ticket, adopted_attempt=run.attempt))
