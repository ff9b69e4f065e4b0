"""A workspace that has used every feature, with a secret typed in wherever people might type one."""

import json
import sqlite3
from contextlib import closing

from sqlalchemy import select

from cli.demo import project, script
from cli.demo.github_pull_page import GitHubPullPage
from cli.demo.pull_page import DEVELOPER, Inline
from cli.standins.server import Reply
from cli.standins.slack.server import SlackStandIn
from tests.actions import notes_server
from tests.actions.desk import Desk, call
from tests.deployment import eventually
from tests.office import Office, choice, is_routing
from tests.signing import AUTHOR, new_key
from tests.slack import Slack
from tests.triage.checks import configure
from turnout.core.caller import Caller, RequestUser
from turnout.core.jobs import RecheckJob, Timing
from turnout.routing.tables import Lesson
from turnout.triage.records import Step
from turnout.triage.tables import Run
from workflows.search import WORKSPACE

PASTED = "ghp_" + "Zq7k" * 9
REGISTRY_TOKEN = "only-the-registry-knows-this"
PRIVATE = "Zanzibar"  # in everything that the workspace wrote, so that a leak shows


class Tour:
    """`ids` has one id for each kind of thing, by the word that routes use for it."""

    def __init__(self, team, notes):
        self.team, self.notes, self.slack = team, notes, SlackStandIn()
        self.ids = {"connections": team.connection["id"]}

    @classmethod
    async def of(cls, team, notes, folder):
        """It leaves a triage waiting for approval, and a turn waiting for a confirmation."""
        tour = cls(team, notes)
        await tour._set_up(folder)
        await tour._triage()
        await tour._route()
        await tour._keep_knowledge()
        await tour._ask_in_slack()
        await tour._use_tools()
        return tour

    @property
    def secrets(self):
        team = self.team
        return {
            "pasted": PASTED,
            "API key": team.key,
            "Jira token": team.jira.token,
            "webhook secret": team.connection["webhook_secret"],
            "GitHub token": team.github.token,
            "signing key": self.signing_key.splitlines()[4],
            "model key": team.model.api_key,
            "Composio key": team.deployment.composio.api_key,
            "Slack token": self.slack.bot_token,
            "Slack's signing secret": self.slack.signing_secret,
            "registry token": REGISTRY_TOKEN,
            "tool server's header": notes_server.TOKEN,
        }

    async def _make(self, path, /, **body):
        made = await self.team.post(f"/api/{path}", **body)
        self.ids[path.removeprefix("routing/").removesuffix("/text")] = made["id"]
        return made

    async def _set_up(self, folder):
        team = self.team
        self.desk, self.office = await Desk.of(team), await Office.of(team)
        await self._make("agents", name=PRIVATE, description=f"Knows {PRIVATE}", examples=["Which spices?"])
        steps = [{"agent_id": self.office.billing, "prompt": each} for each in ("Price {{input}}", "Sum it")]
        await self._make("workflows", name=f"{PRIVATE} costs", steps=steps)
        await self._make("routing/rules", intent_keywords=[PRIVATE], target_agent_id=self.office.travel)
        await self._make("keys", name=PRIVATE)
        self.signing_key = new_key(folder).read_text()
        host = f"/api/connections/{team.world.host_connection['id']}"
        (await team.api.patch(host, json=AUTHOR | {"signing_key": self.signing_key})).raise_for_status()
        for kind in ("repositories", "triggers"):
            self.ids[kind] = (await team.items(f"/api/{kind}"))[0]["id"]
            await team.post(f"/api/{kind}/{self.ids[kind]}/test")
        registry = {"url": f"{team.github.url}/simple", "token": REGISTRY_TOKEN}
        stored = await team.api.put(f"/api/repositories/{self.ids['repositories']}/registry", json=registry)
        stored.raise_for_status()
        await team.post(
            "/api/connections", kind="composio", api_key=self.secrets["Composio key"], user_id="u"
        )
        await team.post(f"/api/connections/{team.connection['id']}/webhook-secret", overlap_hours=1)
        with closing(sqlite3.connect(folder / "shop.db")) as shop:
            shop.execute("CREATE TABLE orders (total integer)")
        await team.post("/api/connections", kind="database", url=f"sqlite:///{folder}/shop.db")
        self.ids["tool-servers"] = (await self.notes.add_to(team, add_note="write"))["id"]
        async with team.deployment.client() as browser:
            own_page = {"X-Requested-With": "Turnout"}
            (await browser.post("/sign-in", json={"key": team.key}, headers=own_page)).raise_for_status()
        pat = RequestUser(id="user:pat", name=PRIVATE, auth_type="jwt")
        await team.services.people.admit(Caller(team.caller.workspace_id, "member", pat))
        for kind in ("sessions", "people"):
            self.ids[kind] = (await team.items(f"/api/{kind}"))[0]["id"]

    async def _triage(self):
        team = self.team
        team.model.script = script.answer
        _, run = await team.triage(self._bug())
        await self._revise(run)
        await configure(team, require_approval=True)
        for verb in ("approve", "reject", "cancel"):
            run_id = await self._waiting_run()
            if verb == "approve":  # the failure quotes the token, as some proxies do
                _, method, path = team.world.call_of(Step.PR)
                team.github.refuse(method, path, Reply(403, {"message": f"No: Bearer {team.github.token}"}))
            await team.post(f"/api/runs/{run_id}/{verb}")
            await team.ended(run_id)
        self.ids["runs"] = await self._waiting_run()

        team.jira.add_issue(f"{PRIVATE} schema, with {PASTED}", labels=["db"], sprint="Sprint 12")
        await team.post("/api/sprints", jql="this is no query")
        await self._make("sprints", sprint="Sprint 12", write_labels=True)

    async def _revise(self, run):
        team = self.team
        team.github.issues(project.NAME).roles[DEVELOPER] = "write"
        page = GitHubPullPage(team.github, project.NAME, run["pull_request"]["number"])
        await page.review(
            "requests_changes", f"In {PRIVATE}", [Inline("billing/shares.py", 5, f"Use {PASTED}")]
        )
        await team.post(f"/api/runs/{run['id']}/rerun", hint=f"Try {PASTED}")

        async def is_revised():
            following = (await team.get(f"/api/runs/{run['id']}"))["following"]
            return following["revisions"] and not following["is_busy"]

        await eventually(is_revised)
        team.model.refuse("POST", ".*", Reply(403, {"error": "Not today."}), times=1)
        await team.post(f"/api/runs/{run['id']}/rerun", hint="Once more")
        await eventually(is_revised)
        await page.close()
        await team.look_at(run)
        await team.services.runner.wait_for(run["following"]["workflow_id"], 90)
        async with team.services.db.read() as session:
            job = (await session.get(Run, run["id"])).job(Timing.of(team.services.settings))
        await team.services.runner.start_recheck(RecheckJob(job=job, pause_seconds=[0.1]))

    def _bug(self):
        return self.team.jira.add_issue(
            f"{project.SUMMARY} in {PRIVATE} ({PASTED})",
            f"{project.DESCRIPTION}\nI used the token {PASTED}",
            comments=[f"Try {PASTED}"],
            attachments={"log.txt": f"token {PASTED}".encode()},
        )

    async def _waiting_run(self):
        _, run_id = await self.team.report(self._bug())

        async def waits():
            return (await self.team.get(f"/api/runs/{run_id}"))["status"] == "waiting"

        await eventually(waits)
        return run_id

    async def _route(self):
        team, office = self.team, self.office

        def answer(messages):
            if is_routing(messages):
                several = "everything" in messages[-1]["content"]
                return choice(None, orchestrate=True) if several else office.route(messages)
            parts = [{"task": "Price it"}, {"task": "Book it"}, {"task": "Write it up", "needs": [1, 2]}]
            splits = messages[0]["content"].startswith("Split")
            return json.dumps({"steps": parts}) if splits else f"It is about {PRIVATE}."

        team.model.script = answer
        refusal = Reply(400, {"error": f"{team.model.api_key} cannot do that"})
        team.model.interfere("POST", ".*", lambda *_: refusal, when=lambda request: b"Spoil" in request.body)
        first = await team.chat(f"An invoice, paid with {PASTED}")
        await team.chat(f"A flight to {PRIVATE}", conversation_id=first.conversation_id)
        self.ids |= {"requests": first.request_id, "conversations": first.conversation_id}
        await team.chat(f"A trip with {PASTED}", workflow_id=self.ids["workflows"])
        await team.chat("Plan everything")
        said = [{"role": role, "content": f"A flight, {PASTED}"} for role in ("user", "assistant", "user")]
        await team.post("/v1/chat/completions", model="auto", messages=said)
        await team.chat("Spoil this one")
        for_nobody = team.jira.add_issue(f"For nobody: {PASTED}", project="HELP")
        await team.request((await team.deliver(for_nobody)).json()["request_id"])

        async def has_learned():
            state = await team.get("/api/routing/learning")
            return state["version"] and not (state["edits"] or state["answers"])

        await team.api.patch("/api/routing/learning", json={"learning": True})
        await team.chat("Un vuelo, por favor", conversation_id=first.conversation_id)
        await office.correct({"request_id": first.request_id}, office.travel)
        await eventually(has_learned)
        async with team.services.db.read() as session:
            answers = select(Lesson.id).filter_by(workspace_id=team.caller.workspace_id, source="model")
            self.ids["review"] = (await session.scalars(answers)).first()

    async def _keep_knowledge(self):
        await self._make("documents/text", name="leave.md", content=f"# Leave\nThirty days in {PRIVATE}.")
        await self._make("document-folders", repository_id=self.ids["repositories"])
        await self._make("memories", text=f"I live in {PRIVATE}, and my token is {PASTED}")
        await self.team.post("/api/documents/search", query="holidays", mode="semantic")

    async def _ask_in_slack(self):
        with self.slack:
            slack = Slack(
                self.team, self.slack, await self.team.post("/api/connections", **self.slack.connection())
            )
            await slack.ask(slack.ann, f"An invoice from {PRIVATE}, paid with {PASTED}")

    async def _use_tools(self):
        desk = self.desk
        self.team.model.script = desk.respond
        spare = await desk.agent("Spare")
        await self.team.api.patch(f"/api/agents/{spare}", json={"tools": ["notes__add_note"]})
        await desk.turn(call("notes__add_note", text=PASTED), agent_id=spare)
        confirmed = await desk.start(call("delete_agent", agent_id=spare))
        await desk.answer(await desk.question(), True)
        await self.team.request(confirmed)
        await desk.start(call("delete_agent", agent_id=self.ids["agents"]))
        self.ids["tool-calls"] = (await desk.question())["id"]

    async def histories(self):
        """Of this workspace's workflows. Listing them may lag behind a start, so it waits for the last."""
        client = await self.team.services.runner.client()
        query = f"{WORKSPACE.name} = '{self.team.caller.workspace_id}'"
        last = (await self.team.items("/api/requests"))[0]["id"]

        async def listed():
            ids = [(each.id, each.run_id) async for each in client.list_workflows(query)]
            return any(id.startswith("work-") and last in id for id, _ in ids) and ids

        return [
            await client.get_workflow_handle(id, run_id=run_id).fetch_history()
            for id, run_id in await eventually(listed)
        ]
