"""Agents' own todo lists, in tables beside the full-text index, which reads every log anyway.

`todo_steps` has each call that wrote a list, and its result. `todos` has the list that the live ones come to.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from ...state import todo_steps
from ...state.sessions.session import Session
from ...state.todo_steps import Call, Reading, Result, Step
from ..index.cache import Cache
from ..records import Position
from ..sqlite_support import json_list

# `rank` is 0 for a list's first entry, and goes down from there. So a list keeps its order where the latest come first.
SCHEMA = """
CREATE TABLE todo_steps (
    session TEXT, seq INTEGER, number INTEGER, call_id TEXT, step BLOB, PRIMARY KEY (session, seq, number)
) WITHOUT ROWID;
CREATE INDEX todo_steps_by_call ON todo_steps (session, call_id);
CREATE TABLE todos (
    at INTEGER, session TEXT, rank INTEGER, id TEXT, seq INTEGER, agent TEXT, status TEXT, text TEXT,
    PRIMARY KEY (session, rank)
) WITHOUT ROWID;
CREATE INDEX todos_by_id ON todos (id);
CREATE INDEX todos_by_status ON todos (status, at, session, rank)
"""
_STEPS_AT_ONCE = 50
# A list that is only ever changed an entry at a time is worked out from so many of the latest steps.
_MOST_STEPS = 2000
_UNNAMED_AGENT = "agent"

_encode_step = msgspec.json.Encoder().encode
_decode_step = msgspec.json.Decoder(Call | Result).decode


class ListedTodo(NamedTuple):
    """An entry of a session's list. `at` and `seq` are those of the list's last change."""

    at: int
    session: str
    rank: int
    id: str
    seq: int
    agent: str
    status: str
    text: str

    @property
    def position(self) -> Position:
        return Position(self.at, self.session, self.rank)


class TodoFilter(NamedTuple):
    """Which entries a list has."""

    statuses: Sequence[str]
    # Only in the sessions with these ids. None allows any.
    among: Sequence[str] | None


class Todos:
    """The tables of todo lists."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    # Indexing

    def add(self, session: Session, reading: Reading) -> None:
        """Take in what a log's next lines do to its list."""
        has_calls = any(isinstance(step, Call) for step in reading.steps)
        if not has_calls and not self._cache.run("SELECT 1 FROM todo_steps WHERE session = ? LIMIT 1", session.id):
            return
        steps = self._without_other_results(session.id, reading.steps)
        has_replaced = self._drop_steps_at(session.id, reading.amended_seqs)
        rows = [(session.id, step.seq, number, step.call_id, _encode_step(step)) for number, step in enumerate(steps)]
        self._cache.insert("INSERT INTO todo_steps", rows)
        if steps or has_replaced or reading.has_rewind:
            self._write_list(session)

    def remove(self, session_id: str) -> None:
        for table in ("todo_steps", "todos"):
            self._cache.run(f"DELETE FROM {table} WHERE session = ?", session_id)

    def _without_other_results(self, session_id: str, steps: list[Step]) -> list[Step]:
        """A result does not name its tool, and its call may be in earlier lines."""
        query = "SELECT call_id FROM todo_steps WHERE session = ? AND call_id IN (SELECT value FROM json_each(?))"
        earlier = self._cache.run(query, session_id, json_list([step.call_id for step in steps]))
        call_ids = {call_id for (call_id,) in earlier} | {step.call_id for step in steps if isinstance(step, Call)}
        return [step for step in steps if step.call_id in call_ids]

    def _drop_steps_at(self, session_id: str, seqs: list[int]) -> bool:
        """Say whether there were any."""
        statement = "DELETE FROM todo_steps WHERE session = ? AND seq IN (SELECT value FROM json_each(?)) RETURNING 1"
        return bool(self._cache.run(statement, session_id, json_list(seqs)))

    def _write_list(self, session: Session) -> None:
        live_steps = (step for step in self._latest_steps(session.id) if not session.is_abandoned(step.seq))
        self._cache.run("DELETE FROM todos WHERE session = ?", session.id)
        rows: list[ListedTodo] = []
        for place, task in enumerate(todo_steps.tasks_after(session.id, live_steps)):
            call = task.last_change
            agent = call.agent or session.agent or _UNNAMED_AGENT
            rows.append(ListedTodo(call.at, session.id, -place, task.id, call.seq, agent, task.status, task.text))
        self._cache.insert("INSERT INTO todos", rows)

    def _latest_steps(self, session_id: str) -> Iterator[Step]:
        """Latest first. Mostly only the first few are needed."""
        query = "SELECT step FROM todo_steps WHERE session = ? ORDER BY seq DESC, number DESC LIMIT ? OFFSET ?"
        for offset in range(0, _MOST_STEPS, _STEPS_AT_ONCE):
            rows = self._cache.run(query, session_id, _STEPS_AT_ONCE, offset)
            yield from (_decode_step(step) for (step,) in rows)
            if len(rows) < _STEPS_AT_ONCE:
                return

    # Asking

    def with_id(self, todo_id: str) -> ListedTodo | None:
        rows = self._cache.run("SELECT * FROM todos WHERE id = ?", todo_id)
        return ListedTodo(*rows[0]) if rows else None

    def latest(self, only: TodoFilter, below: Position, limit: int) -> list[ListedTodo]:
        """The latest lists' entries first, from just under that position. Each status is one walk along an index."""
        condition = "status = ?"
        values: list[str] = []
        if only.among is not None:
            # The `+` has SQLite look these sessions up, and not walk through all others.
            condition = "+status = ? AND session IN (SELECT value FROM json_each(?))"
            values.append(json_list(only.among))
        query = f"""
            SELECT * FROM todos WHERE {condition} AND (at, session, rank) < (?, ?, ?)
            ORDER BY at DESC, session DESC, rank DESC LIMIT ?
        """
        rows = [row for status in only.statuses for row in self._cache.run(query, status, *values, *below, limit)]
        return [ListedTodo(*row) for row in sorted(rows, reverse=True)[:limit]]
