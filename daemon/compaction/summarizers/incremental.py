"""Summarizing a history that is too long for one call: chunk by chunk, each call extending the last one's summary."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import takewhile
from typing import Any, NamedTuple

from ....protocol import times
from ....protocol.jsontext import Object
from ....protocol.settings import Settings
from ....state.compaction.chunks import ChunkLimit, latest_chunks
from ....state.compaction.summary import APPENDIX_MARK, Limit
from ....state.log.messages import seq_of
from ....state.records.open_items import without_open_items
from ....state.sessions.history import History, stored_summary
from ....state.sessions.titles import shorten
from .contract import Summarizer, SummarizerFailed, TooLong, safe_characters

# For a call's instructions, or the JSON around its messages.
_OVERHEAD_CHARACTERS = 100
_OVERHEAD_TOKENS = 220
# In characters or in tokens. A model that refuses calls of this size is not tried with smaller ones.
_MIN_CALL_SIZE = 500
# The last compaction's summary is built upon unless it is more than this many times the size of a running summary.
_MAX_SUMMARY_EXCESS = 1.3


class _CallBudget(NamedTuple):
    """How one call's room is shared between the running summary, a chunk, and in a model's window the reply too."""

    # The length that the summarizer is asked for.
    summary_limit: Limit
    # The length to which the running summary is cut when it is passed to the next call.
    summary_characters: int
    chunk_room: ChunkLimit


class _Input(NamedTuple):
    """What a summarizer is given: a summary to start from, and the chunks of messages that follow it, oldest first."""

    summary: str
    chunks: list[list[Object]]


class IncrementalSummary:
    """One compaction's run of calls to a summarizer, at most `summarizer_max_calls` of them.

    `read(reader)` runs a reader of the history off the event loop.
    `built_in(seq, limit)` blocks, and returns the built-in summary of what precedes `seq`.
    """

    def __init__(
        self,
        summarizer: Summarizer,
        settings: Settings,
        read: Callable[[Callable[[History], Any]], Awaitable[Any]],
        built_in: Callable[[int, Limit], str],
    ) -> None:
        self._summarizer = summarizer
        self._settings = settings
        self._read = read
        self._built_in = built_in
        self._calls_left = settings.summarizer_max_calls

    async def summarize(self, before: int, asked: Limit, most: Limit) -> str:
        """Summarize what precedes the seq `before`. It asks for at most `asked`, and fails at a summary over `most`.

        Whenever the model finds a call too long, it starts again with calls of half the size.
        """
        room = ChunkLimit(self._settings.max_input_characters, self._summarizer.window)
        while True:
            try:
                return await self._attempt(before, _share_room(room, asked), most)
            except TooLong:
                room = _halved(room)
                if not self._calls_left or _is_too_small(room):
                    raise

    async def _attempt(self, before: int, budget: _CallBudget, most: Limit) -> str:
        summary, chunks = await self._read(lambda history: self._read_input(history, before, budget))
        for chunk in chunks:
            summary = await self._call(shorten(summary, budget.summary_characters), chunk, budget.summary_limit)
            if not summary:
                raise SummarizerFailed("its summary is empty")
            size = most.size(summary)
            if size > most.amount:
                raise SummarizerFailed(f"its summary takes {size} {most.unit}, and the limit is {most.amount}")
        return summary

    def _read_input(self, history: History, before: int, budget: _CallBudget) -> _Input:
        """Divide the messages since the last compaction into chunks, and choose the summary to start from. Blocks."""
        compaction = history.session.compaction
        last_summary, _, _ = without_open_items(stored_summary(history)).partition(APPENDIX_MARK)
        # The last summary covers what precedes this seq. Zero if there is none, or if it covers too much.
        start = compaction.kept_from if compaction and compaction.kept_from < before else 0
        newest_first = takewhile(lambda message: seq_of(message) >= start, history.backward(before - 1))
        chunks, left_out_before = latest_chunks(newest_first, budget.chunk_room, self._calls_left)

        limit = budget.summary_limit
        if left_out_before:
            # The calls that are left cannot cover it all, so the built-in summary stands in for the oldest part.
            return _Input(self._built_in(left_out_before, limit), chunks)
        if not start:
            return _Input("", chunks)
        if limit.size(last_summary) > _MAX_SUMMARY_EXCESS * limit.amount:
            return _Input(self._built_in(start, limit), chunks)
        return _Input(last_summary, chunks)

    async def _call(self, previous: str, chunk: list[Object], limit: Limit) -> str:
        self._calls_left -= 1
        timeout = self._settings.summarizer_timeout
        try:
            async with asyncio.timeout(times.seconds(timeout)):
                summary = await self._summarizer(previous, chunk, limit)
        except TimeoutError:
            raise SummarizerFailed(f"it took over {times.format_duration(timeout)}") from None
        return summary.strip()


def _share_room(room: ChunkLimit, asked: Limit) -> _CallBudget:
    """Share out the room of one call. Of a model's window, the summary and the reply get a fifth each."""
    limits = [asked, Limit(room.characters // 4, "characters")]
    chunk_tokens = None
    if room.tokens:
        limits.append(Limit(room.tokens // 5, "tokens"))
        chunk_tokens = max(50, room.tokens * 3 // 5 - _OVERHEAD_TOKENS)
    summary_limit = min(limits, key=safe_characters)
    # A summarizer may write more than it was asked for, so more is reserved for its summary.
    reserved_characters = min(room.characters // 3, 4 * safe_characters(summary_limit))
    return _CallBudget(
        summary_limit=summary_limit,
        summary_characters=reserved_characters * 9 // 10,
        chunk_room=ChunkLimit(room.characters - reserved_characters - _OVERHEAD_CHARACTERS, chunk_tokens),
    )


def _halved(room: ChunkLimit) -> ChunkLimit:
    tokens = room.tokens // 2 if room.tokens else None
    return ChunkLimit(room.characters // 2, tokens)


def _is_too_small(room: ChunkLimit) -> bool:
    if room.tokens and room.tokens < _MIN_CALL_SIZE:
        return True
    return room.characters < _MIN_CALL_SIZE
