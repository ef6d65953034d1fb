"""Queries on stacks, their resources and their definitions."""

from collections.abc import Sequence
from operator import attrgetter

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from stoker.model.errors import NotFound
from stoker.model.values import MASK, Json, JsonObject
from stoker.store.db.bulk import BulkInsert
from stoker.store.db.long_texts import unpack
from stoker.store.db.plain_sql import placeholder, run_sql
from stoker.store.db.prepared import execute, fetch_first, fetch_value
from stoker.store.records import (
    EVENT_FIELDS,
    RESOURCE_FIELDS,
    STACK_FIELDS,
    EventRecord,
    ResourceRecord,
    StackRecord,
)
from stoker.store.tables.stacks import definitions, events, resources, stack_tags, stacks

# A key in the document of a group that was resized without reading all its members.
MEMBERS_OMITTED = "members_omitted"

SELECT_STACKS = select(*(stacks.c[name] for name in STACK_FIELDS))
SELECT_RESOURCES = select(*(resources.c[name] for name in RESOURCE_FIELDS))
SAVE_RESOURCES = BulkInsert(resources, RESOURCE_FIELDS, overwrite=True, keep=["root_id"])
_ADD_EVENTS = BulkInsert(events, EVENT_FIELDS)
_ADD_STACK, _ADD_DEFINITION = insert(stacks), insert(definitions)
_event_row = attrgetter(*EVENT_FIELDS)
_BY_ID = SELECT_STACKS.where(stacks.c.id == bindparam("id"))


def get_stack(connection: Connection, stack_id: str) -> StackRecord:
    """It finds deleted stacks too. Raises NotFound."""
    row = fetch_first(connection, _BY_ID, {"id": stack_id})
    if row is None:
        raise NotFound(f"The Stack ({stack_id}) could not be found.")
    return StackRecord.from_row(connection, row)


def place_of(connection: Connection, stack_id: str) -> tuple[str | None, str | None]:
    """The id of the stack's parent and its name there, without reading its outputs."""
    parent_id, name = fetch_first(connection, _PLACE, {"id": stack_id}) or (None, None)
    return parent_id, name


_PLACE = select(stacks.c.parent_id, stacks.c.parent_resource).where(stacks.c.id == bindparam("id"))


def lock_stack(connection: Connection, stack_id: str) -> StackRecord:
    """Inside a write: the stack, with its root locked against other nodes until the commit."""
    if connection.dialect.name != "sqlite":  # SQLite's writer already holds the whole file.
        connection.execute(_LOCK_ROOT, {"id": stack_id})
    return get_stack(connection, stack_id)


_INNER = stacks.alias()
_ROOT_ID = select(_INNER.c.root_id).where(_INNER.c.id == bindparam("id")).scalar_subquery()
_LOCK_ROOT = select(stacks.c.id).where(stacks.c.id == _ROOT_ID).with_for_update()


def lock_epoch(connection: Connection, stack_id: str) -> int | None:
    """As `lock_stack`, for a root's epoch alone. None means that there is no such stack."""
    lock = "" if connection.dialect.name == "sqlite" else " FOR UPDATE"
    query = f"SELECT epoch FROM stacks WHERE id = {placeholder(connection)}{lock}"
    row = run_sql(connection, query, [stack_id])
    return int(row[0]) if row else None


def find_live_stack(connection: Connection, project: str, name: str) -> StackRecord | None:
    """Find a stack by name, preferring a root stack to a nested one."""
    query = SELECT_STACKS.where(
        stacks.c.project == project, stacks.c.name == name, stacks.c.deleted_at.is_(None)
    ).order_by(stacks.c.parent_id.is_not(None))
    row = connection.execute(query).first()
    return StackRecord.from_row(connection, row) if row else None


def insert_stack(connection: Connection, stack: StackRecord, document: JsonObject) -> None:
    execute(connection, _ADD_STACK, {**stack.to_row(), "document": document})
    _insert_tags(connection, stack.id, stack.tags)


def change_stack(connection: Connection, stack_id: str, **values: Json) -> None:
    execute(connection, _CHANGE, {"stack_id": stack_id, **values})
    if "tags" in values:
        connection.execute(delete(stack_tags).where(stack_tags.c.stack_id == stack_id))
        _insert_tags(connection, stack_id, values["tags"])


_CHANGE = update(stacks).where(stacks.c.id == bindparam("stack_id"))


def _insert_tags(connection: Connection, stack_id: str, tags: Sequence[str]) -> None:
    if tags:
        connection.execute(insert(stack_tags), [{"stack_id": stack_id, "tag": t} for t in {*tags}])


def get_document(connection: Connection, stack_id: str) -> JsonObject:
    """The keys `template` and `environment`, as they may be shown."""
    row = connection.execute(
        select(stacks.c.root_id, stacks.c.document).filter_by(id=stack_id)
    ).first()
    return (row and unpack(connection, *row)) or {}


def _definition(member: ResourceRecord) -> JsonObject:
    shown, state = {"type": member.type, "properties": member.shown_properties()}, member.state
    metadata = MASK if state.secret_metadata else state.metadata
    return {**shown, "metadata": metadata} if state.metadata else shown


def get_definition(connection: Connection, definition_id: str) -> JsonObject:
    """The fields of a Bundle."""
    query = select(definitions.c.bundle).where(definitions.c.id == definition_id)
    bundle: JsonObject | None = connection.scalar(query)
    if bundle is None:
        raise NotFound("the stack's definition is no longer stored")
    return bundle


def load_tree(
    connection: Connection, root_id: str
) -> tuple[list[StackRecord], list[ResourceRecord]]:
    """A root stack, its live nested stacks, and every resource in them."""
    found = connection.execute(_TREE_STACKS, {"root": root_id})
    stack_records = [StackRecord.from_row(connection, row) for row in found]
    found = connection.execute(_TREE_RESOURCES, {"root": root_id})
    return stack_records, [
        ResourceRecord.from_row(connection, row) for rows in found.partitions(500) for row in rows
    ]


_TREE_STACKS = SELECT_STACKS.where(
    stacks.c.root_id == bindparam("root"),
    stacks.c.deleted_at.is_(None) | stacks.c.parent_id.is_(None),
)
_TREE_RESOURCES = SELECT_RESOURCES.where(resources.c.root_id == bindparam("root"))


def find_resource(connection: Connection, stack_id: str, name: str) -> ResourceRecord | None:
    """The current resource of that name, or else the newest that is on its way out."""
    row = fetch_first(connection, _RESOURCE_BY_NAME, {"stack": stack_id, "name": name})
    return ResourceRecord.from_row(connection, row) if row else None


_RESOURCE_BY_ID = SELECT_RESOURCES.where(resources.c.id == bindparam("id"))
_RESOURCE_BY_NAME = SELECT_RESOURCES.where(
    resources.c.stack_id == bindparam("stack"), resources.c.name == bindparam("name")
).order_by(resources.c.current.desc(), resources.c.created_at.desc())


def get_resource(connection: Connection, resource_id: str) -> ResourceRecord:
    row = fetch_first(connection, _RESOURCE_BY_ID, {"id": resource_id})
    if row is None:
        raise NotFound("The Resource could not be found.")
    return ResourceRecord.from_row(connection, row)


def add_events(connection: Connection, records: Sequence[EventRecord]) -> None:
    _ADD_EVENTS.run(connection, list(map(_event_row, records)))


def has_event(connection: Connection, event: EventRecord) -> bool:
    """Whether the event is stored. This may scan all the events of the root stack."""
    telling = ("root_id", "at", "resource_id", "status")
    query = select(events.c.seq).filter_by(**{name: getattr(event, name) for name in telling})
    return connection.execute(query.limit(1)).first() is not None


def add_definition(
    connection: Connection, definition_id: str, root_id: str, content: JsonObject
) -> None:
    row = {"id": definition_id, "root_id": root_id, "bundle": content}
    execute(connection, _ADD_DEFINITION, row)


def count_live_stacks(connection: Connection, project: str) -> int:
    """It counts only root stacks."""
    return int(fetch_value(connection, _COUNT_LIVE, {"project": project}))


_COUNT_LIVE = select(func.count()).where(
    stacks.c.project == bindparam("project"),
    stacks.c.parent_id.is_(None),
    stacks.c.deleted_at.is_(None),
)


def protected_resources(connection: Connection, root_id: str) -> list[ResourceRecord]:
    found = connection.execute(_PROTECTED_RESOURCES, {"root": root_id})
    return [ResourceRecord.from_row(connection, row) for row in found]


def protected_stacks(connection: Connection, root_id: str) -> list[StackRecord]:
    found = connection.execute(_PROTECTED_STACKS, {"root": root_id})
    return [StackRecord.from_row(connection, row) for row in found]


def kinds_in(connection: Connection, root_id: str) -> list[str]:
    """The names of the types in a whole tree, sorted."""
    return sorted(
        connection.scalars(select(resources.c.kind).filter_by(root_id=root_id).distinct())
    )


def has_protection(connection: Connection, root_id: str) -> bool:
    return bool(protected_resources(connection, root_id) or protected_stacks(connection, root_id))


_PROTECTED_RESOURCES = _TREE_RESOURCES.where(resources.c.protected)
_PROTECTED_STACKS = _TREE_STACKS.where(stacks.c.protected)
