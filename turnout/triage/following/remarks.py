"""Whose remarks count, and what they ask for."""

from collections.abc import Sequence

from turnout.core.db.base import now
from turnout.core.redaction import redact_code
from turnout.core.roles.reviews import Author, Remark, Reviews
from turnout.core.storable import storable
from turnout.sandbox.process import shorten
from turnout.triage.command_text import SIGNATURE, command_in
from turnout.triage.following.followed import Followed, cut_short
from turnout.triage.following.records import Memory
from turnout.triage.following.tables import FollowedPull

MAX_REMARK_BYTES = 8000
MAX_HUNK_CHARS = 1000

STOPPED = 'Turnout has stopped following this pull request. To go on, comment "/turnout follow".'
COMMANDS = 'On a pull request, the commands are "/turnout revise", "/turnout stop" and "/turnout follow".'


async def hear(followed: Followed, reviews: Reviews, remarks: Sequence[Remark], own_login: str) -> None:
    """Take in the remarks that are new. Each is judged once, so an edit starts nothing."""
    seen = set(followed.pull.memory.seen)
    if not (new := [each for each in remarks if each.key not in seen]):
        return
    authors = {each.author.id: each.author for each in new if each.author and not SIGNATURE.search(each.body)}
    objections = {id: await _why_not(followed, reviews, each, own_login) for id, each in authors.items()}
    async with followed.editing() as session:
        pull = followed.pull
        pull.changed_at = now()
        for remark in new:
            if remark.key in pull.memory.seen:
                continue
            pull.memory.seen.append(remark.key)
            if not remark.author or SIGNATURE.search(remark.body):
                continue
            if why := objections[remark.author.id]:
                if remark.verdict == "requests_changes" or command_in(remark.body):
                    pull.memory.ignore(f"{remark.author.login} {why}.")
            elif _take(followed, remark, remark.author) == "stop":
                await cut_short(session, pull.id, "dropped", f"{remark.author.login} stopped it.")


def stop(pull: FollowedPull, key: str) -> None:
    if pull.following != "stopped":
        pull.memory.notify(f"stop{key}", STOPPED)
    pull.following, pull.memory.asked_by = "stopped", None


def ask(pull: FollowedPull) -> None:
    """A person's word switches the following on, and has a conflict that was given up tried again."""
    memory = pull.memory
    pull.following, memory.asked_by = "on", "person"
    memory.merge_tried = memory.unmergeable_at = None


async def still_open(
    memory: Memory, reviews: Reviews, number: int, remarks: Sequence[Remark]
) -> list[Remark]:
    """As they read now, without those that were deleted or resolved."""
    listed = {each.key: each for each in remarks}
    has_threads = any(each.thread for each in memory.open_remarks)
    resolved = await reviews.resolved_threads(number) if has_threads else set()
    current = [
        _as_stored(listed[each.key]) if each.key in listed else each
        for each in memory.open_remarks
        if each.thread not in resolved and (each.key in listed or each.key not in memory.seen)  # or a hint
    ]
    return [each for each in current if each.body]


async def _why_not(followed: Followed, reviews: Reviews, author: Author, own_login: str) -> str | None:
    if author.login == own_login:
        return (
            None if followed.options.own_account_counts else "is Turnout's own account (own_account_counts)"
        )
    if author.is_bot:
        return None if _is_listed(followed, author) else "is a bot that is not listed (review_bots)"
    return None if await reviews.can_write(author) else "cannot write to the repository"


def _is_listed(followed: Followed, author: Author) -> bool:
    listed = {
        each.casefold().removeprefix("@").removesuffix("[bot]") for each in followed.options.review_bots
    }
    return bool({author.id, author.login.casefold().removesuffix("[bot]")} & listed)


def _take(followed: Followed, remark: Remark, author: Author) -> str | None:
    """Gives the command that the remark holds."""
    pull, memory = followed.pull, followed.pull.memory
    word = _word_in(remark.body)
    is_bot = author.is_bot or _is_listed(followed, author)  # Gitea does not tell bots from people
    if word == "stop":
        stop(pull, remark.key)
    elif word == "follow":
        if not is_bot:
            pull.following = "on"
            memory.notify(f"follow{remark.key}", "Turnout is following this pull request.")
    elif word not in (None, "revise"):
        memory.notify("commands", COMMANDS)
    else:
        stored = _as_stored(
            remark.model_copy(update={"author": author.model_copy(update={"is_bot": is_bot})})
        )
        is_repeat = _is_repeat(followed, stored)
        if stored.body and not is_repeat and remark.verdict != "approves":
            memory.open_remarks.append(stored)
        if is_repeat and not _unclaimed(followed):
            return word
        if word and not is_bot:
            ask(pull)
        elif (word or remark.verdict == "requests_changes") and pull.following == "on":
            memory.asked_by = memory.asked_by or "bot" if is_bot else "person"
    return word


def _word_in(body: str) -> str | None:
    word, _ = command_in(body) or (None, "")
    return "revise" if word == "retry" or _is_question(body) else word


def _is_question(body: str) -> bool:
    """Such as "/turnout why is this needed?"."""
    word, rest = command_in(body) or ("", "")
    return word not in ("revise", "retry", "stop", "follow") and "?" in rest


def _as_stored(remark: Remark) -> Remark:
    command = None if _is_question(remark.body) else command_in(remark.body)
    body = shorten(redact_code(storable(command[1] if command else remark.body)), MAX_REMARK_BYTES).strip()
    hunk = redact_code(storable(remark.hunk))[-MAX_HUNK_CHARS:]
    return remark.model_copy(update={"body": body, "hunk": hunk})


def _is_repeat(followed: Followed, remark: Remark) -> bool:
    """The same words in the same place as a remark that is open, or was the last to be answered."""
    last = [each for each in followed.revisions if each.cause == "review"][-1:]
    earlier = [*followed.pull.memory.open_remarks, *(each for revision in last for each in revision.remarks)]
    if not remark.body:  # a bare request, while one is being worked on
        return bool(followed.under_way and followed.under_way.cause == "review")
    return any(
        (each.body, each.path, each.line) == (remark.body, remark.path, remark.line) for each in earlier
    )


def _unclaimed(followed: Followed) -> bool:
    """Whether a remark is open, and no revision is working on it."""
    claimed = {each.key for each in followed.under_way.remarks} if followed.under_way else set()
    return any(each.key not in claimed for each in followed.pull.memory.open_remarks)
