"""Queries on the commands that agents run for users, and on their input and output."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from stoker.model.errors import NotFound
from stoker.model.values import JsonObject
from stoker.store.db.connect import upsert
from stoker.store.db.prepared import fetch_all
from stoker.store.tables.units import command_chunks, unit_commands

Party = Literal["user", "agent"]

_MOST_WAITING = 16  # Chunks from one sender that its reader has not taken.
_GONE = "The command has been stopped, or its machine is gone."


class CommandRow(NamedTuple):
    id: str
    machine_id: str
    user_seen_at: float
    agent_seen_at: float


class Chunk(NamedTuple):
    number: int  # Each sender counts up from 1, so that sending one again does no harm.
    stream: str
    content: bytes


def add_command(
    connection: Connection,
    id: str,
    unit_id: str | None,
    machine_id: str,
    command: Sequence[str],
    now: float,
) -> None:
    row = {"id": id, "unit_id": unit_id, "machine_id": machine_id, "command": command}
    connection.execute(insert(unit_commands), {**row, "user_seen_at": now, "agent_seen_at": now})


def get_command(connection: Connection, id: str) -> CommandRow:
    c = unit_commands.c
    query = select(c.id, c.machine_id, c.user_seen_at, c.agent_seen_at)
    if (row := connection.execute(query.where(c.id == id)).first()) is None:
        raise NotFound(_GONE)
    return CommandRow(*row)


def commands_on(
    connection: Connection, machine_id: str, user_seen_since: float
) -> list[JsonObject]:
    rows = fetch_all(connection, _ON_MACHINE, {"machine": machine_id, "since": user_seen_since})
    return [row._asdict() for row in rows]


_ON_MACHINE = (
    select(unit_commands.c.id, unit_commands.c.unit_id, unit_commands.c.command)
    .filter_by(machine_id=bindparam("machine"))
    .where(unit_commands.c.user_seen_at >= bindparam("since"))
    .order_by(unit_commands.c.id)
)


def remove_command(connection: Connection, id: str) -> None:
    connection.execute(delete(unit_commands).filter_by(id=id))


def forget_commands(connection: Connection, user_seen_before: float) -> None:
    connection.execute(delete(unit_commands).where(unit_commands.c.user_seen_at < user_seen_before))


def put_chunk(connection: Connection, id: str, sender: Party, chunk: Chunk, now: float) -> bool:
    """Returns False, having stored nothing, while the reader is too far behind."""
    _seen(connection, id, sender, now)
    waiting = select(func.count()).select_from(command_chunks)
    if (
        connection.execute(waiting.filter_by(command_id=id, sender=sender)).scalar_one()
        >= _MOST_WAITING
    ):
        return False
    row = {"command_id": id, "sender": sender, **chunk._asdict()}
    connection.execute(upsert(connection, command_chunks), row)
    return True


def take_chunks(
    connection: Connection, id: str, reader: Party, after: int, now: float
) -> list[Chunk]:
    """The other party's chunks after a number. Those up to it have arrived, and are deleted."""
    _seen(connection, id, reader, now)
    c = command_chunks.c
    theirs = (c.command_id == id) & (c.sender != reader)
    connection.execute(delete(command_chunks).where(theirs, c.number <= after))
    query = select(c.number, c.stream, c.content).where(theirs).order_by(c.number)
    return [Chunk(*row) for row in connection.execute(query)]


def _seen(connection: Connection, id: str, party: Party, now: float) -> None:
    change = update(unit_commands).filter_by(id=id).values({f"{party}_seen_at": now})
    if not connection.execute(change).rowcount:
        raise NotFound(_GONE)
