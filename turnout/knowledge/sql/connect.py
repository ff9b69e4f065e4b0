from pathlib import Path

from turnout.core.errors import Forbidden
from turnout.core.settings import Settings
from turnout.knowledge.sql.postgres import PostgresSource
from turnout.knowledge.sql.source import Source
from turnout.knowledge.sql.sqlite import SqliteSource
from turnout.workspaces.credentials import DatabaseCredentials, database_address


def database_source(settings: Settings, credentials: DatabaseCredentials) -> Source:
    """A connection's database, under the operator's rules."""
    url = database_address(credentials.url.get_secret_value())
    if url.drivername == "postgresql":
        return PostgresSource(url, allow_private=settings.allow_private_addresses)
    if not settings.allow_local_paths:
        raise Forbidden(
            "A SQLite file is a local path. The operator can allow it with TURNOUT_ALLOW_LOCAL_PATHS."
        )
    return SqliteSource(Path(url.database or ""))
