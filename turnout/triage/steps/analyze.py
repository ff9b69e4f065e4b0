import asyncio
from pathlib import Path

from turnout.code.index import CodeIndex
from turnout.code.ranking import RankedFile
from turnout.core.errors import Refused
from turnout.core.redaction import redact_code
from turnout.testbed.files import read_text
from turnout.triage.attempt import Attempt
from turnout.triage.conventions import read_conventions
from turnout.triage.records import Excerpt, Pull, Ticket
from turnout.triage.stages import Read
from turnout.triage.tables import Run

MAX_FILES = 6
MAX_EXCERPT_CHARS = 18_000  # the model reads on by itself
MAX_QUERY_CHARS = 100_000


async def analyze(attempt: Attempt, read: Read) -> str:
    """Choose the base commit and find the code that the ticket is about. Needs no model."""
    run = attempt.run
    if await _adopt_open_pull(attempt):
        unused = ", so the hint is not used" if run.hint else ""
        return f"The pull request of attempt {run.adopted_attempt} is still open{unused}"
    remote = await attempt.remote()
    base_branch = run.options.base_branch or await remote.default_branch()
    if not (base_commit := await remote.head_of(base_branch)):
        raise Refused(f"The repository has no branch {base_branch}. Correct its base_branch.")
    cache = attempt.settings.cache_for("index", run.workspace_id, remote.url)
    async with remote.checkout(base_commit) as checkout:
        excerpts = await asyncio.to_thread(_likely_code, checkout.path, cache, read.ticket, run.hint)
        conventions = await asyncio.to_thread(read_conventions, checkout.path, [e.path for e in excerpts])
    if not excerpts:
        raise Refused(f"The branch {base_branch} holds no source code to fix.")
    await attempt.save(
        base_branch=base_branch, base_commit=base_commit, excerpts=excerpts, conventions=conventions
    )
    return f"Most likely in {', '.join(each.path for each in excerpts[:3])}"


async def _adopt_open_pull(attempt: Attempt) -> bool:
    """A rerun finishes an earlier attempt's open pull request rather than opening a second."""
    run = attempt.run
    pushed = Run.of(run.workspace_id).filter_by(site=run.site, issue_key=run.issue_key)
    async with attempt.db.read() as session:
        earlier = (
            await session.scalars(pushed.where(Run.attempt < run.attempt, Run.head_commit.is_not(None)))
        ).all()
    for each in earlier:
        if not (each.proof and each.branch):  # retention may have emptied it
            continue
        for pull in await (await attempt.host()).pulls_from(each.branch):
            if pull.state == "open" and each.marker in pull.body:
                work = {
                    name: getattr(each, name)
                    for name in (
                        "base_branch",
                        "base_commit",
                        "plan",
                        "patch",
                        "submission",
                        "proof",
                        "branch",
                    )
                }
                adopted = Pull(number=pull.number, url=pull.url, draft=pull.draft)
                await attempt.save(adopted_attempt=each.attempt, pull_request=adopted, **work)
                return True
    return False


def _likely_code(root: Path, cache: Path, ticket: Ticket, hint: str | None) -> list[Excerpt]:
    ranked = CodeIndex.of(root, cache=cache).locate(
        ticket.summary, f"{hint or ''}\n{ticket.text(MAX_QUERY_CHARS)}", limit=MAX_FILES
    )
    excerpts, budget = [], MAX_EXCERPT_CHARS
    for file in ranked:
        # The likeliest file gets the most, and the others still get some.
        if text := _excerpt(root, file, budget * 2 // 3):
            excerpts.append(Excerpt(path=file.path, text=redact_code(text)))
            budget -= len(text)
    return excerpts


def _excerpt(root: Path, file: RankedFile, room: int) -> str:
    """The whole file if it fits, else those of its likeliest functions that do."""
    text = read_text(root / file.path)
    if len(text) <= room:
        return text
    lines = text.split("\n")
    shown: set[int] = set()
    for span in file.functions:
        wider = shown | set(range(span.start_line - 1, min(span.end_line, len(lines))))
        if sum(len(lines[number]) + 1 for number in wider) <= room:
            shown = wider
    return "\n".join(
        ("" if number - 1 in shown or not number else "...\n") + lines[number] for number in sorted(shown)
    )
