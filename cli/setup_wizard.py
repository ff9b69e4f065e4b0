"""Each part of `turnout setup` is tried before it is stored, and a second run changes what the first made."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeVar

import typer

from cli.setup_sites import HOSTS, TRACKERS, Sites
from cli.terminal import Screen, printable
from turnout.core.caller import Caller
from turnout.core.db.paging import Paging
from turnout.core.errors import Conflict, Invalid, NotConfigured, Refused
from turnout.core.fields import checked, project_key, reveal
from turnout.core.roles.credentials import (
    Credentials,
    HostCredentials,
    SiteCredentials,
    TrackerCredentials,
    kind_name,
)
from turnout.intake.triggers import NewTrigger, WebhookOptions
from turnout.integrations.composio.credentials import ComposioCredentials
from turnout.llm.vendors import CHEAP_MODEL, STRONG_MODEL
from turnout.services import Services
from turnout.workspaces.credentials import ModelCredentials
from turnout.workspaces.repositories import NewRepository

Kind = TypeVar("Kind", bound=Credentials)
Site = TypeVar("Site", bound=SiteCredentials)


@dataclass
class Wizard:
    services: Services
    caller: Caller
    sites: Sites
    asks: bool
    screen = Screen()

    async def tracker(self, name: str | None, project: str | None) -> tuple[int, TrackerCredentials]:
        fitting = {each: kind for each, kind in TRACKERS.items() if _has_project(kind, project)} or TRACKERS
        # --github-url alone has always meant Jira's tickets and GitHub's code.
        named = [each for each in self.sites.named if each in fitting and (each != "github" or project)]
        triggers = (await self.services.triggers.page(self.caller, Paging())).items
        in_use = await self._kinds_of(fitting, [each.tracker_connection_id for each in triggers])
        likely = ["jira"] if "jira" in named else named or in_use
        name = name or self._choose("--tracker", "Where are the tickets", list(fitting), likely)
        return await self._connect(_kind_named(name, TRACKERS, "--tracker"))

    async def project(
        self, tracker: TrackerCredentials, key: str | None, repository: str | None, types: list[str] | None
    ) -> str:
        if isinstance(tracker, HostCredentials):
            key = _full_name(
                self._need(key or repository, "--repo", "The repository of the issues, as owner/name")
            )
        else:
            key = self._need(key, "--project", f"The {tracker.title} project's key").strip()
        key = project_key(key)
        self._done(f"Project {key}", await self.services.health.project(tracker, key, types or []))
        return key

    async def host(
        self, name: str | None, tracker_id: int, tracker: TrackerCredentials
    ) -> tuple[int, HostCredentials]:
        named = [each for each in self.sites.named if each in HOSTS and each != tracker.kind]
        repositories = (await self.services.repositories.page(self.caller, Paging())).items
        in_use = await self._kinds_of(HOSTS, [each.connection_id for each in repositories])
        likely = named or ([tracker.kind] if tracker.kind in HOSTS else in_use)
        kind = _kind_named(
            name or self._choose("--host", "Where is the code", list(HOSTS), likely), HOSTS, "--host"
        )
        return (tracker_id, tracker) if isinstance(tracker, kind) else await self._connect(kind)

    async def group(self, tracker: TrackerCredentials, name: str | None) -> str | None:
        if not isinstance(tracker, HostCredentials):  # there, write access decides
            question = (
                f"A {tracker.title} group whose tickets need no approval (none to trust every reporter)"
            )
            name = name or self._offer(question)
        if name:
            client = tracker.tracker(self.services.settings)
            await client.is_member(await client.myself(), name)  # refused if it may not see groups
            self._done(f"Group {name}", "Other reporters' tickets wait for a member's approval")
        return name

    async def repository(self, host: HostCredentials, name: str | None, **fields: object) -> None:
        name = _full_name(self._need(name, "--repo", "The repository, as owner/name"))
        new = checked(NewRepository, full_name=name, **fields)
        found = await self.services.health.repository(host, new.full_name, new.options.base_branch)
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
        fields = names | given(base_url=url, api_key=key)
        await self._store(checked(ModelCredentials, **fields))

    async def composio(self, key: str | None, user: str | None) -> int:
        key = self._need(key, "--composio-key", "Composio API key", secret=True)
        user = self._need(user, "--composio-user", "The Composio user who connected Jira")
        id, _ = await self._store(checked(ComposioCredentials, api_key=key, user_id=user))
        return id

    async def trigger(self, connection_id: int, tracker_id: int, key: str, types: list[str] | None) -> None:
        """One that is there already stays as it is, unless types are given."""
        triage = await self.services.workflows.bug_triage(self.caller)
        triggers = (await self.services.triggers.page(self.caller, Paging())).items
        place = (connection_id, key, triage.id)
        trigger = next(
            (each for each in triggers if (each.connection_id, each.project_key, each.workflow_id) == place),
            None,
        )
        if types or not trigger:
            fields = given(
                connection_id=connection_id, jira_connection_id=tracker_id, project_key=key, issue_types=types
            )
            new = checked(NewTrigger, workflow_id=triage.id, **fields)
            trigger = await self.services.triggers.create(self.caller, new, replace=bool(trigger))
        self._done(
            f"Trigger {trigger.id}",
            f"New {key} tickets of type or label {', '.join(trigger.issue_types)} go to triage",
        )

    async def webhooks(self, connection_ids: list[int], public_url: str | None, *, replace: bool) -> None:
        public_url = public_url or self.services.settings.public_url
        public_url = public_url or self._offer("Turnout's public address, for webhooks (none to skip)")
        if not public_url:
            if seconds := self.services.settings.poll_seconds:
                self._done(
                    "Polling", f"The tracker is asked every {seconds} s. A --public-url adds a webhook"
                )
            else:
                self.screen.say(
                    ("! ", "yellow"), "Polling is off, so tickets need a webhook: give --public-url."
                )
            return
        for connection_id in dict.fromkeys(connection_ids):
            await self._webhook(connection_id, public_url, replace=replace)

    async def _webhook(self, connection_id: int, public_url: str, *, replace: bool) -> None:
        options = checked(WebhookOptions, public_url=public_url, replace=replace)
        try:
            webhook = await self.services.triggers.register_webhook(self.caller, connection_id, options)
        except Conflict as error:
            if not (self.asks and typer.confirm(printable(f"{error} Replace it?"))):
                raise Conflict(f"{error} To take it over, add --replace-webhook.") from None
            await self._webhook(connection_id, public_url, replace=True)
        except Refused as error:
            source = await self.services.connections.credentials(self.caller.workspace_id, connection_id)
            if not isinstance(source, TrackerCredentials):
                raise
            self.screen.say(("! ", "yellow"), str(error))
            url = f"{options.public_url}{source.webhook_path(connection_id)}"
            self.screen.facts({"URL": url, "Secret": reveal(source.webhook_secret)})
        else:
            self._done("Webhook", f"Delivers to {webhook.url}")

    async def _kinds_of(self, kinds: Collection[str], connection_ids: Collection[int | None]) -> list[str]:
        connections = (await self.services.connections.page(self.caller, Paging())).items
        return sorted({each.kind for each in connections if each.id in connection_ids and each.kind in kinds})

    def _choose(self, flag: str, question: str, kinds: list[str], likely: list[str]) -> str:
        """With nothing to go by, and nobody to ask, the first."""
        if len(kinds) == 1:
            return kinds[0]
        is_named = len(likely) == 1 and likely[0] in self.sites.named
        if self.asks and not is_named:
            return str(typer.prompt(f"{question} ({', '.join(kinds)})", default=(likely or kinds)[0]))
        if len(likely) > 1:
            raise Invalid(f"Give {flag}: it could be {' or '.join(likely)}.")
        return (likely or kinds)[0]

    async def _connect(self, kind: type[Site]) -> tuple[int, Site]:
        name, shape = kind_name(kind), kind.model_fields
        fields, token = dict(self.sites.fields[name]), "api_token" if "api_token" in shape else "token"
        if name not in self.sites.named and (kept := await self._keep(kind, **{token: fields.get(token)})):
            return kept
        if shape["base_url"].is_required() and "base_url" not in fields:
            flag = f"--{name}-url or another --tracker" if kind not in HOSTS.values() else f"--{name}-url"
            fields["base_url"] = self._need(None, flag, f"{kind.title}'s address, starting with https://")
        if "email" in shape and "email" not in fields:
            fields["email"] = self._offer("The email of the token's owner (none on Data Center)")
        if not fields.keys() & {token, "app_id"}:
            fields[token] = self._need(None, f"--{name}-token", f"{kind.title} token", secret=True)
        return await self._store(checked(kind, **fields))

    async def _keep(self, kind: type[Kind], **secrets: object) -> tuple[int, Kind] | None:
        """The workspace's one connection of the kind, with any new secret."""
        known = await self.services.connections.of_kind(self.caller.workspace_id, kind)
        if len(known) != 1:
            return None
        (credentials,) = known.values()
        if self.asks and not typer.confirm(f"Keep the {credentials.kind} connection?", default=True):
            return None
        if renewed := given(**secrets):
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


def given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _kind_named(name: str, kinds: dict[str, type[Site]], flag: str) -> type[Site]:
    if not (kind := kinds.get(name.strip().lower())):
        raise Invalid(f"{flag} is one of {', '.join(kinds)}, not {name!r}.")
    return kind


def _has_project(kind: type[TrackerCredentials], project: str | None) -> bool:
    return not project or ("/" in project) == issubclass(kind, HostCredentials)


def _full_name(text: str) -> str:
    """People paste the repository's address."""
    name = "/".join(re.split("[/:]", text.strip().removesuffix("/").removesuffix(".git"))[-2:])
    if "/" not in name:
        raise Invalid(f"Give the repository as owner/name, not {name!r}.")
    return name
