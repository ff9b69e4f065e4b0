"""Applies the edits in a model's reply to a checkout: all of them or none."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from turnout.code.draft import DraftFile, write_all
from turnout.code.files import MAX_FILE_BYTES, project_files
from turnout.code.guard import editable_path
from turnout.code.languages import GRAMMARS, akin, grammar_of, suffix_of
from turnout.code.outline import outline
from turnout.code.replace import replace_lines
from turnout.code.reply import Block, Replacement, ReplyReader
from turnout.code.rewrite import Snippet, rewrite
from turnout.code.statements import is_elision
from turnout.code.syntax import check_syntax
from turnout.core.errors import Invalid, TooLarge
from turnout.core.redaction import find_secret

EDIT_FORMAT = """\
To change a function, write the file's path on a line of its own, then the whole new function in a code block:

path/to/file.py
```python
def name(arguments):
    every line of the new body
```

Put any new imports or helper functions in the same block. Leave out functions that do not change.
To create a file, write its path, then all of its content in a code block.
For any other change, quote the old lines exactly:

path/to/file.toml
```
<<<<<<< SEARCH
old lines
=======
new lines
>>>>>>> REPLACE
```"""

MAX_REPLY_CHARACTERS = 1_000_000
MAX_EDITS = 200

_LANGUAGES = (
    GRAMMARS | {g.name: g for g in GRAMMARS.values()} | {"python3": GRAMMARS["py"], "golang": GRAMMARS["go"]}
)
_DIFF = re.compile(r"^(@@ -\d|diff --git |\+\+\+ \S)", re.MULTILINE)
_NAME_THE_FILE = "Write the file's path on a line of its own before the block."


def apply_edits(
    root: Path, reply: str, *, protected: Sequence[str] = (), default_path: str | None = None
) -> list[str]:
    """Returns the changed paths. Raises `Invalid`, worded for the model, having changed nothing."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise TooLarge(
            f"The reply is longer than {MAX_REPLY_CHARACTERS:,} characters. Send only what changes."
        )
    if re.search("[\0\ud800-\udfff]", reply):
        raise Invalid("The reply holds a character that is not text. Write it as an escape sequence.")
    editor = _Editor(root.absolute(), protected, default_path)
    edits = list(ReplyReader(editor.is_file).edits(reply))
    if len(edits) > MAX_EDITS:
        raise TooLarge(f"The reply holds more than {MAX_EDITS} blocks. Send only what the fix needs.")
    try:
        for edit in edits:
            editor.apply(edit)
        return editor.save()
    except OSError as error:
        raise Invalid(f"The edit could not be applied: {error.strerror}.") from error
    except Invalid as error:
        # Messages quote lines of the reply and of the file, and the first line never does.
        if find_secret(str(error)):
            raise Invalid(str(error).partition("\n")[0]) from None
        raise


class _Editor:
    def __init__(self, root: Path, protected: Sequence[str], default_path: str | None) -> None:
        self._root = root
        self._protected = protected
        self._default_path = default_path
        self._files: dict[str, DraftFile] = {}

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self._root / path)  # noqa: PTH113 - Path.is_file raises on a name too long

    def apply(self, edit: Block | Replacement) -> None:
        if isinstance(edit, Replacement):
            self._replace(edit)
        elif _is_diff(edit):
            raise Invalid("A diff cannot be applied. Send the whole new function, or a SEARCH/REPLACE block.")
        elif path := edit.path or self._home_of(edit):
            self._write(path, edit.code)

    def save(self) -> list[str]:
        if not self._files:
            raise Invalid(f"No edit was found in the reply.\n{EDIT_FORMAT}")
        changed = {path: file for path, file in sorted(self._files.items()) if file.text != file.before}
        if not changed:
            raise Invalid("Nothing changed: the code in the reply is the same as the code in the file.")
        for path, file in changed.items():
            _check(path, file.before, file.text or "")
        write_all(self._root, {path: file.encoded() for path, file in changed.items()})
        return list(changed)

    def _open(self, written: str) -> tuple[str, DraftFile]:
        path = editable_path(self._root, written, self._protected)
        if path not in self._files:
            self._files[path] = DraftFile.read(self._root, path)
        return path, self._files[path]

    def _replace(self, edit: Replacement) -> None:
        quote = "\n".join(edit.search).strip()
        written = edit.path or edit.mentioned or self._default_path
        if not written:
            holders = [path for path, content in self._project.items() if quote and quote.encode() in content]
            if len(holders) != 1:
                raise Invalid(f"A SEARCH block names no file. {_NAME_THE_FILE}")
            written = holders[0]
        path, file = self._open(written)
        if file.text is None and quote:
            if len(namesakes := self._namesakes(path)) != 1:
                raise Invalid(f"{path} does not exist. Give the path from the repository's root.")
            path, file = self._open(namesakes[0])
        if not quote and not (file.text or "").strip():
            file.text = "".join(f"{line}\n" for line in edit.replace)
        else:
            file.text = replace_lines(path, file.text or "", edit.search, edit.replace)

    def _write(self, written: str, code: str) -> None:
        path, file = self._open(written)
        grammar = grammar_of(path)
        snippet = Snippet(code, grammar) if grammar else None
        if file.text is None and snippet:
            meant = [other for other in self._namesakes(path) if self._defines(other, snippet)]
            if len(meant) == 1:
                path, file = self._open(meant[0])
            elif meant or path.startswith("path/to/"):
                raise Invalid(f"{path} does not exist. Give the file's real path from the repository's root.")
        if not (file.text or "").strip():
            file.text = code
        elif snippet and file.text:
            # A block that only quotes the old code must not undo an earlier one.
            if (
                file.before in (None, "", file.text)
                or rewrite(path, file.before or "", snippet) != file.before
            ):
                file.text = rewrite(path, file.text, snippet)
        elif code != file.text:
            raise Invalid(f"{path} exists already. Change it with a SEARCH/REPLACE block.")

    def _home_of(self, block: Block) -> str | None:
        """The file that a block with no path line is for, or None if it only illustrates something."""
        hints = [path for path in (block.mentioned, self._default_path) if path]
        tagged = _LANGUAGES.get(block.language)
        if block.mentioned and not self.is_file(block.mentioned) and block.mentioned not in self._files:
            if block.language == suffix_of(block.mentioned) or (
                tagged and tagged is grammar_of(block.mentioned)
            ):
                return block.mentioned
            hints = hints[1:]
        if block.language and not tagged:
            return None
        hints = [
            path for path in hints if grammar_of(path) and akin(tagged or grammar_of(path), grammar_of(path))
        ]
        for path in hints:
            if self._defines(path, _snippet_for(path, block)):
                return path
        grammars = {
            grammar
            for path in self._project
            if (grammar := grammar_of(path)) and akin(tagged or grammar, grammar)
        }
        snippets = {grammar: Snippet(block.code, grammar) for grammar in grammars}
        homes = [
            path
            for path in self._project
            if (g := grammar_of(path)) in snippets and g and self._defines(path, snippets[g])
        ]
        if len(homes) > 1:
            raise Invalid(
                f"A block names no file, and is ambiguous: it fits {', '.join(homes[:5])}. {_NAME_THE_FILE}"
            )
        if homes:
            return homes[0]
        if hints:
            snippet = _snippet_for(hints[0], block)
            is_edit = snippet.defined or (
                not snippet.problems and all(s.names or s.is_import for s in snippet.statements)
            )
            return (
                hints[0]
                if is_edit or (tagged and snippet.problems and not block.code.startswith(">>>"))
                else None
            )
        if any(snippet.defined for snippet in snippets.values()):
            raise Invalid(f"A block names no file, and no file has what it defines. {_NAME_THE_FILE}")
        return None

    def _defines(self, path: str, snippet: Snippet) -> bool:
        draft = self._files.get(path)
        content = (draft.text or "").encode() if draft else self._project.get(path, b"")
        names = [name for name in snippet.defined if name.encode() in content]
        return bool(names) and not set(outline(content, snippet.grammar).names.split()).isdisjoint(names)

    def _namesakes(self, path: str) -> list[str]:
        """Files that a model may mean when it leaves folders out of a path, or copies the example's."""
        ending = "/" + path.removeprefix("path/to/")
        return [other for other in self._project if f"/{other}".endswith(ending)]

    @cached_property
    def _project(self) -> dict[str, bytes]:
        return dict(project_files(self._root))


def _is_diff(block: Block) -> bool:
    """Unless it is the content of a patch file."""
    looks_so = block.language in ("diff", "patch") or _DIFF.search(block.code[:300])
    return bool(looks_so) and suffix_of(block.path or "") not in ("diff", "patch")


def _snippet_for(path: str, block: Block) -> Snippet:
    return Snippet(block.code, GRAMMARS[suffix_of(path)])


def _check(path: str, before: str | None, after: str) -> None:
    if len(after.encode()) > MAX_FILE_BYTES:
        raise TooLarge(f"The edit would make {path} larger than 1 MB.")
    old_lines = (before or "").split("\n")
    known = {line.strip() for line in old_lines}
    added = [line for line in after.split("\n") if line.strip() not in known]
    if after.count("[REDACTED]") > (before or "").count("[REDACTED]"):
        raise Invalid(
            f"The edit writes [REDACTED] into {path}. That marker hides a value that must stay as it is: "
            "use a SEARCH/REPLACE block that leaves its line out."
        )
    if find_secret("\n".join(added)):
        raise Invalid(
            f"The edit adds what looks like a secret to {path}. Read it from the environment instead."
        )
    if before and (elision := next(filter(is_elision, added), None)):
        raise Invalid(
            f"The edit to {path} leaves code out. Write every line in place of this one:\n{elision.strip()}"
        )
    check_syntax(path, before, after)
