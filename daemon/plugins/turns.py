"""`plugin.sync`."""

import asyncio
from pathlib import Path

from ...protocol.errors import Unavailable
from ...protocol.methods.plugins import SyncConversation
from ...protocol.results.plugins import Synced
from ...state import plugins
from ...state.sessions.change import Change
from ...state.sessions.resets import since_reset
from ...state.sessions.session import Session
from ...storage.agents.feeds import Feed, place_of
from ...storage.agents.registry import SPECS
from ...storage.imports.report import Unreadable
from ...storage.sessions.catalog import Catalog
from ..agents.places import Places
from ..agents.sync import TranscriptSync
from ..compaction.compactor import Compactor
from ..rpc.handler import Caller, handles
from ..rpc.parameters import absolute_path
from ..runtime.config import LiveConfig
from ..sessions.admission import seq_of_earlier_request
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter


class TurnMethod:
    """The handler of `plugin.sync`.

    The messages are read from the agent's own database, by the path that following takes. So they are converted in one
    place and stored once, and whatever was missed while the daemon was away comes with the next turn.
    """

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        config: LiveConfig,
        sync: TranscriptSync,
        compactor: Compactor,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._config = config
        self._sync = sync
        self._compactor = compactor

    @handles(SyncConversation)
    async def sync(self, params: SyncConversation, caller: Caller) -> Synced:
        database = absolute_path("database", params.database)
        try:
            async with self._sync.places() as places:
                session, added = await self._take_in(places, Path(database), params)
        except Unreadable as error:
            raise Unavailable(f"{database}: {error}") from None
        if session is None or params.turn is None:
            return {"session": session.id if session else None, "added": added, "is_duplicate": False}
        is_new = await self._note_turn(session.id, params.turn)
        if is_new and params.budget:
            await self._compact_if_due(session.id, params.budget)
        return {"session": session.id, "added": added, "is_duplicate": not is_new}

    async def _take_in(self, places: Places, database: Path, params: SyncConversation) -> tuple[Session | None, int]:
        """The conversation's session, and how many messages it has gained."""
        spec = SPECS[params.agent]
        source_id = spec.source_id(spec.unique_id(params.conversation, database))
        known = await self._catalog.sources.with_source(source_id)
        feed = await _live_feed(places, database, params.conversation, known)
        if feed is None and (archive := await asyncio.to_thread(spec.archive_of, params.conversation, database)):
            feed = await places.feed_at(place_of(archive))
        if feed is None:
            return None, 0
        for session in known:
            if any((cursor.place, cursor.stamp) == (feed.place, feed.stamp) for cursor in session.cursors):
                return session, 0
        outcome = await self._sync.follow(feed)
        return (outcome.session, outcome.added) if outcome else (None, 0)

    async def _note_turn(self, session_id: str, key: str) -> bool:
        """Save a checkpoint for a finished turn. False if this turn has one."""

        async def rule(change: Change) -> bool:
            if await seq_of_earlier_request(self._catalog.nowait, session_id, key) is not None:
                return False
            history = self._reader.history(since_reset(change.before))
            change.record(await self._reader.in_thread(plugins.checkpoint_at_commit, history))
            change.set_idempotency_key(key)
            return True

        return (await self._writer.update(session_id, rule)).result

    async def _compact_if_due(self, session_id: str, budget: int) -> None:
        session = await self._reader.get(session_id)
        latest = await self._reader.read(session_id, lambda history: next(history.backward(), None))
        if latest:
            window = plugins.window_of(session, self._config.policy, budget)
            self._compactor.consider(session, latest, {"context_window": window})


async def _live_feed(places: Places, database: Path, conversation: str, known: list[Session]) -> Feed | None:
    """The conversation in this database, or in one that it was read from before."""
    # A plugin is told where the database is only once a turn has ended. Until then, it guesses.
    earlier_places = [cursor.place for session in known for cursor in reversed(session.cursors)]
    for place in (f"{place_of(database)}#{conversation}", *earlier_places):
        if place.endswith(f"#{conversation}") and (feed := await places.feed_at(place)):
            return feed
    return None
