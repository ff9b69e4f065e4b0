"""What a revision says: in its commit, to each remark, and in the pull request's description."""

from textwrap import shorten

from turnout.core import markdown
from turnout.core.errors import Refused
from turnout.core.roles.comment import Block, Heading, Paragraph
from turnout.core.roles.reviews import Remark, Reviews
from turnout.llm.ledger import usage_of
from turnout.llm.tables import ModelCall
from turnout.triage.following.followed import Followed
from turnout.triage.following.tables import Revision
from turnout.triage.pull_text import pull_body, pull_title, withheld
from turnout.triage.stages import Fixed
from turnout.triage.tables import Run

QUOTE_CHARS = 120
SHORT_COMMIT = 10

_SUBJECTS = {
    "review": "Revise after review",
    "checks": "Mend the failed checks",
    "conflict": "Merge the base",
}


async def post(followed: Followed, revision: Revision) -> None:
    """Safe to repeat. The summary comment is posted last, so if it exists, all the rest is done."""
    reviews, number = await followed.reviews(), followed.pull.number
    posted = followed.posted(await reviews.remarks(number), await reviews.own_login())
    key, is_answered = f"revision{revision.number}", revision.outcome in ("pushed", "answered")
    if key in posted:
        return
    blocks = _summing_up(revision)
    if is_answered and revision.submission:  # whatever the model's replies claim
        blocks += [Paragraph(each, "Not done") for each in withheld(revision.submission)]
    for place, remark in enumerate(revision.remarks if is_answered else [], 1):
        reply = _reply_to(place, revision)
        if remark.kind != "inline":
            blocks.append(Paragraph(reply, _quoted(remark)))
        elif key + remark.key not in posted:
            async with followed.attempt.awaiting_answer():
                await reviews.reply(number, remark, followed.signed(key + remark.key, [Paragraph(reply)]))
    for write in (_describe, _ask_again) if is_answered else ():
        try:
            await write(followed, reviews, revision)
        except Refused as refusal:
            blocks.append(Paragraph(str(refusal), "Not done"))
    async with followed.attempt.awaiting_answer():
        await reviews.comment(number, followed.signed(key, blocks))


def commit_message(run: Run, revision: Revision) -> str:
    assert revision.submission
    subject = f"{run.issue_key}: {_SUBJECTS[revision.cause]}{' [skip ci]' * run.options.skip_ci}"
    why = markdown.defuse(f"For {revision.why}.\n\n{revision.submission.summary}")
    trailers = f"Turnout-Run: {run.marker}\nTurnout-Revision: {revision.number}"
    return f"{markdown.defuse(subject)}\n\n{why}\n\n{trailers}"


def gist(revision: Revision) -> str:
    """Its diff and proof, as short as a workflow's history needs them."""
    if not revision.proof:
        return "No change"
    lines = (revision.diff or "").split("\n")
    files = sum(each.startswith("diff --git ") for each in lines)
    added, removed = (sum(each[:1] == sign and each[:4] != sign * 3 + " " for each in lines) for sign in "+-")
    return f"{files} file{'s' * (files != 1)}, +{added} -{removed}, {revision.proof.status.replace('_', ' ')}"


def so_far(followed: Followed) -> str:
    """For the model: how the pull request describes itself, and what was asked for before."""
    pushed = [each for each in followed.revisions if each.outcome == "pushed"]
    submission = pushed[-1].submission if pushed else followed.run.submission
    asked = [f"- {shorten(remark.body, 300)}" for each in pushed for remark in each.remarks]
    described = [f"Title: {submission.title}", submission.summary] if submission else []
    return "\n".join([*described, *(["Earlier remarks, which were dealt with:", *asked] if asked else [])])


def _summing_up(revision: Revision) -> list[Block]:
    name, cause = f"Revision {revision.number}", Paragraph(f"{revision.why}.", "For")
    if revision.outcome == "pushed":
        assert revision.commit and revision.proof and revision.submission
        weakened = " ".join(revision.proof.weakened)
        return [
            Heading(f"{name} is pushed"),
            cause,
            Paragraph(f"{revision.commit[:SHORT_COMMIT]}. {revision.proof.summary}", "Commit"),
            *([Paragraph(weakened, "Existing tests were weakened")] if weakened else []),
            *([] if revision.remarks else [Paragraph(revision.submission.summary)]),
        ]
    why = Paragraph(revision.reason or "", "Why")
    if revision.outcome == "answered" and revision.checks:
        return [Heading(f"{name} leaves these checks alone"), cause, why]
    if revision.outcome == "answered":
        return [Heading(f"{name} changes nothing"), cause]
    if revision.outcome == "overtaken":
        return [
            Heading(f"{name} was not pushed"),
            cause,
            why,
            Paragraph("Turnout goes on from the new head."),
        ]
    again = 'To try again, comment "/turnout revise" with any hint.'
    return [Heading(f"{name} failed"), cause, why, Paragraph(f"The branch is as it was. {again}")]


def _reply_to(place: int, revision: Revision) -> str:
    replies = revision.progress.replies if revision.progress and revision.submission else {}
    reply = replies.get(place) or (revision.submission.summary if revision.submission else revision.reason)
    commit = f" (Commit {revision.commit[:SHORT_COMMIT]})" if revision.commit else " (No commit)"
    return f"{reply}{commit}"


def _quoted(remark: Remark) -> str:
    who = remark.author.login if remark.author else "Somebody"
    return f'To {who}, on "{shorten(remark.body, QUOTE_CHARS, placeholder="…")}"'


async def _describe(followed: Followed, reviews: Reviews, revision: Revision) -> None:
    """Only Turnout's own words are replaced. Where a person has rewritten them, the new ones follow."""
    if revision.outcome != "pushed":
        return
    run, memory, first = followed.run, followed.pull.memory, Fixed.model_validate(followed.run)
    fixed = first.model_copy(update={"submission": revision.submission, "proof": revision.proof})
    async with followed.attempt.db.read() as session:
        usage = await usage_of(session, ModelCall.run_id == run.id)
        old_body = memory.body or pull_body(
            run, first, await usage_of(session, followed.attempt.account.calls)
        )
    title, body = pull_title(fixed), pull_body(run, fixed, usage, revision=revision.number)
    status = await reviews.status(followed.pull.number)
    there = status.body.replace("\r\n", "\n")
    if _unticked(body) not in _unticked(there):
        before, found, _ = _unticked(there).partition(_unticked(old_body))
        start, end = len(before), len(before + found)
        await reviews.describe(
            followed.pull.number,
            title=title if status.title == (memory.title or pull_title(first)) else status.title,
            body=there[:start] + body + there[end:] if found else f"{there}\n\n---\n\n{body}",
        )
    async with followed.editing():
        followed.pull.memory.title, followed.pull.memory.body = title, body


def _unticked(body: str) -> str:
    """Ticking a box of the template does not count as a rewrite."""
    return body.replace("[x]", "[ ]").replace("[X]", "[ ]")


async def _ask_again(followed: Followed, reviews: Reviews, revision: Revision) -> None:
    """No bot is asked, since it would answer by itself."""
    own_login, seen = await reviews.own_login(), followed.pull.memory.seen
    authors = [each.author for each in revision.remarks if each.key in seen]  # a hint has no login
    logins = {each.login for each in authors if each and not each.is_bot and each.login != own_login}
    if logins:
        await reviews.request_review(followed.pull.number, sorted(logins))
