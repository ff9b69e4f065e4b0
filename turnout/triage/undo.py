from turnout.code.git import Remote
from turnout.triage.attempt import Attempt
from turnout.triage.records import Cleanup


async def undo_writes(attempt: Attempt) -> Cleanup:
    """Remove the pull request and branch that this attempt made, unless a person has built on them.

    It looks at what exists, not at what was recorded: a write can land and lose its reply.
    """
    run = attempt.run
    if not (run.branch and run.head_commit):
        return Cleanup()
    branch, head_commit, host = run.branch, run.head_commit, await attempt.host()
    remote, pulls = await Remote.on(host), await host.pulls_from(branch)
    ours = [pull for pull in pulls if run.marker in pull.body]
    still_open = [f"Kept pull request {pull.url}." for pull in pulls if pull.state == "open"]
    head = await remote.head_of(branch)

    if head not in (None, head_commit):
        return Cleanup(
            kept=[f"Kept the branch {branch}, because somebody else has pushed to it.", *still_open]
        )
    if any(pull.state == "open" and pull not in ours for pull in pulls):
        return Cleanup(
            kept=[f"Kept the branch {branch}, because somebody opened a pull request from it.", *still_open]
        )

    # The branch goes first: its deletion is the only write that fails if a person pushes meanwhile.
    if head is not None:
        await attempt.save(cleanup=Cleanup(undone=[f"Deleted the branch {branch}."]))
        if not await remote.delete_branch(branch, expected=head_commit):
            return Cleanup(
                kept=[f"Kept the branch {branch}, because somebody is working on it.", *still_open]
            )
    for pull in ours:
        if pull.state == "open":
            await host.close_pull(pull.number)
    closed = [f"Closed pull request {pull.url}." for pull in ours if not pull.merged]
    return Cleanup(undone=list(dict.fromkeys(run.cleanup.undone + closed)))
