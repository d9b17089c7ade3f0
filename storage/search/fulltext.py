"""The full-text index of all sessions, on SQLite's FTS5. It holds no text: snippets are cut from the logs."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ...protocol.times import parse_time
from ...state.log.messages import Message, all_text, searchable_message, seq_of, text_of
from ...state.search import ranking
from ...state.search.terms import Term, indexable, question_terms
from ..index.base import STEP_LINES, Index
from ..log.history import StoredHistory
from ..sqlite_support import json_list
from .expression import TOKENIZER, all_of, any_of, literals_first

# A message's id is its log's number, followed by this many bits for its place among that log's messages. So one log is
# one range of ids.
_PLACE_BITS = 32
_STEP_CHARACTERS = MIB
_SPEAKER_CHARACTERS = 100
# Of a word that a session uses more often than this, recall weighs only the latest uses.
_MOST_USES = 20_000
# What people and models said comes before a tool's output that happens to have the words.
_RANK = "bm25(words, 1, 1, 0) * iif(role = 'tool', 0.6, 1)"


class SearchFilter(NamedTuple):
    """Which messages a search may find. A field that is None allows any. `search` has the condition for each."""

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

    # Raise it when the tables change, or what `add` and `state.search.terms.indexable` put in them.
    version = 7
    # FTS5 cannot forget a row without its text. So a log that is gone leaves its words, which the join with `messages`
    # drops and `dead` counts, and one that was replaced gets a new number.
    schema = f"""
    CREATE TABLE logs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT UNIQUE, count INTEGER DEFAULT 0,
        sitting INTEGER DEFAULT 0, sitting_began INTEGER DEFAULT 0, time INTEGER DEFAULT 0
    );
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, seq INTEGER, sitting INTEGER, speaker TEXT, characters INTEGER, substance INTEGER,
        role TEXT, agent TEXT, time INTEGER, amendment_seq INTEGER
    );
    CREATE TABLE dead (messages INTEGER);
    INSERT INTO dead VALUES (0);
    CREATE VIRTUAL TABLE words USING fts5(text, wholes, day, content='', {TOKENIZER})
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._has_more_dead = False

    # Indexing

    def add(self, history: StoredHistory, lines: Iterable[Object]) -> None:
        session = history.session
        log = self._log(session.id) or self._add_log(session.id)
        message_rows: list[Sequence[object]] = []
        word_rows: list[Sequence[object]] = []
        amendments: list[Object] = []
        characters = 0
        for line in lines:
            if line.get("type") == "amend":
                amendments.append(line)
            message = searchable_message(line)
            if message is None:
                continue
            text = all_text(message)
            # An agent's reply can begin with no text, and get it by an amendment to its id.
            if not text and "id" not in message:
                continue
            time = parse_time(message.get("timestamp", ""))
            message_id = log.next_id(time)
            turn = ranking.Turn(seq_of(message), log.sitting, _speaker(message), len(text), _substance(message))
            message_rows.append((message_id, *turn, message["role"], message.get("agent", session.agent), time, None))
            word_rows.append((message_id, *indexable(text), ranking.date_tokens(time)))
            characters += len(text)
            if characters > _STEP_CHARACTERS:
                break

        self.cache.insert("INSERT INTO messages", message_rows)
        self.cache.insert("INSERT INTO words (rowid, text, wholes, day)", word_rows)
        for amendment in amendments:
            self._amend(history, log, amendment)
        update = "UPDATE logs SET count = ?, sitting = ?, sitting_began = ?, time = ? WHERE number = ?"
        self.cache.run(update, log.count, log.sitting, log.sitting_began, log.time, log.number)

    def _amend(self, history: StoredHistory, log: _Log, amendment: Object) -> None:
        """Put a message's new words in place of the old. FTS5 needs the old text for that, so it is read again."""
        query = """
            SELECT id, time, amendment_seq FROM messages WHERE id >= ? AND id < ? AND seq = ? ORDER BY id DESC LIMIT 1
        """
        rows = self.cache.run(query, log.first_id, log.end_id, amendment["of"])
        if not rows:
            return
        message_id, time, indexed_amendment_seq = rows[0]
        indexed_line = history.raw_line(indexed_amendment_seq or amendment["of"]) or {}
        old = cast("Message", indexed_line["message"] if indexed_amendment_seq else indexed_line)
        new: Message = amendment["message"]
        old_text = _indexed_text(old)
        new_text = _indexed_text(new)
        if old_text == new_text:
            return

        day = ranking.date_tokens(time)
        change = "INSERT INTO words (words, rowid, text, wholes, day) VALUES (?, ?, ?, ?, ?)"
        self.cache.run(change, "delete", message_id, *indexable(old_text), day)
        self.cache.run(change, None, message_id, *indexable(new_text), day)
        update = "UPDATE messages SET characters = ?, substance = ?, amendment_seq = ? WHERE id = ?"
        self.cache.run(update, len(new_text), _substance(new), amendment["seq"], message_id)

    def remove(self, name: str) -> None:
        if log := self._log(name):
            self.cache.run("DELETE FROM messages WHERE id >= ? AND id < ?", log.first_id, log.end_id)
            self.cache.run("DELETE FROM logs WHERE session = ?", name)
            self.cache.run("UPDATE dead SET messages = messages + ?", log.count)
            self._has_more_dead = True

    def needs_rebuild(self) -> bool:
        """Whether most of its words are of logs that are gone."""
        if not self._has_more_dead:
            return False
        self._has_more_dead = False
        query = "SELECT messages > max(?, (SELECT total(count) FROM logs)) FROM dead"
        ((is_mostly_dead,),) = self.cache.run(query, STEP_LINES)
        return bool(is_mostly_dead)

    def _log(self, session_id: str) -> _Log | None:
        query = "SELECT number, count, sitting, sitting_began, time FROM logs WHERE session = ?"
        rows = self.cache.run(query, session_id)
        return _Log(*rows[0]) if rows else None

    def _add_log(self, session_id: str) -> _Log:
        self.cache.run("INSERT INTO logs (session) VALUES (?)", session_id)
        log = self._log(session_id)
        assert log
        return log

    # Queries

    def search(self, terms: Sequence[Term], only: SearchFilter, limit: int, offset: int) -> list[Match]:
        """The messages that have every term, best first, and the later of two equals."""
        filters: dict[str, object] = {
            "words MATCH ?": all_of(terms),
            "role = ?": only.role,
            "agent = ? COLLATE NOCASE": only.agent,
            "messages.time >= ?": only.since,
            "messages.time < ?": only.before,
            "+session IN (SELECT value FROM json_each(?))": None if only.among is None else json_list(only.among),
        }
        if only.session:
            log = self._log(only.session)
            if log is None:
                return []
            filters |= {"words.rowid >= ?": log.first_id, "words.rowid < ?": log.end_id}
        given = {condition: value for condition, value in filters.items() if value is not None}
        literals = literals_first(terms)
        query = f"""
            SELECT session, messages.seq
            FROM words CROSS JOIN messages ON id = words.rowid CROSS JOIN logs ON number = id >> {_PLACE_BITS}
            WHERE {" AND ".join(given)}
            ORDER BY {literals.sql} {_RANK}, messages.time DESC, session, id DESC LIMIT ? OFFSET ?
        """
        return [Match(*row) for row in self.cache.run(query, *given.values(), *literals.values, limit, offset)]

    def recall(self, session_id: str, question: str) -> list[int]:
        """The seqs of one session's messages that bear on a question, best first.

        How rare a word is goes by this session alone.
        """
        log = self._log(session_id)
        if log is None:
            return []
        uses = {term: self._places(log, any_of(ranking.forms_of(term))) for term in question_terms(question)}
        dated = [self._places(log, f'day: "{date}"') for date in ranking.dates_in(question)]
        return ranking.rank(uses, dated, log.count, lambda places: self._turns(log, places))

    def _places(self, log: _Log, expression: str) -> list[int]:
        """The places in a log of the messages that match, latest first."""
        query = "SELECT rowid FROM words WHERE words MATCH ? AND rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?"
        first_id = log.first_id
        rows = self.cache.run(query, expression, first_id, log.end_id, _MOST_USES)
        return [message_id - first_id for (message_id,) in rows]

    def _turns(self, log: _Log, places: Iterable[int]) -> dict[int, ranking.Turn]:
        """What ranking needs of the messages at those of these places that the log has."""
        first_id = log.first_id
        ids = [first_id + place for place in places if 0 <= place < log.count]
        query = """
            SELECT messages.id, seq, sitting, speaker, characters, substance
            FROM json_each(?) CROSS JOIN messages ON messages.id = value
        """
        return {row[0] - first_id: ranking.Turn(*row[1:]) for row in self.cache.run(query, json.dumps(ids))}


def _speaker(message: Message) -> str:
    return "" if message["role"] == "tool" else message.get("name", "")[:_SPEAKER_CHARACTERS]


def _substance(message: Message) -> int:
    return 0 if message["role"] == "tool" else ranking.substance(text_of(message))


def _indexed_text(message: Message) -> str:
    """Injected text and heartbeats are not searched."""
    return "" if "origin" in message else all_text(message)
