"""Reads parts of a root stack's tree, at a cost that does not grow with the rest of it."""

from collections.abc import Collection, Iterator
from functools import cache, partial
from itertools import cycle, islice
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, func, select

from stoker.store.db.prepared import fetch_all
from stoker.store.queries.stacks import SELECT_RESOURCES, SELECT_STACKS, get_stack
from stoker.store.records import ResourceRecord, StackRecord
from stoker.store.tables.stacks import UNSETTLED, resources, stacks

_MOST_IN_A_QUERY = 128

# Each with the column whose value is to be among those given.
_STACKS = SELECT_STACKS.where(stacks.c.deleted_at.is_(None)), "id"
_BY_ID = SELECT_RESOURCES, "id"
_BY_STACK = SELECT_RESOURCES, "stack_id"
_BY_NAME = SELECT_RESOURCES.where(resources.c.stack_id == bindparam("stack")), "name"
_BY_PHYSICAL_ID = SELECT_RESOURCES.where(resources.c.physical_id == bindparam("id"))
_UNSETTLED = SELECT_RESOURCES.where(resources.c.root_id == bindparam("root"), UNSETTLED)
_NESTED_KINDS = (
    select(resources.c.kind)
    .where(resources.c.root_id == bindparam("root"), resources.c.stack_id != resources.c.root_id)
    .distinct()
)
_COUNT_UNDER = select(func.count()).where(resources.c.root_id == bindparam("id"))
_COUNT_IN = select(func.count()).where(resources.c.stack_id == bindparam("id"))


def live_stacks(connection: Connection, ids: Collection[str]) -> list[StackRecord]:
    return [StackRecord.from_row(connection, row) for row in _rows(connection, _STACKS, ids)]


def resources_by_id(connection: Connection, ids: Collection[str]) -> list[ResourceRecord]:
    return [ResourceRecord.from_row(connection, row) for row in _rows(connection, _BY_ID, ids)]


def resources_in(connection: Connection, stack_ids: Collection[str]) -> list[ResourceRecord]:
    return [
        ResourceRecord.from_row(connection, row) for row in _rows(connection, _BY_STACK, stack_ids)
    ]


def resources_named(
    connection: Connection, stack_id: str, names: Collection[str]
) -> list[ResourceRecord]:
    rows = _rows(connection, _BY_NAME, names, stack=stack_id)
    return [ResourceRecord.from_row(connection, row) for row in rows]


def owner_of(connection: Connection, stack_id: str) -> ResourceRecord | None:
    """The resource whose nested stack this is."""
    stack = get_stack(connection, stack_id)
    if not (stack.parent_id and stack.parent_resource):
        return None
    named = resources_named(connection, stack.parent_id, [stack.parent_resource])
    return next((each for each in named if each.child_id == stack_id), None)


def resources_known_as(connection: Connection, root_id: str, id: str) -> list[ResourceRecord]:
    """By physical id."""
    found = map(
        partial(ResourceRecord.from_row, connection),
        fetch_all(connection, _BY_PHYSICAL_ID, {"id": id}),
    )
    return [each for each in found if each.root_id == root_id]


def unsettled_resources(connection: Connection, root_id: str) -> list[ResourceRecord]:
    """Those that are retired, failed, in progress, waiting or not yet begun."""
    return list(
        map(
            partial(ResourceRecord.from_row, connection),
            fetch_all(connection, _UNSETTLED, {"root": root_id}),
        )
    )


def nested_kinds(connection: Connection, root_id: str) -> list[str]:
    """The names of the types in the root's nested stacks. The database scans their rows."""
    return [row.kind for row in fetch_all(connection, _NESTED_KINDS, {"root": root_id})]


def count_under(connection: Connection, root_id: str) -> int:
    return int(connection.execute(_COUNT_UNDER, {"id": root_id}).scalar_one())


def count_in(connection: Connection, stack_id: str) -> int:
    return int(connection.execute(_COUNT_IN, {"id": stack_id}).scalar_one())


def _rows(
    connection: Connection, query: tuple[Select[Any], str], among: Collection[str], **more: str
) -> Iterator[Row[Any]]:
    """Values are repeated up to a power of two, so that few statements need to stay prepared."""
    values = iter(among)
    while chunk := list(islice(values, _MOST_IN_A_QUERY)):
        names = [f"among_{n}" for n in range(1 << (len(chunk) - 1).bit_length())]
        given = dict(zip(names, cycle(chunk)))
        yield from fetch_all(connection, _among(*query, *names), given | more)


@cache
def _among(query: Select[Any], column: str, *parameters: str) -> Select[Any]:
    key = query.selected_columns[column]
    return query.where(key.in_([bindparam(each, type_=key.type) for each in parameters]))
