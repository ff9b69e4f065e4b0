"""A proof in GitHub's Markdown. A pull request shows the warnings first and the evidence further down."""

from turnout.core import markdown
from turnout.testbed.proof import Proof


def warnings(proof: Proof) -> str:
    lines = [] if proof.status == "proven" else [markdown.one_line(proof.summary)]
    if proof.weakened:
        found = [f"- {markdown.one_line(each)}" for each in proof.weakened]
        lines = ["**This patch deletes, skips or weakens existing tests.**", *found, "", *lines]
    return "\n".join(f"> {line}" for line in ["[!WARNING]", *lines]) if lines else ""


def evidence(proof: Proof) -> str:
    lists = {
        "Fail without the change, pass with it": proof.fixed,
        "Fail with the change": proof.broken,
        "Failed already": proof.already_failing,
        "Left out, the closest first": proof.left_out,
    }
    outputs = {"Before the fix": proof.before, "After the fix": proof.after}
    if proof.output not in outputs.values():
        outputs = {"What went wrong": proof.output, **outputs}
    parts = [
        *map(markdown.one_line, (proof.summary, *proof.notes)),
        *(f"{title}:\n\n" + markdown.block("\n".join(names)) for title, names in lists.items() if names),
        *(f"**{title}**\n\n{markdown.block(output)}" for title, output in outputs.items() if output),
    ]
    return "\n\n".join(parts)
