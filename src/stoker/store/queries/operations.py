"""Queries on the queue of unfinished operations. Writers lock the root stack first."""

from dataclasses import fields

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from stoker.model.values import Json
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import execute, fetch_all, fetch_first
from stoker.store.operation_options import OperationOptions
from stoker.store.records import OperationKind, OperationRecord
from stoker.store.tables.stacks import hook_pauses, operations

_STORED = tuple(each.name for each in fields(OperationRecord) if each.name != "seq")
_OF_ROOT = select(operations).where(operations.c.root_id == bindparam("root"))
_BY_ID = select(operations).where(operations.c.id == bindparam("id"))
_ADD = insert(operations)
_CHANGE = update(operations).where(operations.c.id == bindparam("operation_id"))
_REMOVE = delete(operations).where(operations.c.id == bindparam("id"))


def queue_of(connection: Connection, root_id: str) -> list[OperationRecord]:
    """The root's operations in running order: those started, then users', then adjustments."""
    found = map(OperationRecord.from_row, fetch_all(connection, _OF_ROOT, {"root": root_id}))
    adjust = OperationKind.ADJUST
    return sorted(
        found, key=lambda op: (not op.started, op.options.turn, op.kind is adjust, op.seq)
    )


def get_operation(connection: Connection, operation_id: str) -> OperationRecord | None:
    """Returns None once the operation has ended."""
    row = fetch_first(connection, _BY_ID, {"id": operation_id})
    return OperationRecord.from_row(row) if row else None


def unfinished(connection: Connection) -> list[tuple[str, str]]:
    """The id and root stack of every operation, oldest first."""
    query = select(operations.c.id, operations.c.root_id).order_by(operations.c.seq)
    return [(row.id, row.root_id) for row in connection.execute(query)]


def add_operation(connection: Connection, operation: OperationRecord) -> None:
    row = {name: getattr(operation, name) for name in _STORED}
    execute(connection, _ADD, {**row, "options": operation.options.to_json()})


def change_operation(connection: Connection, operation_id: str, **values: Json) -> None:
    execute(connection, _CHANGE, {"operation_id": operation_id, **values})


def set_options(connection: Connection, operation_id: str, options: OperationOptions) -> None:
    change_operation(connection, operation_id, options=options.to_json())


def remove_operation(connection: Connection, operation_id: str) -> None:
    execute(connection, _REMOVE, {"id": operation_id})


def hook_cleared(connection: Connection, operation: str, resource: str, hook: str) -> bool | None:
    """Returns None if this operation has not yet paused at the hook."""
    query = select(hook_pauses.c.cleared).filter_by(
        operation_id=operation, resource_id=resource, hook=hook
    )
    cleared: bool | None = connection.scalar(query)
    return cleared


def pause_at_hook(connection: Connection, operation: str, resource: str, hook: str) -> None:
    row = {"operation_id": operation, "resource_id": resource, "hook": hook, "cleared": False}
    connection.execute(upsert(connection, hook_pauses, keep=("cleared",)), row)


def clear_hook(connection: Connection, resource: str, hook: str) -> bool:
    """Returns whether any operation was paused at the hook."""
    paused = update(hook_pauses).filter_by(resource_id=resource, hook=hook, cleared=False)
    return connection.execute(paused.values(cleared=True)).rowcount > 0
