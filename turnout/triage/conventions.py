"""A repository's AGENTS.md files and pull request template."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from turnout.core.redaction import redact_code
from turnout.testbed.files import is_plain_path, read_text
from turnout.triage.records import Conventions

MAX_AGENTS_CHARS = 100_000
MAX_TEMPLATE_CHARS = 10_000

_TEMPLATE = re.compile(r"pull_request_template(\.md|\.txt)?", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_HEADING = re.compile(r"^(#{1,6} .*)$", re.MULTILINE)
_ASKS_FOR = {
    "Tests": re.compile(r"\btest|verif", re.IGNORECASE),
    "Cause": re.compile(r"\bwhy\b|cause|motivation|context|problem", re.IGNORECASE),
    "Change": re.compile(r"^#+ changes?\b|\bwhat\b|description|summary|solution", re.IGNORECASE),
}


def read_conventions(root: Path, likely_files: Sequence[str]) -> Conventions:
    """The root's AGENTS.md first, then those nearer to the likely files."""
    folders = {folder for path in likely_files for folder in PurePosixPath(path).parents}
    guides = [folder / "AGENTS.md" for folder in sorted(folders, key=lambda each: (len(each.parts), each))]
    agents = "\n\n".join(f"{path}:\n{text}" for path in guides if (text := _text(root, root / path)))
    places = [root / name for name in (".github", ".", "docs") if is_plain_path(root, name)]
    templates = [
        file for place in places for file in sorted(place.glob("*")) if _TEMPLATE.fullmatch(file.name)
    ]
    template = _text(root, templates[0])[:MAX_TEMPLATE_CHARS] if templates else ""
    return Conventions(
        agents=start_of(agents, MAX_AGENTS_CHARS), pull_template=_COMMENT.sub("", template).strip()
    )


def start_of(guide: str, chars: int) -> str:
    if len(guide) <= chars:
        return guide
    return f"{guide[:chars].rpartition(chr(10))[0]}\n[There is more. Read the rest of AGENTS.md yourself.]"


def fill_template(template: str, sections: dict[str, str]) -> str:
    """Each section goes under the template's heading that asks for it, or else above. No box is ticked."""
    left, parts = dict(sections), []
    for part in _HEADING.split(template):
        parts.append(part.strip())
        if _HEADING.fullmatch(part) and (name := next((n for n in left if _asks_for(n, part)), None)):
            parts.append(left.pop(name))
    return "\n\n".join(filter(None, [*(f"## {name}\n\n{text}" for name, text in left.items()), *parts]))


def _asks_for(section: str, heading: str) -> bool:
    return section in _ASKS_FOR and bool(_ASKS_FOR[section].search(heading))


def _text(root: Path, file: Path) -> str:
    """AGENTS.md is often a link to a file beside it."""
    if not file.exists() or not (target := file.resolve()).is_relative_to(root) or ".git" in target.parts:
        return ""
    return redact_code(read_text(target)).strip()
