"""Queries on the values that stacks export to each other within a project."""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection, bindparam, delete, insert, select

from stoker.model.errors import Conflict
from stoker.model.notes import dump_notes, load_notes
from stoker.model.states import Action, Status
from stoker.model.values import Json, Marked
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import fetch_all
from stoker.store.tables.stacks import stack_exports, stack_imports, stacks

_OF_PROJECT = select(stack_exports).where(stack_exports.c.project == bindparam("project"))
_OWN = select(stack_exports.c.name, stack_exports.c.stack_id).where(
    stack_exports.c.root_id == bindparam("root")
)
_FORGET_IMPORTS = delete(stack_imports).where(stack_imports.c.root_id == bindparam("root"))


def exported_values(connection: Connection, project: str) -> dict[str, Marked]:
    rows = fetch_all(connection, _OF_PROJECT, {"project": project})
    return {row.name: _marked(*row.value) for row in rows}


def exporting_stacks(connection: Connection, project: str) -> dict[str, tuple[str, str]]:
    """By each export's name, the name and id of the stack that exports it."""
    query = select(stack_exports.c.name, stacks.c.name.label("owner"), stacks.c.id)
    query = query.join(stacks, stacks.c.id == stack_exports.c.stack_id)
    rows = connection.execute(query.where(stack_exports.c.project == project))
    return {row.name: (row.owner, row.id) for row in rows}


def importers(connection: Connection, project: str, name: str) -> list[str]:
    query = select(stacks.c.name).join(stack_imports).order_by(stacks.c.name)
    return list(
        connection.scalars(query.where(stacks.c.project == project, stack_imports.c.name == name))
    )


def _marked(value: Json, secret: bool, notes: Iterable[Json] = ()) -> Marked:
    return Marked(value, secret, load_notes(notes))


def own_exports(connection: Connection, root_id: str) -> dict[str, str]:
    """Maps each name that this root exports to the id of the stack that exports it."""
    return {row.name: row.stack_id for row in fetch_all(connection, _OWN, {"root": root_id})}


def refuse_if_imported(connection: Connection, project: str, names: Collection[str]) -> None:
    if not names:
        return
    query = (
        select(stack_imports.c.name, stacks.c.name.label("user"))
        .join(stacks)
        .where(stacks.c.project == project, stack_imports.c.name.in_(names))
        .order_by(stack_imports.c.name, stacks.c.name)
    )
    if uses := connection.execute(query).all():
        users = ", ".join(use.user for use in uses if use.name == uses[0].name)
        message = f'the export "{uses[0].name}" cannot be removed: it is imported by {users}'
        raise Conflict(message, kind="ExportInUse")


def refuse_if_leaving(connection: Connection, project: str, names: Collection[str]) -> None:
    """Refuse an import from a stack that is being deleted, which checks for importers no more."""
    query = (
        select(stack_exports.c.name, stacks.c.name.label("owner"))
        .join(stacks)
        .where(stack_exports.c.project == project, stack_exports.c.name.in_(names))
        .where(stacks.c.action == Action.DELETE.value, stacks.c.status == Status.IN_PROGRESS.value)
    )
    if leaving := connection.execute(query).first():
        message = f'the stack {leaving.owner}, which exports "{leaving.name}", is being deleted'
        raise Conflict(message)


def refuse_if_taken(
    connection: Connection, project: str, root_id: str, names: Collection[str]
) -> None:
    if not names:
        return
    query = (
        select(stack_exports.c.name, stacks.c.name.label("owner"))
        .join(stacks)
        .where(stack_exports.c.project == project, stack_exports.c.root_id != root_id)
    )
    if taken := connection.execute(query.where(stack_exports.c.name.in_(names))).first():
        message = f'the name "{taken.name}" is already exported by the stack {taken.owner}'
        raise Conflict(message, kind="ExportExists")


def publish(
    connection: Connection, project: str, root_id: str, exports: Mapping[str, tuple[str, Marked]]
) -> None:
    """Make these, each with its stack's id, the only exports of the root. Raises Conflict."""
    before = own_exports(connection, root_id)
    refuse_if_imported(connection, project, before.keys() - exports.keys())
    refuse_if_taken(connection, project, root_id, list(exports))
    if before:
        connection.execute(delete(stack_exports).where(stack_exports.c.root_id == root_id))
    for name, (stack_id, value) in exports.items():
        row = {"project": project, "name": name, "root_id": root_id, "stack_id": stack_id}
        connection.execute(
            insert(stack_exports),
            {**row, "value": [value.value, value.secret, dump_notes(value.notes)]},
        )


def add_imports(connection: Connection, root_id: str, names: Collection[str]) -> None:
    if names:
        rows = [{"root_id": root_id, "name": name} for name in names]
        connection.execute(upsert(connection, stack_imports), rows)


def set_imports(connection: Connection, root_id: str, names: Collection[str]) -> None:
    connection.execute(_FORGET_IMPORTS, {"root": root_id})
    add_imports(connection, root_id, names)


def forget(connection: Connection, root_id: str) -> None:
    """Remove the exports and imports of a root stack that is gone."""
    connection.execute(delete(stack_exports).where(stack_exports.c.root_id == root_id))
    set_imports(connection, root_id, ())
