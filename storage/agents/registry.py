"""Telling which agent wrote a transcript, and reading it to its end before any of it is stored."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...protocol.jsontext import Object, dumps, is_object
from ...protocol.limits import REQUEST_BYTES
from ...state.agents.sync import Reading
from ...state.log.events import Bookmark
from ..imports.source import Source
from ..imports.spool import Spool
from . import discovery
from .builtin.claude.reader import Claude
from .builtin.codex.reader import Codex
from .builtin.gemini.reader import Gemini
from .builtin.openclaw import database
from .builtin.openclaw.reader import OpenClaw, listed_in
from .builtin.pi.reader import Pi
from .feeds import Feed, FileFeed
from .reader import BORROWED, ECHO, Reader

# By agent, the most particular first.
READERS: dict[str, type[Reader]] = {"codex": Codex, "gemini": Gemini, "claude": Claude, "openclaw": OpenClaw, "pi": Pi}
ROOT_MARK = "root:"


def reader_for(source: Source, sample: list[Any]) -> type[Reader] | None:
    records = [value for value in sample if is_object(value)]
    found = next((reader for reader in READERS.values() if reader.recognizes(records)), None)
    if found is Pi:
        area, listed = discovery.area_of(source.path), listed_in(source.path.with_name("sessions.json"))
        if (area and area[0] == "openclaw") or str(records[0].get("id")) in listed:
            return OpenClaw
    return found


@contextmanager
def feeds_in(source: Source) -> Generator[list[Feed]]:
    if database.is_database(source.path):
        with database.feeds_in(source) as feeds:
            yield list(feeds)
    else:
        yield [FileFeed(source)]


def reader_of(feed: Feed) -> type[Reader] | None:
    if isinstance(feed, database.RowFeed):
        return OpenClaw
    return reader_for(feed.source, feed.source.sample())


def is_only_begun(path: Path) -> bool:
    """Whether its agent has yet to finish its first line."""
    with path.open("rb") as file:
        line = file.readline(REQUEST_BYTES)
        return not line.strip() or (line.startswith(b"{") and not line.endswith(b"\n"))


class Staged:
    """Raises `NeedsWhole` if the reader was given a bookmark that will not do."""

    def __init__(self, reader: Reader) -> None:
        self.feed, self.is_whole = reader.feed, reader.is_whole
        self._spool = Spool(self.feed.source.scratch)
        self.ids: list[str] = []
        self._echoes: set[str] = set()
        self._borrowed: set[str] = set()
        self.first_time: str | None = None
        self.last_time: str | None = None
        opening = b""
        try:
            for item in self._distinct(reader.items()):
                self._spool.add(item)
                if "role" in item:
                    self.last_time = item.get("timestamp", self.last_time)
                if "role" in item and not opening:
                    opening, self.first_time = dumps([item["content"], item.get("timestamp")]), item.get("timestamp")
        except BaseException:
            self.close()
            raise
        self.facts, self.family = reader.facts, reader.family
        self.bookmark: Bookmark | None = reader.bookmark
        self.reading = Reading(
            set(self.ids),
            self._echoes,
            self._borrowed,
            reader.tree.abandoned() if self.is_whole else None,
            reader.settled,
        )
        if self.is_whole and not self.facts.id:
            # Its header is lost, so it is known by how it opens.
            self.facts.id = f"unnamed/{hashlib.sha256(opening).hexdigest()[:32]}"
        self.has_copies = bool(reader.state.get("has_copies"))
        # By which it is known. A whole reading's first is its identity.
        own = [f"{self.family}:{self.facts.id}"] if self.is_whole else []
        self.marks = (*own, *(ROOT_MARK + root for root in self.facts.roots))

    def _distinct(self, items: Iterator[Object]) -> Iterator[Object]:
        """An agent can use an id twice, and neither message may then pass for a version of the other."""
        uses: dict[str, int] = {}
        for item in items:
            if "role" in item:
                name = item["id"]
                uses[name] = uses.get(name, 0) + 1
                item["id"] = name if uses[name] == 1 else f"{name}~{uses[name]}"
                self.ids.append(item["id"])
                for mark, marked in ((ECHO, self._echoes), (BORROWED, self._borrowed)):
                    if item.pop(mark, False):
                        marked.add(item["id"])
            yield item

    def items(self) -> Iterator[Object]:
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()
