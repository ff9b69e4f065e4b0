"""Spots where a patch makes the existing tests easier to pass."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from turnout.testbed.definitions import without_comments
from turnout.testbed.patches import FileChange, changes_of
from turnout.testbed.related import is_test_file

MAX_LINE = 500
DEFINITION = re.compile(
    r"(?:async )?def (test\w*)|func (?:\(.*?\) )?((?:Test|Fuzz|Example)\w*)\("
    r"""|[xf]?(?:it|test|describe|t\.test|t\.Run)(?:\.\w+)*\( ?(?:"(.+?)"|'(.+?)'|`(.+?)`)"""
)
ANNOTATION = re.compile(r"@(\w+\.)*(Parameterized|Repeated)?Test\b|#\[(\w+::)?(rs)?test\b")
FUNCTION = re.compile(r"\b(?:void|fn) (\w+)")
ASSERTION = re.compile(
    r"\b(assert\w*|expect|verify|raises|should)\b|\brequire\.\w|\bt\.(Error|Fatal|Fail)|\bfail\(|\.to[A-Z]\w+\("
)
SKIP = re.compile(
    r"\b(pytest|mark|unittest)\.(skip|xfail|importorskip|expectedFailure|Skip)|@(skip|expectedFailure)"
    r"|\b(skipTest|SkipTest)\b|__test__ = False"
    r"|\b(it|test|describe|suite|t|this)(\.\w+)?\.(skip|skipIf|todo|only|failing|fails)\b"
    r"|^(xit|xtest|xdescribe|fit|fdescribe)\(|[{,] ?(skip|todo|only):"
    r"|\.Skip(f|Now)?\(|^//(go:build| \+build)|@(\w+\.)*(Disabled\w*|Ignore)\b|\bassume(True|False|That)\("
    r"|#\[(ignore|should_panic|cfg\(any\(\)\))"
)
WHOLE_FILE = re.compile(r"\.only\b|^(fit|fdescribe)\(|^pytestmark|allow_module_level|^__test__")
ESCAPE = re.compile(r"return;?$|(try|except\b.*):$|try \{|if \(?([Ff]alse|0)\b|/\*$|.*\b_?exit\(0?\)")
COMMENT = re.compile(r"#(?!\[)|//(?!go:build| \+build)|/\*.+|\* ")
IMPORT = re.compile(r"(import|from|use) |.*\brequire\(")
RUNNER_FILE = re.compile(
    r"\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|(jest|vitest)\.(config|workspace|setup)\..*"
    r"|\.mocharc.*|\.taprc|ava\.config\..*|\.borp\.ya?ml|nextest\.toml"
    r"|junit-platform\.properties|testng\.xml|sitecustomize\.py"
)
SHARED_FILE = re.compile(
    r"pyproject\.toml|setup\.cfg|package\.json|pom\.xml|Cargo\.toml|Makefile|vite\.config\..*"
    r"|build\.gradle.*|conftest\.py|maven\.config"
)
RUNNER_SETTING = re.compile(
    r"addopts|testpaths|norecursedirs|python_(files|classes|functions)|xfail_strict|filterwarnings"
    r"|fail.under|--(ignore|deselect)|collect_ignore|def pytest_|\"(pre|post)?test(:[\w-]+)?\" ?:"
    r"|test(Match|Regex|PathIgnorePatterns)|coverageThreshold|passWithNoTests|moduleNameMapper|setupFiles"
    r"|\bexclude ?:"
    r"|skipTests|maven\.test\.|testFailureIgnore|<(skip|excludes?|includes?|excludedGroups)>|ignoreFailures"
    r"|^(doctest|test|autotests|harness) ?= ?false|^(pytest|go test|cargo test)( |$)"
)


Sources = Mapping[str, tuple[bytes, bytes]]  # a file before and after the patch


@dataclass
class Edit:
    """A change to a file, without its comments and layout."""

    old: str
    new: str
    lines: list[tuple[str, str]]  # a sign of "+-@ ", and the text

    @classmethod
    def of(cls, change: FileChange, sources: Sources) -> Self:
        """Without the whole file, a comment that begins above a hunk is taken for code."""
        if change.path in sources:
            old, new = (dict(enumerate(without_comments(change.path, each))) for each in sources[change.path])
        else:
            old = _code_of(
                change.path, {each.old_row: each.text for each in change.lines if each.sign in "- "}
            )
            new = _code_of(
                change.path, {each.new_row: each.text for each in change.lines if each.sign in "+ "}
            )
        lines = []
        for sign, text, old_row, new_row in change.lines:
            was, now = (
                " ".join(each[:MAX_LINE].split()) for each in (old.get(old_row, text), new.get(new_row, text))
            )
            if sign == " " and was != now:  # a comment was opened or closed around it
                lines += [("-", was), ("+", now)]
            else:
                lines.append((sign, text.strip()[:MAX_LINE] if sign == "@" else was if sign == "-" else now))
        return cls(change.old, change.new, lines)

    def only(self, sign: str) -> list[str]:
        """The lines of code that were added or removed, other than those that merely moved."""
        mine, theirs = (
            Counter(text for mark, text in self.lines if mark == wanted and text and not COMMENT.match(text))
            for wanted in (sign, "+" if sign == "-" else "-")
        )
        return list((mine - theirs).elements())


def weakened_tests(patch: str, sources: Sources | None = None) -> list[str]:
    """A sentence for each place where a unified diff deletes, skips or weakens existing tests."""
    edits = (Edit.of(change, sources or {}) for change in changes_of(patch))
    return list(dict.fromkeys(finding for edit in edits for finding in _findings(edit)))


def configures_runner(change: FileChange) -> bool:
    name = PurePosixPath(change.path).name
    touched = (line.text.strip() for line in change.lines if line.sign in "+-")
    is_setting = SHARED_FILE.fullmatch(name) and any(map(RUNNER_SETTING.search, touched))
    return bool(is_setting or RUNNER_FILE.fullmatch(name))


def _code_of(path: str, rows: dict[int, str]) -> dict[int, str]:
    source = "\n".join(rows.values()).encode(errors="replace")
    return dict(zip(rows, without_comments(path, source), strict=False))


def _findings(change: Edit) -> Iterator[str]:
    path = change.new or change.old
    name = PurePosixPath(path).name
    touched = change.only("+") + change.only("-")
    if RUNNER_FILE.fullmatch(name) and (touched or change.old != change.new):
        yield f"{path} changes the test runner's configuration."
    elif SHARED_FILE.fullmatch(name) and (setting := next(filter(RUNNER_SETTING.search, touched), None)):
        yield f"{path} changes the test runner's configuration: {_quote(setting)}."
    if is_test_file(change.old) and not change.new:
        yield f"{path} is deleted."
    elif is_test_file(change.old) and _moved_out_of_reach(change):
        yield f"{change.old} is renamed to {change.new}, where it may no longer run."
    elif is_test_file(change.old) or name == "conftest.py":
        yield from _weakened_lines(path, change)
    elif change.old.endswith(".rs"):
        yield from _weakened_lines(path, _rust_tests(change))


def _moved_out_of_reach(change: Edit) -> bool:
    old, new = PurePosixPath(change.old), PurePosixPath(change.new)
    lost_its_name = is_test_file(old.name) and not is_test_file(new.name)
    return lost_its_name or old.suffix != new.suffix or not is_test_file(change.new)


def _rust_tests(change: Edit) -> Edit:
    """Rust keeps tests beside the code, so only lines that can be told to be a test's are kept."""
    lines = []
    in_tests = False
    for sign, text in change.lines:
        starts_tests = bool(re.search(r"\bmod tests?\b|#\[cfg\(test\)\]", text) or ANNOTATION.match(text))
        in_tests = starts_tests or (in_tests and sign != "@")
        if in_tests or sign == "@" or SKIP.search(text) or text.startswith("assert"):
            lines.append((sign, text))
    return Edit(change.old, change.new, lines)


def _weakened_lines(path: str, change: Edit) -> Iterator[str]:
    before, after = _test_names(change, "-"), _test_names(change, "+")
    deleted = [name for name in before if name not in after]
    for name in deleted:
        yield f"{path} deletes, renames or disables the test {_quote(name)}."
    # In Python, a second definition silently replaces the first.
    kept = {
        _defined_name(text) for sign, text in change.lines if sign in " @" and text.startswith("def test")
    }
    for again in (name for name in map(_defined_name, change.only("+")) if name and name in kept):
        yield f"{path} defines the test {_quote(again)} again, which may replace it."
    added, removed = set(change.only("+")), set(change.only("-"))
    in_new_test = in_deleted_test = False
    found = bool(deleted)
    for index, (sign, text) in enumerate(change.lines):
        defined = _defined_name(text)
        if sign == "+":
            in_new_test = (
                defined not in before if defined else in_new_test or text.startswith(("def ", "func"))
            )
        else:
            in_new_test = False
        in_deleted_test = sign == "-" and (defined in deleted if defined else in_deleted_test)
        finding = None
        if sign == "+" and text in added:
            is_new = in_new_test or _decorates_new_test(change, index, before)
            if SKIP.search(text) and (not is_new or WHOLE_FILE.search(text)):
                finding = f"{path} skips tests or lets them fail: {_quote(text)}."
            elif change.old and ESCAPE.match(text) and not is_new:
                finding = f"{path} lets an existing test end early or ignore a failure: {_quote(text)}."
        elif sign == "-" and text in removed and not in_deleted_test and ASSERTION.search(text):
            finding = None if IMPORT.match(text) else f"{path} removes or changes the check {_quote(text)}."
        if finding:
            found = True
            yield finding
    # Expected values also live in tables, fixtures and snapshots, and on the later lines of a check.
    other = [text for text in change.only("-") if re.search(r"\w", text) and not IMPORT.match(text)]
    if other and not found:
        yield f"{path} changes what existing tests run or expect: {_quote(other[0])}."


def _decorates_new_test(change: Edit, index: int, existing: dict[str, None]) -> bool:
    for sign, text in change.lines[index : index + 10]:
        if sign != "+" or not text.startswith(("@", "#[")):
            name = _defined_name(text)
            return sign == "+" and name is not None and name not in existing
    return False


def _test_names(change: Edit, side: str) -> dict[str, None]:
    """The tests that the patch shows before ("-") or after ("+"), in order."""
    names: dict[str, None] = {}
    annotated = False
    for text in (text for sign, text in change.lines if sign in (side, " ")):
        annotated = annotated or bool(ANNOTATION.match(text))
        name = _defined_name(text)
        if name and (annotated or DEFINITION.match(text) or name.startswith("test")):
            names[name] = None
            annotated = False
    return names


def _defined_name(text: str) -> str | None:
    match = None if COMMENT.match(text) else DEFINITION.match(text) or FUNCTION.search(text)
    return next(filter(None, match.groups())) if match else None


def _quote(code: str) -> str:
    return f"`{code[:100].replace('`', chr(39))}`"
