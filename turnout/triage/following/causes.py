"""Whether a pull request needs a revision, and whether it may have one."""

from collections.abc import Sequence
from itertools import takewhile

from turnout.code.branches import conflicts_between
from turnout.core.db.base import now
from turnout.core.redaction import redact
from turnout.core.roles.reviews import Check, PullStatus, Remark, Reviews
from turnout.triage.following.checks import checks_to_mend
from turnout.triage.following.followed import Followed
from turnout.triage.following.remarks import still_open
from turnout.triage.following.tables import Revision
from turnout.triage.gates import why_halted

MAX_REMARKS = 50  # in one revision. The rest wait for the next
MAX_UNATTENDED = 3  # revisions in a row that only bots and checks asked for
MAX_WHY_CHARS = 200

NOTHING_OPEN = (
    'There is no open remark to work on. Say what to change, as in "/turnout revise use a constant".'
)


async def for_review(followed: Followed, reviews: Reviews, remarks: Sequence[Remark]) -> Revision | None:
    memory = followed.pull.memory
    if not memory.asked_by:
        return None
    known = {each.key for each in memory.open_remarks}
    current = await still_open(followed, reviews, remarks)
    async with followed.editing():
        memory = followed.pull.memory
        memory.open_remarks = [*current, *(each for each in memory.open_remarks if each.key not in known)]
    if not (taken := memory.open_remarks[:MAX_REMARKS]):
        return None
    names = ", ".join(dict.fromkeys(each.author.login for each in taken if each.author))
    why = f"{len(taken)} remark{'s' * (len(taken) > 1)} by {names}"
    return Revision(cause="review", why=why, remarks=taken)


async def for_conflict(followed: Followed, status: PullStatus) -> Revision | None:
    """Git decides, since Gitea calls no draft mergeable and GitHub often does not know yet."""
    memory, head = followed.pull.memory, status.head_commit
    if status.merges_cleanly or memory.unmergeable_at == head:
        return None
    remote = await followed.attempt.remote()
    base = await remote.head_of(status.base_branch)
    if not base or memory.merge_tried == (head, base) or await remote.head_of(followed.branch) != head:
        return None
    if await conflicts_between(remote, head, base):
        return Revision(cause="conflict", why=f"a conflict with {status.base_branch}")
    async with followed.editing():
        followed.pull.memory.merge_tried = (head, base)
    return None


async def for_checks(
    followed: Followed, reviews: Reviews, status: PullStatus, checks: Sequence[Check]
) -> Revision | None:
    if not (
        failed := await checks_to_mend(followed, reviews, checks, status.head_commit, status.base_branch)
    ):
        return None
    if await (await followed.attempt.remote()).head_of(followed.branch) != status.head_commit:
        return None  # the host has not caught up with a push, so these are an older commit's
    why = f"the failed check{'s' * (len(failed) > 1)} {', '.join(each.name for each in failed)}"
    return Revision(cause="checks", why=why, checks=failed, parent_commit=status.head_commit)


async def say_if_idle(followed: Followed) -> None:
    """Answers a request for a revision when there is nothing to revise."""
    if followed.pull.memory.asked_by:
        async with followed.editing():
            if not (memory := followed.pull.memory).open_remarks:
                memory.asked_by = None
                memory.notify(f"nothing{len(followed.revisions)}", NOTHING_OPEN)


async def begin(followed: Followed, revision: Revision, head: str) -> None:
    """Store the revision, unless it must wait or a cap is reached."""
    revision.by_person = followed.pull.memory.asked_by == "person"
    cap = await _cap_reached(followed, revision)
    async with followed.editing() as session:
        pull, memory, number = followed.pull, followed.pull.memory, len(followed.revisions) + 1
        if pull.following != "on":
            return
        if cap:
            pull.following, memory.asked_by = "handed_over", None
            memory.notify(f"cap{number}{'asked' * revision.by_person}", hand_over(cap))
            return
        assert followed.repository, "a pull request without one is switched off"
        pull.waiting_for = await why_halted(session, followed.repository)
        if pull.waiting_for:
            memory.notify(f"wait{number}", f"Revision {number} is waiting for: {pull.waiting_for}.")
            return
        revision.workspace_id, revision.run_id, revision.number = pull.workspace_id, pull.id, number
        revision.why, pull.changed_at = redact(revision.why)[:MAX_WHY_CHARS], now()
        memory.checks_tried_at |= {each.name: head for each in revision.checks or ()}
        if memory.asked_by:
            if len(memory.open_remarks) == len(revision.remarks or ()):
                memory.asked_by = None
            memory.notify(f"ack{number}", f"Working on revision {number}, for {revision.why}.")
        session.add(revision)
    followed.revisions.append(revision)


def hand_over(cap: str) -> str:
    return f'Turnout hands this pull request over to you. {cap} To have it go on, comment "/turnout revise".'


async def spending_cap_reached(followed: Followed) -> str | None:
    cap, spent = followed.options.max_revisions_usd, await followed.spent_on_revisions()
    if spent.cost_usd < cap:
        return None
    return f"Its revisions have cost ${spent.cost_usd:.2f}, of ${cap:g}: raise max_revisions_usd first."


async def _cap_reached(followed: Followed, wanted: Revision) -> str | None:
    if len(followed.revisions) >= (cap := followed.options.max_revisions):
        return f"It has had {cap} revision{'s' * (cap != 1)}, which is the cap: raise max_revisions first."
    unattended = takewhile(lambda each: not each.by_person, reversed([*followed.revisions, wanted]))
    if wanted.cause != "conflict" and sum(each.cause != "conflict" for each in unattended) > MAX_UNATTENDED:
        return (
            f"Only bots and checks asked for the last {MAX_UNATTENDED} revisions, and they ask for another."
        )
    return await spending_cap_reached(followed)
