"""The questions that the catalog answers about sessions."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, get_args

import msgspec

from ...protocol.globs import KeyGlob
from ...protocol.results.sessions import Status
from ...state.sessions.session import Session
from ..actions import ActionQueries
from ..records import RecordQueries
from . import key_walks
from .activity import ActivityQueries, Period
from .bindings import BindingQueries
from .folders import FolderQueries
from .projects import ProjectQueries
from .query_runner import NO_LIMIT, QueryRunner
from .schedule import ScheduleQueries
from .sources import SourceQueries
from .timeline import TimelineQueries

# Later than any instant, and small enough for a database.
END_OF_TIME = 2**62

# The catalog runs on the event loop.
_NAMES_AT_ONCE = 2000
_SESSIONS_AT_ONCE = 500
_IS_AMONG = "(id IN ?) IS TRUE"
_HAS_PARENT = "EXISTS (SELECT 1 FROM sessions AS above WHERE above.id = sessions.parent)"

_LATEST_FIRST = "ORDER BY last_message_at DESC, id DESC LIMIT ?"
# The columns whose indexes are in the order of a list, those first that usually leave the fewest sessions.
_INDEXED_BY_RECENCY = ("parent", "cwd", "project", "host", "agent", "status")


class SessionFilter(NamedTuple):
    """Which sessions a list has. A field that is None or empty allows any."""

    statuses: Sequence[str] = ()
    since: int = -END_OF_TIME
    # A last message's time and an id, from just under which to go on.
    below: tuple[int, str] = (END_OF_TIME, "")
    cwd: str | None = None
    parent: str | None = None
    relation: str | None = None
    # Leave out the sub-agents whose parents are in the store.
    top_level: bool = False
    agent: str | None = None
    host: str | None = None
    # In any of these. If it is empty, there are none.
    projects: Sequence[str] | None = None
    # Only among the sessions with these ids. If it is empty, there are none.
    among: Sequence[str] | None = None
    # For its key, or the one that it had until it was cleared.
    key: KeyGlob | None = None

    def ending_in(self, period: Period) -> "SessionFilter":
        """The same, for the sessions whose last message is in the period."""
        return self._replace(since=period.since, below=min(self.below, (period.before, "")))


class SessionName(NamedTuple):
    """What a person knows a session by. A cleared one has the key that it had."""

    key: str | None
    title: str | None


class _EntryNames(msgspec.Struct, rename="camel", gc=False):
    """The fields of an entry that name its session."""

    id: str
    key: str | None
    last_key: str | None
    title: str | None


_decode_names = msgspec.json.Decoder(_EntryNames).decode


class SessionQueries:
    """The catalog's answers. Those of one feature are under its name, such as `records`."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner
        self.actions = ActionQueries(runner)
        self.activity = ActivityQueries(runner)
        self.sources = SourceQueries(runner)
        self.bindings = BindingQueries(runner)
        self.folders = FolderQueries(runner)
        self.projects = ProjectQueries(runner)
        self.records = RecordQueries(runner)
        self.schedule = ScheduleQueries(runner)
        self.timeline = TimelineQueries(runner)

    # Finding one

    async def is_key_taken(self, key: str) -> bool:
        return bool(await self._runner.rows("SELECT 1 FROM sessions WHERE key = ? LIMIT 1", key))

    async def last_cleared(self, key: str) -> Session | None:
        """The session that last gave up this key."""
        sessions = await self._runner.sessions("WHERE former_key = ? ORDER BY key_since DESC LIMIT 1", key)
        return sessions[0] if sessions else None

    async def heirs_under(self, key: str, started_after: int) -> list[str]:
        """The ids of the later sessions that have or had this key, and took over from the one before them."""
        sessions = await self._runner.sessions("WHERE key = ?1 OR former_key = ?1", key)
        return [session.id for session in sessions if session.previous_id and session.started_at > started_after]

    async def with_prefix(self, prefix: str, limit: int, among: Sequence[str] | None = None) -> list[Session]:
        """The sessions whose ids begin so."""
        return await self._some("id >= ? AND id < ?", [prefix, prefix + "\x7f"], limit, among)

    async def with_title(self, title: str, limit: int, among: Sequence[str] | None = None) -> list[Session]:
        return await self._some("title = ?", [title.casefold()], limit, among)

    async def _some(self, condition: str, values: list[str], limit: int, among: Sequence[str] | None) -> list[Session]:
        if among is None:
            return await self._runner.sessions(f"WHERE {condition} LIMIT ?", *values, limit)
        return await self._runner.sessions(f"WHERE {condition} AND {_IS_AMONG} LIMIT ?", *values, list(among), limit)

    async def with_ref(self, ref: str) -> list[str]:
        """The ids of the sessions that have a line with this ref."""
        rows = await self._runner.line_rows("SELECT session FROM refs WHERE ref = ?", ref)
        return [session_id for (session_id,) in rows]

    async def seqs_of(self, session_id: str, names: Sequence[str]) -> dict[str, int]:
        """The seq of each of these message ids, or other names from `state.log.lookups`, that a session has."""
        if not names:
            return {}
        if len(names) == 1:
            seq = await self._runner.seq_of(session_id, names[0])
            return {} if seq is None else {names[0]: seq}
        return (await self.seqs_in_each([session_id], names)).get(session_id, {})

    async def seqs_in_each(self, session_ids: Sequence[str], names: Sequence[str]) -> dict[str, dict[str, int]]:
        """As `seqs_of`, for each of a few sessions that has any of the names, in the order given."""
        if not (session_ids and names):
            return {}
        query = "SELECT session, id, seq FROM message_ids WHERE session IN ? AND id IN ?"
        found: dict[str, dict[str, int]] = {session_id: {} for session_id in session_ids}
        step = max(1, _NAMES_AT_ONCE // len(session_ids))
        for start in range(0, len(names), step):
            if start:
                await asyncio.sleep(0)
            asked = {self._runner.as_returned(name): name for name in names[start : start + step]}
            for session_id, name, seq in await self._runner.line_rows(query, list(session_ids), list(asked)):
                found[session_id][asked[name]] = seq
        return {session_id: seqs for session_id, seqs in found.items() if seqs}

    async def last_message_times(self, session_ids: Sequence[str]) -> dict[str, int]:
        """By id, for those of a few sessions that are there."""
        query = "SELECT id, last_message_at FROM sessions WHERE id IN ?"
        return dict(await self._runner.rows(query, list(session_ids))) if session_ids else {}

    async def parents_among(self, session_ids: Sequence[str]) -> set[str]:
        """Those of a few sessions that are the parent of another."""
        rows = await self._runner.rows("SELECT DISTINCT parent FROM sessions WHERE parent IN ?", list(session_ids))
        return {session_id for (session_id,) in rows}

    async def names_of(self, session_ids: Sequence[str]) -> dict[str, SessionName]:
        """By id, for those that are there."""
        query = "SELECT entry FROM sessions WHERE id IN ?"
        names: dict[str, SessionName] = {}
        for start in range(0, len(session_ids), _SESSIONS_AT_ONCE):
            entries = await self._runner.documents("entry", query, list(session_ids[start : start + _SESSIONS_AT_ONCE]))
            for entry in map(_decode_names, entries):
                names[entry.id] = SessionName(entry.key or entry.last_key, entry.title)
            await asyncio.sleep(0)
        return names

    # Listing

    async def latest(self, limit: int, only: SessionFilter) -> list[Session]:
        """Sessions by their last message, latest first."""
        if not only.statuses:
            return await self._latest_with_status(limit, only, None)

        # Each status is one walk along an index, where `IN` would have all of them sorted.
        sessions: list[Session] = []
        for status in set(only.statuses):
            sessions += await self._latest_with_status(limit, only, status)
        return _first_of(sessions, limit)

    async def latest_active_in(self, period: Period, limit: int, only: SessionFilter) -> list[Session]:
        """As `latest`, of the sessions that had a message in the period, whenever their last one was."""
        sessions = await self.latest(limit, only.ending_in(period))
        marked = set(await self.activity.marked_in(period)).difference(session.id for session in sessions)
        ids = list(marked if only.among is None else marked.intersection(only.among))
        for start in range(0, len(ids), _SESSIONS_AT_ONCE):
            sessions += await self._latest_among(ids[start : start + _SESSIONS_AT_ONCE], limit, only)
            sessions = _first_of(sessions, limit)
            await asyncio.sleep(0)
        return sessions

    async def _latest_among(self, ids: list[str], limit: int, only: SessionFilter) -> list[Session]:
        """Look a few sessions up, whichever other index the filter would suggest."""
        conditions, values = _conditions(only._replace(among=None), None)
        query = f"WHERE id IN ? AND (status IN ? AND {conditions}) IS TRUE {_LATEST_FIRST}"
        statuses = list(only.statuses or get_args(Status))
        sessions = await self._runner.sessions(query, ids, statuses, *values, NO_LIMIT if only.key else limit)
        return [session for session in sessions if not only.key or only.key.matches(session.last_key)]

    async def _latest_with_status(self, limit: int, only: SessionFilter, status: str | None) -> list[Session]:
        if only.key:
            return await self._latest_with_key(limit, only, status, only.key)
        conditions, values = _conditions(only, status)
        return await self._runner.sessions(f"WHERE {conditions} {_LATEST_FIRST}", *values, limit)

    async def _latest_with_key(
        self, limit: int, only: SessionFilter, status: str | None, glob: KeyGlob
    ) -> list[Session]:
        """Which walk is the shorter is not known beforehand. So they take turns, until one has the answer."""
        columns = _columns(only, status)
        narrowest = [name for name in _INDEXED_BY_RECENCY if name in columns][:1]
        indexed = {name: columns[name] for name in narrowest}
        walks = [key_walks.by_recency(self._runner, glob, only.since, only.below, indexed)]
        if glob.prefix:
            walks.insert(0, key_walks.by_key_range(self._runner, glob))
        among = None if only.among is None else set(only.among)
        conditions, values = _conditions(only._replace(among=None), status)
        query = f"WHERE id IN ? AND ({conditions}) IS TRUE {_LATEST_FIRST}"
        # By id, since a session that changes between two steps can be met twice.
        found_by: dict[key_walks.Walk, dict[str, Session]] = {walk: {} for walk in walks}
        try:
            while True:
                for walk, found in found_by.items():
                    ids = await anext(walk, None)
                    if wanted := [each for each in ids or () if among is None or each in among]:
                        sessions = await self._runner.sessions(query, list(wanted), *values, limit)
                        found.update((session.id, session) for session in sessions if glob.matches(session.last_key))
                    if ids is None or limit <= len(found):
                        return _first_of(list(found.values()), limit)
                    await asyncio.sleep(0)
        finally:
            for walk in walks:
                await walk.aclose()

    async def ids_from_host(self, host: str) -> list[str]:
        rows = await self._runner.many_rows("id", "SELECT id FROM sessions WHERE host = ?", host)
        return [session_id for (session_id,) in rows]

    async def entries_after(self, after_id: str, limit: int) -> tuple[list[bytes], str]:
        """A page of entries as JSON, in order of id, and the id to go on after."""
        query = "SELECT entry FROM sessions WHERE id > ? ORDER BY id LIMIT ?"
        entries = await self._runner.documents("entry", query, after_id, limit)
        return entries, _decode_names(entries[-1]).id if entries else ""

    async def versions_after(self, after_id: str, limit: int) -> dict[str, str]:
        """A page of the logs' versions, in order of id."""
        query = "SELECT id, version FROM sessions WHERE id > ? ORDER BY id LIMIT ?"
        return dict(await self._runner.rows(query, after_id, limit))

    async def last_seqs(self) -> dict[str, int]:
        """Every session's last seq, all at one moment."""
        return dict(await self._runner.rows("SELECT id, last_seq FROM sessions"))

    async def awaiting_learning(self, scope: str | None, is_backlog: bool) -> list[tuple[str, str]]:
        """The ids of the sessions that memory has yet to learn from, each with its scope, oldest first."""
        in_scope = "learning_for > ?" if scope is None else "learning_for = ?"
        query = f"""
            SELECT id, learning_for FROM sessions WHERE is_learning_backlog = ? AND {in_scope}
            ORDER BY learning_for, last_message_at, id
        """
        return await self._runner.rows(query, is_backlog, scope or "")

    async def compacting_ids(self) -> list[str]:
        rows = await self._runner.rows("SELECT id FROM sessions WHERE status = 'compacting'")
        return [session_id for (session_id,) in rows]

    # Counting

    async def count_by_status(self) -> dict[Status, int]:
        counts = dict(await self._runner.rows("SELECT status, sessions FROM counts"))
        return {status: counts.get(status, 0) for status in get_args(Status)}

    async def count_by_agent(self) -> dict[str, int]:
        query = "SELECT agent, count(*) FROM sessions WHERE agent IS NOT NULL GROUP BY agent"
        return dict(await self._runner.rows(query))

    async def count_subagents(self, session_id: str) -> int:
        return await self._count("parent = ? AND relation = 'subagent'", session_id)

    async def _count(self, condition: str, *values: object) -> int:
        ((count,),) = await self._runner.rows(f"SELECT count(*) FROM sessions WHERE {condition}", *values)
        return count


def _columns(only: SessionFilter, status: str | None) -> dict[str, str]:
    """The values that a filter asks for, by their columns."""
    columns = {
        "status": status,
        "cwd": only.cwd,
        "project": only.projects[0] if only.projects and len(only.projects) == 1 else None,
        "parent": only.parent,
        "relation": only.relation,
        "agent": only.agent,
        "host": only.host,
    }
    return {column: value for column, value in columns.items() if value is not None}


def _conditions(only: SessionFilter, status: str | None) -> tuple[str, list[object]]:
    """A filter as SQL and its values, but for its glob, and with one status or none in place of its own."""
    columns = _columns(only, status)
    conditions = ["last_message_at >= ?", "(last_message_at, id) < (?, ?)", *(f"{column} = ?" for column in columns)]
    values: list[object] = [only.since, *only.below, *columns.values()]
    if only.projects is not None and "project" not in columns:
        conditions.append("project IN ?")
        values.append(list(only.projects))
    if only.among is not None:
        # A few are looked up and sorted. Among many, a walk by recency soon has enough.
        conditions.append("id IN ?" if len(only.among) <= _SESSIONS_AT_ONCE else _IS_AMONG)
        values.append(list(only.among))
    if only.top_level:
        conditions.append(f"NOT (coalesce(relation, '') = 'subagent' AND {_HAS_PARENT})")
    return " AND ".join(conditions), values


def _first_of(sessions: list[Session], limit: int) -> list[Session]:
    """So many of the latest."""
    sessions.sort(key=lambda session: (session.last_message_at, session.id), reverse=True)
    return sessions[:limit]
