"""Whose remarks count, and what they ask for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from turnout.core.db.base import now
from turnout.core.errors import Refused
from turnout.core.redaction import redact_code
from turnout.core.roles.reviews import Author, Remark, Reviews
from turnout.core.storable import storable
from turnout.sandbox.process import shorten
from turnout.triage.command_text import SIGNATURE, command_in
from turnout.triage.following.followed import Followed, cut_short
from turnout.triage.following.tables import FollowedPull

MAX_REMARK_BYTES = 8000
MAX_HUNK_CHARS = 1000

STOPPED = 'Turnout has stopped following this pull request. To go on, comment "/turnout follow".'
COMMANDS = 'On a pull request, the commands are "/turnout revise", "/turnout stop" and "/turnout follow".'


@dataclass(frozen=True)
class _Request:
    """A request for a revision."""

    is_command: bool
    by_bot: bool
    is_repeat: bool


async def hear(followed: Followed, reviews: Reviews, remarks: Sequence[Remark], own_login: str) -> None:
    """Processes the new remarks. Each is handled once, so an edit starts nothing."""
    seen = set(followed.pull.memory.seen)
    if not (new := [each for each in remarks if each.key not in seen]):
        return
    authors = {each.author.id: each.author for each in new if each.author and not SIGNATURE.search(each.body)}
    objections = {id: await _why_not(followed, reviews, each, own_login) for id, each in authors.items()}
    held = await followed.attempt.held_secrets()
    async with followed.editing() as session:
        pull, requests = followed.pull, list[_Request]()
        pull.changed_at = now()
        for remark in (each for each in new if each.key not in pull.memory.seen):
            pull.memory.seen.append(remark.key)
            if not (author := remark.author) or SIGNATURE.search(remark.body):
                continue
            if why := objections[author.id]:
                if remark.verdict == "requests_changes" or command_in(remark.body):
                    pull.memory.ignore(f"{author.login} {why}.")
            elif _word_in(remark.body) == "stop":
                stop(pull, remark.key)
                requests.clear()
                await cut_short(session, pull.id, "dropped", f"{author.login} stopped it.")
            elif request := _take(followed, remark, author, held):
                requests.append(request)
        # Only now, since a review comes before its own comments on the code.
        for request in requests:
            _grant(followed, request)


def stop(pull: FollowedPull, key: str) -> None:
    if pull.following != "stopped":
        pull.memory.notify(f"stop{key}", STOPPED)
    pull.following, pull.memory.asked_by = "stopped", None


def ask(pull: FollowedPull) -> None:
    """A person's request turns following on, and retries whatever was given up."""
    memory = pull.memory
    pull.following, memory.asked_by = "on", "person"
    memory.checks_tried_at = {}
    memory.merge_tried = memory.unmergeable_at = None


async def still_open(followed: Followed, reviews: Reviews, remarks: Sequence[Remark]) -> list[Remark]:
    """As they read now, without those that were deleted or resolved."""
    memory, listed = followed.pull.memory, {each.key: each for each in remarks}
    has_threads = any(each.thread for each in memory.open_remarks)
    resolved = await reviews.resolved_threads(followed.pull.number) if has_threads else set()
    held = await followed.attempt.held_secrets()
    current = [
        _as_stored(listed[each.key], each.author, held) if each.key in listed else each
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
    try:
        return None if await reviews.can_write(author) else "cannot write to the repository"
    except Refused as refusal:  # it must not block the other remarks
        return f"is not known to have write access. {str(refusal).rstrip('.')}"


def _is_listed(followed: Followed, author: Author) -> bool:
    listed = {
        each.casefold().removeprefix("@").removesuffix("[bot]") for each in followed.options.review_bots
    }
    return bool({author.id, author.login.casefold().removesuffix("[bot]")} & listed)


def _take(followed: Followed, remark: Remark, author: Author, held: Collection[str]) -> _Request | None:
    pull, word = followed.pull, _word_in(remark.body)
    is_bot = author.is_bot or _is_listed(followed, author)  # Gitea does not tell bots from people
    if word == "follow":
        if not is_bot:
            pull.following = "on"
            pull.memory.notify(f"follow{remark.key}", "Turnout is following this pull request.")
        return None
    if word not in (None, "revise"):
        pull.memory.notify("commands", COMMANDS)
        return None
    stored = _as_stored(remark, author.model_copy(update={"is_bot": is_bot}), held)
    is_repeat = _is_repeat(followed, stored)
    if stored.body and not is_repeat and (word or remark.verdict != "approves"):
        pull.memory.open_remarks.append(stored)
    return _Request(bool(word), is_bot, is_repeat) if word or remark.verdict == "requests_changes" else None


def _grant(followed: Followed, request: _Request) -> None:
    pull, claimed = followed.pull, _being_answered(followed)
    if request.is_repeat and all(each.key in claimed for each in pull.memory.open_remarks):
        return
    if request.is_command and not request.by_bot:
        ask(pull)
    elif pull.following == "on":
        pull.memory.asked_by = (pull.memory.asked_by or "bot") if request.by_bot else "person"


def _word_in(body: str) -> str | None:
    word, _ = command_in(body) or (None, "")
    return "revise" if word == "retry" or _is_question(body) else word


def _is_question(body: str) -> bool:
    """Such as "/turnout why is this needed?"."""
    word, rest = command_in(body) or ("", "")
    return word not in ("revise", "retry", "stop", "follow") and "?" in rest


def _as_stored(remark: Remark, author: Author | None, held: Collection[str]) -> Remark:
    command = None if _is_question(remark.body) else command_in(remark.body)
    body = shorten(redact_code(storable(command[1] if command else remark.body), held), MAX_REMARK_BYTES)
    hunk = redact_code(storable(remark.hunk), held)[-MAX_HUNK_CHARS:]
    return remark.model_copy(update={"author": author, "body": body.strip(), "hunk": hunk})


def _is_repeat(followed: Followed, remark: Remark) -> bool:
    """The same words in the same place as a remark that is open, or was the last to be answered."""
    last = [each for each in followed.revisions if each.cause == "review"][-1:]
    earlier = [*followed.pull.memory.open_remarks, *(each for revision in last for each in revision.remarks)]
    if not remark.body:  # a bare request, while one is being worked on
        return bool(_being_answered(followed))
    return any(
        (each.body, each.path, each.line) == (remark.body, remark.path, remark.line) for each in earlier
    )


def _being_answered(followed: Followed) -> set[str]:
    revision = followed.under_way
    is_going_well = revision and revision.outcome in (None, "pushed", "answered")
    return {each.key for each in revision.remarks} if revision and is_going_well else set()
