"""The full-text index, on SQLite's FTS5. It holds no text: snippets are cut from the logs."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ...protocol.times import parse_time
from ...state.log.messages import Message, all_text, searched, seq_of, text_of
from ...state.search import ranking
from ...state.search.terms import Term, indexable, question_terms
from ...state.sessions.history import fingerprint, fingerprint_of
from ..index.cache import Cache
from ..log.history import StoredHistory

# Raise it when the tables or `indexable` change.
_VERSION = 5
TOKENIZER = '''tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"'''
# A message's id is its log's number and its place among that log's messages, so one log is one range of ids.
# A log that was replaced gets a new number: FTS5 cannot forget a row without its text, but the join drops it.
_SCHEMA = f"""
CREATE TABLE logs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT UNIQUE, stamp TEXT DEFAULT '', seq INTEGER DEFAULT 0,
    fingerprint TEXT, count INTEGER DEFAULT 0, sitting INTEGER DEFAULT 0, sitting_began INTEGER DEFAULT 0, time INTEGER
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, seq INTEGER, sitting INTEGER, speaker TEXT, characters INTEGER, substance INTEGER,
    role TEXT, agent TEXT, time INTEGER, version INTEGER
);
CREATE TABLE dead (messages INTEGER);
INSERT INTO dead VALUES (0);
CREATE VIRTUAL TABLE words USING fts5(
    text, wholes, day, content='', {TOKENIZER}
)
"""
_PLACE_BITS = 32
_STEP_CHARACTERS, _STEP_LINES = MIB, 2000
# Of a word that a session uses more often than this, recall weighs only the latest uses.
_MOST_USES = 20_000


class Filters(NamedTuple):
    session: str | None = None
    role: str | None = None
    agent: str | None = None
    since: int | None = None
    before: int | None = None


def expression(alternatives: Iterable[Term]) -> str:
    """Every token is quoted and has only letters and digits, so no query can be a syntax error."""
    spellings = (spelling for term in alternatives for spelling in term.spellings())
    return "{text wholes}: (" + " OR ".join(f'"{" ".join(tokens)}"{"*" * prefix}' for tokens, prefix in spellings) + ")"


def _substance(message: Message) -> int:
    return 0 if message["role"] == "tool" else ranking.substance(text_of(message))


class SearchIndex:
    def __init__(self, path: Path) -> None:
        self.cache = Cache(path, _SCHEMA, _VERSION)
        self._has_forgotten = False

    def differing(self, after: str, logs: list[tuple[str, str]]) -> list[str]:
        """`logs` are the next ids and stamps after that id, in order. None means that there are no more."""
        query = "SELECT session, stamp FROM logs WHERE session > ? AND session <= ?"
        indexed = self.cache.run(query, after, logs[-1][0] if logs else "\x7f")
        return [session_id for session_id, _ in set(indexed) ^ set(logs)]

    def _ids(self, session_id: str) -> tuple[int, int]:
        """The first id of a session's messages, and how many there are."""
        rows = self.cache.run("SELECT number, count FROM logs WHERE session = ?", session_id)
        return (rows[0][0] << _PLACE_BITS, rows[0][1]) if rows else (0, 0)

    def forget(self, session_id: str) -> None:
        first, count = self._ids(session_id)
        self.cache.run("DELETE FROM messages WHERE id >= ? AND id < ?", first, first + count)
        self.cache.run("DELETE FROM logs WHERE session = ?", session_id)
        self.cache.run("UPDATE dead SET messages = messages + ?", count)
        self._has_forgotten = True

    def is_mostly_dead(self) -> bool:
        """Whether most of its words are of logs that it has forgotten, and it is worth making anew."""
        has_forgotten, self._has_forgotten = self._has_forgotten, False
        query = "SELECT messages > max(?, (SELECT total(count) FROM logs)) FROM dead"
        return has_forgotten and self.cache.run(query, _STEP_LINES)[0][0]

    def advance(self, history: StoredHistory, stamp: str) -> bool:
        """Index a bounded stretch more of a log. True when that was its last."""
        session = history.session
        progress = "SELECT fingerprint, number, seq, count, sitting, sitting_began, time FROM logs WHERE session = ?"
        known = self.cache.run(progress, session.id)
        if known and known[0][2] and known[0][0] != fingerprint(history, known[0][2]):
            self.forget(session.id)
            known = []
        if not known:
            self.cache.run("INSERT INTO logs (session) VALUES (?)", session.id)
            known = self.cache.run(progress, session.id)
        mark, number, seq, count, sitting, began, time = known[0]
        raw: Object | None = None
        described: list[Sequence[object]] = []
        texts: list[Sequence[object]] = []
        amendments: list[Object] = []
        characters = 0
        for raw in history.raw_lines(seq, seq + _STEP_LINES):
            seq += 1
            if raw.get("type") == "amend":
                amendments.append(raw)
            # An agent's reply can begin with no text, and get it by amendment.
            if not ((line := searched(raw)) and ((text := all_text(line)) or "id" in line)):
                continue
            earlier, time = time, parse_time(line.get("timestamp", ""))
            if count and (abs(time - earlier) > ranking.SITTING_PAUSE or count - began >= ranking.SITTING_MESSAGES):
                sitting, began = sitting + 1, count
            identity, count = (number << _PLACE_BITS) + count, count + 1
            speaker = "" if line["role"] == "tool" else line.get("name", "")[:100]
            turn = ranking.Turn(seq_of(line), sitting, speaker, len(text), _substance(line))
            described.append((identity, *turn, line["role"], line.get("agent", session.agent), time, None))
            texts.append((identity, *indexable(text), ranking.date_tokens(time)))
            if (characters := characters + len(text)) > _STEP_CHARACTERS:
                break
        is_last, mark = seq >= session.last_seq, fingerprint_of(raw) if raw else mark
        self.cache.insert("INSERT INTO messages", described)
        self.cache.insert("INSERT INTO words (rowid, text, wholes, day)", texts)
        for amendment in amendments:
            self._amend(history, amendment, number << _PLACE_BITS, count)
        self.cache.run(
            "REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(number, session.id, stamp if is_last else "", seq, mark, count, sitting, began, time),
        )
        return is_last

    def _amend(self, history: StoredHistory, amendment: Object, first: int, count: int) -> None:
        """A row's `version` is the amendment that is indexed, whose text FTS5 needs to forget it."""
        query = "SELECT id, time, version FROM messages WHERE id >= ? AND id < ? AND seq = ? ORDER BY id DESC LIMIT 1"
        for identity, time, version in self.cache.run(query, first, first + count, amendment["of"]):
            line = history.raw_line(version or amendment["of"]) or {}
            old, new = cast("Message", line["message"] if version else line), amendment["message"]
            before, after = (all_text(message) if "origin" not in message else "" for message in (old, new))
            if before != after:
                day = ranking.date_tokens(time)
                change = "INSERT INTO words (words, rowid, text, wholes, day) VALUES (?, ?, ?, ?, ?)"
                self.cache.run(change, "delete", identity, *indexable(before), day)
                self.cache.run(change, None, identity, *indexable(after), day)
                self.cache.run(
                    "UPDATE messages SET characters = ?, substance = ?, version = ? WHERE id = ?",
                    *(len(after), _substance(new), amendment["seq"], identity),
                )

    def search(self, terms: Sequence[Term], filters: Filters, limit: int, offset: int) -> list[tuple[str, int]]:
        """Sessions' ids and seqs, best first, and the later of two equals."""
        conditions: dict[str, object] = {
            "words MATCH ?": " AND ".join(expression([term]) for term in terms),
            "role = ?": filters.role,
            "agent = ? COLLATE NOCASE": filters.agent,
            "messages.time >= ?": filters.since,
            "messages.time < ?": filters.before,
        }
        if filters.session:
            first, count = self._ids(filters.session)
            conditions |= {"words.rowid >= ?": first, "words.rowid < ?": first + count}
        given = {condition: value for condition, value in conditions.items() if value is not None}
        return self.cache.run(
            "SELECT session, messages.seq FROM words CROSS JOIN messages ON id = words.rowid"
            f" CROSS JOIN logs ON number = id >> {_PLACE_BITS} WHERE {' AND '.join(given)}"
            # What people and models said comes before a tool's output that happens to have the words.
            " ORDER BY bm25(words, 1, 1, 0) * iif(role = 'tool', 0.6, 1), messages.time DESC, session, id DESC"
            " LIMIT ? OFFSET ?",
            *(*given.values(), limit, offset),
        )

    def recall(self, session_id: str, question: str) -> list[int]:
        """Seqs, best first. How rare a word is goes by this session alone."""
        first, count = self._ids(session_id)

        def places(expression: str) -> list[int]:
            query = (
                "SELECT rowid FROM words WHERE words MATCH ? AND rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?"
            )
            return [row - first for (row,) in self.cache.run(query, expression, first, first + count, _MOST_USES)]

        def look_up(wanted: Iterable[int]) -> dict[int, ranking.Turn]:
            ids = json.dumps([first + place for place in wanted if 0 <= place < count])
            query = "SELECT messages.id, seq, sitting, speaker, characters, substance FROM json_each(?)"
            query += " CROSS JOIN messages ON messages.id = value"
            return {row[0] - first: ranking.Turn(*row[1:]) for row in self.cache.run(query, ids)}

        matches = {term: places(expression(ranking.forms_of(term))) for term in question_terms(question)}
        dated = [places(f'day: "{run}"') for run in ranking.dates_in(question)]
        return ranking.rank(matches, dated, count, look_up)
