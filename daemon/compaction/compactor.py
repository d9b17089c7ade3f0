"""Running compactions, one at a time for each session, while its appends go on."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ...protocol import times
from ...protocol.errors import SessiondError, Unavailable
from ...protocol.results.compaction import Compacted
from ...protocol.settings import Settings
from ...state.compaction.plan import Plan, compacted_event, compaction_reason, plan
from ...state.compaction.summary import Summary
from ...state.log import events
from ...state.log.messages import Message
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.history import stored_summary
from ...state.sessions.resets import since_reset
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ...storage.sessions.catalog import Catalog
from ..runtime.config import LiveConfig
from ..runtime.health import Problems
from ..sessions.reader import SessionReader
from ..sessions.timers import Timers
from ..sessions.writer import SessionWriter
from .summaries import Summaries

logger = logging.getLogger(__name__)


class _Job(NamedTuple):
    """A compaction that is to be done, with the log and the settings that it was planned on."""

    history: StoredHistory
    settings: Settings
    plan: Plan


class Compactor:
    """The worker that has the running compactions. When the daemon stops, they are ended as interrupted."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        config: LiveConfig,
        summaries: Summaries,
        timers: Timers,
        compacting_ids: set[str],
    ) -> None:
        """It keeps `compacting_ids`, by which the loader tells a running compaction from one that a crash left."""
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._config = config
        self._summaries = summaries
        self._timers = timers
        self._compacting_ids = compacting_ids
        self._running: dict[str, asyncio.Task[Compacted]] = {}
        # The latest message of each session that got one during its compaction.
        self._arrived_meanwhile: dict[str, Message] = {}
        self._summarizing: set[asyncio.Task[Summary]] = set()
        self._stop = asyncio.Event()

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        await stop.wait()
        for task in self._summarizing:
            task.cancel()
        await self.wait_for_all()

    def problems(self) -> Problems:
        return self._summaries.problems()

    def consider(self, session: Session, latest: Message, overrides: Mapping[str, Any] | None = None) -> None:
        """Start a compaction in the background if the settings, with any overrides, ask for one after this message."""
        if session.id in self._running:
            self._arrived_meanwhile[session.id] = latest
            return
        overrides = overrides or {}
        reason = compaction_reason(session, self._config.settings_of(session).overridden(overrides), latest)
        if reason and not self._stop.is_set():
            self._start(session.id, overrides, reason, due_in=session).add_done_callback(_log_failure)

    async def compact(self, session_id: str, overrides: Mapping[str, Any]) -> Compacted:
        """Compact on request, after any compaction that is running. `overrides` are settings for this one."""
        while running := self._running.get(session_id):
            await asyncio.wait([running])
        return await self._start(session_id, overrides, "compact")

    async def wait(self, session_id: str, timeout: float) -> None:
        if running := self._running.get(session_id):
            await asyncio.wait([running], timeout=timeout)

    async def wait_for_all(self) -> None:
        while self._running:
            await asyncio.wait(list(self._running.values()))

    def _start(
        self, session_id: str, overrides: Mapping[str, Any], reason: str, due_in: Session | None = None
    ) -> asyncio.Task[Compacted]:
        """`due_in` is the state that called for it, unless it was asked for."""

        async def run_and_clean_up() -> Compacted:
            try:
                async with self._writer.locks.compaction(session_id):
                    return await self._compact(session_id, overrides, reason, due_in)
            finally:
                await self._clean_up(session_id)

        self._running[session_id] = asyncio.create_task(run_and_clean_up())
        return self._running[session_id]

    async def _clean_up(self, session_id: str) -> None:
        self._compacting_ids.discard(session_id)
        cached = None
        try:
            with suppress(OSError):
                cached = await self._catalog.cached(session_id)
                if cached and cached.session.status == "compacting":
                    # Its end could not be written. The timers end it when the disk lets them.
                    await self._timers.retry_soon(session_id)
        finally:
            del self._running[session_id]
        latest = self._arrived_meanwhile.pop(session_id, None)
        if latest and cached and cached.session.status != "compacting":
            self.consider(cached.session, latest)

    async def _compact(
        self, session_id: str, overrides: Mapping[str, Any], reason: str, due_in: Session | None
    ) -> Compacted:
        job = await self._reader.read(session_id, partial(self._plan, overrides, due_in))
        if job is None:
            return await self._reader.read(session_id, _unchanged)

        def begin(change: Change) -> None:
            _check_is_ours(change, is_begun=False)
            self._compacting_ids.add(session_id)
            lifecycle.begin_compaction(change, reason)

        await self._writer.update(session_id, begin)
        try:
            summary = await self._summarize(job)
        except Exception as error:
            raise await self._record_failure(job, error) from error
        session, event = await self._writer.update(session_id, partial(_finish, job, summary))
        return {
            "summary": summary.text,
            "tokens_before": session.calibrated(event.tokens_before),
            "tokens_after": session.calibrated(event.tokens_after),
            "compacted": True,
            "summarizer": summary.summarizer,
            "fallback": summary.fallback,
        }

    def _plan(self, overrides: Mapping[str, Any], due_in: Session | None, history: StoredHistory) -> _Job | None:
        if due_in and due_in.compaction != history.session.compaction:
            # Another host has done it.
            return None
        settings = self._config.settings_of(history.session).overridden(overrides)
        history = history.seen_as(since_reset(history.session))
        planned = plan(history, settings, overrides)
        return _Job(history, settings, planned) if planned else None

    async def _summarize(self, job: _Job) -> Summary:
        task = asyncio.create_task(self._summaries.for_compaction(job.history, job.plan, job.settings))
        self._summarizing.add(task)
        try:
            if self._stop.is_set():
                task.cancel()
            return await asyncio.wait_for(task, times.seconds(job.settings.compact_timeout))
        except asyncio.CancelledError:
            raise Unavailable("the daemon is stopping") from None
        finally:
            self._summarizing.discard(task)

    async def _record_failure(self, job: _Job, error: Exception) -> Unavailable:
        """End a compaction that gave no summary, and give the error for its caller."""
        session_id = job.history.session.id
        has_timed_out = isinstance(error, TimeoutError)
        problem = f"it took over {times.format_duration(job.settings.compact_timeout)}" if has_timed_out else str(error)

        def end(change: Change) -> None:
            _check_is_ours(change, is_begun=True)
            if self._stop.is_set():
                lifecycle.end_compaction(change, "interrupted")
            else:
                change.record(events.CompactionFailed(problem))
                lifecycle.end_compaction(change, "timed_out" if has_timed_out else "failed")

        await self._writer.update(session_id, end)
        return Unavailable(f"compacting {session_id} failed: {problem}; its messages are all there")


def _check_is_ours(change: Change, is_begun: bool) -> None:
    """Once this daemon has lost its lease, another host may end the compaction, or begin one."""
    if (change.session.status == "compacting") != is_begun:
        raise Unavailable(f"another host has taken over compacting {change.session.id}; its messages are all there")


def _finish(job: _Job, summary: Summary, change: Change) -> events.Compacted:
    _check_is_ours(change, is_begun=True)
    planned_on = job.history.session
    if since_reset(change.session).abandoned != planned_on.abandoned:
        raise Unavailable(f"{planned_on.id} was rewound while it was being compacted; compact it again")
    event = compacted_event(job.plan, summary, planned_on, change.session)
    change.record(event)
    lifecycle.end_compaction(change, "done")
    return event


def _unchanged(history: StoredHistory) -> Compacted:
    """The result when there is nothing new to compact."""
    tokens = history.session.calibrated(history.session.context_tokens)
    return {"summary": stored_summary(history), "tokens_before": tokens, "tokens_after": tokens, "compacted": False}


def _log_failure(task: asyncio.Task[Compacted]) -> None:
    error = None if task.cancelled() else task.exception()
    if error:
        is_expected = isinstance(error, SessiondError | OSError)
        logger.error("%s", error, exc_info=None if is_expected else error)
