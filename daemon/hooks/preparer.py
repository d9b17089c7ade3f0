"""Doing ahead of a hook the part of its work that grows with a log."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...state.sessions.history import History
from ...state.sessions.session import Session
from ...storage.log.store import Damaged
from ..compaction.summaries import Summaries
from ..log.change_feed import ChangeFeed
from ..runtime.config import LiveConfig
from ..runtime.worker import wait_for_any
from ..sessions.lineage import lineage
from ..sessions.reader import SessionReader
from .secrets import SessionSecrets

logger = logging.getLogger(__name__)


class _Job(NamedTuple):
    """What is wanted of a session besides its secrets."""

    with_notes: bool = False
    # Writes what a hook is about to ask for, so that the summary is cached by then.
    rehearse: Callable[[], Awaitable[object]] | None = None


class Preparer:
    """The worker that reads a session for its secrets and its summary's notes, so that a hook need only read the rest.

    An agent's own model takes a long time to compact, and that is when most of it happens.
    """

    def __init__(
        self, reader: SessionReader, config: LiveConfig, summaries: Summaries, secrets: SessionSecrets, feed: ChangeFeed
    ) -> None:
        self._reader = reader
        self._config = config
        self._summaries = summaries
        self._secrets = secrets
        self._waiting: dict[str, _Job] = {}
        self._has_work = asyncio.Event()
        self._stopping = threading.Event()
        feed.on_change(self._note_change)

    def for_summary(self, session_id: str, rehearse: Callable[[], Awaitable[object]] | None = None) -> None:
        self._waiting[session_id] = _Job(True, rehearse)
        self._has_work.set()

    def for_recap(self, session_id: str) -> None:
        self._waiting.setdefault(session_id, _Job())
        self._has_work.set()

    def _note_change(self, session: Session, lines: list[Object]) -> None:
        """A conversation that is going on is the one that the next recap quotes."""
        is_going_on = bool(lines and session.source and session.status == "active")
        if is_going_on and self._config.defaults.hooks_recap:
            self.for_recap(session.id)

    def problems(self) -> list[str]:
        return []

    async def run(self, stop: asyncio.Event) -> None:
        working = asyncio.create_task(self._work_off())
        await wait_for_any(stop)
        self._stopping.set()
        working.cancel()
        await asyncio.wait([working])

    async def _work_off(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            while self._waiting:
                session_id = next(iter(self._waiting))
                try:
                    await self._prepare(session_id, self._waiting.pop(session_id))
                except (SessiondError, OSError, Damaged) as error:
                    # The hook will meet the same, or find that it has passed.
                    logger.debug("cannot prepare %s for hooks: %s", session_id, error)
                except Exception:
                    logger.exception("failed to prepare %s for hooks", session_id)

    async def _prepare(self, session_id: str, job: _Job) -> None:
        if not job.with_notes:
            await self._secrets.read(session_id)
            return
        for history in await lineage(self._reader, session_id):
            await self._secrets.read(history.session.id)
            await self._reader.in_thread(self._take_notes, history)
        if job.rehearse:
            await job.rehearse()

    def _take_notes(self, history: History) -> None:
        self._summaries.notes(history, history.session.last_turn_seq + 1, self._stopping)
