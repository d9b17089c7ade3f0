"""The catalog's index of where sessions came from: the conversations and files that were imported or followed."""

from collections.abc import Mapping

from ...protocol.results.admin import UnknownRecords
from ...state.sessions.session import Session
from .query_runner import NO_LIMIT, QueryRunner, TableWriter

SCHEMA = """
CREATE TABLE sources (source TEXT, session TEXT, PRIMARY KEY (source, session)) WITHOUT ROWID;
CREATE INDEX sources_of ON sources (session);
CREATE TABLE cursors (place TEXT, session TEXT, stamp TEXT, PRIMARY KEY (place, session)) WITHOUT ROWID;
CREATE INDEX cursors_of ON cursors (session);
CREATE TABLE readings (session TEXT PRIMARY KEY, agent TEXT, reader INTEGER) WITHOUT ROWID;
CREATE INDEX readings_by ON readings (agent, reader, session);
CREATE TABLE unknown (session TEXT, agent TEXT, type TEXT, records INTEGER, PRIMARY KEY (session, type)) WITHOUT ROWID;
CREATE TABLE unknown_totals (agent TEXT, type TEXT, records INTEGER, PRIMARY KEY (agent, type)) WITHOUT ROWID;
CREATE TRIGGER unknown_new AFTER INSERT ON unknown BEGIN
    INSERT INTO unknown_totals VALUES (new.agent, new.type, new.records)
    ON CONFLICT DO UPDATE SET records = records + new.records;
END;
CREATE TRIGGER unknown_gone AFTER DELETE ON unknown BEGIN
    UPDATE unknown_totals SET records = records - old.records WHERE agent = old.agent AND type = old.type;
END;
CREATE TRIGGER source_gone AFTER DELETE ON sessions BEGIN
    DELETE FROM cursors WHERE session = old.id;
    DELETE FROM readings WHERE session = old.id;
    DELETE FROM unknown WHERE session = old.id;
END
"""


def add(tables: TableWriter, session: Session) -> None:
    if session.sources:
        sources = [(source_id, session.id) for source_id in session.sources]
        tables.put("sources", sources)
    if session.source:
        cursors = [(cursor.place, session.id, cursor.stamp) for cursor in session.cursors]
        tables.put("cursors", cursors)
        agent = session.source.agent
        if session.reader_version:
            reader_version = max(session.reader_version, session.kept_reader_version)
            tables.put("readings", [(session.id, agent, reader_version)])
    if session.agent and session.unknown:
        unknown = [(session.id, session.agent, record_type, count) for record_type, count in session.unknown.items()]
        tables.put("unknown", unknown)


class SourceQueries:
    """The catalog's answers about what has been read from other programs."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def with_source(self, source_id: str, limit: int = NO_LIMIT) -> list[Session]:
        """The sessions that were read from the conversation with this source id."""
        condition = "WHERE id IN (SELECT session FROM sources WHERE source = ? LIMIT ?)"
        sessions = await self._runner.sessions(condition, source_id, limit)
        # A row of `sources` outlasts a log that was replaced.
        return [session for session in sessions if source_id in session.sources]

    async def with_cursor(self, place: str) -> list[Session]:
        """The sessions that were read from this file, or this conversation in a database."""
        return await self._runner.sessions("WHERE id IN (SELECT session FROM cursors WHERE place = ?)", place)

    async def read_among(self, stamps: Mapping[str, str]) -> set[str]:
        """Those of a few places that have been read as they are with these stamps."""
        returned = self._runner.as_returned
        read = set(await self._runner.rows("SELECT place, stamp FROM cursors WHERE place IN ?", list(stamps)))
        return {place for place, stamp in stamps.items() if (returned(place), returned(stamp)) in read}

    async def read_before(self, agent: str, reader_version: int, after_id: str, limit: int) -> list[Session]:
        """The agent's sessions that this version of its reader has yet to look at, in the order of their ids."""
        condition = """
            WHERE id IN (
                SELECT session FROM readings WHERE agent = ? AND reader IN ? AND session > ?
                ORDER BY session LIMIT ?
            ) ORDER BY id
        """
        return await self._runner.sessions(condition, agent, list(range(1, reader_version)), after_id, limit)

    async def count_under(self, path: str) -> int:
        """How many sessions were read from this file or database, or from under this folder."""
        # `0` and `$` are the characters after `/` and `#`, so each range has all that begins so.
        query = """
            SELECT count(DISTINCT session) FROM cursors
            WHERE place = ? OR place > ? AND place < ? OR place > ? AND place < ?
        """
        ((count,),) = await self._runner.rows(query, path, f"{path}/", f"{path}0", f"{path}#", f"{path}$")
        return count

    async def unknown_records(self) -> list[UnknownRecords]:
        """How many of each agent's records were not understood, by their type."""
        query = "SELECT agent, type, records FROM unknown_totals WHERE records > 0 ORDER BY records DESC, agent, type"
        rows = await self._runner.rows(query)
        return [{"agent": agent, "type": record_type, "count": count} for agent, record_type, count in rows]
