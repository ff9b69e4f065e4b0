from turnout.core import markdown
from turnout.triage.pull_text import explanation
from turnout.triage.views import RunView


def markdown_report(run: RunView) -> str:
    """What a pull request would say, for a run that opens none."""
    ending = run.ending
    parts = [
        markdown.heading(f"Triage of {run.issue_key}: {run.status}"),
        markdown.text(
            f"It stopped at the step {ending.step.label}. {ending.reason}"
            if ending
            else f"The change is on the branch {run.branch}."
        ),
        "\n".join(f"- {markdown.one_line(each)}" for each in (ending.questions if ending else [])),
        explanation(run.ticket, run.plan, run.submission, run.proof) if run.ticket and run.plan else None,
        run.patch and f"{markdown.heading('Diff')}\n\n{markdown.block(run.patch)}",
        markdown.text(f"Model: {run.usage}."),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
