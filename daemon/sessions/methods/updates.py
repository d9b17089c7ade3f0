"""The methods that change a session without adding to its conversation."""

from collections.abc import Callable
from functools import partial

from ....protocol.errors import Invalid, NotFound
from ....protocol.methods.records import Complete, Interrupt
from ....protocol.methods.sessions import Archive, Clear, Configure, Pin, Restore, Title
from ....protocol.results.sessions import Entry, OwnSettings
from ....protocol.settings import check_request
from ....state.log import events
from ....state.sessions import lifecycle
from ....state.sessions.change import Change
from ....state.sessions.session import Session
from ....state.sessions.settings import configure
from ....state.sessions.titles import one_line
from ....state.tokens.counter import ROUGH
from ....storage.sessions.catalog import Catalog
from ...compaction.compactor import Compactor
from ...rpc.handler import Caller, handles
from ..reader import SessionReader
from ..writer import SessionWriter

# Most compactions end within this, and then the reply can say `archived`.
_COMPACTION_TIMEOUT_SECONDS = 2


class UpdateMethods:
    """The handlers that change a session's state, title, pins and settings."""

    def __init__(self, catalog: Catalog, reader: SessionReader, writer: SessionWriter, compactor: Compactor) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._compactor = compactor

    @handles(Archive)
    async def archive(self, params: Archive, caller: Caller) -> Entry:
        return await self._archive_by(params.session, partial(lifecycle.archive, reason="archive"))

    @handles(Clear)
    async def clear(self, params: Clear, caller: Caller) -> Entry:
        return await self._archive_by(params.session, lifecycle.clear)

    @handles(Complete)
    async def complete(self, params: Complete, caller: Caller) -> Entry:
        return await self._archive_by(params.session, partial(lifecycle.complete, note=params.note))

    @handles(Interrupt)
    async def interrupt(self, params: Interrupt, caller: Caller) -> Entry:
        session = await self._update(params.session, partial(lifecycle.interrupt, note=params.note))
        return self._reader.entry(session)

    @handles(Restore)
    async def restore(self, params: Restore, caller: Caller) -> Entry:
        session = await restore_session(self._catalog, self._writer, await self._reader.get(params.session))
        return self._reader.entry(session)

    @handles(Title)
    async def title(self, params: Title, caller: Caller) -> Entry:
        title = one_line(params.title)
        if not title:
            raise Invalid("title: it is blank")
        session = await self._writer.record(await self._reader.id_of(params.session), events.Titled(title))
        return self._reader.entry(session)

    @handles(Pin)
    async def pin(self, params: Pin, caller: Caller) -> Entry:
        if params.seq is None:
            session = await self._pin_session(params.session, params.pinned)
        else:
            session = await self._pin_message(params.session, params.seq, params.pinned)
        return self._reader.entry(session)

    @handles(Configure)
    async def configure(self, params: Configure, caller: Caller) -> OwnSettings:
        check_request(params.settings, "lifecycle", "compaction")
        session = await self._update(params.session, lambda change: configure(change, params.settings))
        return {"settings": session.settings}

    async def _update(self, name: str, rule: Callable[[Change], None]) -> Session:
        updated = await self._writer.update(await self._reader.id_of(name), rule)
        return updated.session

    async def _archive_by(self, name: str, rule: Callable[[Change], None]) -> Entry:
        """Apply a rule that archives. During a compaction that happens at its end, which is waited for a little."""
        session = await self._update(name, rule)
        if session.status == "compacting":
            await self._compactor.wait(session.id, _COMPACTION_TIMEOUT_SECONDS)
            session = await self._reader.get(session.id)
        return self._reader.entry(session)

    async def _pin_session(self, name: str, pinned: bool) -> Session:
        def rule(change: Change) -> None:
            if change.session.pinned != pinned:
                change.record(events.Pinned(pinned))

        return await self._update(name, rule)

    async def _pin_message(self, name: str, seq: int, pinned: bool) -> Session:
        message = await self._reader.read(name, lambda history: next(history.pick([seq]), None))
        if message is None:
            raise NotFound(f"seq: there is no message at {seq}")
        event = events.MessagePinned(seq, pinned, ROUGH.message(message))

        def rule(change: Change) -> None:
            anchor = change.session.anchors.at(seq)
            # A system message is an anchor already, but only a pin keeps a later version from replacing it.
            has_effect = (anchor is None or anchor.is_system) if pinned else anchor is not None
            if has_effect:
                change.record(event)

        return await self._update(name, rule)


async def restore_session(catalog: Catalog, writer: SessionWriter, session: Session) -> Session:
    """Make a session active. A cleared one gets its key back if that is free."""
    key = session.former_key

    async def rule(change: Change) -> None:
        lifecycle.restore(change)
        if key and change.session.key is None and not await catalog.nowait.is_key_taken(key):
            change.record(events.Keyed(key))

    async with writer.locks.key(key or session.id):
        updated = await writer.update(session.id, rule)
    return updated.session
