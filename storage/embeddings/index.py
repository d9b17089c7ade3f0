"""The index of the vectors of what was said in all sessions. It holds no text.

Catching up with a log only notes its messages as *pending*, which is quick and needs no model. They get their vectors
afterwards, the newest first.
"""

import heapq
import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..index.base import Index
from ..log.history import StoredHistory
from ..search.fulltext import Match, SearchFilter
from ..sqlite_support import json_list
from .entries import Entry, entries_in
from .vectors import MODEL_SCHEMA, Embedding, closest_signatures, has_changed_model, nearness_of_each

# A message's id is its log's number, followed by this many bits for its seq.
_SEQ_BITS = 32
_LAST_SEQ = (1 << _SEQ_BITS) - 1
# A query compares the signatures of at most so many messages and sessions, the latest first.
MOST_MESSAGES = 500_000
_MOST_SESSIONS = 100_000
# So many signatures are in memory at a time.
MESSAGES_AT_ONCE = 20_000
# The vectors of so many messages with the closest signatures are then compared.
_SHORTLIST = 2000


class Pending(NamedTuple):
    """A message that has no vectors yet."""

    id: int
    session_id: str
    seq: int
    text_seq: int


class Near(NamedTuple):
    """A message's role, and the cosine and the number of its passage that is nearest to a query."""

    role: str
    similarity: float
    passage: int


class _Range(NamedTuple):
    """Some ids of one log, both ends included, and how many messages have one of them."""

    first_id: int
    last_id: int
    size: int


class VectorIndex(Index):
    """The vectors of every message that a person or an agent wrote, and of every record."""

    # Raise it when the tables change, or what `entries_in` and `state.search.passages` put in them.
    version = 1
    # `signatures` is NULL while a message is pending, and empty if it turned out to have no prose.
    schema = f"""
    CREATE TABLE logs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT UNIQUE, count INTEGER, first_time INTEGER,
        last_time INTEGER
    );
    CREATE INDEX by_last_time ON logs (last_time);
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, text_seq INTEGER, role TEXT, agent TEXT, time INTEGER, signatures BLOB
    );
    CREATE INDEX pending_by_time ON messages (time) WHERE signatures IS NULL;
    CREATE INDEX pending_by_id ON messages (id) WHERE signatures IS NULL;
    CREATE TABLE vectors (id INTEGER PRIMARY KEY, vectors BLOB);
    {MODEL_SCHEMA}
    """

    # Indexing

    prepare = staticmethod(entries_in)

    def add(self, history: StoredHistory, entries: list[Entry]) -> None:
        if not entries:
            return
        session = history.session
        times = [entry.time for entry in entries]
        note_log = """
            INSERT INTO logs (session, count, first_time, last_time) VALUES (?1, 0, ?2, ?3) ON CONFLICT DO UPDATE
            SET first_time = min(first_time, ?2), last_time = max(last_time, ?3) RETURNING number
        """
        ((number,),) = self.cache.run(note_log, session.id, min(times), max(times))

        new_rows: list[tuple[object, ...]] = []
        amended_rows: list[tuple[object, ...]] = []
        for seq, text_seq, role, own_agent, time in entries:
            agent = session.agent if own_agent is None else own_agent
            row = ((number << _SEQ_BITS) + seq, text_seq, role, agent, time, None)
            (new_rows if text_seq == seq else amended_rows).append(row)
        self.cache.put("messages", new_rows)
        added_count = len(new_rows)
        for row in amended_rows:
            reset = "UPDATE messages SET text_seq = ?2, signatures = NULL WHERE id = ?1 RETURNING id"
            if not self.cache.run(reset, *row[:2]):
                self.cache.put("messages", [row])
                added_count += 1
        self.cache.run("UPDATE logs SET count = count + ? WHERE number = ?", added_count, number)

    def remove(self, name: str) -> None:
        if ids := self._ids_of(name):
            self.cache.run("DELETE FROM messages WHERE id BETWEEN ? AND ?", *ids)
            self.cache.run("DELETE FROM vectors WHERE id BETWEEN ? AND ?", *ids)
            self.cache.run("DELETE FROM logs WHERE session = ?", name)

    def _ids_of(self, session_id: str) -> tuple[int, int] | None:
        rows = self.cache.run("SELECT number FROM logs WHERE session = ?", session_id)
        return _ids_of_log(rows[0][0]) if rows else None

    # Embedding. A `model` is the digest of the one in use.

    def pending(self, model: str, limit: int, session_id: str | None = None) -> list[Pending]:
        """The newest messages that have no vectors, of one session or of all."""
        self._use_model(model)
        select = f"""
            SELECT id, session, id & {_LAST_SEQ}, text_seq FROM messages INDEXED BY {{}}
            CROSS JOIN logs ON number = id >> {_SEQ_BITS} WHERE signatures IS NULL
        """
        if session_id is None:
            rows = self.cache.run(f"{select.format('pending_by_time')} ORDER BY time DESC, id DESC LIMIT ?", limit)
        elif ids := self._ids_of(session_id):
            query = f"{select.format('pending_by_id')} AND id BETWEEN ? AND ? ORDER BY id DESC LIMIT ?"
            rows = self.cache.run(query, *ids, limit)
        else:
            rows = []
        return [Pending(*row) for row in rows]

    def keep(self, model: str, embeddings: Mapping[Pending, Embedding]) -> None:
        """Store the vectors of those messages that have not been amended or erased since they were pending."""
        self._use_model(model)
        update = f"""
            UPDATE messages SET signatures = ? WHERE id = ? AND text_seq = ?
            AND id >> {_SEQ_BITS} = (SELECT number FROM logs WHERE session = ?) RETURNING id
        """
        # In the order of their ids, rows fill their pages.
        for pending, embedding in sorted(embeddings.items()):
            if self.cache.run(update, embedding.signatures, pending.id, pending.text_seq, pending.session_id):
                self.cache.put("vectors", [(pending.id, embedding.vectors)])
        self.commit()

    def _use_model(self, model: str) -> None:
        if has_changed_model(self.cache, model):
            self.cache.run("DELETE FROM vectors")
            self.cache.run("UPDATE messages SET signatures = NULL WHERE signatures IS NOT NULL")

    # Queries

    def nearest(self, model: str, query: Embedding, only: SearchFilter, limit: int) -> dict[Match, Near]:
        """The messages that are nearest to a query, nearest first."""
        self._use_model(model)
        closest: list[tuple[int, int]] = []
        for ranges in _in_batches(self._ranges(only)):
            closest = sorted(closest + self._closest_in(ranges, query, only))[:_SHORTLIST]

        select = f"""
            SELECT session, messages.id & {_LAST_SEQ}, role, vectors FROM json_each(?)
            CROSS JOIN messages ON messages.id = value CROSS JOIN vectors ON vectors.id = value
            CROSS JOIN logs ON number = value >> {_SEQ_BITS}
        """
        rows = self.cache.run(select, json.dumps([message_id for _, message_id in closest]))
        nearness = nearness_of_each(query, [vectors for *_, vectors in rows])
        found = {
            Match(session_id, seq): Near(role, *each)
            for (session_id, seq, role, _), each in zip(rows, nearness, strict=True)
        }
        return dict(heapq.nlargest(limit, found.items(), key=lambda pair: pair[1].similarity))

    def _ranges(self, only: SearchFilter) -> Iterator[_Range]:
        """The latest messages of the sessions that the filter allows, as many as a query compares."""
        conditions = _given(
            {
                "session = ?": only.session,
                "session IN (SELECT value FROM json_each(?))": None if only.among is None else json_list(only.among),
                "last_time >= ?": only.since,
                "first_time < ?": only.before,
            }
        )
        query = f"SELECT number, count FROM logs WHERE {_all_of(conditions)} ORDER BY last_time DESC LIMIT ?"
        messages_left = MOST_MESSAGES
        for number, count in self.cache.run(query, *conditions.values(), _MOST_SESSIONS):
            for ids in self._ranges_of_log(number, count):
                yield ids
                messages_left -= ids.size
                if messages_left <= 0:
                    return

    def _ranges_of_log(self, number: int, count: int) -> Iterator[_Range]:
        """A long log comes in pieces, the latest first."""
        first_id, last_id = _ids_of_log(number)
        while count > MESSAGES_AT_ONCE:
            query = "SELECT id FROM messages WHERE id <= ? ORDER BY id DESC LIMIT 1 OFFSET ?"
            ((id_before,),) = self.cache.run(query, last_id, MESSAGES_AT_ONCE)
            yield _Range(id_before + 1, last_id, MESSAGES_AT_ONCE)
            last_id = id_before
            count -= MESSAGES_AT_ONCE
        yield _Range(first_id, last_id, count)

    def _closest_in(self, ranges: list[_Range], query: Embedding, only: SearchFilter) -> list[tuple[int, int]]:
        """The messages with the closest signatures, each as its distance and its id."""
        conditions = _given(
            {
                "role = ?": only.role,
                "agent = ? COLLATE NOCASE": only.agent,
                "time >= ?": only.since,
                "time < ?": only.before,
            }
        )
        # SQLite joins the rows, since a Python object for each would take many times as long.
        select = f"""
            SELECT group_concat(messages.id), group_concat(length(signatures)), group_concat(hex(signatures), '')
            FROM json_each(?) CROSS JOIN messages
                ON messages.id BETWEEN json_extract(value, '$[0]') AND json_extract(value, '$[1]')
            WHERE length(signatures) > 0 AND {_all_of(conditions)}
        """
        ((listed_ids, sizes, signatures),) = self.cache.run(select, json.dumps(ranges), *conditions.values())
        if listed_ids is None:
            return []
        ids = listed_ids.split(",")
        closest = closest_signatures(query, bytes.fromhex(signatures), sizes, _SHORTLIST)
        return [(distance, int(ids[number])) for distance, number in closest]


def _ids_of_log(number: int) -> tuple[int, int]:
    """The first and the last id that it can have."""
    first_id = number << _SEQ_BITS
    return first_id, first_id + _LAST_SEQ


def _given(conditions: dict[str, object]) -> dict[str, object]:
    return {condition: value for condition, value in conditions.items() if value is not None}


def _all_of(conditions: Mapping[str, object]) -> str:
    return " AND ".join(conditions) or "TRUE"


def _in_batches(ranges: Iterator[_Range]) -> Iterator[list[_Range]]:
    batch: list[_Range] = []
    size = 0
    for ids in ranges:
        batch.append(ids)
        size += ids.size
        if size >= MESSAGES_AT_ONCE:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch
