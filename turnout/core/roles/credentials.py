"""A kind of connection is a class of credentials, which opens the roles that its service plays.

Listing that class in `turnout/services.py` registers the service. Every `SecretStr` field is stored
encrypted and never shown.
"""

import re
import secrets
from abc import abstractmethod
from typing import ClassVar

from pydantic import SecretStr

from turnout.core.envelope import ChannelSource
from turnout.core.fields import Input, project_key
from turnout.core.roles.code_host import CodeHost
from turnout.core.roles.feed import Ingestor, TicketFeed
from turnout.core.roles.tracker import TicketRef, Tracker
from turnout.core.settings import Settings


def new_secret() -> SecretStr:
    return SecretStr(secrets.token_urlsafe(32))


class ServiceCredentials(Input):
    """A subclass declares `kind: Literal["name"] = "name"`, and its fields."""

    title: ClassVar[str]  # the service's name, as people write it

    kind: str

    @abstractmethod
    async def check(self, settings: Settings) -> str:
        """Calls the service, and says who it takes us for."""


class SiteCredentials(ServiceCredentials):
    @property
    @abstractmethod
    def site(self) -> str:
        """Its web address. Two connections with the same one share their tickets and their people."""


class HostCredentials(SiteCredentials):
    @abstractmethod
    def host(self, settings: Settings, full_name: str) -> CodeHost: ...


class TrackerCredentials(SiteCredentials):
    """Its webhook is at /api/KIND/webhook/ID.

    A subclass declares `webhook_secret: Token = Field(default_factory=new_secret)`.
    """

    key_pattern: ClassVar[re.Pattern[str]]  # a ticket's key, with the group `project`
    ingestor: ClassVar[Ingestor]
    source: ClassVar[ChannelSource] = ChannelSource.ISSUE_TRIGGER

    @abstractmethod
    def tracker(self, settings: Settings) -> Tracker: ...

    @abstractmethod
    def feed(self, settings: Settings) -> TicketFeed: ...

    @classmethod
    def ticket_ref(cls, key: str) -> TicketRef | None:
        """None if this tracker's keys look different."""
        if not (found := cls.key_pattern.fullmatch(key)):
            return None
        project = project_key(found["project"])
        return TicketRef(key[: found.start("project")] + project + key[found.end("project") :], project)
