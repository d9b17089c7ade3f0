"""The catalog's index of the names that frameworks have bound to sessions."""

from typing import NamedTuple

from ...state.sessions.session import Session
from .query_runner import QueryRunner, TableWriter

SCHEMA = """
CREATE TABLE bindings (session TEXT PRIMARY KEY, space TEXT, name TEXT, group_name TEXT, at INTEGER) WITHOUT ROWID;
CREATE INDEX by_name ON bindings (space, name, at);
CREATE INDEX in_space ON bindings (space, at, session);
CREATE INDEX in_group ON bindings (space, group_name, at, session);
CREATE TRIGGER binding_gone AFTER DELETE ON sessions BEGIN
    DELETE FROM bindings WHERE session = old.id;
END
"""


class Location(NamedTuple):
    """Where a message is."""

    session_id: str
    seq: int


def add(tables: TableWriter, session: Session) -> None:
    if binding := session.binding:
        tables.put("bindings", [(session.id, binding.space, binding.name, binding.group, binding.at)])


class BindingQueries:
    """The catalog's answers about bindings."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def bound_to(self, space: str, name: str) -> list[Session]:
        """The sessions with this name. There are several only after a log was copied in; then the latest is first."""
        condition = "JOIN bindings ON session = id WHERE space = ? AND name = ? ORDER BY at DESC, id DESC"
        return await self._runner.sessions(condition, space, name)

    async def latest(self, space: str, group: str | None, below: tuple[int, str], limit: int) -> list[tuple[int, str]]:
        """The times and session ids of a space's bindings, latest first, from just under that pair."""
        equals = {"space": space} if group is None else {"space": space, "group_name": group}
        query = f"""
            SELECT at, session FROM bindings WHERE {" AND ".join(f"{column} = ?" for column in equals)}
            AND (at, session) < (?, ?) ORDER BY at DESC, session DESC LIMIT ?
        """
        return await self._runner.rows(query, *equals.values(), *below, limit)

    async def locate(self, space: str, ref: str) -> Location | None:
        """A message that has this `ref`, in any of a space's sessions."""
        query = """
            SELECT refs.session, seq FROM refs CROSS JOIN bindings
            WHERE refs.session = bindings.session AND ref = ? AND space = ? LIMIT 1
        """
        rows = await self._runner.rows(query, ref, space)
        return Location(*rows[0]) if rows else None
