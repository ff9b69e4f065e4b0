"""What Turnout says in a pull request, in Markdown."""

from pathlib import PurePosixPath
from textwrap import shorten

from turnout.core import markdown
from turnout.llm.ledger import Usage
from turnout.testbed import is_test_file, proof_text
from turnout.testbed.proof import Proof
from turnout.triage.conventions import fill_template
from turnout.triage.records import Plan, Submission, Ticket
from turnout.triage.stages import Fixed
from turnout.triage.tables import Run

MAX_LISTED_FILES = 50

_STATUS_WORDS = {"A": "added", "D": "deleted", "M": "changed", "R": "renamed", "T": "changed"}


def subject_of(fixed: Fixed) -> str:
    ticket = fixed.ticket
    title = fixed.submission.title if fixed.submission else ticket.summary
    return markdown.defuse(
        shorten(f"{ticket.key}: {title.removeprefix(f'{ticket.key}:')}", 200, placeholder="…")
    )


def pull_title(fixed: Fixed) -> str:
    return subject_of(fixed) + ("" if fixed.proof.status == "proven" else " [unproven]")


def pull_body(run: Run, fixed: Fixed, usage: Usage, *, revision: int | None = None) -> str:
    version = f"attempt {run.attempt}" + (f", revision {revision}" if revision else "")
    signature = f"<sub>Written by a model for Turnout, {version}: {usage}. {run.marker}</sub>"
    text = explanation(
        fixed.ticket, fixed.plan, fixed.submission, fixed.proof, fixed.conventions.pull_template
    )
    return f"{text}\n\n{signature}"


def explanation(
    ticket: Ticket, plan: Plan, submission: Submission | None, proof: Proof | None, template: str = ""
) -> str:
    name = markdown.link(ticket.key, ticket.url) if ticket.url else markdown.text(ticket.key)
    unread = f"Attachments that could not be read: {'; '.join(ticket.unread)}" if ticket.unread else ""
    sections = _change(plan, submission)
    parts = [
        proof_text.warnings(proof) if proof else "",
        f"Ticket {name}: {markdown.text(ticket.summary)}",
        markdown.text(unread),
        fill_template(template, sections | ({"Tests": proof_text.evidence(proof)} if proof else {})),
    ]
    return "\n\n".join(filter(None, parts))


def _change(plan: Plan, submission: Submission | None) -> dict[str, str]:
    if not submission:  # the run declined, or an earlier release made its patch
        return {"Cause": markdown.text(plan.cause), "Change": markdown.text(plan.change)}
    files = [
        f"{_STATUS_WORDS[each.status]:<8}{f'{each.was} -> ' if each.was else ''}{each.path}"
        for each in submission.files[:MAX_LISTED_FILES]
    ]
    if more := submission.files[MAX_LISTED_FILES:]:
        files.append(f"and {len(more)} more")
    sections = {"Change": f"{markdown.text(submission.summary)}\n\n" + markdown.block("\n".join(files))}
    if departures := "\n".join(f"- {markdown.one_line(each)}" for each in _departures(plan, submission)):
        sections["Where this leaves the plan"] = departures
    return sections


def _departures(plan: Plan, submission: Submission) -> list[str]:
    """Every fix is asked for a test, so no plan needs to name one."""
    touched = [path for each in submission.files for path in (each.path, each.was) if path]

    def covers(planned: str, path: str) -> bool:
        return PurePosixPath(path).is_relative_to(planned)

    added = [
        each.path
        for each in submission.files
        if not is_test_file(each.path)
        and not any(covers(planned, path) for planned in plan.files for path in (each.path, each.was) if path)
    ]
    dropped = [planned for planned in plan.files if not any(covers(planned, path) for path in touched)]
    lists = {
        "Changed, but not in the plan": added,
        "In the plan, but not changed": dropped,
    }
    return [
        *(f"{title}: {', '.join(paths[:MAX_LISTED_FILES])}" for title, paths in lists.items() if paths),
        *withheld(submission),
    ]


def withheld(submission: Submission) -> list[str]:
    """What the model wrote, and the diff does not hold."""
    scratch = ", ".join(submission.left_out[:MAX_LISTED_FILES])
    return [
        *([f"Written, but left out as scratch work: {scratch}"] if scratch else []),
        *(
            f"The model's change to {path} was reverted: it is {why}"
            for path, why in submission.refused.items()
        ),
    ]
