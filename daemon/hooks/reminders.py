"""Writing what an agent is told of its own conversation."""

import asyncio
from collections.abc import Callable
from functools import partial

from ...state import hooks
from ...state.compaction.summary import Limit
from ...state.sessions.history import History
from ...state.sessions.session import Session
from ..compaction.summaries import Summaries
from ..sessions.lineage import lineage
from ..sessions.reader import SessionReader
from .secrets import SessionSecrets, masker

# How long a summary may take until the essentials are written beside it. The hook gives up about a second later.
_SUMMARY_SECONDS = 0.5

# Summarizes a log's messages before a seq.
_Summarize = Callable[[History, int, Limit], str]
_Write = Callable[[list[hooks.Log], hooks.Mask], str]


class Reminders:
    """The source of reminders, and of the summaries that take the place of pi's."""

    def __init__(self, reader: SessionReader, summaries: Summaries, secrets: SessionSecrets) -> None:
        self._reader = reader
        self._summaries = summaries
        self._secrets = secrets

    async def in_time(self, session: Session, agent: str, command: str) -> str:
        """The reminder for a hook that is waiting. The rules must arrive even if the whole summary cannot."""
        attempts = [asyncio.create_task(self.in_full(session, agent, command))]
        try:
            done, _ = await asyncio.wait(attempts, timeout=_SUMMARY_SECONDS)
            if not done:
                attempts.append(asyncio.create_task(self._reminder(session, agent, command, self._essentials)))
                await asyncio.wait(attempts, return_when=asyncio.FIRST_COMPLETED)
            return next(attempt for attempt in attempts if attempt.done()).result()
        finally:
            for attempt in attempts:
                attempt.cancel()

    async def in_full(self, session: Session, agent: str, command: str) -> str:
        return await self._reminder(session, agent, command, self._summaries.built_in)

    async def whole_summary(self, session: Session, kept_from: int, limit: Limit, command: str) -> str:
        write = partial(hooks.whole_summary, limit=limit, command=command)
        return await self._write(session, kept_from, self._summaries.built_in, write)

    async def _reminder(self, session: Session, agent: str, command: str, summarize: _Summarize) -> str:
        write = partial(hooks.reminder, cap=hooks.reminder_cap(agent), command=command)
        return await self._write(session, session.last_turn_seq + 1, summarize, write)

    def _essentials(self, history: History, before: int, limit: Limit) -> str:
        return hooks.essentials(history, self._summaries.notes(history, before, is_urgent=True), limit)

    async def _write(self, session: Session, before: int, summarize: _Summarize, write: _Write) -> str:
        """Have a text written of a conversation: of its session up to that seq, and of any that it was moved from."""
        logs: list[hooks.Log] = []
        secrets = frozenset[str]()
        histories = await lineage(self._reader, session.id)
        for history in histories:
            end = before if history.session.id == session.id else history.session.last_turn_seq + 1
            logs.append(hooks.Log(history, partial(summarize, history, end)))
            secrets |= await self._secrets.read(history.session.id)
        return await self._reader.in_thread(lambda _: write(logs, masker(secrets)), histories[-1])
