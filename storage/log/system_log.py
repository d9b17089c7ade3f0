"""Logs of what belongs to no session, such as the follow list. They have a session log's form, and are as durable."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ...protocol import times
from ...protocol.errors import Conflict
from ...protocol.jsontext import Object
from ...state.log.events import LOG_FORMAT, Event, Gap, Header, fields_of
from ...state.sessions.session import Session
from .admin import LogAdmin
from .history import StoredHistory
from .lines import encode
from .store import Damaged, Head, LogId, LogStore

T = TypeVar("T")

# For when other writers keep getting in between.
_MOST_RETRIES = 30
_PAUSE_SECONDS = 0.005


def _gap(_line: Object) -> Event:
    return Gap()


class SystemLog:
    """One system log. It is checked, and repaired if need be, when it is first used and after any outside change."""

    def __init__(self, store: LogStore, admin: LogAdmin, name: str) -> None:
        self.id = LogId("system", name)
        self._store = store
        self._admin = admin
        self._head: Head | None = None
        self._lock = asyncio.Lock()
        # Whether other hosts write it too.
        self.is_shared = admin.is_shared
        # What a repair did.
        self.problem: str | None = None

    async def head(self) -> Head | None:
        """The log's head, or None if nothing has been written to it."""
        async with self._lock:
            return await self._current_head()

    async def exists(self) -> bool:
        return await self._store.exists(self.id)

    async def grown_from(self, head: Head) -> Head | None:
        """The log's head, if it has at most grown since one that the caller remembers. That saves reading it all."""
        async with self._lock:
            grown = await self._store.grown_from(head)
            self._head = grown or self._head
            return grown

    def history(self, head: Head) -> StoredHistory:
        """The lines up to that head."""
        return StoredHistory(self._store.reader(self.id), Session(self.id.name, last_seq=head.seq))

    async def append(self, events: Sequence[Event]) -> str:
        """Store events, and give the timestamp that they have."""
        timestamp = times.format_time(times.now())
        async with self._lock:
            await _despite_races(partial(self._append, events, timestamp))
        return timestamp

    async def erase(self, is_meant: Callable[[Object], bool], stand_in: Callable[[Object], Event] = _gap) -> int:
        """Put a `gap`, or another event, in place of each such line, and say how many there were."""
        async with self._lock:
            if await self._current_head() is None:
                return 0
            return await _despite_races(
                lambda: asyncio.to_thread(erase_lines, self._admin, self.id, is_meant, stand_in)
            )

    async def _append(self, events: Sequence[Event], timestamp: str) -> None:
        head = await self._current_head()
        if head is None:
            lines = _lines([Header(LOG_FORMAT, self.id.name), *events], 1, timestamp)
            self._head = await self._store.create(self.id, lines)
        else:
            self._head = await self._store.append(head, _lines(events, head.seq + 1, timestamp))

    async def _current_head(self) -> Head | None:
        if self._head and (grown := await self._store.grown_from(self._head)):
            self._head = grown
            return grown
        if not await self._store.exists(self.id):
            return None
        try:
            self._head = await self._store.replay(self.id)
        except Damaged as damage:
            done = await asyncio.to_thread(self._admin.repair, self.id)
            self.problem = f"the {self.id.name} log was damaged ({damage}); {done}"
            self._head = await self._store.replay(self.id)
        return self._head


async def _despite_races(write: Callable[[], Awaitable[T]]) -> T:
    """Write again if another host or program got in between. No event depends on the lines before it."""
    for attempt in range(_MOST_RETRIES):
        with suppress(Conflict):
            return await write()
        await asyncio.sleep(random.uniform(0, attempt * _PAUSE_SECONDS))
    return await write()


def _lines(events: Sequence[Event], first_seq: int, timestamp: str) -> list[Object]:
    return [{"seq": seq, **fields_of(event), "timestamp": timestamp} for seq, event in enumerate(events, first_seq)]


def erase_lines(
    admin: LogAdmin, log: LogId, is_meant: Callable[[Object], bool], stand_in: Callable[[Object], Event] = _gap
) -> int:
    """Rewrite a log, if there is one, with a `gap` or a stand-in for each such line, and say how many there were."""
    version = admin.version(log)
    if version is None:
        return 0
    try:
        count = sum(map(is_meant, admin.replay(log)))
    except Damaged:
        admin.repair(log)
        version = admin.version(log) or ""
        count = sum(map(is_meant, admin.replay(log)))

    def kept_lines() -> Iterator[Object]:
        for line in admin.replay(log):
            yield _lines([stand_in(line)], line["seq"], line["timestamp"])[0] if is_meant(line) else line

    if count:
        admin.rewrite(log, version, map(encode, kept_lines()))
    return count
