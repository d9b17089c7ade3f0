"""The full-text index of all sessions, on SQLite's FTS5. It holds no text: snippets are cut from the logs."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ...state.log.messages import Message, all_text, searchable_message
from ...state.search import ranking
from ...state.search.terms import Term, indexable, question_terms
from ..index.base import STEP_LINES, Index
from ..log.history import StoredHistory
from ..sqlite_support import json_list
from . import shards
from .entries import Entries, entries_in, substance_of
from .expression import all_of, all_together, any_of, each_phrase, literal_score
from .footprints import SCHEMA as FOOTPRINTS_SCHEMA
from .footprints import Footprints
from .partial_matches import score_partial_matches
from .shards import Holding, Shards, Words, table_of
from .todos import SCHEMA as TODOS_SCHEMA
from .todos import Todos

# A message's id is its log's number, followed by this many bits for its place among that log's messages. So one log is
# one range of ids.
_PLACE_BITS = 32
_STEP_CHARACTERS = MIB
# Of a word that a session uses more often than this, recall weighs only the latest uses.
_MOST_USES = 20_000
_MESSAGES_FOR_SPEAKERS = 1500
# What people and models said comes before a tool's output that happens to have the words.
_TOOL_FACTOR = 0.6


class SearchFilter(NamedTuple):
    """Which messages a search may find. A field that is None allows any. `_reach` has the condition for each."""

    session: str | None = None
    role: str | None = None
    agent: str | None = None
    since: int | None = None
    before: int | None = None
    # Only in the sessions with these ids.
    among: Sequence[str] | None = None


class Match(NamedTuple):
    """A message or record that the index offers for a query."""

    session_id: str
    seq: int


class _Ranked(NamedTuple):
    """A match with what orders it. The least is the best."""

    literal_rank: int
    rank: float
    earliness: int
    session_id: str
    place_rank: int
    seq: int


@dataclass(slots=True)
class _Log:
    """A row of `logs`: where the numbering of one session's messages stands."""

    number: int
    count: int
    # A sitting is a run of messages with no long pause in it. This is the latest's number, and its first place.
    sitting: int
    sitting_began: int
    # Of the latest message.
    time: int
    # The one that it wrote to last.
    shard: int | None

    @property
    def first_id(self) -> int:
        return self.number << _PLACE_BITS

    @property
    def end_id(self) -> int:
        return self.first_id + self.count

    def next_id(self, time: int) -> int:
        """Count one more message, and give its id."""
        is_after_pause = abs(time - self.time) > ranking.SITTING_PAUSE
        is_sitting_full = self.count - self.sitting_began >= ranking.SITTING_MESSAGES
        if self.count and (is_after_pause or is_sitting_full):
            self.sitting += 1
            self.sitting_began = self.count
        self.time = time
        self.count += 1
        return self.end_id - 1


class FullTextIndex(Index):
    """The words of every message and record, with what ranking and filters need to know of each."""

    # Raise it when the tables change, or what `entries_in` and `state.search.terms.indexable` put in them.
    version = 10
    # A log that is gone leaves its words in their shards, and the join with `messages` drops them. So one that was
    # replaced gets a new number.
    schema = f"""
    CREATE TABLE logs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT UNIQUE, count INTEGER DEFAULT 0,
        sitting INTEGER DEFAULT 0, sitting_began INTEGER DEFAULT 0, time INTEGER DEFAULT 0, shard INTEGER
    );
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, seq INTEGER, sitting INTEGER, speaker TEXT, characters INTEGER, substance INTEGER,
        role TEXT, agent TEXT, time INTEGER, amendment_seq INTEGER, shard INTEGER
    );
    {FOOTPRINTS_SCHEMA};
    {TODOS_SCHEMA};
    {shards.SCHEMA}
    """

    @property
    def _shards(self) -> Shards:
        return Shards(self.cache)

    @property
    def footprints(self) -> Footprints:
        return Footprints(self.cache)

    @property
    def todos(self) -> Todos:
        return Todos(self.cache)

    # Indexing

    prepare = staticmethod(entries_in)

    def add(self, history: StoredHistory, entries: Entries) -> None:
        session = history.session
        log = self._log(session.id) or self._add_log(session.id)
        message_rows: list[Sequence[object]] = []
        word_rows: list[Words] = []
        for seq, speaker, characters, substance, role, own_agent, time, text, wholes in entries.new:
            message_id = log.next_id(time)
            agent = session.agent if own_agent is None else own_agent
            message_rows.append((message_id, seq, log.sitting, speaker, characters, substance, role, agent, time, None))
            word_rows.append(Words(message_id, text, wholes, ranking.date_tokens(time)))

        if word_rows:
            shard = self._add_words(log, session.id, word_rows)
            self.cache.insert("INSERT INTO messages", [(*row, shard) for row in message_rows])
        for amendment in entries.amendments:
            self._amend(history, log, amendment)
        self.footprints.add(session, entries.footprint)
        self.todos.add(session, entries.todos)
        self._save(log)

    def _add_words(self, log: _Log, session_id: str, rows: Sequence[Words]) -> int:
        """Give the shard that has taken them."""
        log.shard = self._shards.with_room(log.number, log.shard, rows)
        self._shards.add(log.shard, log.number, session_id, rows)
        return log.shard

    def _amend(self, history: StoredHistory, log: _Log, amendment: Object) -> None:
        """Put a message's new words in place of the old. FTS5 needs the old text for that, so it is read again."""
        query = """
            SELECT id, time, amendment_seq, shard FROM messages WHERE id >= ? AND id < ? AND seq = ?
            ORDER BY id DESC LIMIT 1
        """
        rows = self.cache.run(query, log.first_id, log.end_id, amendment["of"])
        if not rows:
            return
        message_id, time, indexed_amendment_seq, shard = rows[0]
        new: Message = amendment["message"]
        old_text = _indexed_text(history.raw_line(indexed_amendment_seq or amendment["of"]) or {})
        new_text = _indexed_text(amendment)
        if old_text == new_text:
            return

        self._shards.replace(shard, _words(message_id, old_text, time), _words(message_id, new_text, time))
        update = "UPDATE messages SET characters = ?, substance = ?, amendment_seq = ? WHERE id = ?"
        self.cache.run(update, len(new_text), substance_of(new), amendment["seq"], message_id)

    def remove(self, name: str) -> None:
        self.footprints.remove(name)
        self.todos.remove(name)
        if log := self._log(name):
            self.cache.run("DELETE FROM messages WHERE id >= ? AND id < ?", log.first_id, log.end_id)
            self.cache.run("DELETE FROM logs WHERE session = ?", name)
            self._shards.release(name)

    # Erasing

    def erase(self, names: Collection[str]) -> None:
        super().erase(names)
        for name in names:
            self._shards.retire_all_of(name)

    def logs_to_rewrite(self, limit: int) -> list[str]:
        return self._shards.sessions_to_move(limit)

    def rewrite(self, history: StoredHistory) -> None:
        """Move the next of a log's messages out of a retired shard. At any moment each is found in just one shard."""
        session_id = history.session.id
        log = self._log(session_id)
        holding = self._shards.retired_holding(session_id)
        if log is None or holding is None:
            return
        rows: list[Words] = []
        characters = 0
        for row in self._words_in(holding, history):
            rows.append(row)
            characters += len(row.text)
            if characters > _STEP_CHARACTERS:
                break

        moved_through = rows[-1].id if rows else holding.last_id
        if rows:
            shard = self._add_words(log, session_id, rows)
            update = "UPDATE messages SET shard = ? WHERE id BETWEEN ? AND ? AND shard = ?"
            self.cache.run(update, shard, holding.first_id, moved_through, holding.shard)
            self._save(log)
        self._shards.note_moved(holding.shard, log.number, moved_through)

    def _words_in(self, holding: Holding, history: StoredHistory) -> Iterator[Words]:
        """The first messages of a holding, read from the log again."""
        query = """
            SELECT seq, id, time, amendment_seq FROM messages WHERE shard = ? AND id BETWEEN ? AND ? ORDER BY id LIMIT ?
        """
        by_seq = {seq: rest for seq, *rest in self.cache.run(query, *holding, STEP_LINES)}
        if not by_seq:
            return
        for line in history.raw_lines(min(by_seq) - 1, max(by_seq)):
            if line["seq"] in by_seq:
                message_id, time, amendment_seq = by_seq[line["seq"]]
                indexed_line = history.raw_line(amendment_seq) if amendment_seq else line
                yield _words(message_id, _indexed_text(indexed_line or {}), time)

    # The table of logs

    def _save(self, log: _Log) -> None:
        update = "UPDATE logs SET count = ?, sitting = ?, sitting_began = ?, time = ?, shard = ? WHERE number = ?"
        self.cache.run(update, log.count, log.sitting, log.sitting_began, log.time, log.shard, log.number)

    def _log(self, session_id: str) -> _Log | None:
        query = "SELECT number, count, sitting, sitting_began, time, shard FROM logs WHERE session = ?"
        rows = self.cache.run(query, session_id)
        return _Log(*rows[0]) if rows else None

    def _add_log(self, session_id: str) -> _Log:
        self.cache.run("INSERT INTO logs (session) VALUES (?)", session_id)
        log = self._log(session_id)
        assert log
        return log

    # Queries

    def search(
        self, terms: Sequence[Term], only: SearchFilter, limit: int, offset: int, together: bool = False
    ) -> list[Match]:
        """The messages that have every term, best first, and the later of two equals.

        With `together`, only those that have them close to each other.
        """
        searched, conditions = self._reach(only)
        given = {"{words} MATCH ?": all_together(terms) if together else all_of(terms)} | conditions
        found = {shard: best for shard in searched if (best := self._best_in(shard, terms, given, offset + limit))}
        factors = self._shards.score_factors(searched, each_phrase(terms)) if len(found) > 1 else {}
        ranked = sorted(
            match._replace(rank=match.rank * factors.get(shard, 1)) for shard, best in found.items() for match in best
        )
        return [Match(match.session_id, match.seq) for match in ranked[offset : offset + limit]]

    def search_any(self, terms: Sequence[Term], only: SearchFilter, limit: int) -> dict[Match, float]:
        """The messages that score the most for any of the terms, each with its score."""
        searched, conditions = self._reach(only)
        scores = score_partial_matches(self._shards, searched, terms, partial(self._scores_in, conditions))
        best = dict(scores.most_common(limit))
        query = f"""
            SELECT messages.id, session, seq FROM json_each(?) CROSS JOIN messages ON messages.id = value
            CROSS JOIN logs ON number = messages.id >> {_PLACE_BITS} ORDER BY messages.time DESC, messages.id DESC
        """
        rows = self.cache.run(query, json.dumps(list(best)))
        return {Match(session_id, seq): best[message_id] for message_id, session_id, seq in rows}

    def _reach(self, only: SearchFilter) -> tuple[list[int], dict[str, object]]:
        """The shards to search, and the filter's conditions with their values. `{words}` stands for a shard's table."""
        filters: dict[str, object] = {
            "role = ?": only.role,
            "agent = ? COLLATE NOCASE": only.agent,
            "messages.time >= ?": only.since,
            "messages.time < ?": only.before,
            "+session IN (SELECT value FROM json_each(?))": None if only.among is None else json_list(only.among),
        }
        searched = self._shards.numbers() if only.among is None else self._shards.holding_any_of(only.among)
        if only.session:
            log = self._log(only.session)
            if log is None:
                return [], {}
            filters |= {"{words}.rowid >= ?": log.first_id, "{words}.rowid < ?": log.end_id}
            searched = [holding.shard for holding in self._shards.holdings_of(only.session)]
        return searched, {condition: value for condition, value in filters.items() if value is not None}

    def _scores_in(self, conditions: dict[str, object], shard: int, expression: str) -> list[tuple[int, float]]:
        given = {"{words} MATCH ?": expression} | conditions
        return self.cache.run(f"SELECT id, -{_rank_in(shard)} {_matching_in(shard, given)}", *given.values())

    def _best_in(self, shard: int, terms: Sequence[Term], given: dict[str, object], limit: int) -> list[_Ranked]:
        literals = literal_score(terms, table_of(shard))
        query = f"""
            SELECT -({literals.sql}), {_rank_in(shard)}, -messages.time, session, -id, messages.seq
            {_matching_in(shard, given)} ORDER BY 1, 2, 3, 4, 5 LIMIT ?
        """
        return [_Ranked(*row) for row in self.cache.run(query, *literals.values, *given.values(), limit)]

    def recall(self, session_id: str, question: str, near_seqs: Sequence[int] = ()) -> list[int]:
        """The seqs of one session's messages that bear on a question, best first.

        How rare a word is goes by this session alone. `near_seqs` are those nearest in meaning, in order.
        """
        log = self._log(session_id)
        if log is None:
            return []
        places = partial(self._places, log, self._shards.holdings_of(session_id))
        uses = {term: places(any_of(ranking.forms_of(term))) for term in question_terms(question)}
        dated = [places(f'day: "{date}"') for date in ranking.dates_in(question)]
        return ranking.rank(uses, dated, log.count, partial(self._turns, log), self._places_of(log, near_seqs))

    def speakers(self, session_id: str) -> list[str]:
        """The names on a session's latest messages."""
        log = self._log(session_id)
        if log is None:
            return []
        query = "SELECT DISTINCT speaker FROM messages WHERE id >= ? AND id < ?"
        first_id = max(log.first_id, log.end_id - _MESSAGES_FOR_SPEAKERS)
        return [speaker for (speaker,) in self.cache.run(query, first_id, log.end_id)]

    def _places_of(self, log: _Log, seqs: Sequence[int]) -> list[int]:
        """The places in a log of the messages with these seqs, in the same order."""
        if not seqs:
            return []
        # A place is less than its seq.
        end_id = min(log.end_id, log.first_id + max(seqs))
        query = "SELECT seq, id FROM messages WHERE id >= ? AND id < ? AND seq IN (SELECT value FROM json_each(?))"
        ids: dict[int, int] = dict(self.cache.run(query, log.first_id, end_id, json.dumps(seqs)))
        return [ids[seq] - log.first_id for seq in seqs if seq in ids]

    def _places(self, log: _Log, holdings: Iterable[Holding], expression: str) -> list[int]:
        """The places in a log of the messages that match, latest first. The holdings come latest first too."""
        ids: list[int] = []
        for shard, first_id, last_id in holdings:
            if len(ids) == _MOST_USES and last_id < ids[-1]:
                break
            query = f"SELECT rowid FROM {table_of(shard)}(?) WHERE rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?"
            ids += [message_id for (message_id,) in self.cache.run(query, expression, first_id, last_id, _MOST_USES)]
            ids.sort(reverse=True)
            del ids[_MOST_USES:]
        first_id = log.first_id
        return [message_id - first_id for message_id in ids]

    def _turns(self, log: _Log, places: Iterable[int]) -> dict[int, ranking.Turn]:
        """What ranking needs of the messages at those of these places that the log has."""
        first_id = log.first_id
        ids = [first_id + place for place in places if 0 <= place < log.count]
        query = """
            SELECT messages.id, seq, sitting, speaker, characters, substance
            FROM json_each(?) CROSS JOIN messages ON messages.id = value
        """
        return {row[0] - first_id: ranking.Turn(*row[1:]) for row in self.cache.run(query, json.dumps(ids))}


def _rank_in(shard: int) -> str:
    """The SQL for a match's score. It is negative, and the least is the best."""
    return f"bm25({table_of(shard)}, 1, 1, 0) * iif(role = 'tool', {_TOOL_FACTOR}, 1)"


def _matching_in(shard: int, conditions: Iterable[str]) -> str:
    """The FROM and WHERE clauses for a shard's messages that meet the conditions."""
    words = table_of(shard)
    return f"""
        FROM {words} CROSS JOIN messages ON id = {words}.rowid CROSS JOIN logs ON number = id >> {_PLACE_BITS}
        WHERE {" AND ".join(conditions).format(words=words)} AND messages.shard = {shard}
    """


def _words(message_id: int, text: str, time: int) -> Words:
    return Words(message_id, *indexable(text), ranking.date_tokens(time))


def _indexed_text(line: Object) -> str:
    """The text that is indexed for a message, a record or an amendment."""
    if line.get("type") == "amend":
        message: Message | None = None if "origin" in line["message"] else line["message"]
    else:
        message = searchable_message(line)
    return all_text(message) if message else ""
