"""A kind of connection is a class of credentials, which creates the clients for its service.

Listing that class in `turnout/services.py` registers the service. Every `SecretStr` field is stored
encrypted and never shown.
"""

import re
import secrets
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import PrivateAttr, SecretStr

from turnout.core.envelope import ChannelSource
from turnout.core.errors import Invalid
from turnout.core.fields import Input, project_key
from turnout.core.outside.breaker import Breaker
from turnout.core.roles.channel import Channel, Delivery
from turnout.core.roles.code_host import CodeHost
from turnout.core.roles.feed import Ingestor, TicketFeed
from turnout.core.roles.reviews import Reviews
from turnout.core.roles.tracker import TicketRef, Tracker
from turnout.core.settings import Settings


def new_secret() -> SecretStr:
    return SecretStr(secrets.token_urlsafe(32))


class Credentials(Input):
    """A subclass declares `kind: Literal["name"] = "name"`, and its fields."""

    kind: str
    _breaker: Breaker | None = PrivateAttr(None)

    @property
    def breaker(self) -> Breaker | None:
        """For its client's `Http`. Only the credentials of a stored connection have one."""
        return self._breaker

    def behind(self, breaker: Breaker) -> Self:
        self._breaker = breaker
        return self

    @classmethod
    def superseded_by(cls, changes: Mapping[str, object]) -> tuple[str, ...]:
        """The fields that these changes clear, where a service has two ways to sign in."""
        return ()


class ServiceCredentials(Credentials):
    title: ClassVar[str]  # the service's name, as people write it

    @abstractmethod
    async def check(self, settings: Settings) -> str:
        """Calls the service, and says who it takes us for."""


class SiteCredentials(ServiceCredentials):
    @property
    @abstractmethod
    def site(self) -> str:
        """Its web address. Two connections with the same one see the same tickets and users."""


class HostCredentials(SiteCredentials):
    @abstractmethod
    def host(self, settings: Settings, full_name: str) -> CodeHost: ...

    @abstractmethod
    def reviews(self, settings: Settings, full_name: str) -> Reviews: ...

    @abstractmethod
    async def repositories(self, settings: Settings) -> list[str]:
        """The full names of those that it can reach, for set-up to offer."""

    @abstractmethod
    async def requires_signatures(self, settings: Settings, full_name: str, branch: str) -> bool | None:
        """None if the branch has rules that these credentials may not read."""


class SenderCredentials(ServiceCredentials):
    """A service that sends webhooks."""

    ingestor: ClassVar[Ingestor]

    if TYPE_CHECKING:  # a subclass declares it, so that forms show it in its place
        webhook_secret: SecretStr | None

    @classmethod
    @abstractmethod
    def webhook_path(cls, connection_id: int) -> str: ...

    @classmethod
    def shared_secrets(cls, settings: Settings) -> list[str]:
        """The operator's, for connections that have no secret of their own."""
        return []


class TrackerCredentials(SiteCredentials, SenderCredentials):
    """A subclass declares `webhook_secret: Token = Field(default_factory=new_secret)`."""

    key_pattern: ClassVar[re.Pattern[str]]  # a ticket's key, with the group `project`
    example_key: ClassVar[str] = "acme/shop#12"
    source: ClassVar[ChannelSource] = ChannelSource.ISSUE_TRIGGER

    @abstractmethod
    def tracker(self, settings: Settings) -> Tracker: ...

    @abstractmethod
    def feed(self, settings: Settings) -> TicketFeed: ...

    @classmethod
    def webhook_path(cls, connection_id: int) -> str:
        return f"/api/{kind_name(cls)}/webhook/{connection_id}"

    @classmethod
    def has_project_like(cls, key: str) -> bool:
        return bool(cls.ticket_ref(cls.example_key.replace(cls._example_project(), key)))

    @classmethod
    def require_project(cls, key: str) -> None:
        if not cls.has_project_like(key):
            raise Invalid(
                f"{key} is not a project in {cls.title}, where one looks like {cls._example_project()}."
            )

    @classmethod
    def _example_project(cls) -> str:
        example = cls.ticket_ref(cls.example_key)
        assert example, "example_key fits key_pattern"
        return example.project_key

    @classmethod
    def ticket_ref(cls, key: str) -> TicketRef | None:
        """None if this tracker's keys look different."""
        if not (found := cls.key_pattern.fullmatch(key)):
            return None
        project = project_key(found["project"])
        return TicketRef(key[: found.start("project")] + project + key[found.end("project") :], project)


class ForwarderCredentials(SenderCredentials):
    """A service such as Composio that forwards a tracker's tickets, for all workspaces at one address."""

    tracker_kind: ClassVar[str]

    if TYPE_CHECKING:
        user_id: str  # whose deliveries these are

    @classmethod
    def webhook_path(cls, connection_id: int) -> str:
        return f"/api/{kind_name(cls)}/webhook"

    @abstractmethod
    async def subscribe(self, settings: Settings, project_key: str) -> str:
        """Safe to repeat. Gives the id that deliveries will carry."""

    @abstractmethod
    async def unsubscribe(self, settings: Settings, trigger_id: str) -> None: ...

    @abstractmethod
    async def register_webhook(self, settings: Settings, url: str, *, replace: bool) -> str:
        """Gives the secret that the service issued. `Conflict` if it delivers elsewhere, unless `replace`."""


class ChannelCredentials(ServiceCredentials):
    """A service where people write to Turnout."""

    source: ClassVar[ChannelSource]

    @abstractmethod
    def channel(self, settings: Settings) -> Channel: ...

    @abstractmethod
    def read(self, headers: Mapping[str, str], body: bytes) -> Delivery:
        """Verifies a call to `events_path`, and reads it. Calls nothing, since the sender is waiting."""

    @property
    @abstractmethod
    def listens(self) -> bool:
        """Whether events come through `Channel.listen`."""

    @classmethod
    def events_path(cls, connection_id: int | str) -> str:
        return f"/api/{kind_name(cls)}/events/{connection_id}"


def kind_name(kind: type[Credentials]) -> str:
    return str(kind.model_fields["kind"].default)
