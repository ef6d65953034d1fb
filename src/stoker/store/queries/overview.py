"""What the command and the client show of stacks: whole trees by path, and progress."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select, tuple_

from stoker.model.errors import NotFound
from stoker.model.states import Status
from stoker.store.db.prepared import fetch_all
from stoker.store.queries.stacks import find_resource, get_stack
from stoker.store.records import ResourceRecord, StackRecord
from stoker.store.tables.stacks import UNSETTLED, events, operations, resources, stacks

_SEALED = ("parameters", "outputs", "document")
_BRIEF_STACKS = select(*(each for each in stacks.c if each.name not in _SEALED))
_BRIEF_RESOURCES = select(*(each for each in resources.c if each.name != "state"))
_ACTIVE = (
    resources.c.root_id == bindparam("root"),
    UNSETTLED,  # It follows from the next line, and lets the query use that index.
    (resources.c.status == Status.IN_PROGRESS.value) | resources.c.waiting_for.is_not(None),
)
_COUNT_ACTIVE = select(func.count()).where(*_ACTIVE)
_FIRST_ACTIVE = (
    _BRIEF_RESOURCES.where(*_ACTIVE)
    .order_by(
        resources.c.child_id.is_not(None), resources.c.waiting_for.is_(None), resources.c.name
    )
    .limit(bindparam("most"))
)
_UNFINISHED = (
    select(operations.c.id, operations.c.kind)
    .where(operations.c.root_id == bindparam("root"))
    .order_by(operations.c.seq)
)
_COUNT_UNSETTLED = select(func.count()).where(resources.c.root_id == bindparam("root"), UNSETTLED)
_MOST_IDS = 500


class Holder(NamedTuple):
    """A stack that holds resources."""

    name: str
    prefix: str  # What comes before its resources' names in their paths.


class Placed(NamedTuple):
    row: Row[Any]  # The columns of a resource, but for its state.
    holder: Holder

    @property
    def path(self) -> str:
        return f"{self.holder.prefix}{self.row.name}"


class ShownEvent(NamedTuple):
    seq: int
    at: float
    path: str
    type: str
    action: str
    status: str
    reason: str
    physical_id: str | None


_SHOWN_EVENTS = select(*(events.c[name] for name in ShownEvent._fields)).order_by(events.c.seq)


@dataclass(frozen=True, slots=True)
class Progress:
    stack: StackRecord
    operations: dict[str, str]
    events: Sequence[ShownEvent] = ()
    active: Sequence[Placed] = ()
    active_count: int = 0


def live_roots(
    connection: Connection, project: str, after_id: str | None, limit: int
) -> list[StackRecord]:
    """The root stacks, newest first, without their parameters or outputs."""
    query = _BRIEF_STACKS.where(
        stacks.c.project == project, stacks.c.parent_id.is_(None), stacks.c.deleted_at.is_(None)
    )
    if after_id:
        last = select(stacks.c.created_at).where(
            stacks.c.id == after_id, stacks.c.project == project
        )
        query = query.where(
            tuple_(stacks.c.created_at, stacks.c.id) < tuple_(last.scalar_subquery(), after_id)
        )
    query = query.order_by(stacks.c.created_at.desc(), stacks.c.id.desc()).limit(limit)
    return [StackRecord.from_row(connection, row) for row in connection.execute(query)]


def last_event(connection: Connection, root_id: str) -> int:
    return connection.scalar(select(func.max(events.c.seq)).where(events.c.root_id == root_id)) or 0


def resources_under(connection: Connection, stack: StackRecord) -> list[Placed]:
    """The resources at every depth, with their paths from that stack."""
    rows = connection.execute(_BRIEF_RESOURCES.where(resources.c.root_id == stack.root_id)).all()
    return _placed(connection, stack, rows)


def resource_at(
    connection: Connection, stack: StackRecord, path: str
) -> tuple[ResourceRecord, StackRecord]:
    """The resource, and the stack that holds it directly. Raises NotFound."""
    holder = stack
    *above, name = path.split("/")
    for each in above:
        found = find_resource(connection, holder.id, each)
        if found is None or found.child_id is None:
            break
        holder = get_stack(connection, found.child_id)
    else:
        if found := find_resource(connection, holder.id, name):
            return found, holder
    paths = [each.path for each in resources_under(connection, stack)]
    near = [each for each in paths if each.endswith(f"/{path}")]
    beside = [each for each in paths if above and each.startswith(path.removesuffix(name))]
    near = near or get_close_matches(path[:300], (beside or paths)[:2000], 1) or beside
    hint = f'; did you mean "{near[0]}"?' if near else ""
    raise NotFound(f'{stack.name} has no resource "{path}"{hint}', kind="ResourceNotFound")


def nearest_stack_name(connection: Connection, project: str, name: str) -> str | None:
    names = [each.name for each in live_roots(connection, project, None, 200)]
    return next(iter(get_close_matches(name[:300], names, 1)), None)


def unfinished(connection: Connection, root_id: str) -> dict[str, str]:
    """The kinds of the operations that are running or queued, by id."""
    return {row.id: row.kind for row in fetch_all(connection, _UNFINISHED, {"root": root_id})}


def brief_progress(connection: Connection, stack: StackRecord) -> Progress:
    """The queue is read first, so if it is empty the stack has its last status."""
    running = unfinished(connection, stack.root_id)
    return Progress(get_stack(connection, stack.id), running)


def count_unsettled(connection: Connection, root_id: str) -> int:
    return connection.execute(_COUNT_UNSETTLED, {"root": root_id}).scalar_one()


def progress(
    connection: Connection, stack: StackRecord, after: int, most_events: int, most_active: int
) -> Progress:
    brief = brief_progress(connection, stack)
    scope = events.c.stack_id == stack.id if stack.parent_id else events.c.root_id == stack.id
    # A nested stack's own events only repeat those of the resource that holds it.
    shown = events.c.resource_id.is_not(None) | (events.c.stack_id == stack.id)
    query = _SHOWN_EVENTS.where(scope, shown, events.c.seq > after).limit(most_events)
    happened = list(map(ShownEvent._make, connection.execute(query).all()))
    if not brief.operations:
        return replace(brief, events=happened)
    root = {"root": stack.root_id}
    rows = connection.execute(_FIRST_ACTIVE, {**root, "most": most_active}).all()
    total = len(rows)
    if total == most_active:
        total = connection.execute(_COUNT_ACTIVE, root).scalar_one()
    active = _placed(connection, stack, rows)
    return replace(brief, events=happened, active=active, active_count=total)


def _placed(connection: Connection, top: StackRecord, rows: Sequence[Row[Any]]) -> list[Placed]:
    holders = _holders(connection, top, {row.stack_id for row in rows})
    return [Placed(row, holder) for row in rows if (holder := holders.get(row.stack_id))]


def _holders(connection: Connection, top: StackRecord, ids: Collection[str]) -> dict[str, Holder]:
    """Those of the stacks that are `top` or lie under it."""
    query = select(stacks.c.id, stacks.c.name, stacks.c.parent_id, stacks.c.parent_resource)
    known: dict[str, Row[Any]] = {}
    wanted = set(ids) - {top.id}
    while wanted:
        many = len(wanted) > _MOST_IDS
        which = stacks.c.root_id == top.root_id if many else stacks.c.id.in_(wanted)
        found = connection.execute(query.where(which)).all()
        known |= {row.id: row for row in found}
        wanted = {row.parent_id for row in found} - {top.id, None, *known}

    holders = {top.id: Holder(top.name, "")}

    def holder(stack_id: str) -> Holder | None:
        row = None if stack_id in holders else known.get(stack_id)
        if row and (above := holder(row.parent_id)):
            holders[stack_id] = Holder(row.name, f"{above.prefix}{row.parent_resource}/")
        return holders.get(stack_id)

    for each in ids:
        holder(each)
    return holders
