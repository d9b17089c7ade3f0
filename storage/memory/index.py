"""Memory across sessions: a log of what was remembered and forgotten, and an index of it."""

import hashlib
import secrets
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import Protocol, cast

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.results.memory import MemoryItem, MemorySource
from ...state.log import events
from ...state.search.terms import Term, indexable
from ..index.cache import Cache
from ..log.system_log import SystemLog
from ..search.fulltext import TOKENIZER, expression

_VERSION = 1
# A forgotten item keeps its row, without its text, so that it is not learned again.
_SCHEMA = f"""
CREATE TABLE items (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, scope TEXT, digest BLOB, item BLOB);
CREATE INDEX by_digest ON items (scope, digest);
CREATE INDEX by_scope ON items (scope, seq) WHERE item IS NOT NULL;
CREATE TABLE progress (stamp TEXT, seq INTEGER);
CREATE VIRTUAL TABLE words USING fts5(text, wholes, scope, {TOKENIZER})
"""


class Engine(Protocol):
    """Where memory is kept. Limits, learning and contexts are the daemon's, and the same for any. Calls block."""

    def add(self, scope: str, content: str, source: MemorySource) -> str: ...

    def find(self, scope: str, content: str) -> tuple[str, bool] | None:
        """The id of an item that says the same, and whether that is forgotten."""
        ...

    def source_of(self, item_id: str) -> MemorySource | None: ...

    def count(self, scope: str) -> int: ...

    def match(self, scope: str, terms: Sequence[Term], any_term: bool, limit: int) -> list[MemoryItem]: ...

    def latest(self, scope: str | None, below: str | None, limit: int) -> list[MemoryItem]:
        """From the one before the item with the id `below`."""
        ...

    def forget(self, item_id: str) -> bool:
        """False if there never was such an item."""
        ...

    def erase(self, sessions: Container[str]) -> int:
        """Leave no trace of the items that are from these sessions, and say how many there were."""
        ...

    def close(self) -> None: ...


def drawn_from(sessions: Container[str]) -> Callable[[Object], bool]:
    return lambda line: line.get("type") == "remember" and line["source"]["session"] in sessions


def _digest(content: str) -> bytes:
    return hashlib.blake2b(" ".join(content.casefold().split()).rstrip(".!。").encode(), digest_size=16).digest()


def _token(scope: str) -> str:
    """One word that no stemmer changes."""
    return f"s{hashlib.blake2b(scope.encode(), digest_size=10).hexdigest()}0"


class LoggedMemory:
    def __init__(self, log: SystemLog, path: Path) -> None:
        self.log, self._path = log, path
        self._opened: Cache | None = None

    @property
    def _cache(self) -> Cache:
        """It agrees with the log. It is not opened until memory is used."""
        cache = self._opened = self._opened or Cache(self._path, _SCHEMA, _VERSION)
        stamp, seq = next(iter(cache.run("SELECT stamp, seq FROM progress")), ("", 0))
        if stamp == self.log.stamp():
            self.log.last_seq = seq
        else:
            for table in ("items", "words", "progress"):
                cache.run(f"DELETE FROM {table}")
            self._index(cache, self.log.read())
        return cache

    def _index(self, cache: Cache, lines: Iterable[Object]) -> None:
        for line in lines:
            match events.event_in(line) if "type" in line else None:
                case events.Remembered(name, scope, content, source):
                    item = {"id": name, "scope": scope, "content": content, "at": line["timestamp"], "source": source}
                    cache.run(
                        "REPLACE INTO items VALUES (?, ?, ?, ?, ?)",
                        line["seq"],
                        name,
                        scope,
                        _digest(content),
                        jsontext.dumps(item),
                    )
                    cache.run(
                        "INSERT INTO words (rowid, text, wholes, scope) VALUES (?, ?, ?, ?)",
                        line["seq"],
                        *indexable(content),
                        _token(scope),
                    )
                case events.Forgotten(name):
                    cache.run("DELETE FROM words WHERE rowid IN (SELECT seq FROM items WHERE id = ?)", name)
                    cache.run("UPDATE items SET item = NULL WHERE id = ?", name)
                case _:
                    pass
        cache.run("REPLACE INTO progress (rowid, stamp, seq) VALUES (1, ?, ?)", self.log.stamp(), self.log.last_seq)
        cache.commit()

    def _record(self, event: events.Event) -> None:
        self._index(self._cache, self.log.append([event]))

    def _items(self, query: str, *values: object) -> list[MemoryItem]:
        return [cast("MemoryItem", jsontext.loads(item)) for (item,) in self._cache.run(query, *values)]

    def add(self, scope: str, content: str, source: MemorySource) -> str:
        self._record(events.Remembered(name := f"memory-{secrets.token_hex(6)}", scope, content, source))
        return name

    def find(self, scope: str, content: str) -> tuple[str, bool] | None:
        query = "SELECT id, item IS NULL FROM items WHERE scope = ? AND digest = ? ORDER BY seq DESC LIMIT 1"
        return next(iter(self._cache.run(query, scope, _digest(content))), None)

    def source_of(self, item_id: str) -> MemorySource | None:
        found = self._items("SELECT item FROM items WHERE id = ? AND item IS NOT NULL", item_id)
        return found[0]["source"] if found else None

    def count(self, scope: str) -> int:
        return self._cache.run("SELECT count(*) FROM items WHERE scope = ? AND item IS NOT NULL", scope)[0][0]

    def match(self, scope: str, terms: Sequence[Term], any_term: bool, limit: int) -> list[MemoryItem]:
        if not terms:
            return []
        wanted = expression(terms) if any_term else " AND ".join(expression([term]) for term in terms)
        query = "SELECT item FROM words CROSS JOIN items ON seq = words.rowid WHERE words MATCH ?"
        return self._items(
            f"{query} ORDER BY bm25(words, 1, 1, 0), seq DESC LIMIT ?", f"scope: {_token(scope)} AND {wanted}", limit
        )

    def latest(self, scope: str | None, below: str | None, limit: int) -> list[MemoryItem]:
        query = f"SELECT item FROM items WHERE item IS NOT NULL AND {'scope = ?1' if scope else '?1 IS NULL'}"
        page = (
            f"AND {'seq < (SELECT seq FROM items WHERE id = ?2)' if below else '?2 IS NULL'} ORDER BY seq DESC LIMIT ?3"
        )
        return self._items(f"{query} {page}", scope, below, limit)

    def forget(self, item_id: str) -> bool:
        found = self._cache.run("SELECT item IS NOT NULL FROM items WHERE id = ?", item_id)
        if found and found[0][0]:
            self._record(events.Forgotten(item_id))
        return bool(found)

    def erase(self, sessions: Container[str]) -> int:
        if not self.log.stamp():
            return 0
        erased = self.log.erase(drawn_from(sessions))
        self._opened = self._opened or Cache(self._path, _SCHEMA, _VERSION)
        self._opened.start_anew()
        return erased

    def close(self) -> None:
        if self._opened:
            self._opened.close()
