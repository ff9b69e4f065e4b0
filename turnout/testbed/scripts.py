"""Finds the test runner behind a package's scripts, leaving out linters, audits and coverage."""

import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from turnout.testbed.project import RunnerName

MAX_STEPS = 200
WORD = re.compile(r"""(?:\d?>&\d|[^\s'"&|;()]|'[^']*'|"(?:\\.|[^"\\])*")+|[&|;]""")
VARIABLE = re.compile(r"\w+=")
PROGRAMS: dict[str, RunnerName] = {
    **dict.fromkeys(("jest", "react-scripts", "craco", "react-app-rewired"), "jest"),
    **dict.fromkeys(("mocha", "_mocha", "ts-mocha"), "mocha"),
    "vitest": "vitest",
    "ava": "ava",
    "borp": "borp",
    "tap": "tap",
    "tape": "tape",
}
NODE = ("node", "tsx", "babel-node", "ts-node")
MANAGERS = ("npm", "pnpm", "yarn", "bun")
LAUNCHERS = {*MANAGERS, "npx", "exec", "run", "cross-env", "env"}
WRAPPERS = ("c8", "nyc", "istanbul", "covert", "dotenv", "env-cmd", "xvfb-run")
SUBCOMMANDS = {
    "vitest": ("run", "watch", "dev"),
    "react-scripts": ("test",),
    "craco": ("test",),
    "react-app-rewired": ("test",),
}
# Options that choose a reporter, measure coverage, stop early, wait for changes or rewrite snapshots.
DROPPED = re.compile(
    r"-[RCb]|--((experimental-)?test-(reporter|coverage).*|reporters?(-options?)?|outputFile.*|json|tap|verbose|bail"
    r"|(check-|collect-?)?[cC]overage.*|100|lines|branches|functions|statements|watch(All)?|update(-?[sS]napshots?)?"
    r"|testPathPatterns?|jobs|fail-fast)|-j\d*|-J"
)
TAKES_VALUE = re.compile(
    r"--(require|import|(experimental-)?loader|config|file|env-file|ignore|exclude|project|root|rootDir|dir|opts"
    r"|before|after|setup\w*|post-compile|coverage-exclude|test-reporter(-destination)?|reporter|tsconfig)|-[rpcRX]"
)
TAKES_NONE = re.compile(
    r"--(test|recursive|exit|bail|coverage|check-leaks|check-coverage|100|run|verbose|no-.*)"
)
SETUP_FILE = re.compile(r"(.*[/._-])?(setup|bootstrap|helpers?|env|init|common|register)\.[cm]?[jt]s")
LINTS = re.compile(r"(npx |npm |test:)?(lint|eslint|standard|xo|prettier|jshint|biome|tsd|audit)\b")
FANS_OUT = re.compile(
    r"\b(turbo|lerna|nx|wsrun|workspaces?)\b|pnpm .*(-r|--recursive|--filter|-F)\b| -ws?\b|^cd "
)


class TestCommand(NamedTuple):
    test: str
    all_tests: str = ""
    runner: RunnerName | None = None


def runner_behind(package: Mapping[str, Any], files: Collection[str]) -> TestCommand | None:
    """From `test` or, where that leads to no runner, a script of a like name. `files` are the package's."""
    scripts = _scripts(package)
    others = [
        name for name in scripts if re.fullmatch(r"(tests?[:_-])?(unit|only|node|ci|js|run|spec)|tests", name)
    ]
    for name in ("test", *sorted(others, key=lambda name: "unit" not in name)):
        for step in steps(scripts, name):
            if command := _runner_in(step, package, files):
                return command
    return None


def without_linters(package: Mapping[str, Any]) -> str | None:
    """The test script's other commands, if it has a linter's too."""
    scripts = _scripts(package)
    others = {name: "" if LINTS.match(name) else script for name, script in scripts.items()}
    kept = [step for step in steps(others, "test") if not LINTS.match(" ".join(step))]
    return " && ".join(map(" ".join, kept)) if kept != list(steps(scripts, "test")) else None


def fans_out(package: Mapping[str, Any]) -> bool:
    """Whether a workspace's test script runs those of its members."""
    return any(FANS_OUT.search(" ".join(step)) for step in steps(_scripts(package), "test"))


def steps(scripts: Mapping[str, str], name: str) -> Iterator[list[str]]:
    """The words of each command that a script expands to, still quoted."""
    pending = _commands(scripts.get(name, ""))
    for _ in range(MAX_STEPS):  # scripts can call each other in a circle
        if not pending:
            return
        words = pending.pop(0)
        variables = list(takewhile(lambda word: VARIABLE.match(word) or word == "cross-env", words))
        if (called := _called(words[len(variables) :], scripts)) is None:
            yield words
        else:
            pending[:0] = [[*variables, *each] for script in called for each in _commands(script)]


def _scripts(package: Mapping[str, Any]) -> dict[str, str]:
    scripts = package.get("scripts")
    return {name: str(script) for name, script in scripts.items()} if isinstance(scripts, dict) else {}


def _commands(script: str) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    for word in WORD.findall(script):
        if word in ("&", "|", ";"):
            commands.append([])
        else:
            commands[-1].append(word)
    return [list(takewhile(lambda word: not re.match(r"\d?>", word), each)) for each in commands if each]


def _called(words: list[str], scripts: Mapping[str, str]) -> list[str] | None:
    """The scripts that a command calls, with the arguments that it adds."""
    if words[:1] in (["c8"], ["nyc"]):
        inner = next((index for index, word in enumerate(words) if word in MANAGERS), None)
        return _called(words[inner:], scripts) if inner else None
    program, *rest = words or [""]
    names = [word.strip("'\"") for word in rest if word[0] != "-" and word not in ("run", "run-script")]
    if program in ("run-s", "run-p", "npm-run-all", "npm-run-all2"):
        return [script for each in names for name, script in scripts.items() if fnmatchcase(name, each)]
    if program == "concurrently":
        return [re.sub(r"^(npm|pnpm|yarn):", "npm run ", each) for each in names]
    calls = program in MANAGERS or (program == "node" and "--run" in rest)
    if not calls or not names or names[0] not in scripts or FANS_OUT.search(" ".join(words)):
        return None
    after = list(takewhile(lambda word: word.strip("'\"") != names[0], reversed(rest)))[::-1]
    if program == "npm":  # which keeps the options before `--` for itself
        after = after[after.index("--") :] if "--" in after else []
    return [" ".join([scripts[names[0]], *(word for word in after if word != "--")])]


def _runner_in(words: list[str], package: Mapping[str, Any], files: Collection[str]) -> TestCommand | None:
    variables = [
        word
        for word in takewhile(lambda word: _program(word) not in (*PROGRAMS, *NODE), words)
        if VARIABLE.match(word)
    ]
    words = [word for word in words if word not in variables]
    while words and (words[0] in LAUNCHERS or words[0].startswith("-")):
        del words[0]
    # The word after `nyc -i` is a module to load, such as tsx.
    programs = (at for at, word in enumerate(words) if _program(word) in (*PROGRAMS, *NODE))
    start = next((at for at in programs if not at or words[at - 1] not in ("-i", "--require")), None)
    if start is None or (start and words[0] not in WRAPPERS):
        return None
    before, words = [*variables, *_needed_of(words[:start], package, files)], words[start:]
    if _program(words[0]) in NODE:
        # As in `node --experimental-vm-modules node_modules/jest/bin/jest.js`.
        start = next(
            (
                index
                for index, word in enumerate(words)
                if "node_modules/" in word and _program(word) in PROGRAMS
            ),
            0,
        )
        before, words = [*before, *words[:start]], words[start:]
    program, *arguments = words
    if arguments[:1] and arguments[0] in SUBCOMMANDS.get(_program(program), ()):
        program += " run" if arguments.pop(0) != "test" else " test"
    options, chosen = _split(arguments, files)
    runner = PROGRAMS.get(_program(words[0]))
    if not runner:
        if "--test" not in options:
            return None
        runner = "node"
    elif runner == "tap":
        is_old = re.match(r"\D*(1[0-7]|\d)\b", str(dependencies_of(package).get("tap")))
        options += ["--no-coverage"] if is_old else ["--disable-coverage", "--allow-empty-coverage"]
    return TestCommand(" ".join([*before, program, *dict.fromkeys(options)]), " ".join(chosen), runner)


def dependencies_of(package: Mapping[str, Any]) -> dict[str, Any]:
    tables = (package.get(name) for name in ("dependencies", "devDependencies"))
    return {name: version for table in tables if isinstance(table, dict) for name, version in table.items()}


def _needed_of(wrapper: list[str], package: Mapping[str, Any], files: Collection[str]) -> list[str]:
    """Nothing of a coverage tool, unless it is what loads the compiler."""
    if wrapper[:1] == ["nyc"]:
        loads = [
            f"-i {wrapper[index + 1]}"
            for index, word in enumerate(wrapper[:-1])
            if word in ("-i", "--require")
        ]
        may_load = (
            loads or "require" in str(package.get("nyc")) or ".babelrc" in files or "tsconfig.json" in files
        )
        return ["nyc --silent --instrument=false --check-coverage=false", *loads] if may_load else []
    return wrapper if wrapper[:1] in (["dotenv"], ["env-cmd"]) else []


def _split(arguments: list[str], files: Collection[str]) -> tuple[list[str], list[str]]:
    """The options to keep, each with its value, and the words that choose test files."""
    options: list[str] = []
    chosen: list[str] = []
    pending = [word for word in arguments if word != "--"]
    while pending:
        word = pending.pop(0)
        if not word.startswith("-"):
            (options if SETUP_FILE.fullmatch(word.strip("'\"")) else chosen).append(word)
            continue
        name = word.partition("=")[0]
        may_take = pending and name == word and pending[0][0] != "-" and not TAKES_NONE.fullmatch(name)
        if may_take and (TAKES_VALUE.fullmatch(name) or not _names_files(pending[0], files)):
            word += f" {pending.pop(0)}"
        if not DROPPED.fullmatch(name):
            options.append(word)
        elif "Pattern" in name:
            chosen.append(word)
    return options, chosen


def _names_files(word: str, files: Collection[str]) -> bool:
    path = word.strip("'\"").removeprefix("./").removesuffix("/")
    return "*" in path or "$(" in path or path in files or any(file.startswith(f"{path}/") for file in files)


def _program(word: str) -> str:
    return PurePosixPath(word).stem if "node_modules/" in word else word
