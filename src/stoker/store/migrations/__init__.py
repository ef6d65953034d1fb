"""Brings a store's tables up to this program's format."""

from pathlib import Path

from sqlalchemy import Connection, Engine, func, inspect, select, text

from stoker.model.errors import StokerError
from stoker.store.db.writer import WRITING

_LOCK = 0x53544F4B  # PostgreSQL's advisory lock for migrating.


class NewerStore(StokerError):
    """The store was written by a later release, and has not been touched."""


def migrate(engine: Engine) -> None:
    """All in one transaction, under a lock, so that nodes may start together."""
    with engine.execution_options(**{WRITING: True}).begin() as connection:
        if connection.dialect.name == "postgresql":
            for limit in ("lock_timeout", "statement_timeout"):  # A migration may take long.
                connection.exec_driver_sql(f"SET LOCAL {limit} = 0")
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        present, known = _present(connection), _revisions()
        if present == {max(known)}:
            return
        if strange := present - known:
            raise NewerStore(
                f"the store has format {', '.join(sorted(strange))}, which is newer than this "
                "Stoker; upgrade Stoker to open it"
            )
        from stoker.store.migrations.upgrade import upgrade  # Alembic would slow every start.

        upgrade(connection)


def _present(connection: Connection) -> set[str]:
    if not inspect(connection).has_table("alembic_version"):
        return set()
    return set(connection.scalars(text("SELECT version_num FROM alembic_version")))


def _revisions() -> set[str]:
    """A migration's file is named after its revision, and each follows the one before."""
    return {each.name[:4] for each in Path(__file__).parent.glob("versions/[0-9]*.py")}
