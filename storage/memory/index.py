"""The index of memory's log, which says what was remembered and forgotten."""

import hashlib
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.results.memory import MemoryItem
from ...state.log import events
from ...state.search.terms import Term, indexable
from ..index.base import Index
from ..log.history import StoredHistory
from ..search.expression import TOKENIZER, all_of, any_of, literals_first


class Duplicate(NamedTuple):
    """An item that says the same as a new one would."""

    id: str
    is_forgotten: bool


class MemoryIndex(Index):
    """Memory's items, by scope, by content and by their words."""

    version = 3
    # A forgotten item keeps its row, without its text, so that it is not learned again. One that was withdrawn also
    # loses its digest, so that it can be.
    schema = f"""
    CREATE TABLE items (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, scope TEXT, digest BLOB, item BLOB, session TEXT);
    CREATE INDEX by_session ON items (session) WHERE item IS NOT NULL;
    CREATE INDEX by_digest ON items (scope, digest);
    CREATE INDEX by_scope ON items (scope, seq) WHERE item IS NOT NULL;
    CREATE VIRTUAL TABLE words USING fts5(text, wholes, scope, {TOKENIZER})
    """

    def add(self, history: StoredHistory, lines: Iterable[Object]) -> None:
        for line in lines:
            event = events.event_in(line) if "type" in line else None
            if isinstance(event, events.Remembered):
                self._remember(event, line["seq"], line["timestamp"])
            elif isinstance(event, events.Forgotten):
                self.cache.run("DELETE FROM words WHERE rowid IN (SELECT seq FROM items WHERE id = ?)", event.id)
                self.cache.run("UPDATE items SET item = NULL WHERE id = ?", event.id)
                if event.is_withdrawn:
                    self.cache.run("UPDATE items SET digest = NULL WHERE id = ?", event.id)

    def _remember(self, event: events.Remembered, seq: int, at: str) -> None:
        item: MemoryItem = {
            "id": event.id,
            "scope": event.scope,
            "content": event.content,
            "at": at,
            "source": event.source,
        }
        row = (seq, event.id, event.scope, _digest(event.content), jsontext.dumps(item), event.source["session"])
        self.cache.run("REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)", *row)
        words = (seq, *indexable(event.content), _scope_token(event.scope))
        self.cache.run("INSERT INTO words (rowid, text, wholes, scope) VALUES (?, ?, ?, ?)", *words)

    def remove(self, name: str) -> None:
        """All of it is from the one log."""
        self.cache.run("DELETE FROM items")
        self.cache.run("DELETE FROM words")

    def duplicate_of(self, scope: str, content: str) -> Duplicate | None:
        query = "SELECT id, item IS NULL FROM items WHERE scope = ? AND digest = ? ORDER BY seq DESC LIMIT 1"
        for item_id, is_forgotten in self.cache.run(query, scope, _digest(content)):
            return Duplicate(item_id, bool(is_forgotten))
        return None

    def get(self, item_id: str) -> MemoryItem | None:
        """An item, unless it is forgotten."""
        items = self._items("SELECT item FROM items WHERE id = ? AND item IS NOT NULL", item_id)
        return items[0] if items else None

    def from_session(self, session_id: str) -> list[MemoryItem]:
        return self._items("SELECT item FROM items WHERE session = ? AND item IS NOT NULL", session_id)

    def has_had(self, item_id: str) -> bool:
        """Whether there is such an item, forgotten or not."""
        return bool(self.cache.run("SELECT 1 FROM items WHERE id = ?", item_id))

    def count(self, scope: str) -> int:
        ((count,),) = self.cache.run("SELECT count(*) FROM items WHERE scope = ? AND item IS NOT NULL", scope)
        return count

    def match(self, scope: str, terms: Sequence[Term], any_term: bool, limit: int) -> list[MemoryItem]:
        if not terms:
            return []
        words = any_of(terms) if any_term else all_of(terms)
        literals = literals_first([] if any_term else terms)
        query = f"""
            SELECT item FROM words CROSS JOIN items ON seq = words.rowid WHERE words MATCH ?
            ORDER BY {literals.sql} bm25(words, 1, 1, 0), seq DESC LIMIT ?
        """
        return self._items(query, f"scope: {_scope_token(scope)} AND {words}", *literals.values, limit)

    def latest(self, scope: str | None, below_id: str | None, limit: int) -> list[MemoryItem]:
        conditions = ["item IS NOT NULL"]
        values: list[str] = []
        if scope:
            conditions.append("scope = ?")
            values.append(scope)
        if below_id is not None:
            conditions.append("seq < (SELECT seq FROM items WHERE id = ?)")
            values.append(below_id)
        query = f"SELECT item FROM items WHERE {' AND '.join(conditions)} ORDER BY seq DESC LIMIT ?"
        return self._items(query, *values, limit)

    def _items(self, query: str, *values: object) -> list[MemoryItem]:
        return [jsontext.loads(item) for (item,) in self.cache.run(query, *values)]


def is_from(session_ids: Container[str]) -> Callable[[Object], bool]:
    """A test for the lines of memory's log that hold an item from one of these sessions."""
    return lambda line: line.get("type") == "remember" and line["source"]["session"] in session_ids


def _digest(content: str) -> bytes:
    """The same for two texts that differ only in case, spacing and the full stop."""
    normalized = " ".join(content.casefold().split()).rstrip(".!。")
    return hashlib.blake2b(normalized.encode(), digest_size=16).digest()


def _scope_token(scope: str) -> str:
    """A scope as one word that no stemmer changes."""
    return f"s{hashlib.blake2b(scope.encode(), digest_size=10).hexdigest()}0"
