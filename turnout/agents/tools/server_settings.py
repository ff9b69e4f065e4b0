"""How a tool server is reached, as an admin gives it and changes it."""

from collections.abc import Mapping
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, HttpUrl, SecretStr, StringConstraints, model_validator

from turnout.agents.tools.tool import PLATFORM
from turnout.core.errors import Invalid
from turnout.core.fields import Id, Input, checked, explained

Slug = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,39}$"),
    explained("must be one word of up to 40 letters from a to z, digits, _ and -, such as team-wiki"),
]
Key = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,200}$"),
    explained("a name can have only letters from a to z, digits, _ and -"),
]
HeaderValue = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=r"^[ -~]*$", max_length=8000),
    explained("must be one line of plain characters"),
]
Word = Annotated[
    str, StringConstraints(pattern=r"^[^\x00]*$", max_length=8000), explained("cannot hold a null character")
]


class NewToolServer(Input):
    """Give `url`, `command` or `toolkit`. All of it is stored encrypted."""

    name: Slug
    url: HttpUrl | None = Field(None, description="An MCP server that speaks streamable HTTP.")
    headers: dict[Key, HeaderValue] = Field({}, max_length=50)
    command: Word | None = Field(None, description="An MCP server to run as a program, on every worker.")
    args: list[Word] = Field([], max_length=100)
    env: dict[Key, Word] = Field({}, max_length=100)
    toolkit: Slug | None = Field(None, description="One of Composio's, such as gmail.")
    connection_id: Id | None = Field(None, description="The only Composio connection if left out.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.url, self.command, self.toolkit))) != 1:
            raise ValueError("url: give one of a URL, a command and a toolkit")
        for field, kind in {"headers": "url", "args": "command", "env": "command"}.items():
            if getattr(self, field) and not getattr(self, kind):
                raise ValueError(f"{field}: only a server with a {kind.replace('url', 'URL')} has these")
        if self.name == PLATFORM:
            raise ValueError(f"name: {PLATFORM!r} stands for Turnout's own actions")
        return self

    @property
    def shown(self) -> dict[str, Any]:
        """The settings without secrets, which can be in a URL's path or an argument too."""
        if self.url:
            return {"host": urlsplit(str(self.url)).netloc.rpartition("@")[2], "headers": list(self.headers)}
        if self.command:
            return {"command": self.command, "env": list(self.env)}
        return {"toolkit": self.toolkit, "connection_id": self.connection_id}

    @property
    def secrets(self) -> dict[str, SecretStr]:
        """What is stored and never shown, under names such as "url" and "headers.X-Key"."""
        values = {"url": str(self.url or ""), "args": "\0".join(self.args)}
        pairs = {
            f"{part}.{name}": text
            for part in ("headers", "env")
            for name, text in getattr(self, part).items()
        }
        given = {name: text for name, text in values.items() if text} | pairs
        return {name: SecretStr(text) for name, text in given.items()}


_SECRET: dict[str, Any] = {"writeOnly": True}


class ToolServerChanges(Input):
    """What is left out is kept. A header or a variable that is null is removed."""

    url: HttpUrl | None = Field(
        None, json_schema_extra=_SECRET, description="Another host needs its headers again."
    )
    headers: dict[Key, HeaderValue | None] = Field({}, max_length=100, json_schema_extra=_SECRET)
    args: list[Word] | None = Field(None, max_length=100, json_schema_extra=_SECRET)
    env: dict[Key, Word | None] = Field({}, max_length=200, json_schema_extra=_SECRET)

    def applied_to(self, old: NewToolServer) -> NewToolServer:
        named = {name.lower() for name in self.headers}  # HTTP ignores their letter case
        headers = {name: text for name, text in old.headers.items() if name.lower() not in named}
        if headers and self.url and old.url and _origin(self.url) != _origin(old.url):
            raise Invalid(f"headers: the server has moved, so replace or remove {', '.join(headers)}")
        changed = {
            "url": self.url or old.url,
            "headers": _without_removed(headers | self.headers),
            "args": (self.args or []) if "args" in self.model_fields_set else old.args,
            "env": _without_removed(old.env | self.env),
        }
        return checked(NewToolServer, **dict(old) | changed)


def _origin(url: HttpUrl) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


def _without_removed(pairs: Mapping[str, str | None]) -> dict[str, str]:
    return {name: text for name, text in pairs.items() if text is not None}
