"""Removes what is no longer needed: old events, unused definitions and deleted stacks."""

from sqlalchemy import BindParameter, Connection, bindparam, delete, select, union

from stoker.store.db.prepared import fetch_value
from stoker.store.tables.stacks import definitions, events, operations, snapshots, stacks

_ROOT: BindParameter[str] = bindparam("root")
_DEFINITIONS_IN_USE = union(
    *(
        select(column).where(owner == _ROOT, column.is_not(None))
        for column, owner in (
            (stacks.c.definition_id, stacks.c.id),
            (stacks.c.settled_definition_id, stacks.c.id),
            (operations.c.definition_id, operations.c.root_id),
            (snapshots.c.definition_id, snapshots.c.root_id),
        )
    )
)
_DROP_DEFINITIONS = delete(definitions).where(
    definitions.c.root_id == _ROOT, definitions.c.id.not_in(_DEFINITIONS_IN_USE)
)
_NEWEST_SURPLUS = (
    select(events.c.seq)
    .where(events.c.root_id == _ROOT)
    .order_by(events.c.seq.desc())
    .offset(bindparam("keep"))
    .limit(1)
)


def drop_unused_definitions(connection: Connection, root_id: str) -> None:
    connection.execute(_DROP_DEFINITIONS, {"root": root_id})


def prune_events(connection: Connection, root_id: str, keep: int, spare_since: float) -> None:
    """Keep the newest `keep`, and all since a time: a client may still be following those."""
    last = fetch_value(connection, _NEWEST_SURPLUS, {"root": root_id, "keep": keep})
    if last is not None:
        old = events.c.root_id == root_id, events.c.seq <= last, events.c.at < spare_since
        connection.execute(delete(events).where(*old))


def purge(connection: Connection, before: float, project: str | None) -> int:
    """Forget the stacks deleted before a time. Returns how many root stacks went."""
    chosen = [stacks.c.deleted_at < before]
    if project is not None:
        chosen.append(stacks.c.project == project)
    connection.execute(delete(stacks).where(*chosen, stacks.c.parent_id.is_not(None)))
    return connection.execute(delete(stacks).where(*chosen)).rowcount
