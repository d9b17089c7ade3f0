"""Writing a summary of a conversation's earlier part, with the chosen summarizer or the built-in one."""

import asyncio
import logging
import threading
from collections import OrderedDict
from collections.abc import Mapping
from itertools import islice, takewhile

from ...protocol import times
from ...protocol.errors import Unavailable
from ...protocol.settings import Settings
from ...state.compaction.extractive import writer
from ...state.compaction.extractive.notes import Notes
from ...state.compaction.plan import Plan
from ...state.compaction.summary import APPENDIX_MARK, Limit, Written
from ...state.log.messages import Message, is_prompt, seq_of
from ...state.records import open_items
from ...state.sessions.history import History, open_items_in
from ...state.sessions.titles import shorten
from ...storage.compaction import NoteFiles
from ...storage.log.history import StoredHistory
from ..sessions.loader import Sessions
from .summarizers.command import Command
from .summarizers.contract import Failed, Summarizer
from .summarizers.endpoint import Endpoint
from .summarizers.incremental import Rolling

log = logging.getLogger(__name__)

# Reading fewer messages than this again takes less time than saving the notes.
_WORTH_SAVING = 200
_REMEMBERED = 64
_FOLLOWING = 200
# Of a summary's room, and of a compaction's time, what a summarizer gets. The rest is for the lists, or the fallback.
_TEXT_SHARE, _TIME_SHARE = 0.7, 0.8
# What the lists get even if the text runs over.
_LISTS_SHARE = 0.2
_OPEN_ITEMS_SHARE = 0.6


class Summaries:
    def __init__(self, sessions: Sessions, saved: NoteFiles, environ: Mapping[str, str]) -> None:
        self._sessions, self._saved, self._environ = sessions, saved, environ
        self._remembered: OrderedDict[object, str] = OrderedDict()
        self._lock = threading.Lock()
        # Why the summarizer failed, if it did the last time.
        self.problem: str | None = None

    def notes(self, history: History, before: int, cancelled: threading.Event | None = None) -> Notes:
        notes = self._saved.load(history, before)
        start = notes.position
        for message in history.forward(notes.last_seq, before - 1):
            if cancelled and cancelled.is_set():
                break
            notes.take(message)
        # Also when it is given up, so that the next try gets further.
        if notes.position - start >= _WORTH_SAVING:
            self._saved.save(history, notes)
        if cancelled and cancelled.is_set():
            raise Unavailable("the summary was given up")
        return notes

    def forget(self, session_id: str) -> None:
        """It blocks."""
        self._saved.discard(session_id)
        with self._lock:
            self._remembered.clear()

    def for_context(self, history: History, before: int, limit: Limit) -> str:
        """It blocks. It depends on no message from `before` on, so contexts that are cut there all begin alike."""
        head, rest = _headed(history, limit)
        return (head + self.extracted(history, before, rest)).rstrip()

    def extracted(self, history: History, before: int, limit: Limit) -> str:
        session = history.session
        key = (
            session.id,
            session.abandoned_through(before - 1),
            session.revision(before - 1),
            min(before, session.last_turn_seq + 1),
            limit,
        )
        with self._lock:
            text = self._remembered.pop(key, None)
        if text is None:
            text = writer.write(self.notes(history, before), limit)
        with self._lock:
            self._remembered[key] = text
            if len(self._remembered) > _REMEMBERED:
                self._remembered.popitem(last=False)
        return text

    async def for_compaction(self, history: StoredHistory, planned: Plan, settings: Settings) -> Written:
        head, rest = await self._sessions.off_loop(lambda history: _headed(history, planned.limit), history)
        written = await self._write(history, planned._replace(limit=rest), settings)
        return written._replace(text=(head + written.text).rstrip() if head else written.text)

    async def _write(self, history: StoredHistory, planned: Plan, settings: Settings) -> Written:
        # A thread cannot be killed, so it is asked to stop.
        cancelled, limit = threading.Event(), planned.limit
        off_loop = self._sessions.off_loop
        try:
            notes = await off_loop(lambda history: self.notes(history, planned.kept_from, cancelled), history)
        finally:
            cancelled.set()
        following = await off_loop(lambda history: _following(history, planned.kept_from), history)
        summarizer, fallback = self._summarizer(settings), None
        self.problem = None
        if summarizer and notes.last_seq:
            try:
                text = await self._ask(summarizer, history, planned, settings)
            except Exception as error:
                # Whatever it is, down to a proxy setting that httpx cannot use, the built-in summary still works.
                fallback = f"the summarizer {summarizer.name} failed: {error}"
                self.problem = f"{fallback}; the built-in summary was used for {history.session.id}"
                log.warning("%s", self.problem)
            else:
                left = max(limit.amount - limit.size(text), int(limit.amount * _LISTS_SHARE))
                rest = limit._replace(amount=left - limit.size(APPENDIX_MARK) - 2)
                lists = await off_loop(lambda _: writer.appendix(notes, rest, following), history)
                while lists and len(text) > 10 and limit.size(text + APPENDIX_MARK + lists) > limit.amount:
                    text = shorten(text, len(text) * 19 // 20)
                return Written(text + APPENDIX_MARK + lists if lists else text, summarizer.name)
        return Written(await off_loop(lambda _: writer.write(notes, limit, following), history), fallback=fallback)

    def _summarizer(self, settings: Settings) -> Summarizer | None:
        if settings.summarizer == "command":
            return Command(settings.summarizer_command or (), self._environ)
        return Endpoint(settings) if settings.summarizer == "openai" else None

    async def _ask(self, summarizer: Summarizer, history: StoredHistory, planned: Plan, settings: Settings) -> str:
        rolling = Rolling(
            summarizer,
            settings,
            lambda reader: self._sessions.off_loop(reader, history),
            lambda before, limit: self.extracted(history, before, limit),
        )
        asked = planned.limit._replace(amount=max(1, int(planned.limit.amount * _TEXT_SHARE)))
        patience = times.seconds(settings.compact_timeout)
        try:
            async with asyncio.timeout(patience and patience * _TIME_SHARE):
                return await rolling.summarize(planned.kept_from, asked, planned.limit)
        except TimeoutError:
            raise Failed("its calls took most of compact_timeout") from None


def _headed(history: History, limit: Limit) -> tuple[str, Limit]:
    """What stands in the session, which comes first in any summary, and the room that it leaves."""
    head = open_items.write(open_items_in(history), limit._replace(amount=int(limit.amount * _OPEN_ITEMS_SHARE)))[0]
    return (f"{head}\n\n", limit._replace(amount=max(1, limit.amount - limit.size(head) - 4))) if head else ("", limit)


def _following(history: History, kept_from: int) -> list[Message]:
    """The last of the kept messages, and the latest request among them however far back it is."""
    kept = takewhile(lambda message: seq_of(message) >= kept_from, history.backward())
    following = list(islice(kept, _FOLLOWING))
    return [*islice(filter(is_prompt, kept), 1), *reversed(following)]
