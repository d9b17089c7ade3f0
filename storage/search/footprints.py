"""The tables of what each session did. They are in the search index's file, and are filled as that reads the logs."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ...protocol import jsontext
from ...state.footprint.calls import Attempt, Outcome, Reading
from ...state.footprint.deeds import Deeds, Made
from ...state.footprint.git import Commit
from ...state.footprint.places import Place
from ...state.sessions.session import Session
from ..index.cache import Cache
from ..sqlite_support import json_list

# `copied_from` is the session that it is a fork of. `path` is a file's path in the repository's main folder, and
# `whole_path` the one that the agent used. `open_calls` has the attempts whose results are still to come.
SCHEMA = """
CREATE TABLE footprints (number INTEGER PRIMARY KEY, session TEXT UNIQUE, copied_from TEXT);
CREATE TABLE open_calls (log INTEGER, call TEXT, attempt BLOB, PRIMARY KEY (log, call)) WITHOUT ROWID;
CREATE TABLE files (log INTEGER, call TEXT, seq INTEGER, whole_path TEXT, path TEXT, name TEXT);
CREATE INDEX files_of ON files (log, call);
CREATE INDEX files_by_path ON files (path);
CREATE INDEX files_by_name ON files (name);
CREATE TABLE commits (
    log INTEGER, call TEXT, seq INTEGER, number INTEGER, hash TEXT, subject TEXT, branch TEXT, is_sure INTEGER,
    PRIMARY KEY (log, call, seq, number)
) WITHOUT ROWID;
CREATE INDEX commits_by_hash ON commits (hash) WHERE hash IS NOT NULL;
CREATE TABLE branches (log INTEGER, branch TEXT, seq INTEGER, PRIMARY KEY (log, branch)) WITHOUT ROWID;
CREATE INDEX branches_by_name ON branches (branch)
"""

_SHORTEST_HASH = 7
# Of a session's commits, so many of the latest can still be given their hashes.
_COMMITS_IN_MIND = 20

# A fork has copies of its parent's calls, and did not make them.
_IS_OWN = """
    NOT EXISTS (
        SELECT 1 FROM footprints AS parent CROSS JOIN {table} AS original
        WHERE parent.session = footprints.copied_from AND original.log = parent.number AND original.call = {table}.call
    )
"""


class ChangedFile(NamedTuple):
    """A file, by its path in the repository's main folder, and the last result that changed it."""

    path: str
    session_id: str
    seq: int


class MadeCommit(NamedTuple):
    """A commit, and the result of the call that made it."""

    commit: Commit
    session_id: str
    seq: int


class Footprints:
    """The reading and writing of those tables. Calls block."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    # Writing

    def add(self, session: Session, reading: Reading) -> None:
        if not reading.steps and reading.branches is None:
            return
        log = self._number_of(session)
        place = Place(session.cwd, session.source.worktree if session.source else None, session.repository)
        if reading.branches is not None:
            self._cache.insert("INSERT OR IGNORE INTO branches", [(log, branch, 0) for branch in reading.branches])
            self._place_files(log, place)
        deeds = Deeds(place, self._latest_commits(log) if _bears_on_commits(reading) else [])
        self._pair(log, reading.steps, deeds)
        self._save(log, deeds)

    def _number_of(self, session: Session) -> int:
        upsert = """
            INSERT INTO footprints (session, copied_from) VALUES (?1, ?2)
            ON CONFLICT (session) DO UPDATE SET copied_from = ?2 RETURNING number
        """
        ((number,),) = self._cache.run(upsert, session.id, session.parent_id if session.relation == "fork" else None)
        return number

    def _place_files(self, log: int, place: Place) -> None:
        """The folder and its repository can become known after the first changes."""
        for (named,) in self._cache.run("SELECT DISTINCT path FROM files WHERE log = ? AND path = whole_path", log):
            whole_path = place.whole_path(named)
            if (path := place.main_path(whole_path)) != named:
                update = "UPDATE files SET whole_path = ?, path = ? WHERE log = ? AND whole_path = ?"
                self._cache.run(update, whole_path, path, log, named)

    def _latest_commits(self, log: int) -> list[Made]:
        query = """
            SELECT call, number, seq, hash, subject, branch, is_sure FROM commits WHERE log = ?
            ORDER BY seq DESC, number DESC LIMIT ?
        """
        rows = reversed(self._cache.run(query, log, _COMMITS_IN_MIND))
        return [Made(call, number, seq, Commit(*commit), bool(sure)) for call, number, seq, *commit, sure in rows]

    def _pair(self, log: int, steps: Sequence[Attempt | Outcome], deeds: Deeds) -> None:
        open_calls: dict[str, Attempt] = {}
        for step in steps:
            if isinstance(step, Attempt):
                open_calls[step.call_id] = step
            elif attempt := open_calls.pop(step.call_id, None) or self._take_open_call(log, step.call_id):
                deeds.add(attempt, step)
        rows = [(log, call_id, jsontext.dumps(msgspec.to_builtins(attempt))) for call_id, attempt in open_calls.items()]
        self._cache.insert("REPLACE INTO open_calls", rows)

    def _take_open_call(self, log: int, call_id: str) -> Attempt | None:
        rows = self._cache.run("DELETE FROM open_calls WHERE log = ? AND call = ? RETURNING attempt", log, call_id)
        return msgspec.convert(jsontext.loads(rows[0][0]), Attempt) if rows else None

    def _save(self, log: int, deeds: Deeds) -> None:
        files = [
            (log, call_id, seq, path, deeds.place.main_path(path), posixpath.basename(path))
            for (call_id, path), seq in deeds.files.items()
        ]
        self._cache.insert("INSERT INTO files", files)
        commits = [(log, made.call_id, made.seq, made.number, *made.commit, made.is_sure) for made in deeds.commits]
        self._cache.insert("REPLACE INTO commits", commits)
        branches = [(log, made.commit.branch, made.seq) for made in deeds.commits if made.commit.branch]
        self._cache.insert("REPLACE INTO branches", branches)

    def remove(self, session_id: str) -> None:
        for (log,) in self._cache.run("DELETE FROM footprints WHERE session = ? RETURNING number", session_id):
            for table in ("open_calls", "files", "commits", "branches"):
                self._cache.run(f"DELETE FROM {table} WHERE log = ?", log)

    # Which sessions did a thing

    def with_file(self, path: str) -> set[str]:
        """The sessions that changed a file, or any in a folder. A relative path is the end of a file's."""
        name = posixpath.basename(path)
        if not posixpath.isabs(path):
            return self._sessions_in("files", "name = ?1 AND substr('/' || path, -length(?2)) = ?2", name, f"/{path}")
        # A session with no folder has relative paths.
        is_that_file = "name = ?1 AND (?2 IN (path, whole_path) OR substr(?2, -length(path) - 1) = '/' || path)"
        folder = path.rstrip("/")
        # In the order of text, "0" comes straight after "/".
        in_folder = self._sessions_in("files", "path > ? AND path < ?", f"{folder}/", f"{folder}0")
        return self._sessions_in("files", is_that_file, name, path) | in_folder

    def with_commit(self, hash_: str) -> set[str]:
        """The sessions that made a commit. They may have seen more of its hash than this, or less."""
        shorter = json_list([hash_[:length] for length in range(_SHORTEST_HASH, len(hash_))])
        saw_less = self._sessions_in("commits", "hash IN (SELECT value FROM json_each(?))", shorter)
        return saw_less | self._sessions_in("commits", "hash >= ? AND hash < ?", hash_, f"{hash_}g")

    def on_branch(self, branch: str) -> set[str]:
        query = "SELECT session FROM branches CROSS JOIN footprints ON number = log WHERE branch = ?"
        return {session_id for (session_id,) in self._cache.run(query, branch)}

    def _sessions_in(self, table: str, condition: str, *values: object) -> set[str]:
        query = f"""
            SELECT DISTINCT session FROM {table} CROSS JOIN footprints ON footprints.number = log
            WHERE {condition} AND {_IS_OWN.format(table=table)}
        """
        return {session_id for (session_id,) in self._cache.run(query, *values)}

    # What some sessions did

    def files_of(self, session_ids: Sequence[str], limit: int) -> list[ChangedFile]:
        """In the order of their paths."""
        query = f"""
            SELECT path, session, max(seq) FROM footprints CROSS JOIN files ON log = footprints.number
            WHERE session IN (SELECT value FROM json_each(?)) AND {_IS_OWN.format(table="files")}
            GROUP BY path ORDER BY path LIMIT ?
        """
        return [ChangedFile(*row) for row in self._cache.run(query, json_list(session_ids), limit)]

    def commits_of(self, session_ids: Sequence[str], limit: int) -> list[MadeCommit]:
        """Each session's in the order that it made them. A log that was corrected has some calls twice."""
        query = f"""
            SELECT hash, subject, branch, session, max(seq)
            FROM json_each(?) AS asked CROSS JOIN footprints ON session = asked.value
            CROSS JOIN commits ON log = footprints.number WHERE is_sure AND {_IS_OWN.format(table="commits")}
            GROUP BY session, call, commits.number, subject ORDER BY asked.key, max(seq), commits.number LIMIT ?
        """
        rows = self._cache.run(query, json_list(session_ids), limit)
        return [MadeCommit(Commit(*commit), session_id, seq) for *commit, session_id, seq in rows]

    def branches_of(self, session_id: str, limit: int) -> list[str]:
        """The one that it committed to last comes last."""
        query = """
            SELECT branch FROM footprints CROSS JOIN branches ON log = number WHERE session = ?
            ORDER BY seq DESC, branch DESC LIMIT ?
        """
        return [branch for (branch,) in reversed(self._cache.run(query, session_id, limit))]


def _bears_on_commits(reading: Reading) -> bool:
    outcomes = (step for step in reading.steps if isinstance(step, Outcome))
    return any(outcome.new_commits or outcome.shown_commits or outcome.bare_hash for outcome in outcomes)
