"""Runs the small statements of which every request and every commit has several.

SQLAlchemy's work on each call costs many times what SQLite's does. So there it only compiles the
statement, once, and the call goes to the driver. Give these functions a statement that is kept,
not one made for the call, and none with an expanding parameter.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.exc import DBAPIError

Statement: TypeAlias = "Select[*tuple[Any, ...]] | Insert | Update | Delete"
Values: TypeAlias = Mapping[str, Any]


def fetch_all(connection: Connection, statement: Statement, values: Values) -> Sequence[Any]:
    """The rows, which are named tuples."""
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, values).all()
    prepared = _prepared(connection.dialect, statement, tuple(values))
    return list(map(prepared.row, prepared.run(connection, values)[0]))


def fetch_first(connection: Connection, statement: Statement, values: Values) -> Any:
    """The first row, or None. It reads them all, so it suits a statement that finds few."""
    return next(iter(fetch_all(connection, statement, values)), None)


def fetch_value(connection: Connection, statement: Statement, values: Values) -> Any:
    """The first column of the first row, or None."""
    row = fetch_first(connection, statement, values)
    return row[0] if row else None


def execute(connection: Connection, statement: Statement, values: Values) -> int:
    """Returns the number of rows that an update or a delete changed."""
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, values).rowcount
    return _prepared(connection.dialect, statement, tuple(values)).run(connection, values)[1]


class _Prepared:
    """A statement's text, with the conversions of its parameters and of its results."""

    def __init__(self, dialect: Dialect, statement: Statement, names: Sequence[str]) -> None:
        compiled: Any = statement.compile(dialect=dialect, column_keys=list(names))
        self._text = str(compiled)
        self._order = compiled.positiontup
        binds = {name: compiled.binds[name] for name in self._order}
        self._fixed = {name: e.effective_value for name, e in binds.items() if not e.required}
        writers = (binds[e].type.dialect_impl(dialect).bind_processor(dialect) for e in self._order)
        self._writers = [(index, each) for index, each in enumerate(writers) if each]
        columns = statement.exported_columns
        readers = (e.type.dialect_impl(dialect).result_processor(dialect, None) for e in columns)
        self._readers = [(index, each) for index, each in enumerate(readers) if each]
        fields = [each.key or "" for each in columns]
        self._row: Any = namedtuple("Row", fields, rename=True)  # type: ignore[misc]

    def run(self, connection: Connection, values: Values) -> tuple[list[Any], int]:
        """The rows as they are stored, and how many it changed. It raises SQLAlchemy's errors."""
        parameters = [values[name] if name in values else self._fixed[name] for name in self._order]
        for index, write in self._writers:
            parameters[index] = write(parameters[index])
        if not connection.in_transaction():
            connection.begin()
        driver: Any = connection.connection.driver_connection
        try:
            cursor = driver.execute(self._text, parameters)
            return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise DBAPIError.instance(self._text, None, error, sqlite3.Error) from error

    def row(self, stored: Sequence[Any]) -> Any:
        values = list(stored)
        for index, read in self._readers:
            values[index] = read(values[index])
        return self._row._make(values)


_prepared = lru_cache(maxsize=256)(_Prepared)
