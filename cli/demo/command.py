import asyncio
import shutil
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated, Any, Protocol

import httpx2
import typer

from api.server import listen
from cli.demo.on_gitea import on_gitea
from cli.demo.on_jira import on_jira
from cli.demo.pull_page import PullPage
from cli.demo.review import review_and_merge
from cli.demo.routing import scripted_choice, show_routing
from cli.demo.slack import demo_slack
from cli.run_report import follow, show_outcome, show_work
from cli.runtime.access import interruption
from cli.runtime.embedded import DataFolder
from cli.runtime.ports import LOOPBACK
from cli.serve import embedded, sign_in_link, url_of
from cli.standins.model import ModelStandIn
from cli.terminal import AsJson, Screen, print_json
from turnout.core.errors import Invalid, NotConfigured, Refused
from turnout.core.logs import configure_logging
from turnout.core.settings import Settings, load_settings
from turnout.services import Services
from turnout.triage.records import Step
from turnout.triage.views import RunView
from turnout.workspaces.keys import generate_key


class Scene(Protocol):
    """The tracker and code host that the demo uses."""

    model: ModelStandIn
    settings: dict[str, object]
    what_is_real: str
    markup: str

    async def report_bug(self, screen: Screen, api: httpx2.AsyncClient, *, scripted: bool) -> str:
        """Connects Turnout first. Gives the id of the request that the ticket became."""

    def pull_page(self, number: int) -> PullPage: ...

    async def read_back(self) -> dict[str, Any]: ...

    def places(self, facts: dict[str, Any]) -> dict[str, object]:
        """The links to print while the demo stays up."""


def demo(
    exit_when_done: Annotated[bool, typer.Option("--exit", help="Do not stay up afterwards.")] = False,
    fail_at: Annotated[Step | None, typer.Option(help="Have this step's outside service refuse it.")] = None,
    real_model: Annotated[
        bool, typer.Option("--real-model", help="Use OPENAI_API_KEY and TURNOUT_MODEL, not the script.")
    ] = False,
    gitea: Annotated[
        bool, typer.Option("--gitea", help="Use a real Gitea for the issue and the code.")
    ] = False,
    merge: Annotated[
        bool | None,
        typer.Option("--merge/--draft", help="Go on to the merge, or stop at the draft, as --json does."),
    ] = None,
    data_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the demo's files here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Watch a bug become a draft pull request, be revised and be merged. Needs no account and no key."""
    given = load_settings()
    if real_model and not (given.openai_api_key or given.openai_base_url):
        raise NotConfigured("--real-model needs OPENAI_API_KEY, or OPENAI_BASE_URL for a local server.")
    if real_model and fail_at == Step.PLAN:
        raise Invalid("Only the scripted model can be told to refuse. Leave out --real-model.")
    configure_logging("error")
    show = _Show(
        Screen(stderr=as_json),
        fail_at,
        scripted=not real_model,
        as_json=as_json,
        merge=not as_json if merge is None else merge,
    )
    folder = _fresh_folder(data_dir)
    try:
        succeeded = asyncio.run(show.run(given, folder, gitea=gitea, stay=not exit_when_done))
    finally:
        if not (data_dir or as_json):  # the JSON names the repository
            shutil.rmtree(folder, ignore_errors=True)
    raise typer.Exit(0 if succeeded else 1)


def _fresh_folder(inside: Path | None) -> Path:
    """A new folder for each demo, since the stand-ins start empty each time."""
    try:
        if inside:
            inside.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="turnout-demo-", dir=inside)).absolute()
    except OSError as error:
        raise NotConfigured(f"{inside} cannot be the data folder: {error.strerror}.") from error


class _Show:
    def __init__(
        self, screen: Screen, fail_at: Step | None, *, scripted: bool, as_json: bool, merge: bool
    ) -> None:
        self._screen = screen
        self._fail_at = fail_at
        self._scripted = scripted
        self._as_json = as_json
        self._merge = merge

    async def run(self, given: Settings, folder: Path, *, gitea: bool, stay: bool) -> bool:
        screen, key, listener = self._screen, generate_key(), listen(LOOPBACK, 0)
        url = url_of(listener)
        async with AsyncExitStack() as stack:
            scene: Scene = await stack.enter_async_context(
                (on_gitea if gitea else on_jira)(folder, self._fail_at)
            )
            screen.say(scene.what_is_real)
            screen.say(
                "The model is scripted: --real-model uses yours."
                if self._scripted
                else f"The model is {given.model}."
            )
            fixer = scene.model.script
            scene.model.script = lambda messages: scripted_choice(messages) or fixer(messages)
            own = scene.settings | {"public_url": url, "allow_private_addresses": True}
            settings = given.model_copy(update=own | {"routing_audit_share": 0})
            services = await stack.enter_async_context(embedded(DataFolder(folder), settings, listener, key))
            services.embeddings.if_ready()  # it loads while the ticket is triaged
            api = await stack.enter_async_context(
                httpx2.AsyncClient(base_url=url, headers={"X-API-Key": key}, timeout=60, trust_env=False)
            )
            request_id = await scene.report_bug(screen, api, scripted=self._scripted)
            slack = await stack.enter_async_context(demo_slack(api))
            run = await self._follow(services, api, request_id)
            facts = await scene.read_back()
            if not self._as_json:
                self._tell(run, facts, scene.markup)
            if self._merge and run.status == "succeeded" and run.pull_request:
                run = await review_and_merge(screen, services, run, scene.pull_page(run.pull_request.number))
                facts = await scene.read_back()
            if self._as_json:
                print_json({"status": "succeeded" if run.status == "succeeded" else "failed", **facts})
            else:
                shown = run if stay else run.model_copy(update={"temporal_url": None})
                show_outcome(screen, shown, Ticket=facts["ticket"]["status"])
            if not self._fail_at:
                await show_routing(screen, services, api)
                await slack.show(screen)
            if stay:
                link = await sign_in_link(services, url, key)
                with interruption() as stop:
                    screen.heading("Still running, until Ctrl-C")
                    screen.facts({"Web app": link, "API": url, "API key": key, **scene.places(facts)})
                    await stop.wait()
        return run.status == "succeeded"

    async def _follow(self, services: Services, api: httpx2.AsyncClient, request_id: str) -> RunView:
        screen, caller = self._screen, await services.workspaces.operator_of(None)
        while not (request := (await api.get(f"/api/requests/{request_id}")).json())["run_id"]:
            if why := request["reason"] or request["error"]:
                raise Refused(f"The ticket was not triaged: {why}")
            await asyncio.sleep(0.1)
        screen.say(f"  Routed to triage with no model: {request['decision']['reasoning']}")
        return await follow(screen, services, caller, request["run_id"])

    def _tell(self, run: RunView, facts: dict[str, Any], markup: str) -> None:
        screen, ticket = self._screen, facts["ticket"]
        show_work(screen, run.model_copy(update={"plan": None}))  # the first comment has the plan
        for number, comment in enumerate(ticket["comments"], 1):
            screen.heading(f"Comment {number} on {ticket['key']}, in {markup}")
            screen.passage(comment)
