"""Writing what an agent is told of its own conversation."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ...state import hooks
from ...state.compaction import parts
from ...state.compaction.summary import Limit
from ...state.sessions.history import History
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ..compaction.summaries import Summaries
from ..sessions.lineage import lineage
from ..sessions.reader import SessionReader
from .preparer import Preparer
from .secrets import masker

# How long writing a summary may take until the essentials are written beside it.
_SUMMARY_SECONDS = 0.5

# Puts the logs' summaries together, masked and in a tag.
_Frame = Callable[[list[parts.Part], hooks.Mask], str]


class _Conversation(NamedTuple):
    """A session's log, after those of any that it was moved from, and the secrets in all of them."""

    histories: list[StoredHistory]
    secrets: frozenset[str]


class Reminders:
    """The source of reminders, and of the summaries that take the place of pi's."""

    def __init__(self, reader: SessionReader, summaries: Summaries, preparer: Preparer) -> None:
        self._reader = reader
        self._summaries = summaries
        self._preparer = preparer

    def read_ahead(self, session: Session) -> None:
        self._preparer.do_soon(session.id, partial(self._read, session))

    def write_ahead(self, session: Session, agent: str, command: str) -> None:
        """Have the reminder's summary in the cache by the time that a hook asks for it."""
        self._preparer.do_soon(session.id, partial(self.reminder, session, agent, command))

    async def reminder(self, session: Session, agent: str, command: str) -> str:
        """The rules must arrive even if the whole summary cannot."""
        conversation = await self._read(session)
        frame = partial(hooks.reminder, cap=hooks.reminder_cap(agent), command=command)
        before = await self._reader.in_thread(hooks.end_of_dialogue, conversation.histories[-1])
        write_with = partial(self._write, conversation, before, frame)
        attempts = [asyncio.create_task(write_with(self._summaries.built_in))]
        try:
            done, _ = await asyncio.wait(attempts, timeout=_SUMMARY_SECONDS)
            if not done:
                attempts.append(asyncio.create_task(write_with(self._essentials)))
                await asyncio.wait(attempts, return_when=asyncio.FIRST_COMPLETED)
            return next(attempt for attempt in attempts if attempt.done()).result()
        finally:
            for attempt in attempts:
                attempt.cancel()

    async def whole_summary(self, session: Session, kept_from: int, limit: Limit, command: str) -> str:
        frame = partial(hooks.whole_summary, limit=limit, command=command)
        return await self._write(await self._read(session), kept_from, frame, self._summaries.built_in)

    def _essentials(self, history: History, before: int, limit: Limit) -> str:
        return hooks.essentials(history, self._summaries.notes(history, before, is_urgent=True), limit)

    async def _read(self, session: Session) -> _Conversation:
        histories = await lineage(self._reader, session.id)
        secrets = [await self._preparer.read(history) for history in histories]
        return _Conversation(histories, frozenset[str]().union(*secrets))

    async def _write(self, conversation: _Conversation, before: int, frame: _Frame, summarize: parts.Summarize) -> str:
        """Have a text written of a conversation, up to that seq of its last log."""
        logs = parts.of_logs(conversation.histories, summarize, before)
        last = conversation.histories[-1]
        return await self._reader.in_thread(lambda _: frame(logs, masker(conversation.secrets)), last)
