"""Doing ahead of a hook the part of its work that grows with a log."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from functools import partial

from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...state.sessions.history import History
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged
from ..compaction.summaries import Summaries
from ..log.change_feed import ChangeFeed
from ..runtime.config import LiveConfig
from ..runtime.recent import RecentValues
from ..runtime.worker import wait_for_any
from ..sessions.locks import Locks
from ..sessions.reader import SessionReader
from .secrets import SessionSecrets

logger = logging.getLogger(__name__)

_HOOKED_AGENTS = ("claude", "codex", "gemini", "pi")
# A hook has the time to read this many messages itself.
_MOST_UNREAD_MESSAGES = 500
# Notes are of use only for a summary that ends after them, and until one of their messages is amended or taken back.
# So they stop this many lines short of the end.
_UNSETTLED_LINES = 400
_REMEMBERED_SESSIONS = 1024

_Job = Callable[[], Awaitable[object]]


class _Jobs:
    """Work in the background, done one job at a time. A session's new job takes the place of one that still waits."""

    def __init__(self) -> None:
        self._waiting: dict[str, _Job] = {}
        self._has_work = asyncio.Event()

    def put(self, session_id: str, job: _Job) -> None:
        self._waiting[session_id] = job
        self._has_work.set()

    async def work_off(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            while self._waiting:
                session_id = next(iter(self._waiting))
                job = self._waiting.pop(session_id)
                try:
                    await job()
                except (SessiondError, OSError, Damaged) as error:
                    # The hook will meet the same, or find that it has passed.
                    logger.debug("cannot prepare %s for hooks: %s", session_id, error)
                except Exception:
                    logger.exception("failed to prepare %s for hooks", session_id)


class Preparer:
    """The worker that reads agents' sessions for their secrets and their summaries' notes, as the sessions grow.

    Both readings are saved. So a hook has only the last messages to read, however long the log and new the daemon.
    Nothing is read until a hook has called, and an archived session only if one calls for it. With recaps on, all are.
    """

    def __init__(
        self, reader: SessionReader, config: LiveConfig, summaries: Summaries, secrets: SessionSecrets, feed: ChangeFeed
    ) -> None:
        self._reader = reader
        self._config = config
        self._summaries = summaries
        self._secrets = secrets
        self._grown = _Jobs()
        # What a hook is about to need never waits behind those.
        self._expected = _Jobs()
        # By a session's id: how many messages it had when it was last put among the grown.
        self._message_counts = RecentValues[str, int](_REMEMBERED_SESSIONS)
        self._has_heard_hook = False
        self._locks = Locks()
        self._stopping = threading.Event()
        feed.on_change(self._note_change)

    async def read(self, history: StoredHistory) -> frozenset[str]:
        """Bring both readings of a log up to date, and give its secrets. One that is under way is not done twice."""
        async with self._locks.session(history.session.id):
            await self._reader.in_thread(self._take_notes, history)
            return await self._secrets.read(history.session.id)

    def note_hook(self, session: Session | None) -> None:
        """Take note that a hook has called, and for which session."""
        self._has_heard_hook = True
        if session:
            self._read_if_grown(session)

    def do_soon(self, session_id: str, job: _Job) -> None:
        """Have something done that a hook is about to need."""
        self._expected.put(session_id, job)

    def problems(self) -> list[str]:
        return []

    async def run(self, stop: asyncio.Event) -> None:
        working = [asyncio.create_task(jobs.work_off()) for jobs in (self._grown, self._expected)]
        await wait_for_any(stop)
        self._stopping.set()
        for task in working:
            task.cancel()
        await asyncio.wait(working)

    def _note_change(self, session: Session, _lines: list[Object]) -> None:
        # A recap tells of a project's latest sessions, however old they are.
        if self._config.defaults.hooks_recap or (self._has_heard_hook and not session.is_archived):
            self._read_if_grown(session)

    def _read_if_grown(self, session: Session) -> None:
        if not session.source or session.source.agent not in _HOOKED_AGENTS or session.relation == "subagent":
            return
        unread = session.message_count - (self._message_counts.get(session.id) or 0)
        if abs(unread) >= _MOST_UNREAD_MESSAGES:
            self._message_counts.put(session.id, session.message_count)
            self._grown.put(session.id, partial(self._read_session, session.id))

    async def _read_session(self, session_id: str) -> None:
        await self.read(self._reader.history(await self._reader.get(session_id)))

    def _take_notes(self, history: History) -> None:
        before = history.session.last_turn_seq - _UNSETTLED_LINES
        if before > 0:
            self._summaries.notes(history, before, self._stopping)
