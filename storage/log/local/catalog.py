"""The catalog of a local store, which is a cache in SQLite."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar, cast

from ....protocol import jsontext
from ....protocol.errors import DaemonStopping
from ....protocol.rules import Policy
from ....state.forecast.outlook import Outlook
from ....state.sessions.session import Session
from ...index.cache import CacheLost
from ...sessions import schedule
from ...sessions.catalog import Catalog
from ...sessions.rows import Snapshot
from ...sqlite_support import json_list
from .tables import CatalogTables

logger = logging.getLogger(__name__)
T = TypeVar("T")

_LINES_AT_ONCE = 500


@lru_cache(512)
def _for_sqlite(statement: str) -> str:
    return re.sub(r"IN (\?\d*)", r"IN (SELECT value FROM json_each(\1))", statement)


def _bound(values: tuple[Any, ...]) -> list[object]:
    return [json_list(cast("list[str]", value)) if type(value) is list else value for value in values]


class _Runner:
    """A `QueryRunner` that passes each query through `guard`, which sees to it that the catalog is current.

    Many rows are fetched as one. Singly, each would let another thread in, which would hold up the event loop.
    """

    def __init__(self, tables: CatalogTables, guard: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        self._tables = tables
        self._guard = guard

    async def rows(self, statement: str, *values: object) -> list[Any]:
        return await self._guard(lambda: self._tables.run(_for_sqlite(statement), *_bound(values)))

    async def line_rows(self, statement: str, *values: object) -> list[Any]:
        return await self._guard(lambda: self._tables.run_on_lines(_for_sqlite(statement), *_bound(values)))

    async def many_rows(self, columns: str, query: str, *values: object) -> list[Any]:
        ((joined,),) = await self.rows(f"SELECT json_group_array(json_array({columns})) FROM ({query})", *values)
        return jsontext.loads(joined.encode())

    async def documents(self, column: str, query: str, *values: object) -> list[bytes]:
        ((joined,),) = await self.rows(f"SELECT CAST(group_concat({column}, char(10)) AS BLOB) FROM ({query})", *values)
        return joined.split(b"\n") if joined else []

    async def seq_of(self, session_id: str, name: str) -> int | None:
        return await self._guard(lambda: self._tables.seq_of(session_id, name))

    async def sessions(self, condition: str, *values: object) -> list[Session]:
        def query() -> list[Session]:
            rows = self._tables.run(_for_sqlite(f"SELECT state FROM sessions {condition}"), *_bound(values))
            return [self._tables.decode(state) for (state,) in rows]

        return await self._guard(query)

    def as_returned(self, name: str) -> str:
        return name


async def _at_once(query: Callable[[], T]) -> T:
    return query()


class LocalCatalog(Catalog):
    """A `Catalog` on `CatalogTables`. Its queries run on the event loop, and it recovers from the loss of its file."""

    def __init__(self, tables: CatalogTables) -> None:
        super().__init__(
            _Runner(tables, self._when_current), _Runner(tables, self._if_current), _Runner(tables, _at_once)
        )
        self._tables = tables

    # Agreeing with the logs

    @property
    def generation(self) -> int:
        return self._tables.generation

    def trust_if_larger_than(self, session_count: int) -> bool:
        with suppress(CacheLost):
            ((total,),) = self._tables.run("SELECT total(sessions) FROM counts")
            if total > session_count:
                self._current_generation = self._tables.generation
        return self.is_current

    async def ready(self) -> None:
        if not self.is_current:
            await self._when_current(lambda: None)

    async def _when_current(self, query: Callable[[], T]) -> T:
        try:
            if not self.is_current:
                await super().ready()
            return query()
        except DaemonStopping:
            raise
        except CacheLost as error:
            logger.warning("%s", error)
        await super().ready()
        return query()

    async def _if_current(self, query: Callable[[], T]) -> T:
        if not self.is_current:
            raise CacheLost("the catalog is being rebuilt from the logs; try again")
        return query()

    # Agreeing with the settings

    def set_policy(self, policy: Policy) -> None:
        super().set_policy(policy)
        self._tables.policy = policy
        with suppress(CacheLost):
            schedule.note_new_policy(self._tables.cache, policy)

    async def is_schedule_current(self) -> bool:
        return bool(await self._runner.line_rows("SELECT 1 FROM scheduled_for"))

    async def _correct_schedule(self, moved_ids: list[str], new_outlooks: list[Outlook]) -> None:
        schedule.set_outlooks(self._tables.cache, new_outlooks)
        for session_id in moved_ids:
            self._tables.rewrite(session_id)

    async def _note_agreement(self, policy: Policy) -> None:
        schedule.note_agreement(self._tables.cache, policy)

    # Timers

    async def take_due(self, now: int, limit: int) -> list[str]:
        return [deadline.session_id for deadline in await self.schedule.deadlines(limit) if deadline.at <= now]

    async def retry_timer_at(self, session_id: str, instant: int) -> None:
        with suppress(CacheLost):
            self._tables.run(schedule.RETRY_AT, instant, session_id)

    async def reset_timer(self, session_id: str) -> None:
        with suppress(CacheLost):
            if snapshot := self._tables.get(session_id):
                self._tables.put(snapshot.session, snapshot.head.version)

    # Queries that the sessions in memory can answer

    async def get(self, session_id: str) -> Snapshot | None:
        return await self._when_current(lambda: self._tables.get(session_id))

    async def holder(self, key: str) -> str | None:
        holders = await self._when_current(lambda: self._tables.holders(key))
        return holders[0] if holders else None

    def recent_holder(self, key: str) -> str | None:
        """As `holder`, but only if it is known at once, and that no session has the key as its id."""
        return self._tables.recent_holder(key) if self.is_current else None

    # Loading

    async def cached(self, session_id: str) -> Snapshot | None:
        try:
            return self._tables.get(session_id)
        except CacheLost:
            return None

    async def invalidate(self, session_id: str) -> None:
        with suppress(CacheLost):
            self._tables.invalidate(session_id)

    async def forget(self, session_id: str) -> None:
        """Other work is let in between the steps. The session's own row goes last, so a crash is noticed."""
        with suppress(CacheLost):
            while self._tables.forget_some_lines(session_id, _LINES_AT_ONCE):
                self._tables.invalidate(session_id)
                self._tables.commit()
                await asyncio.sleep(0)
        with suppress(CacheLost):
            self._tables.forget(session_id)

    async def displaced_ids(self) -> list[str]:
        shared_keys = self._tables.run(
            "SELECT key FROM sessions WHERE key IS NOT NULL GROUP BY key HAVING count(*) > 1"
        )
        return [session_id for (key,) in shared_keys for session_id in self._tables.holders(key)[1:]]

    # Its file

    def commit(self) -> None:
        with suppress(CacheLost):
            self._tables.commit()

    async def scrub(self) -> None:
        await self.ready()
        # One that is lost meanwhile has no traces.
        with suppress(CacheLost), self._tables.cache.scrubbing() as wipe:
            await asyncio.to_thread(wipe)

    async def release_memory(self) -> None:
        with suppress(CacheLost):
            self._tables.cache.release_memory()
