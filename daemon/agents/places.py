"""Opening the feeds that a session's cursors name."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

from ...protocol.locations import make_private_folder
from ...state.log.events import Cursor
from ...storage.agents.feeds import LOG_PLACE_PREFIX, Feed, LogFeed
from ...storage.agents.registry import open_feeds
from ...storage.imports.report import Report
from ...storage.imports.source import Source
from ...storage.log.history import StoredHistory
from ..runtime.threads import enter_in_thread


def growing_source(path: Path, scratch: Path) -> Source:
    """A file that its agent may be writing."""
    make_private_folder(scratch)
    return Source(path, Report(), scratch, is_growing=True)


def file_at(place: str) -> Path | None:
    """The file that has a place, if it is still there. A place in a database is its path, `#` and a name."""
    database, _, _ = place.rpartition("#")
    return next((Path(path) for path in (place, database) if os.path.isabs(path) and os.path.isfile(path)), None)


def log_feed(history: StoredHistory, since: int, through: int, scratch: Path) -> LogFeed:
    """The feed of the agent's records that a session's own log has."""
    session = history.session
    native_id = session.source.id if session.source else session.id
    # There is no file, and so none beside it.
    source = growing_source(Path(os.devnull, f"{native_id}.jsonl"), scratch)
    return LogFeed(source, history, since, through)


class Places(AsyncExitStack):
    """The feeds that are open while the block runs. A database is opened once, for however many conversations."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._scratch = scratch
        self._feeds_by_file: dict[Path, dict[str, Feed]] = {}

    async def feed_at(self, place: str) -> Feed | None:
        """The feed of a file, or of a conversation in a database. None if it is gone."""
        path = file_at(place)
        if path is None:
            return None
        if path not in self._feeds_by_file:
            opening = enter_in_thread(open_feeds(growing_source(path, self._scratch)))
            self._feeds_by_file[path] = {feed.place: feed for feed in await self.enter_async_context(opening)}
        return self._feeds_by_file[path].get(place)

    async def feeds_at(self, cursors: dict[str, Cursor], history: StoredHistory) -> dict[str, Feed]:
        """By place, and in the same order: the feeds that are left of a session's cursors."""
        feeds: dict[str, Feed] = {}
        for place, cursor in cursors.items():
            since = place.removeprefix(LOG_PLACE_PREFIX)
            if since.isdecimal() and cursor.stamp.isdecimal():
                feeds[place] = log_feed(history, int(since), int(cursor.stamp), self._scratch)
            elif feed := await self.feed_at(place):
                feeds[place] = feed
        return feeds
