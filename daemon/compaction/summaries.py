"""Writing a summary of a conversation's earlier part, with the chosen summarizer or the built-in one."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from itertools import islice, takewhile

from ...protocol import times
from ...protocol.errors import Unavailable
from ...protocol.settings import Settings
from ...state.compaction.extractive.reading.notes import Notes
from ...state.compaction.extractive.writing import writer
from ...state.compaction.plan import Plan
from ...state.compaction.summary import APPENDIX_MARK, Limit, Summary
from ...state.context.bulk import BulkLimit
from ...state.log.messages import Message, is_message, is_prompt, seq_of
from ...state.records import open_items
from ...state.sessions.history import History, conversation_lines, open_items_in
from ...state.sessions.titles import shorten
from ...storage.compaction import NoteFiles
from ...storage.log.history import StoredHistory
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.health import Problem
from ..runtime.priority import Priority
from ..runtime.recent import RecentValues
from ..sessions.reader import SessionReader
from .summarizers.command import CommandSummarizer
from .summarizers.contract import Summarizer, SummarizerFailed
from .summarizers.endpoint import EndpointSummarizer
from .summarizers.incremental import IncrementalSummary

logger = logging.getLogger(__name__)

# Reading fewer messages than this again takes less time than saving the notes.
_MESSAGES_WORTH_SAVING = 200
# A compaction pauses for the summaries that callers wait for, for at most so long.
_MOST_PAUSE_SECONDS = 3
_CACHED_SUMMARIES = 64
_FOLLOWING_MESSAGES = 200
# A summarizer's share of a summary's tokens and a compaction's time. The rest is for the appendix, or the fallback.
_TEXT_SHARE = 0.7
_TIME_SHARE = 0.8
# What the appendix gets even if the text runs over.
_APPENDIX_SHARE = 0.2
_OPEN_ITEMS_SHARE = 0.6


class Summaries:
    """The source of all summaries: for a compaction, and for a context or brief that has no room for the whole log.

    Every summary begins with the session's open items. Methods that are not coroutines block.
    """

    def __init__(
        self, reader: SessionReader, note_files: NoteFiles, environ: Mapping[str, str], feed: ChangeFeed
    ) -> None:
        self._reader = reader
        self._note_files = note_files
        self._environ = environ
        self._cache = RecentValues[object, str](_CACHED_SUMMARIES)
        self._priority = Priority()
        # Why the summarizer failed, if it did the last time.
        self._problem: str | None = None
        feed.on_erase(self._erase)

    def problems(self) -> list[Problem]:
        # `on_problem` hears of it through the session that was compacted.
        return [Problem(self._problem, gist=self._problem, is_for_action=False)] if self._problem else []

    def notes(
        self, history: History, before: int, cancelled: threading.Event | None = None, is_urgent: bool = False
    ) -> Notes:
        """What the built-in summary draws on, up to that seq. It goes on from the latest saved notes.

        Unless a caller waits for it, it gives way to those that one does.
        """
        notes = self._note_files.load(history, before)
        start = notes.position
        lines = conversation_lines(history, notes.last_seq, before - 1)
        for line in lines if is_urgent else self._priority.giving_way(lines, _MOST_PAUSE_SECONDS):
            if cancelled and cancelled.is_set():
                break
            if is_message(line):
                notes.take(line)
            else:
                notes.take_agent_summary(line["seq"], line["summary"])
        # Also when it is given up, so that the next try gets further.
        if notes.position - start >= _MESSAGES_WORTH_SAVING:
            self._note_files.save(history, notes)
        if cancelled and cancelled.is_set():
            raise Unavailable("the summary was given up")
        return notes

    def built_in(
        self, history: History, before: int, limit: Limit, is_urgent: bool = True, with_facts: bool = False
    ) -> str:
        """The built-in summary of the messages before that seq, without the open items."""
        session = history.session
        end = min(before, session.last_turn_seq + 1)
        key = (session.id, session.abandoned_through(before - 1), session.revision(before - 1), end, limit, with_facts)
        text = self._cache.get(key)
        if text is None:
            with self._priority.urgent() if is_urgent else nullcontext():
                text = writer.write(self.notes(history, end, is_urgent=is_urgent), limit, with_facts=with_facts)
            self._cache.put(key, text)
        return text

    def for_context(self, history: History, before: int, limit: Limit) -> str:
        """A summary that depends on no message from `before` on, so that contexts cut there all begin alike."""
        heading, limit_left = _open_items_heading(limit, history)
        return (heading + self.built_in(history, before, limit_left)).rstrip()

    async def for_compaction(self, history: StoredHistory, plan: Plan, settings: Settings) -> Summary:
        heading, limit_left = await self._reader.in_thread(partial(_open_items_heading, plan.limit), history)
        summary = await self._write(history, plan._replace(limit=limit_left), settings)
        if not heading:
            return summary
        return summary._replace(text=(heading + summary.text).rstrip())

    async def _write(self, history: StoredHistory, plan: Plan, settings: Settings) -> Summary:
        in_thread = self._reader.in_thread
        # A thread cannot be killed, so it is asked to stop.
        cancelled = threading.Event()
        try:
            notes = await in_thread(lambda history: self.notes(history, plan.kept_from, cancelled), history)
        finally:
            cancelled.set()

        self._problem = None
        fallback = None
        summarizer = self._summarizer(settings)
        if summarizer and notes.last_seq:
            try:
                text = await self._ask(summarizer, history, plan, settings)
            except Exception as error:
                # Whatever it is, down to a proxy setting that httpx cannot use, the built-in summary still works.
                fallback = f"the summarizer {summarizer.name} failed: {error}"
                self._problem = f"{fallback}; the built-in summary was used for {history.session.id}"
                logger.warning("%s", self._problem)
            else:
                text = await in_thread(lambda _: _with_appendix(text, notes, plan.limit), history)
                return Summary(text, summarizer.name)
        following = await in_thread(partial(_following, plan.kept_from), history)
        text = await in_thread(lambda _: writer.write(notes, plan.limit, following), history)
        return Summary(text, fallback=fallback)

    def _summarizer(self, settings: Settings) -> Summarizer | None:
        """The summarizer that the settings choose, or None for the built-in one."""
        if settings.summarizer == "command":
            return CommandSummarizer(settings.summarizer_command or (), self._environ)
        if settings.summarizer == "openai":
            return EndpointSummarizer(settings)
        return None

    async def _ask(self, summarizer: Summarizer, history: StoredHistory, plan: Plan, settings: Settings) -> str:
        incremental = IncrementalSummary(
            summarizer,
            settings,
            lambda work: self._reader.in_thread(work, history),
            partial(self.built_in, history, is_urgent=False),
        )
        text_limit = plan.limit._replace(amount=max(1, int(plan.limit.amount * _TEXT_SHARE)))
        timeout = times.seconds(settings.compact_timeout)
        try:
            async with asyncio.timeout(None if timeout is None else timeout * _TIME_SHARE):
                return await incremental.summarize(plan.kept_from, text_limit, plan.limit)
        except TimeoutError:
            raise SummarizerFailed("its calls took most of compact_timeout") from None

    async def _erase(self, erasure: Erasure) -> None:
        self._cache.clear()
        for session_id in erasure.session_ids:
            await asyncio.to_thread(self._note_files.discard, session_id)


def _open_items_heading(limit: Limit, history: History) -> tuple[str, Limit]:
    """The list of open items that a summary begins with, and the room that it leaves."""
    own_limit = limit._replace(amount=int(limit.amount * _OPEN_ITEMS_SHARE))
    listing = open_items.write(open_items_in(history), own_limit).text
    if not listing:
        return "", limit
    amount_left = max(1, limit.amount - limit.size(listing) - 4)
    return f"{listing}\n\n", limit._replace(amount=amount_left)


def _with_appendix(text: str, notes: Notes, limit: Limit) -> str:
    """A summarizer's text, followed by the rules, files and commits. The text is cut if they need the room."""
    room = max(limit.amount - limit.size(text), int(limit.amount * _APPENDIX_SHARE))
    appendix = writer.appendix(notes, limit._replace(amount=room - limit.size(APPENDIX_MARK) - 2))
    if not appendix:
        return text
    while len(text) > 10 and limit.size(text + APPENDIX_MARK + appendix) > limit.amount:
        text = shorten(text, len(text) * 19 // 20)
    return text + APPENDIX_MARK + appendix


def _following(kept_from: int, history: History) -> list[Message]:
    """The last of the messages that a compaction keeps, after the latest request among them, however far back it is."""
    kept = takewhile(lambda message: seq_of(message) >= kept_from, BulkLimit().apply(history.backward()))
    latest_first = list(islice(kept, _FOLLOWING_MESSAGES))
    earlier_request = list(islice(filter(is_prompt, kept), 1))
    return [*earlier_request, *reversed(latest_first)]
