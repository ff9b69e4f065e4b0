"""`turnout setup`: each part is tried before it is stored, and a second run changes what the first made."""

import asyncio
import re
import signal
import sys
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import typer

from cli.runtime.access import DataDir, WorkspaceName, as_operator
from cli.terminal import Screen, printable
from turnout.core.caller import Caller
from turnout.core.db.paging import Paging
from turnout.core.errors import Conflict, Invalid, NotConfigured, Refused
from turnout.core.fields import checked
from turnout.intake.triggers import NewTrigger, WebhookOptions
from turnout.integrations.composio.credentials import ComposioCredentials
from turnout.integrations.github.credentials import GitHubCredentials
from turnout.integrations.jira.credentials import JiraCredentials
from turnout.llm.vendors import CHEAP_MODEL, STRONG_MODEL
from turnout.services import Services
from turnout.workspaces.credentials import ModelCredentials
from turnout.workspaces.repositories import NewRepository

Kind = TypeVar("Kind", JiraCredentials, GitHubCredentials, ComposioCredentials, ModelCredentials)


def _option(help: str, envvar: str | None = None) -> Any:
    return typer.Option(help=help, envvar=envvar, show_default=False)


def setup(
    jira_url: Annotated[str | None, _option("Such as https://acme.atlassian.net.")] = None,
    jira_email: Annotated[str | None, _option("The token's owner. None on Data Center.")] = None,
    jira_token: Annotated[str | None, _option("An API token or access token.", "JIRA_API_TOKEN")] = None,
    project: Annotated[str | None, _option("The Jira project's key.")] = None,
    issue_type: Annotated[list[str] | None, _option("A type to triage. Default: Bug.")] = None,
    repo: Annotated[str | None, _option("The GitHub repository, as owner/name.")] = None,
    component: Annotated[str | None, _option("Use the repository for this component only.")] = None,
    base_branch: Annotated[str | None, _option("Default: the repository's own.")] = None,
    review_status: Annotated[str | None, _option("Where fixed tickets go. Default: In Review.")] = None,
    allowed_group: Annotated[
        str | None, _option("Tickets from outside this Jira group need approval.")
    ] = None,
    github_url: Annotated[str | None, _option("Enterprise Server: https://HOST/api/v3.")] = None,
    github_token: Annotated[str | None, _option("It must be able to push.", "TURNOUT_GITHUB_TOKEN")] = None,
    github_app_id: Annotated[int | None, _option("Sign in as a GitHub App instead.")] = None,
    github_app_key: Annotated[typer.FileText | None, _option("The App's .pem file.")] = None,
    model: Annotated[str | None, _option("A model for this workspace alone.")] = None,
    model_url: Annotated[str | None, _option("Its OpenAI-compatible base URL.")] = None,
    model_key: Annotated[str | None, _option("Its API key.", "TURNOUT_MODEL_KEY")] = None,
    public_url: Annotated[str | None, _option("Where webhooks reach Turnout.", "TURNOUT_PUBLIC_URL")] = None,
    composio_key: Annotated[str | None, _option("Hear of tickets through Composio.")] = None,
    composio_user: Annotated[str | None, _option("The Composio user who connected Jira.")] = None,
    replace_webhook: Annotated[
        bool, typer.Option("--replace-webhook", help="Take over Composio's webhook URL without asking.")
    ] = False,
    no_input: Annotated[
        bool, typer.Option("--no-input", help="Ask nothing; fail if a flag is missing.")
    ] = False,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Connect a Jira project, a repository and a model. Asks for what the flags leave out."""
    app_key = github_app_key.read() if github_app_key else None

    async def connect() -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's own cannot interrupt a prompt
        async with as_operator(data_dir, workspace) as access:
            wizard = _Wizard(access.services, access.caller, asks=sys.stdin.isatty() and not no_input)
            jira_id, jira = await wizard.jira(jira_url, jira_email, jira_token)
            key, types = await wizard.project(jira, project, issue_type)
            github_id, github = await wizard.github(github_url, github_token, github_app_id, app_key)
            group = await wizard.group(jira, allowed_group)
            options = _given(base_branch=base_branch, review_status=review_status, allowed_group=group)
            await wizard.repository(
                github, repo, connection_id=github_id, project_key=key, component=component, options=options
            )
            await wizard.model(model, model_url, model_key)
            source = (
                await wizard.composio(composio_key, composio_user)
                if composio_key or composio_user
                else jira_id
            )
            await wizard.trigger(source, jira_id, key, types)
            await wizard.webhook(source, public_url, replace=replace_webhook)
            wizard.screen.heading("Next")
            wizard.screen.passage("See that the repository's tests run: turnout repo check")
            wizard.screen.passage(f"Try a ticket without writing anything: turnout triage {key}-1 --dry-run")
            if not access.is_served:
                wizard.screen.passage("Then keep `turnout dev` running, and new tickets are triaged.")

    asyncio.run(connect())


@dataclass
class _Wizard:
    services: Services
    caller: Caller
    asks: bool
    screen = Screen()

    async def jira(
        self, url: str | None, email: str | None, token: str | None
    ) -> tuple[int, JiraCredentials]:
        if not url and (kept := await self._keep(JiraCredentials, api_token=token)):
            return kept
        url = self._need(url, "--jira-url", "Jira's address, such as https://acme.atlassian.net")
        email = email or self._offer("The email of the token's owner (none on Data Center)")
        token = self._need(token, "--jira-token", "Jira API token", secret=True)
        return await self._store(checked(JiraCredentials, base_url=url, email=email, api_token=token))

    async def project(
        self, jira: JiraCredentials, key: str | None, types: list[str] | None
    ) -> tuple[str, list[str] | None]:
        key = self._need(key, "--project", "The Jira project's key").strip().upper()
        self._done(f"Project {key}", await self.services.health.project(jira, key, types or []))
        return key, types

    async def group(self, jira: JiraCredentials, name: str | None) -> str | None:
        name = name or self._offer(
            "A Jira group whose tickets need no approval (none to trust every reporter)"
        )
        if name:
            client = jira.tracker(self.services.settings)
            await client.is_member(await client.myself(), name)  # refused if it may not see groups
            self._done(f"Group {name}", "Other reporters' tickets wait for a member's approval")
        return name

    async def github(
        self, url: str | None, token: str | None, app_id: int | None, app_key: str | None
    ) -> tuple[int, GitHubCredentials]:
        if not (url or app_id) and (kept := await self._keep(GitHubCredentials, token=token)):
            return kept
        if not app_id:
            token = self._need(token, "--github-token", "GitHub token", secret=True)
        fields = _given(base_url=url, token=token, app_id=app_id, private_key=app_key)
        return await self._store(checked(GitHubCredentials, **fields))

    async def repository(self, github: GitHubCredentials, name: str | None, **fields: object) -> None:
        name = self._need(name, "--repo", "The repository, as owner/name")
        # People paste the repository's address.
        name = "/".join(re.split("[/:]", name.strip().removesuffix("/").removesuffix(".git"))[-2:])
        if "/" not in name:
            raise Invalid(f"Give the repository as owner/name, not {name!r}.")
        new = checked(NewRepository, full_name=name, **fields)
        found = await self.services.health.repository(github, new.full_name, new.options.base_branch)
        await self.services.repositories.create(self.caller, new, replace=True)
        self._done(new.full_name, found)

    async def model(self, name: str | None, url: str | None, key: str | None) -> None:
        if not (name or url or key):
            try:
                self._done("Model", await self.services.health.models(self.caller.workspace_id))
                return
            except NotConfigured as error:
                if not self.asks:
                    self.screen.say(("! ", "yellow"), str(error))
                    return
            url = self._offer("The model's OpenAI-compatible base URL (none for OpenAI)")
            key = self._offer("Its API key", secret=True)
            name = self._offer("Its name (none for the default)")
        name = name or self.services.settings.model
        names = {"model": name} if name else {"model": CHEAP_MODEL, "fix_model": STRONG_MODEL}
        fields = names | _given(base_url=url, api_key=key)
        await self._store(checked(ModelCredentials, **fields))

    async def composio(self, key: str | None, user: str | None) -> int:
        key = self._need(key, "--composio-key", "Composio API key", secret=True)
        user = self._need(user, "--composio-user", "The Composio user who connected Jira")
        id, _ = await self._store(checked(ComposioCredentials, api_key=key, user_id=user))
        return id

    async def trigger(self, connection_id: int, jira_id: int, key: str, types: list[str] | None) -> None:
        """One that is there already stays as it is, unless types are given."""
        triage = await self.services.workflows.bug_triage(self.caller)
        triggers = (await self.services.triggers.page(self.caller, Paging())).items
        place = (connection_id, key, triage.id)
        trigger = next(
            (each for each in triggers if (each.connection_id, each.project_key, each.workflow_id) == place),
            None,
        )
        if types or not trigger:
            fields = _given(
                connection_id=connection_id, jira_connection_id=jira_id, project_key=key, issue_types=types
            )
            new = checked(NewTrigger, workflow_id=triage.id, **fields)
            trigger = await self.services.triggers.create(self.caller, new, replace=bool(trigger))
        self._done(
            f"Trigger {trigger.id}",
            f"New {key} tickets of type {', '.join(trigger.issue_types)} go to triage",
        )

    async def webhook(self, connection_id: int, public_url: str | None, *, replace: bool) -> None:
        source = await self.services.connections.credentials(self.caller.workspace_id, connection_id)
        public_url = public_url or self.services.settings.public_url
        public_url = public_url or self._offer("Turnout's public address, for webhooks (none to skip)")
        if not public_url:
            if seconds := self.services.settings.poll_seconds:
                self._done("Polling", f"Jira is asked every {seconds} s. A --public-url adds a webhook")
            else:
                self.screen.say(
                    ("! ", "yellow"), "Polling is off, so tickets need a webhook: give --public-url."
                )
            return
        options = checked(WebhookOptions, public_url=public_url, replace=replace)
        try:
            webhook = await self.services.triggers.register_webhook(self.caller, connection_id, options)
        except Conflict as error:
            if not (self.asks and typer.confirm(printable(f"{error} Replace it?"))):
                raise Conflict(f"{error} To take it over, add --replace-webhook.") from None
            await self.webhook(connection_id, public_url, replace=True)
        except Refused as error:
            if not isinstance(source, JiraCredentials):
                raise
            self.screen.say(("! ", "yellow"), f"{error} Have a Jira admin add this webhook:")
            url = f"{options.public_url}{source.webhook_path(connection_id)}"
            self.screen.facts(
                {"URL": url, "Secret": source.webhook_secret.get_secret_value(), "Event": "Issue created"}
            )
        else:
            self._done("Webhook", f"Delivers to {webhook.url}")

    async def _keep(self, kind: type[Kind], **secrets: str | None) -> tuple[int, Kind] | None:
        """The workspace's one connection of the kind, with any new secret."""
        known = await self.services.connections.of_kind(self.caller.workspace_id, kind)
        if len(known) != 1:
            return None
        (credentials,) = known.values()
        if self.asks and not typer.confirm(f"Keep the {credentials.kind} connection?", default=True):
            return None
        if renewed := _given(**secrets):
            credentials = checked(kind, **dict(credentials) | renewed)
        return await self._store(credentials)

    async def _store(self, credentials: Kind) -> tuple[int, Kind]:
        answer = await self.services.health.try_out(credentials)
        id = await self.services.connections.put(self.caller, credentials)
        self._done(f"Connection {id} ({credentials.kind})", answer)
        return id, credentials

    def _need(self, value: str | None, flag: str, question: str, *, secret: bool = False) -> str:
        if not (value or self.asks):
            raise Invalid(f"Give {flag}, or run `turnout setup` in a terminal to be asked.")
        return value or str(typer.prompt(question, hide_input=secret))

    def _offer(self, question: str, *, secret: bool = False) -> str | None:
        answer = self.asks and typer.prompt(question, default="", show_default=False, hide_input=secret)
        return answer or None

    def _done(self, what: str, how: str) -> None:
        self.screen.say(("✓ ", "green"), (f"{what}: ", "bold"), how)


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
