"""Each part of `turnout setup` is tried before it is stored, and a second run changes what the first made."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import typer
from pydantic import SecretStr

from cli.doctor import show_check
from cli.setup_dialogue import Dialogue
from cli.setup_sites import HOSTS, TRACKERS, Sites
from cli.terminal import print_json, printable
from turnout.core.caller import Caller
from turnout.core.db.paging import Paging
from turnout.core.errors import Conflict, Invalid, NotConfigured, Refused
from turnout.core.fields import checked, project_key, reveal
from turnout.core.pasted import project_name, repository_name
from turnout.core.roles.credentials import (
    Credentials,
    HostCredentials,
    SiteCredentials,
    TrackerCredentials,
    kind_name,
)
from turnout.intake.triggers import NewTrigger, WebhookOptions
from turnout.integrations.composio.credentials import ComposioCredentials
from turnout.integrations.github.credentials import GitHubCredentials
from turnout.integrations.jira.sign_in import is_gateway
from turnout.integrations.slack.credentials import SlackCredentials
from turnout.integrations.slack.manifest import manifest
from turnout.llm.vendors import CHEAP_MODEL, STRONG_MODEL
from turnout.services import Services
from turnout.workspaces.credentials import ModelCredentials
from turnout.workspaces.repositories import NewRepository

Kind = TypeVar("Kind", bound=Credentials)
Site = TypeVar("Site", bound=SiteCredentials)


@dataclass
class Wizard(Dialogue):
    services: Services
    caller: Caller
    sites: Sites
    author: dict[str, object]  # of commits, as the code host's connection takes it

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
        is_host = isinstance(tracker, HostCredentials)
        flag = "--repo" if is_host else "--project"
        question = (
            "The repository of the issues, as owner/name" if is_host else f"The {tracker.title} project's key"
        )

        async def tried(answer: str) -> str:
            key = project_key(_full_name(answer) if is_host else project_name(answer))
            self.done(f"Project {key}", await self.services.health.project(tracker, key, types or []))
            return key

        listed = tracker.feed(self.services.settings).projects
        return await self.until_it_works(
            key or (repository if is_host else None), flag, question, listed, tried
        )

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
            name = name or self.offer(question)
        if name:
            client = tracker.tracker(self.services.settings)
            await client.is_member(await client.myself(), name)  # refused if it may not see groups
            self.done(f"Group {name}", "Other reporters' tickets wait for a member's approval")
        return name

    async def repository(self, host: HostCredentials, name: str | None, **fields: object) -> int:
        async def tried(answer: str) -> int:
            new = checked(NewRepository, full_name=_full_name(answer), **fields)
            await self.services.health.push(host, new.full_name, new.options.base_branch)
            return (await self.services.repositories.create(self.caller, new, replace=True)).id

        listed = partial(host.repositories, self.services.settings)
        return await self.until_it_works(name, "--repo", "The repository, as owner/name", listed, tried)

    async def check(self, repository_id: int, trigger_id: int) -> None:
        """A failure here is only a warning, since it is fixed on the site or by one option."""
        checks = self.services.setup_checks
        show_check(self.screen, await checks.repository(self.caller, repository_id))
        if not (trigger := await checks.trigger(self.caller, trigger_id)).ok:
            show_check(self.screen, trigger)

    async def slack(
        self, bot_token: str | None, signing_secret: str | None, app_token: str | None, url: str | None
    ) -> None:
        if not (bot_token or signing_secret or app_token):
            is_connected = await self.services.connections.of_kind(self.caller.workspace_id, SlackCredentials)
            if is_connected or not (self.asks and typer.confirm("Connect Slack too?")):
                return
            self.screen.passage(
                "Create an app at https://api.slack.com/apps from this manifest, and install it:"
            )
            print_json(manifest(None))
        fields = {
            "bot_token": self.need(bot_token, "--slack-bot-token", "Its bot token (xoxb-)", secret=True),
            "signing_secret": self.need(
                signing_secret, "--slack-signing-secret", "Its signing secret", secret=True
            ),
            "app_token": app_token
            or self.offer("Its app-level token (xapp-), so that Slack needs no public address", secret=True),
        }
        await self._store(checked(SlackCredentials, base_url=url, **fields))

    async def model(self, name: str | None, url: str | None, key: str | None) -> None:
        if not (name or url or key):
            try:
                await self.services.models.choose(self.caller.workspace_id, "chat")
            except NotConfigured as error:
                if not self.asks:
                    self.screen.say(("! ", "yellow"), str(error))
                    return
            else:
                if not (check := await self.services.setup_checks.model(self.caller)).ok:
                    raise Refused(check.detail)
                self.done("Model", check.detail)
                return
            url = self.offer("The model's OpenAI-compatible base URL (none for OpenAI)")
            key = self.offer("Its API key", secret=True)
            name = self.offer("Its name (none for the default)")
        name = name or self.services.settings.model
        names = {"model": name} if name else {"model": CHEAP_MODEL, "fix_model": STRONG_MODEL}
        fields = names | given(base_url=url, api_key=key)
        await self._store(checked(ModelCredentials, **fields))

    async def composio(self, key: str | None, user: str | None) -> int:
        key = self.need(key, "--composio-key", "Composio API key", secret=True)
        user = self.need(user, "--composio-user", "The Composio user who connected Jira")
        id, _ = await self._store(checked(ComposioCredentials, api_key=key, user_id=user))
        return id

    async def trigger(self, connection_id: int, tracker_id: int, key: str, types: list[str] | None) -> int:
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
        self.done(
            f"Trigger {trigger.id}",
            f"New {key} tickets of type or label {', '.join(trigger.issue_types)} go to triage",
        )
        return trigger.id

    async def webhooks(self, connection_ids: list[int], public_url: str | None, *, replace: bool) -> None:
        public_url = public_url or self.services.settings.public_url
        public_url = public_url or self.offer("Turnout's public address, for webhooks (none to skip)")
        if not public_url:
            if seconds := self.services.settings.poll_seconds:
                self.done("Polling", f"The tracker is asked every {seconds} s. A --public-url adds a webhook")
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
            self.done("Webhook", f"Delivers to {webhook.url}")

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
        if issubclass(kind, HostCredentials):
            fields |= self.author
        renewed = {each: fields.get(each) for each in (token, *self.author)}
        if name not in self.sites.named and (kept := await self._keep(kind, **renewed)):
            return kept
        while True:
            try:
                return await self._store(self._asked_for(kind, dict(fields), token))
            except (Invalid, Refused) as error:
                if not self.asks or fields.keys() & {token, "app_id"}:
                    raise
                self.screen.say(("✗ ", "red"), str(error))

    def _asked_for(self, kind: type[Site], fields: dict[str, object], token: str) -> Site:
        name, shape = kind_name(kind), kind.model_fields
        if shape["base_url"].is_required() and "base_url" not in fields:
            flag = f"--{name}-url or another --tracker" if kind not in HOSTS.values() else f"--{name}-url"
            fields["base_url"] = self.need(None, flag, f"{kind.title}'s address, starting with https://")
        if "email" in shape and "email" not in fields:
            fields["email"] = self.offer("The email of the token's owner (none on Data Center)")
        if not fields.keys() & {token, "app_id"}:
            fields[token] = self.need(None, f"--{name}-token", f"{kind.title} token", secret=True)
        if is_gateway(str(fields.get("base_url"))) and "browse_url" not in fields:
            fields |= given(browse_url=self.offer("The site's own address, for links to tickets"))
        return checked(kind, **fields)

    async def _keep(self, kind: type[Kind], **secrets: object) -> tuple[int, Kind] | None:
        """The workspace's one connection of the kind, with any new secret."""
        known = await self.services.connections.of_kind(self.caller.workspace_id, kind)
        if len(known) != 1:
            return None
        (credentials,) = known.values()
        if self.asks and not typer.confirm(f"Keep the {credentials.kind} connection?", default=True):
            return None
        if renewed := given(**secrets):
            credentials = checked(
                kind, **dict(credentials) | dict.fromkeys(kind.superseded_by(renewed)) | renewed
            )
        return await self._store(credentials)

    async def _store(self, credentials: Kind) -> tuple[int, Kind]:
        connections = self.services.connections
        _, known = await connections.at_same_place(self.caller.workspace_id, credentials)
        if known and self._keeps_app(known, credentials):
            credentials = checked(type(known), **dict(known) | self.author)
        answer = await self.services.health.try_out(credentials)
        id = await connections.put(self.caller, credentials)
        await self.services.setup_checks.note_connection(self.caller, id, answer)
        self.done(f"Connection {id} ({credentials.kind})", answer)
        left = (await connections.get(self.caller, id)).stored_secrets
        for name, value in known or ():
            if isinstance(value, SecretStr) and name not in left:
                self.screen.say(("! ", "yellow"), f"Its stored {name.replace('_', ' ')} has been removed.")
        return id, credentials

    def _keeps_app(self, known: Credentials, new: Credentials) -> bool:
        """A token may only be left over in the environment, and GitHub hands out an App's key just once."""
        if not (isinstance(known, GitHubCredentials) and known.app_id and dict(new)["token"]):
            return False
        if self.asks:
            return not typer.confirm(f"Replace GitHub App {known.app_id} with the token, and delete its key?")
        self.screen.say(
            ("! ", "yellow"),
            f"GitHub App {known.app_id} is kept, and the token is not used. "
            "To change to the token, run `turnout setup` in a terminal, or enter it under Set-up.",
        )
        return True


def given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _kind_named(name: str, kinds: dict[str, type[Site]], flag: str) -> type[Site]:
    if not (kind := kinds.get(name.strip().lower())):
        raise Invalid(f"{flag} is one of {', '.join(kinds)}, not {name!r}.")
    return kind


def _has_project(kind: type[TrackerCredentials], project: str | None) -> bool:
    return not project or ("/" in project) == issubclass(kind, HostCredentials)


def _full_name(text: str) -> str:
    """Also from an SSH alias, as in work:acme/shop.git."""
    name = "/".join(re.split("[/:]", repository_name(text).removesuffix("/").removesuffix(".git"))[-2:])
    if "/" not in name:
        raise Invalid(f"Give the repository as owner/name, not {name!r}.")
    return name
