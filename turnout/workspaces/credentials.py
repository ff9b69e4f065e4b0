"""The kinds of connection that belong to no integration."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, field_validator
from sqlalchemy import URL, exc, make_url

from turnout.core.fields import Name
from turnout.core.roles.credentials import Credentials
from turnout.llm.choice import OwnModel

_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_DATABASE_URLS = (
    "give an address such as postgresql://user:password@host:5432/name, or sqlite:////absolute/path.db"
)


class ModelCredentials(OwnModel, Credentials):
    kind: Literal["model"] = "model"


class DatabaseCredentials(Credentials):
    kind: Literal["database"] = "database"
    name: Name = "default"
    url: SecretStr = Field(max_length=4000, description=f"Use a read-only user, and {_DATABASE_URLS}.")
    description: str | None = Field(None, max_length=4000, description="What the model should know of it.")
    admins_only: bool = False

    @field_validator("url")
    @classmethod
    def _usable(cls, url: SecretStr) -> SecretStr:
        database_address(url.get_secret_value())
        return url


def database_address(text: str) -> URL:
    """One host or one file. A driver's other options could name a second host, or the operator's files."""
    try:
        url = make_url(text.strip())
    except (exc.ArgumentError, ValueError):
        raise ValueError(_DATABASE_URLS) from None
    if not all(str(part).isprintable() for part in url):
        raise ValueError("must be one line of plain characters")
    if url.get_backend_name() == "sqlite":
        if url.host or url.query or not Path(url.database or "").is_absolute():
            raise ValueError("give sqlite:////absolute/path.db, with four slashes and no options")
        return url.set(drivername="sqlite")
    complete = url.username and url.database and re.fullmatch(r"[\w.:-]+", url.host or "")
    if (
        url.get_backend_name() not in ("postgresql", "postgres")
        or not complete
        or not 0 <= (url.port or 0) < 2**16
    ):
        raise ValueError(_DATABASE_URLS)
    if url.query.keys() - {"sslmode"} or url.query.get("sslmode", "prefer") not in _SSL_MODES:
        raise ValueError(f"the only option is sslmode, one of {', '.join(_SSL_MODES)}")
    return url.set(drivername="postgresql")
