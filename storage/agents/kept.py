"""Reading the records that an earlier reader did not know, from the log that has kept them."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...protocol.jsontext import Object
from ...state.log.events import Bookmark, Cursor
from ..imports.report import Report
from ..imports.source import Source
from .feeds import Position
from .reader import BORROWED, ECHO
from .spec import AgentSpec


class KeptFeed:
    """A feed of a run of `source_record` events, with nothing of the transcript before or after them."""

    agent = None
    place = ""
    stamp = ""

    def __init__(self, lines: list[Object], scratch: Path) -> None:
        # There is no file, and so none beside it.
        self.source = Source(Path(os.devnull, "kept.jsonl"), Report(), scratch)
        self._lines = lines

    def has_only_grown(self, cursor: Cursor) -> bool:
        return False

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        for line in self._lines:
            # One that was kept without its line gets a number that no line has, since ids can be made of it.
            yield line.get("line", -line["seq"]), line["record"]

    def position(self) -> Position | None:
        return None


def read_kept(spec: AgentSpec, scratch: Path, lines: list[Object]) -> list[Object]:
    """The messages and events that the agent's reader now makes of a run of `source_record` events."""
    first = lines[0]
    feed = KeptFeed(lines, scratch)
    reader = spec.reader(feed)
    reader.state |= {"time": first["timestamp"], **first.get("state", {})}
    items: list[Object] = []
    for item in reader.items(feed.records()):
        item.pop(BORROWED, None)
        if "role" not in item and item.get("line", 0) < 0:
            del item["line"]
        if not item.pop(ECHO, False):
            items.append(item)
    return items
