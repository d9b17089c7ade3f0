"""Running compactions, one at a time for each session, while its appends go on."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...protocol import times
from ...protocol.errors import SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...protocol.settings import Settings
from ...state.compaction import plan as compaction
from ...state.compaction.summary import Written
from ...state.log import events
from ...state.log.messages import Message
from ...state.sessions import lifecycle
from ...state.sessions.history import stored_summary
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ..sessions.loader import Sessions
from .summaries import Summaries

log = logging.getLogger(__name__)


class Compactor:
    def __init__(self, sessions: Sessions, summaries: Summaries) -> None:
        self._sessions, self._summaries = sessions, summaries
        self._running: dict[str, asyncio.Task[Object]] = {}
        # The latest message of each session that got one during its compaction.
        self._arrived: dict[str, Message] = {}
        self._writing: set[asyncio.Task[Written]] = set()
        self._stopping = False

    def consider(self, session: Session, latest: Message) -> None:
        """Start a compaction in the background if the settings ask for one now."""
        if session.id in self._running:
            self._arrived[session.id] = latest
        elif not self._stopping and (reason := compaction.wanted(session, self._sessions.settings(session), latest)):
            self._start(session.id, {}, reason).add_done_callback(_log_failure)

    async def compact(self, session_id: str, given: Mapping[str, Any]) -> Object:
        while running := self._running.get(session_id):
            await asyncio.wait([running])
        return await self._start(session_id, given, "compact")

    async def wait(self, session_id: str, patience: float) -> None:
        if running := self._running.get(session_id):
            await asyncio.wait([running], timeout=patience)

    def cancel_all(self) -> None:
        self._stopping = True
        for task in self._writing:
            task.cancel()

    async def finish(self) -> None:
        while self._running:
            await asyncio.wait(list(self._running.values()))

    def _start(self, session_id: str, given: Mapping[str, Any], reason: str) -> asyncio.Task[Object]:
        task = self._running[session_id] = asyncio.create_task(self._run(session_id, given, reason))
        return task

    async def _run(self, session_id: str, given: Mapping[str, Any], reason: str) -> Object:
        try:
            return await self._compact(session_id, given, reason)
        finally:
            self._sessions.compacting.discard(session_id)
            del self._running[session_id]
            with suppress(SessiondError):
                if known := self._sessions.catalog.get(session_id):
                    if known.session.status == "compacting":
                        # Its end could not be written. The timers end it when the disk lets them.
                        self._sessions.catalog.retry_at(session_id, times.now())
                    elif latest := self._arrived.pop(session_id, None):
                        self.consider(known.session, latest)

    async def _compact(self, session_id: str, given: Mapping[str, Any], reason: str) -> Object:
        def plan(history: StoredHistory) -> tuple[StoredHistory, Settings, compaction.Plan | None, str]:
            settings = self._sessions.settings(history.session).overridden(given)
            planned = compaction.plan(history, settings, given)
            return history, settings, planned, "" if planned else stored_summary(history)

        history, settings, planned, summary = await self._sessions.read(session_id, plan)
        before = history.session
        if planned is None:
            tokens = before.calibrated(before.context_tokens)
            return {"summary": summary, "tokens_before": tokens, "tokens_after": tokens, "compacted": False}

        async with self._sessions.changing(session_id) as change:
            self._sessions.compacting.add(session_id)
            lifecycle.begin_compaction(change, reason)
        try:
            written = await self._summarize(history, planned, settings)
        except Exception as error:
            timed_out = isinstance(error, TimeoutError)
            problem = f"it took over {times.format_duration(settings.compact_timeout)}" if timed_out else str(error)
            async with self._sessions.changing(session_id) as change:
                if not self._stopping:
                    change.record(events.CompactionFailed(problem))
                lifecycle.end_compaction(
                    change, "interrupted" if self._stopping else "timed_out" if timed_out else "failed"
                )
            raise Unavailable(f"compacting {session_id} failed: {problem}; its messages are all there") from error
        async with self._sessions.changing(session_id) as change:
            if change.session.abandoned != before.abandoned:
                raise Unavailable(f"{session_id} was rewound while it was being compacted; compact it again")
            done = compaction.outcome(planned, written, before, change.session)
            change.record(done)
            lifecycle.end_compaction(change, "done")
        return {
            "summary": written.text,
            "tokens_before": change.session.calibrated(done.tokens_before),
            "tokens_after": change.session.calibrated(done.tokens_after),
            "compacted": True,
            "summarizer": written.summarizer,
            "fallback": written.fallback,
        }

    async def _summarize(self, history: StoredHistory, planned: compaction.Plan, settings: Settings) -> Written:
        task = asyncio.create_task(self._summaries.for_compaction(history, planned, settings))
        self._writing.add(task)
        try:
            if self._stopping:
                task.cancel()
            return await asyncio.wait_for(task, times.seconds(settings.compact_timeout))
        except asyncio.CancelledError:
            raise Unavailable("the daemon is stopping") from None
        finally:
            self._writing.discard(task)


def _log_failure(task: asyncio.Task[Object]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("%s", error, exc_info=None if isinstance(error, SessiondError | OSError) else error)
