"""The manual's examples, taken from its pages and run."""

import asyncio
import json
import os
import re
import shlex
from decimal import Decimal
from types import ModuleType

from mcp import ClientSession, StdioServerParameters, stdio_client

from cli.demo import project
from cli.main import application
from tests.actions.desk import Desk, call
from tests.commands import TURNOUT, variables_of
from tests.knowledge.samples import pdf
from tests.manual.pages import PAGES, each_page
from turnout.actions import registry
from turnout.agents.tools.server_settings import NewToolServer
from turnout.core.settings import Settings
from turnout.routing.labelled import parse_labelled, read_conversations
from turnout.sprint.guidelines import merged_threshold
from turnout.workspaces.repository_options import RepositoryOptions

DEFAULT_URL = "http://127.0.0.1:8000"
SPRINT = """\
Issue key,Summary,Issue Type,Labels,Component/s,Description
PAY-101,Rate-limit the refunds endpoint,Story,"backend,api",API,Limit the endpoint.
PAY-103,Cache layers in the CI/CD pipeline,Infrastructure,devops,,
PAY-104,Slow order history,Bug,"backend,slow","API,Orders",
"""


def swapped(example, **replacements):
    """Fails if the example has changed, so that it is never run against a host that is not the test's."""
    for old, new in replacements.items():
        assert old in example
        example = example.replace(old, str(new))
    return example


async def shell(script, folder, **variables):
    own = {"PATH": f"{TURNOUT.parent}:{os.environ['PATH']}", "TURNOUT_DATA_DIR": str(folder / "data")}
    process = await asyncio.create_subprocess_exec(
        *("sh", "-ec", script),
        cwd=folder,
        env=os.environ | own | {"COLUMNS": "100", "no_proxy": "*"} | variables,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, err = await process.communicate()
    assert process.returncode == 0, (script, out.decode(), err.decode())
    return out.decode()


async def curl(page, team, folder, **replacements):
    """The answer to each of the page's curl commands."""
    answers = []
    for line in (line for line in page.lines if line.startswith("curl ")):
        assert " $URL/" in line
        command = swapped(line, **replacements) + " --fail-with-body"
        answers.append(json.loads(await shell(command, folder, URL=team.deployment.url, KEY=team.key)))
    return answers


def in_workspace_of(team):
    return variables_of(team.services.settings) | {"TURNOUT_WORKSPACE": str(team.caller.workspace_id)}


def test_no_page_has_a_curl_or_python_example_that_is_not_run_here():
    def holding(text):
        return {name for name, page in PAGES.items() if re.search(text, page.text)}

    assert holding(r"(?m)^\W*curl -") == {"api", "actions", "knowledge"}
    assert holding("```python") == {"chat", "actions"}


async def test_curl_adds_an_agent_and_sends_a_request(one_team, tmp_path):
    await Desk.of(one_team)
    agent, sent = await curl(PAGES["api"], one_team, tmp_path)

    assert agent in await one_team.items("/api/agents")
    assert (await one_team.request(sent["request_id"]))["work_status"] == "succeeded"


async def test_curl_uploads_a_document_and_finds_it(one_team, tmp_path):
    (tmp_path / "handbook.pdf").write_bytes(pdf("Staff get 27 days of paid annual leave."))
    _, found = await curl(PAGES["knowledge"], one_team, tmp_path)

    assert "27 days" in found["items"][0]["text"]


async def test_curl_confirms_a_destructive_call(one_team, tmp_path):
    desk = await Desk.of(one_team)
    request_id = await desk.start(call("delete_agent", agent_id=await desk.agent()))
    await curl(PAGES["actions"], one_team, tmp_path, **{"/7/": f"/{(await desk.question())['id']}/"})

    await one_team.request(request_id)
    assert await desk.agent_names() == []


@each_page(r"(?m)^    POST /")
async def test_request_bodies_are_accepted(page, office):
    head, _, body = page.block("POST /").partition("\n")
    body = re.sub(r'(agent_id": )\d+', rf"\g<1>{office.billing}", body)
    path = head.removeprefix("POST ")

    assert await office.team.post(path, **json.loads(body)) in await office.team.items(path)


async def test_the_openai_client_gets_a_reply(office, capsys):
    example = swapped(PAGES["chat"].block("import OpenAI"), **{DEFAULT_URL: office.team.deployment.url})
    names = {"KEY": office.team.key}
    await asyncio.to_thread(exec, example, names)
    names["client"].close()

    assert "Assistant Assistant heard: Hello" in capsys.readouterr().out


async def test_the_example_action_is_sound_and_runs(one_team):
    module = ModuleType("example")
    exec(PAGES["actions"].block("@action"), vars(module))
    (action,) = registry.declared_in(module)

    page = await action.run(one_team.services, one_team.caller, action.arguments())
    assert [trigger.project_key for trigger in page.items] == ["PILOT"]


async def test_an_editor_with_the_example_config_gets_the_actions(one_team):
    ours = {DEFAULT_URL: one_team.deployment.url, "turnout_…": one_team.key}
    (server,) = json.loads(swapped(PAGES["actions"].block("mcpServers"), **ours))["mcpServers"].values()
    server["env"]["PATH"] = str(TURNOUT.parent)

    async with stdio_client(StdioServerParameters(**server)) as pipes, ClientSession(*pipes) as session:
        await session.initialize()
        assert "list_agents" in [tool.name for tool in (await session.list_tools()).tools]


async def test_setup_connects_a_project(on_sqlite, tmp_path):
    async with on_sqlite.team(tmp_path, connect=False) as team:
        ours = {
            "JIRA_API_TOKEN=...": f"JIRA_API_TOKEN={team.jira.token}",
            "GITHUB_TOKEN=...": f"GITHUB_TOKEN={team.github.token}",
            "https://acme.atlassian.net": team.jira.url,
            "bot@acme.example": team.jira.email,
            "SHOP": "PILOT",
            "acme/shop": f"{project.NAME} --github-url {team.github.url}",
            "https://turnout.acme.example": on_sqlite.url,
        }
        await shell(
            swapped(PAGES["connecting"].block("--jira-url"), **ours), tmp_path, **in_workspace_of(team)
        )

        assert [trigger["project_key"] for trigger in await team.items("/api/triggers")] == ["PILOT"]
        assert len(team.jira.webhooks) == 1


async def test_chat_routes_a_message(office, tmp_path):
    example = PAGES["chat"].block("turnout chat").splitlines()[-1]

    assert "Billing heard" in await shell(example, tmp_path, **in_workspace_of(office.team))


async def test_a_workspace_is_made_backed_up_and_restored(tmp_path, monkeypatch):
    out = await shell(PAGES["access"].block("workspace key").splitlines()[0], tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNOUT_DATA_DIR", "data")
    for line in PAGES["operation"].block("turnout backup").splitlines():
        words = shlex.split(line, comments=True)[1:]
        application(words)(words, standalone_mode=False)  # in this process, which spares two slow starts

    assert re.search(r"turnout_\S{40}", out)
    assert b"Acme" in (tmp_path / "DIR/turnout.db").read_bytes()


async def test_locate_finds_the_code(tmp_path):
    code = tmp_path / "path/to/code"
    code.mkdir(parents=True)
    (code / "cart.py").write_text("class Cart:\n    def total(self):\n        return 0\n")
    example = PAGES["code-search"].block("turnout locate")

    assert "cart.py" in await shell(example, tmp_path, TURNOUT_CACHE_DIR=str(tmp_path / "cache"))


async def test_a_sprint_is_routed_as_shown(tmp_path):
    init, route, *shown = PAGES["sprint"].block("$ turnout sprint init").replace("$ ", "").splitlines()
    (tmp_path / "sprint.csv").write_text(SPRINT)
    await shell(init, tmp_path)
    file = tmp_path / "sprint-config.json"
    config = json.loads(file.read_text())
    config["governance"]["approvedDomainAgents"].remove("devops-coding-agent")
    file.write_text(json.dumps(config))

    assert " ".join(" ".join(shown).split()) in " ".join((await shell(route, tmp_path)).split())


async def test_the_sprint_config_and_guidelines_are_read(tmp_path):
    (tmp_path / "sprint.csv").write_text(SPRINT)
    (tmp_path / "sprint-config.json").write_text(PAGES["sprint"].block("labelMappings"))
    result = json.loads(await shell("turnout sprint route sprint.csv --json", tmp_path))

    assert result["assignments"]["backend-coding-agent"] == ["PAY-101"]
    assert merged_threshold([("example", PAGES["sprint"].block("Threshold"))]) == Decimal("0.75")


def test_both_forms_of_a_labelled_file_say_the_same():
    page = PAGES["learned-routing"]
    lines, table = (
        [(each.text, each.route) for each in parse_labelled(page.block(start).encode(), "example")]
        for start in ('{"text": "Who won', "Who won the match?,")
    )

    assert lines == table
    assert [route for _, route in lines] == ["card_arrival", None]


def test_both_forms_of_a_conversation_say_the_same(tmp_path):
    found = []
    for start in ('{"turns"', "conversation,text"):
        (tmp_path / "file").write_text(PAGES["learned-routing"].block(start))
        (turns,) = read_conversations(tmp_path / "file")
        found.append([(each.text, each.route, each.reply) for each in turns])

    assert found[0] == found[1]
    assert len(found[0]) == 2


async def test_routing_is_measured_on_a_labelled_file(tmp_path):
    page = PAGES["learned-routing"]
    more = [f"Has card {n} been sent?,card_arrival\nRefund order {n},refund\n" for n in range(5)]
    (tmp_path / "messages.csv").write_text(page.block("Who won the match?,") + "".join(more))
    out = await shell(page.block("turnout eval").splitlines()[0], tmp_path)

    assert "100.0%" in out


def test_the_bodies_of_tool_servers_are_valid():
    bodies = [span for span in PAGES["actions"].spans if span.startswith('{"name"')]
    filled = [body.replace("{…}", "{}").replace("…", "wiki.example") for body in bodies]

    assert [NewToolServer.model_validate_json(body).name for body in filled] == ["wiki", "time", "gmail"]


def test_the_override_of_a_project_is_valid():
    options = RepositoryOptions(projects=json.loads(PAGES["triage"].span('"install"')))

    assert [each.path for each in options.projects] == ["api"]


async def test_the_env_file_for_containers_is_read(tmp_path):
    await shell(PAGES["operation"].block("cat >> .env").partition("docker ")[0], tmp_path)
    settings = Settings(_env_file=tmp_path / ".env")

    assert settings.encryption_keys and settings.admin_key
