"""Taking a summarizer through history piece by piece, each call carrying on from the last one's summary."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import takewhile
from typing import Any

from ....protocol import times
from ....protocol.settings import Settings
from ....state.compaction.chunks import Room, latest_pieces
from ....state.compaction.summary import APPENDIX_MARK, Limit
from ....state.log.messages import seq_of
from ....state.records.open_items import without_open_items
from ....state.sessions.history import History, stored_summary
from ....state.sessions.titles import shorten
from .contract import Failed, Summarizer, TooLong, characters

# For a call's instructions, or the JSON around its messages.
_OVERHEAD_CHARACTERS, _OVERHEAD_TOKENS = 100, 220


class Rolling:
    """`read` runs a reader off the event loop. `built_in(seq, limit)` blocks, and tells of what precedes `seq`."""

    def __init__(
        self,
        summarizer: Summarizer,
        settings: Settings,
        read: Callable[[Callable[[History], Any]], Awaitable[Any]],
        built_in: Callable[[int, Limit], str],
    ) -> None:
        self._summarizer, self._settings, self._read, self._built_in = summarizer, settings, read, built_in
        self._calls_left = settings.summarizer_max_calls

    async def summarize(self, before: int, asked: Limit, most: Limit) -> str:
        """It is asked for `asked`, and fails beyond `most`."""
        room = Room(self._settings.max_input_characters, self._summarizer.window)
        while True:
            try:
                return await self._attempt(before, room, asked, most)
            except TooLong:
                room = Room(room.characters // 2, room.tokens and room.tokens // 2)
                if not self._calls_left or room.characters < 500 or (room.tokens or 500) < 500:
                    raise

    async def _attempt(self, before: int, room: Room, asked: Limit, most: Limit) -> str:
        # A call holds the summary so far, a piece, and in a model's window its reply too.
        limits = [asked, Limit(room.characters // 4, "characters")]
        if room.tokens:
            limits.append(Limit(room.tokens // 5, "tokens"))
        carried = min(limits, key=characters)
        spare = min(room.characters // 3, 4 * characters(carried))
        for_piece = Room(
            room.characters - spare - _OVERHEAD_CHARACTERS,
            room.tokens and max(50, room.tokens * 3 // 5 - _OVERHEAD_TOKENS),
        )

        def divide(history: History) -> tuple[str, list[list[dict[str, Any]]]]:
            last = history.session.compaction
            previous = without_open_items(stored_summary(history)).partition(APPENDIX_MARK)[0]
            start = last.kept_from if last and last.kept_from < before else 0
            new = takewhile(lambda message: seq_of(message) >= start, history.backward(before - 1))
            pieces, left_out = latest_pieces(new, for_piece, self._calls_left)
            # What the calls cannot cover, or the last summary is too long to carry, the built-in summary tells of.
            if left_out or (start and carried.size(previous) > 1.3 * carried.amount):
                return self._built_in(left_out or start, carried), pieces
            return previous if start else "", pieces

        summary, pieces = await self._read(divide)
        for piece in pieces:
            self._calls_left -= 1
            try:
                async with asyncio.timeout(times.seconds(self._settings.summarizer_timeout)):
                    summary = (await self._summarizer(shorten(summary, spare * 9 // 10), piece, carried)).strip()
            except TimeoutError:
                raise Failed(f"it took over {times.format_duration(self._settings.summarizer_timeout)}") from None
            if not summary:
                raise Failed("its summary is empty")
            if most.size(summary) > most.amount:
                raise Failed(f"its summary takes {most.size(summary)} {most.unit}, and the limit is {most.amount}")
        return summary
