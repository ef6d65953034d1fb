"""The store's own promises, on both databases."""

import asyncio
import secrets
import sys
import threading
import time
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import bindparam, func, insert, select, text, update
from sqlalchemy.exc import IntegrityError

from stoker.model.errors import BadRequest, Unavailable
from stoker.model.states import Action, Status
from stoker.store.crypto.keys import Keyring, WrongKey
from stoker.store.crypto.rotation import prove_key, rotate_key
from stoker.store.db.database import Database
from stoker.store.db.prepared import execute, fetch_all, fetch_value
from stoker.store.migrations import NewerStore
from stoker.store.queries.stacks import change_stack, get_stack, insert_stack
from stoker.store.records import StackRecord
from stoker.store.tables import metadata
from stoker.store.tables.clouds import clouds


@pytest.fixture
def keyring(tmp_path):
    return Keyring(tmp_path / "keys.json")


@pytest.fixture
def database(database_url, keyring):
    with closing(Database(database_url, keyring)) as opened:
        yield opened


def add(connection, name, settings=()):
    connection.execute(insert(clouds), {"name": name, "type": "sim", "settings": settings or {}})


def stored(connection):
    return dict(connection.execute(select(clouds.c.name, clouds.c.settings)).all())


def raw(connection):
    return bytes(connection.scalar(text("SELECT settings FROM clouds")))


def test_the_migrations_make_exactly_the_tables(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


async def test_a_prepared_statement_acts_as_sqlalchemy_does(database):
    adding, changing = insert(clouds), update(clouds).where(clouds.c.name == bindparam("which"))
    newest = select(clouds).where(clouds.c.type == "sim").order_by(clouds.c.name.desc()).limit(2)
    for name in "abc":
        row = {"name": name, "type": "sim", "settings": {"key": [name, None]}}
        await database.write(execute, adding, row)
    with pytest.raises(IntegrityError, match=r"(?i)unique"):
        await database.write(execute, adding, row)
    assert await database.write(execute, changing, {"which": "b", "settings": {"n": 1}}) == 1
    assert await database.write(execute, changing, {"which": "z", "type": "gce"}) == 0

    found = await database.read(fetch_all, newest, {})

    expected = await database.read(lambda connection: connection.execute(newest).all())
    assert [each._asdict() for each in found] == [each._asdict() for each in expected]
    assert [each.settings for each in found] == [{"key": ["c", None]}, {"n": 1}]
    assert b"key" not in await database.read(raw)


async def test_a_read_of_prepared_statements_sees_one_moment(database):
    counting = select(func.count()).select_from(clouds)

    def count_around_a_write(connection):
        before = fetch_value(connection, counting, {})
        with database.engine.begin() as other:
            add(other, "new")
        return before, fetch_value(connection, counting, {})

    assert await database.read(count_around_a_write) == (0, 0)
    assert await database.read_row(fetch_value, counting, {}) == 1


def test_an_up_to_date_store_opens_without_alembic(database, database_url, keyring, monkeypatch):
    monkeypatch.setitem(sys.modules, "stoker.store.migrations.upgrade", None)
    again = Database(database_url, keyring)
    assert again.engine.url == database.engine.url
    again.close()


def test_a_newer_store_is_refused_untouched(database, database_url, keyring):
    def everything(connection):
        names = ("alembic_version", *metadata.tables)
        return [connection.execute(text(f'SELECT * FROM "{name}"')).all() for name in names]

    with database.engine.begin() as connection:
        add(connection, "kept")
        connection.execute(text("DELETE FROM alembic_version"))
        connection.execute(text("INSERT INTO alembic_version VALUES ('9999')"))
        before = everything(connection)

    with pytest.raises(NewerStore, match="9999, which is newer"):
        Database(database_url, keyring)

    with database.engine.connect() as connection:
        assert everything(connection) == before


async def test_nodes_that_start_together_make_one_installation(postgres, tmp_path):
    url = postgres.url(postgres.new_database())
    program = (
        "import pathlib, sys; from stoker.store.db.database import Database, Keyring;"
        "print(Database(sys.argv[1], Keyring(pathlib.Path(sys.argv[2]))).installation)"
    )
    command = sys.executable, "-c", program, url, tmp_path / "keys.json"
    nodes = [await asyncio.create_subprocess_exec(*command, stdout=-1) for _ in range(2)]

    first, second = [(await node.communicate())[0] for node in nodes]

    assert first == second != b""


@pytest.mark.parametrize("value", ["a secret", {"é\0": [2**70, "\ud800 secret"]}])
async def test_a_sealed_value_comes_back_and_is_unreadable_at_rest(database, value):
    await database.write(add, "a", value)

    assert await database.read(stored) == {"a": value}
    assert b"secret" not in await database.read(raw)


async def test_a_rotated_store_opens_with_the_new_key_file_only(database, database_url, tmp_path):
    await database.write(prove_key)
    await database.write(add, "a", "a secret")
    stale = tmp_path / "stale.json"
    stale.write_bytes(database.keyring.path.read_bytes())

    assert await rotate_key(database) == 2

    assert await database.read(stored) == {"a": "a secret"}
    with closing(Database(database_url, Keyring(stale))) as other, pytest.raises(WrongKey):
        await other.write(prove_key)


def test_a_changed_byte_is_noticed(keyring):
    sealed = keyring.encrypt(b"a secret")
    assert keyring.path.stat().st_mode & 0o077 == 0
    assert keyring.decrypt(sealed) == b"a secret"
    for place in range(len(sealed)):
        with pytest.raises(WrongKey):
            keyring.decrypt(sealed[:place] + bytes([sealed[place] ^ 1]) + sealed[place + 1 :])


async def test_a_write_that_fails_undoes_only_itself(database):
    def change_its_mind(connection):
        add(connection, "undone")
        raise ValueError("no")

    writes = [database.write(lambda _: time.sleep(0.1))]  # So that the rest share a commit.
    writes += database.write(add, "a"), database.write(change_its_mind), database.write(add, "a")
    results = await asyncio.gather(*writes, database.write(add, "b"), return_exceptions=True)

    kinds = [type(each).__name__ for each in results[1:]]
    assert kinds == ["NoneType", "ValueError", "IntegrityError", "NoneType"]
    assert set(await database.read(stored)) == {"a", "b"}


async def test_a_read_sees_one_moment(database, database_url):
    count = select(func.count()).select_from(clouds)

    def look_twice(connection):
        before = connection.scalar(count)
        with database.engine.begin() as other:
            add(other, "meanwhile")
        return before, connection.scalar(count)

    assert await database.read(look_twice) == (0, 0)


async def test_a_stack_read_by_id_is_whole_and_of_one_moment(database):
    stack = StackRecord(
        **dict.fromkeys(("id", "root_id", "project", "name", "cloud"), "one"),
        action=Action.CREATE,
        status=Status.COMPLETE,
        created_at=1.5,
        tags=["a", "é"],
        parameters={"size": "2"},
    )
    await database.write(insert_stack, stack, {})

    def look_twice(connection):
        before = get_stack(connection, "one")
        with database.engine.begin() as other:
            change_stack(other, "one", protected=True)
        return before, get_stack(connection, "one")

    assert await database.read(look_twice) == (stack, stack)
    assert (await database.read_row(get_stack, "one")).protected is True


async def test_a_full_disk_refuses_a_write_and_loses_nothing(database):
    """Each database's own error for it, without filling a disk."""
    await database.write(add, "before")

    def fill(connection):
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("DO $$ BEGIN RAISE disk_full; END $$")
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        try:
            add(connection, "large", "x" * 1_000_000)
        finally:
            connection.exec_driver_sql("PRAGMA max_page_count = 1000000")

    with pytest.raises(Unavailable, match="full"):
        await database.write(fill)

    await database.write(add, "after")
    assert set(await database.read(stored)) == {"before", "after"}


async def test_batches_of_two_nodes_that_deadlock_both_commit(postgres_url, keyring):
    both_hold_one = threading.Barrier(2)

    def touch(connection, name, meet=None):
        connection.execute(update(clouds).filter_by(name=name).values(type=clouds.c.type + "!"))
        if meet:
            meet.pop().wait(60)

    async def batch(database, first, second):
        await asyncio.gather(
            database.write(lambda _: time.sleep(0.2)),
            database.write(touch, first, [both_hold_one]),
            database.write(touch, second),
        )

    with (
        closing(Database(postgres_url, keyring)) as a,
        closing(Database(postgres_url, keyring)) as b,
    ):
        await asyncio.gather(a.write(add, "x"), a.write(add, "y"))
        await asyncio.gather(batch(a, "x", "y"), batch(b, "y", "x"))
        assert await a.read(lambda c: c.scalars(select(clouds.c.type)).all()) == ["sim!!"] * 2


async def test_text_that_postgresql_cannot_hold_is_a_refusal_and_no_outage(postgres_url, keyring):
    with closing(Database(postgres_url, keyring)) as database:
        for name in ("a\0b", secrets.token_hex(5000)):
            with pytest.raises(BadRequest, match="cannot hold"):
                await database.write(add, name)
