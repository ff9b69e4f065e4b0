"""Whatever the manual names exists."""

import re
import shlex

import pytest
import typer

from cli.main import application
from tests.live.settings import VARIABLES as LIVE_VARIABLES
from tests.manual.pages import PAGES, ROOT, Page, each_page
from tests.settings import VARIABLES
from turnout.actions.platform import ACTIONS
from turnout.core.settings import Settings
from turnout.workspaces.repository_options import RepositoryOptions

COMMAND = re.compile(r"(?:^(?:\w+=\S+ +)*|exec api )turnout (.+)")
ROUTE = re.compile(r"(?:(GET|POST|PUT|PATCH|DELETE) )?(/[^\s?]*)(?:\?(\w+)=\w*)?")
FOLDERS_OF_THE_SANDBOX = {"/usr", "/etc", "/tmp", "/deps"}


def source_of(*patterns):
    return "".join(file.read_text(encoding="utf-8") for each in patterns for file in ROOT.glob(each))


@pytest.fixture(scope="module")
def command_line():
    return typer.main.get_command(application([]))


def commands_in(texts, command_line):
    """Each `turnout ...` as its command and its arguments, with numbers in place of placeholders."""
    for found in filter(None, map(COMMAND.search, texts)):
        words = shlex.split(re.sub(r"[][]", "", re.sub(r"\b(RUN|ID|N)\b", "1", found[1])), comments=True)
        command = command_line
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, found[0]
            command = command.commands[words.pop(0)]
        yield command, words


def test_links_lead_to_a_file_and_a_heading():
    for page in PAGES.values():
        for link in (link for link in page.links if "://" not in link):
            path, _, anchor = link.partition("#")
            target = page.file.parent / path if path else page.file
            assert target.is_file(), (page.file.name, link)
            assert not anchor or anchor in Page(target).anchors, (page.file.name, link)


def test_the_readme_links_every_page():
    assert {f"docs/{name}.md" for name in PAGES if name != "README"} <= set(PAGES["README"].links)


def test_files_modules_and_make_targets_exist():
    code = "\n".join(text for page in PAGES.values() for text in page.spans + page.lines)
    folders = "turnout|workflows|activities|api|worker|cli|migrations|tests|benchmarks|docs"
    files = re.findall(rf"(?<![\w/.-])(?:(?:{folders})/[\w./-]*|docker-compose[\w.]+)", code)
    modules = [name.replace(".", "/") for name in re.findall(r"python -m ([\w.]+)", code)]
    targets = re.findall(r"(?m)\bmake (\w+)", code)

    assert files and modules and targets
    assert [file for file in files if not (ROOT / file).exists()] == []
    assert [
        name for name in modules if not any((ROOT / (name + end)).exists() for end in (".py", "/__main__.py"))
    ] == []
    assert set(targets) <= set(re.findall(r"(?m)^(\w+):", source_of("Makefile")))


def test_settings_exist(command_line):
    known = {
        *VARIABLES,
        *LIVE_VARIABLES,
        *(option.envvar for option in command_line.commands["setup"].params),
    }
    known |= set(re.findall(r'"([A-Z_]+)"', source_of("cli/**/*.py", "tests/conftest.py")))
    text = "".join(page.text for page in PAGES.values())
    named = set(re.findall(r"\b(?:TURNOUT|OPENAI|COMPOSIO|ROUTING|JIRA)_[A-Z_]+", text))

    assert named
    assert named - known == set()


def test_a_default_in_brackets_is_the_settings_own():
    text = "".join(page.text for page in PAGES.values())
    stated = [(name.lower(), int(value)) for name, value in re.findall(r"`TURNOUT_(\w+)`\s\((\d+)[;)]", text)]

    assert stated
    assert stated == [(name, Settings.model_fields[name].default) for name, _ in stated]


@each_page(r"turnout \w")
def test_commands_and_their_options_are_known(page, command_line):
    examples, mentions = (list(commands_in(texts, command_line)) for texts in (page.lines, page.spans))
    for command, words in examples:
        command.make_context(command.name, words).close()
    for command, words in mentions:  # a sentence may leave out what is required, an option's value too
        command.make_parser(typer.Context(command)).parse_args([*words, "value"])

    known = {name for command, _ in examples + mentions for option in command.params for name in option.opts}
    known |= set(
        re.findall(r'add_argument\(\s*"(--[\w-]+)', source_of("benchmarks/*.py", "benchmarks/*/*.py"))
    )
    assert {span.split()[0] for span in page.spans if span.startswith("--")} - known == set()


def blank(path):
    return re.sub(r"\{\w+\}", "{}", path).rstrip("/")


@pytest.fixture(scope="module")
async def routes(on_sqlite):
    """The query parameters of each method and path. Any method stands as None."""
    async with on_sqlite.client() as api:
        described = (await api.get("/openapi.json")).json()["paths"]
        routes = {
            (None, blank(path)): set()
            for path in ("/", "/openapi.json", "/metrics")
            if (await api.get(path)).status_code != 404
        }
    for path, methods in described.items():
        for method, operation in methods.items():
            for key in ((method.upper(), blank(path)), (None, blank(path))):
                routes.setdefault(key, set()).update(each["name"] for each in operation.get("parameters", ()))
    return routes


@each_page(r"`(\w+ )?/(api|v1)")
def test_routes_exist(page, routes):
    named = [found for span in page.spans if (found := ROUTE.fullmatch(span))]
    # Tables give a route's end alone, under a route that the page names in full.
    starts = {"", *(blank(found[2]) for found in named if found[2].startswith("/api/"))}

    def exists(method, path, parameter):
        if path.endswith("/…") or path == "/v1":
            return any(known.startswith(path.rstrip("…")) for _, known in routes)
        keys = [(method, start + blank(path)) for start in starts]
        return any(key in routes and parameter in {None, *routes[key]} for key in keys)

    assert named
    assert {found[0] for found in named if not exists(*found.groups())} - FOLDERS_OF_THE_SANDBOX == set()


def table_after(page, header):
    return page.text.partition(header)[2].partition("\n\n")[0]


def test_the_table_of_actions_has_each_with_its_permission_and_role():
    rows = table_after(PAGES["actions"], "| About | Read | Write | Destructive |").splitlines()
    listed = {
        (name, permission, bool(dagger))
        for row in rows
        for permission, cell in zip(("read", "write", "destructive"), row.split("|")[2:], strict=False)
        for name, dagger in re.findall(r"`(\w+)`(†?)", cell)
    }

    assert listed == {(action.name, action.permission, action.admin_only) for action in ACTIONS}


def test_the_table_of_repository_options_has_each():
    table = table_after(PAGES["triage"], "| Option | Default | Meaning |")
    table += (ROOT / "docs/pull-requests.md").read_text().partition("## Options")[2].partition("\n## ")[0]

    assert set(re.findall(r"(?m)^\| `(\w+)`", table)) == set(RepositoryOptions.model_fields)
