"""The index of memory's log, which says what was remembered and forgotten."""

import hashlib
import heapq
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.results.memory import MemoryItem
from ...state.log import events
from ...state.search.fusion import LEAST_SIMILARITY
from ...state.search.terms import Term, indexable
from ..embeddings.vectors import MODEL_SCHEMA, Embedding, has_changed_model, nearness_of_each
from ..index.base import Index
from ..log.history import StoredHistory
from ..search.expression import TOKENIZER, all_of, any_of, literal_score

_VECTORS_AT_ONCE = 1000


class Duplicate(NamedTuple):
    """An item that says the same as a new one would."""

    id: str
    is_forgotten: bool


class NearItem(NamedTuple):
    """An item, and the cosine between a query and its nearest passage."""

    item: MemoryItem
    similarity: float


class MemoryIndex(Index):
    """Memory's items, by scope, by content, by their words and by their vectors."""

    version = 5
    # A forgotten item keeps its id, and its digest so that it is not learned again. One that was withdrawn loses its
    # digest, so that it can be. `is_in_log` says that the log has its text. An item's `vectors` are NULL
    # while it is pending.
    schema = f"""
    CREATE TABLE items (
        seq INTEGER PRIMARY KEY, id TEXT UNIQUE, scope TEXT, digest TEXT, item BLOB, session TEXT, is_in_log INTEGER
    );
    CREATE TABLE traces (may_remain INTEGER);
    INSERT INTO traces VALUES (FALSE);
    CREATE INDEX by_session ON items (session);
    CREATE INDEX by_digest ON items (digest);
    CREATE INDEX to_erase ON items (id) WHERE item IS NULL AND is_in_log;
    CREATE INDEX by_scope ON items (scope, seq) WHERE item IS NOT NULL;
    CREATE TABLE vectors (seq INTEGER PRIMARY KEY, scope TEXT, vectors BLOB);
    CREATE INDEX pending ON vectors (seq, scope) WHERE vectors IS NULL;
    {MODEL_SCHEMA};
    CREATE VIRTUAL TABLE words USING fts5(text, wholes, scope, {TOKENIZER})
    """

    def add(self, history: StoredHistory, lines: Iterable[Object]) -> None:
        for line in lines:
            event = events.event_in(line) if "type" in line else None
            if isinstance(event, events.Remembered):
                self._remember(event, line["seq"], line["timestamp"])
            elif isinstance(event, events.Forgotten):
                self._forget(event, line["seq"])

    def _forget(self, event: events.Forgotten, seq: int) -> None:
        self._delete_words_and_vectors(event.id)
        insert = "INSERT OR IGNORE INTO items (seq, id, digest, is_in_log) VALUES (?, ?, ?, FALSE)"
        self.cache.run(insert, seq, event.id, event.digest)
        update = "UPDATE items SET item = NULL, scope = NULL, digest = iif(?, NULL, digest) WHERE id = ?"
        self.cache.run(update, event.is_withdrawn, event.id)

    def _delete_words_and_vectors(self, item_id: str) -> None:
        self.cache.run("DELETE FROM vectors WHERE seq = (SELECT seq FROM items WHERE id = ?)", item_id)
        self.cache.run("DELETE FROM words WHERE rowid = (SELECT seq FROM items WHERE id = ?)", item_id)
        self.cache.run("UPDATE traces SET may_remain = TRUE")

    def _remember(self, event: events.Remembered, seq: int, at: str) -> None:
        item: MemoryItem = {
            "id": event.id,
            "scope": event.scope,
            "content": event.content,
            "at": at,
            "source": event.source,
        }
        digest = _digest(event.scope, event.content)
        row = (seq, event.id, event.scope, digest, jsontext.dumps(item), event.source["session"])
        self.cache.run("REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, TRUE)", *row)
        words = (seq, *indexable(event.content), _scope_token(event.scope))
        self.cache.run("INSERT INTO words (rowid, text, wholes, scope) VALUES (?, ?, ?, ?)", *words)
        self.cache.run("INSERT INTO vectors VALUES (?, ?, NULL)", seq, event.scope)

    def remove(self, name: str) -> None:
        """All of it is from the one log."""
        self.cache.run("DELETE FROM items")
        self.cache.run("DELETE FROM words")
        self.cache.run("DELETE FROM vectors")
        self.cache.run("UPDATE traces SET may_remain = TRUE")

    # Erasing

    def ids_from(self, session_ids: Iterable[str]) -> list[str]:
        """The items, forgotten or not, whose lines in the log name one of these sessions."""
        query = "SELECT id FROM items WHERE session IN (SELECT value FROM json_each(?))"
        return [item_id for (item_id,) in self.cache.run(query, jsontext.dumps(list(session_ids)).decode())]

    def forgotten_in_log(self) -> dict[str, events.Forgotten]:
        """By id: the event that is to stand in place of each forgotten item whose text the log still has."""
        rows = self.cache.run("SELECT id, digest FROM items WHERE item IS NULL AND is_in_log")
        return {item_id: events.Forgotten(item_id, digest is None, digest) for item_id, digest in rows}

    def note_erased(self, item_ids: Iterable[str]) -> None:
        """Follow the log, in which the lines of these items have been replaced."""
        for item_id in item_ids:
            self._delete_words_and_vectors(item_id)
            self.cache.run("DELETE FROM items WHERE id = ? AND item IS NOT NULL", item_id)
            self.cache.run("UPDATE items SET session = NULL, is_in_log = FALSE WHERE id = ?", item_id)

    def scrub(self) -> None:
        if self.cache.run("SELECT 1 FROM traces WHERE may_remain"):
            # FTS5 keeps the words of deleted rows in its segments.
            self.cache.run("INSERT INTO words (words) VALUES ('rebuild')")
            super().scrub()
            self.cache.run("UPDATE traces SET may_remain = FALSE")
        self.commit()

    # Vectors. A `model` is the digest of the one in use.

    def pending(self, model: str, scope: str | None, limit: int) -> list[MemoryItem]:
        """The newest items that have no vectors, of one scope or of all."""
        self._use_model(model)
        query = """
            SELECT item FROM vectors INDEXED BY pending CROSS JOIN items USING (seq)
            WHERE vectors IS NULL AND (?1 IS NULL OR vectors.scope = ?1) ORDER BY vectors.seq DESC LIMIT ?2
        """
        return self._items(query, scope, limit)

    def keep(self, model: str, embeddings: Mapping[str, Embedding]) -> None:
        """Store vectors by their items' ids. An item that has been forgotten meanwhile gets none."""
        self._use_model(model)
        update = "UPDATE vectors SET vectors = ? WHERE seq = (SELECT seq FROM items WHERE id = ?)"
        self.cache.run_many(update, [(embedding.vectors, item_id) for item_id, embedding in embeddings.items()])
        self.commit()

    def nearest(self, model: str, scope: str, query: Embedding, limit: int) -> list[NearItem]:
        """The items of a scope that are nearest to a query, nearest first. None is on another subject."""
        self._use_model(model)
        select = """
            SELECT seq, vectors FROM items CROSS JOIN vectors USING (seq)
            WHERE items.scope = ? AND item IS NOT NULL AND length(vectors) > 0 AND seq > ? ORDER BY seq LIMIT ?
        """
        similarities: list[tuple[float, int]] = []
        last_seq = 0
        while rows := self.cache.run(select, scope, last_seq, _VECTORS_AT_ONCE):
            nearness = nearness_of_each(query, [vectors for _, vectors in rows])
            similarities += [(each.similarity, seq) for each, (seq, _) in zip(nearness, rows, strict=True)]
            last_seq = rows[-1][0]
        return [
            NearItem(self._items("SELECT item FROM items WHERE seq = ?", seq)[0], similarity)
            for similarity, seq in heapq.nlargest(limit, similarities)
            if similarity > LEAST_SIMILARITY
        ]

    def _use_model(self, model: str) -> None:
        if has_changed_model(self.cache, model):
            self.cache.run("UPDATE vectors SET vectors = NULL WHERE vectors IS NOT NULL")

    # Queries

    def duplicate_of(self, scope: str, content: str) -> Duplicate | None:
        query = "SELECT id, item IS NULL FROM items WHERE digest = ? ORDER BY seq DESC LIMIT 1"
        for item_id, is_forgotten in self.cache.run(query, _digest(scope, content)):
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
        literals = literal_score([] if any_term else terms, "words")
        query = f"""
            SELECT item, {literals.sql} AS literals FROM words CROSS JOIN items ON seq = words.rowid WHERE words MATCH ?
            ORDER BY literals DESC, bm25(words, 1, 1, 0), seq DESC LIMIT ?
        """
        return self._items(query, *literals.values, f"scope: {_scope_token(scope)} AND {words}", limit)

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
        return [jsontext.loads(item) for item, *_ in self.cache.run(query, *values)]


def is_from(session_ids: Container[str]) -> Callable[[Object], bool]:
    """A test for the lines of memory's log that hold an item from one of these sessions."""
    return lambda line: line.get("type") == "remember" and line["source"]["session"] in session_ids


def is_one_of(item_ids: Container[str]) -> Callable[[Object], bool]:
    """A test for the lines of memory's log that hold one of these items."""
    return lambda line: line.get("type") == "remember" and line["id"] in item_ids


def _digest(scope: str, content: str) -> str:
    """The same for two texts of a scope that differ only in case, spacing and the full stop. The log stores it."""
    normalized = " ".join(content.casefold().split()).rstrip(".!。")
    return hashlib.blake2b(f"{scope}\n{normalized}".encode(), digest_size=16).hexdigest()


def _scope_token(scope: str) -> str:
    """A scope as one word that no stemmer changes."""
    return f"s{hashlib.blake2b(scope.encode(), digest_size=10).hexdigest()}0"
