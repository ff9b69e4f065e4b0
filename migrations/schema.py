from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text
from sqlalchemy.orm import Session

from turnout.core.db.database import Database
from turnout.core.errors import NotConfigured


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


async def upgrade(db: Database) -> bool:
    """Bring the schema up to date in one transaction. False if it already was."""

    def migrate(session: Session) -> bool:
        if not db.is_sqlite:
            session.execute(text("SELECT pg_advisory_xact_lock(hashtext('turnout migrations'))"))
        if _is_current(session):
            return False
        config = alembic_config()
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "head")
        return True

    async with db.write() as session:
        return await session.run_sync(migrate)


async def require_current(db: Database) -> None:
    async with db.read() as session:
        if not await session.run_sync(_is_current):
            raise NotConfigured("The database's schema is not up to date. Run `turnout migrate`.")


def _is_current(session: Session) -> bool:
    stored = MigrationContext.configure(session.connection()).get_current_revision()
    known = [script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()]
    if stored and stored not in known:
        raise NotConfigured(f"The database (schema {stored}) is from a newer Turnout. Upgrade this one.")
    return stored == known[0]
