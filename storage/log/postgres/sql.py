"""Running the catalog's statements, which `storage/sessions/query_runner.py` describes, on PostgreSQL."""

import itertools
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from ....protocol.errors import Unavailable
from ....state.sessions.session import Session
from ...sessions import rows
from . import names
from .batcher import Batcher
from .database import Connection, Database

# Every table that the statements name. A connection's `search_path` is not ours to set behind a pooler.
_TABLE = re.compile(
    r"\b(FROM|JOIN|INTO|UPDATE)\s+"
    r"(sessions|counts|schedule|message_ids|refs|timeline|owed_actions|records|record_tags|bindings"
    r"|sources|cursors|readings|unknown|unknown_totals|activity)\b"
)
_VALUE = re.compile(r"(IN )?\?(\d*)")
# A statement may have 65,535 values.
_ROWS_PER_INSERT = 1000


@lru_cache(512)
def translated(statement: str) -> str:
    positions = itertools.count(1)

    def numbered(found: re.Match[str]) -> str:
        value = f"${found[2] or next(positions)}"
        return f"= ANY({value})" if found[1] else value

    return _VALUE.sub(numbered, _TABLE.sub(r"\1 sessiond.\2", statement))


def decode_state(state: bytes) -> Session:
    try:
        return rows.decode_state(state)
    except msgspec.DecodeError as error:
        advice = "upgrade sessiond on every host, and run `sessions reindex`"
        raise Unavailable(f"the catalog has a row that this release cannot read ({error}); {advice}") from None


class Statements:
    """A `TableWriter` that keeps its statements, to be run later in one transaction."""

    def __init__(self) -> None:
        self.statements: list[tuple[str, tuple[Any, ...]]] = []

    def run(self, statement: str, *values: Any) -> None:
        self.statements.append((statement, values))

    def put(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            some = rows[start : start + _ROWS_PER_INSERT]
            row = f"({', '.join('?' * len(some[0]))})"
            statement = f"INSERT INTO {table} VALUES {', '.join([row] * len(some))} ON CONFLICT DO NOTHING"
            self.run(statement, *itertools.chain.from_iterable(some))

    def run_on(self, connection: Connection) -> None:
        for statement, values in self.statements:
            connection.run(translated(statement), *values)


class Runner:
    """A `QueryRunner` on the database. Each query first awaits `prepare`."""

    def __init__(self, database: Database, prepare: Callable[[], Awaitable[None]] | None = None) -> None:
        self._database = database
        self._prepare = prepare
        self._seqs = Batcher(database, self._seqs_of)

    async def rows(self, statement: str, *values: object) -> list[Any]:
        if self._prepare:
            await self._prepare()
        return await self._database.rows(translated(statement), *values)

    async def line_rows(self, statement: str, *values: object) -> list[Any]:
        return await self.rows(statement, *values)

    async def many_rows(self, columns: str, query: str, *values: object) -> list[Any]:
        return await self.rows(f"SELECT {columns} FROM ({query}) AS found", *values)

    async def documents(self, column: str, query: str, *values: object) -> list[bytes]:
        joined = f"convert_to(string_agg({column}, chr(10)), 'UTF8')"
        ((documents,),) = await self.many_rows(joined, query, *values)
        return documents.split(b"\n") if documents else []

    async def seq_of(self, session_id: str, name: str) -> int | None:
        if self._prepare:
            await self._prepare()
        return await self._seqs.ask((session_id, name))

    def _seqs_of(self, asked: list[tuple[str, str]]) -> list[int | None]:
        session_ids, line_names = map(list, zip(*asked, strict=True))
        return [seq for (seq,) in self._database.read("SELECT sessiond.seqs_of($1, $2)", session_ids, line_names)]

    async def sessions(self, condition: str, *values: object) -> list[Session]:
        return [decode_state(state) for (state,) in await self.rows(f"SELECT state FROM sessions {condition}", *values)]

    def as_returned(self, name: str) -> str:
        return names.shortened(name)
