"""Starting the session of a free key, with all that passes to it from the one before."""

import logging
from collections.abc import Sequence
from functools import partial

from ...protocol import times
from ...protocol.errors import NotFound, SessiondError
from ...state.log.messages import Message
from ...state.sessions import lifecycle, succession
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...state.sessions.settings import configure
from ...storage.sessions.catalog import Catalog
from ..records.briefs import Briefs
from ..runtime.config import LiveConfig
from ..runtime.threads import in_thread_if
from .admission import Admission
from .batches import Request, Stored, add_messages, finish, leading_system_messages
from .reader import SessionReader
from .resends import Resends
from .writer import SessionWriter, new_session_id

logger = logging.getLogger(__name__)


class SessionStarter:
    """What makes a key's next session out of an append."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        config: LiveConfig,
        admission: Admission,
        briefs: Briefs,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._config = config
        self._admission = admission
        self._briefs = briefs
        self._resends = Resends(catalog, reader)

    async def create(self, request: Request) -> Stored | None:
        """Make the session of a free key, whose lock is held. Give None if its predecessor was deleted meanwhile."""
        params = request.params
        cleared = await self._catalog.last_cleared(params.session)
        previous = succession.predecessor(cleared)
        earlier_ids = succession.left_behind(previous)
        if cleared and (place := await self._resends.earlier_request(cleared, earlier_ids, params.once)):
            return Stored(place)
        new, last_resent = await self._resends.sort(None, earlier_ids, request.messages)
        if last_resent and not new:
            return Stored(last_resent)

        change = Change(Session(new_session_id()), times.now())
        succession.begin(change, params.session, cleared)
        configure(change, params.settings)
        source_id = await self._briefs.id_of(params.brief_of) if params.brief_of else None
        try:
            await self._pass_on_system_messages(change, previous, leading_system_messages(new))
            brief = await self._briefs.inherit(change, source_id, previous)
        except NotFound:
            if previous and not await self._catalog.get(previous.id):
                return None
            raise
        await add_messages(self._admission, change, request, new, self._config.settings_of(change.session), brief)
        stored = finish(change, params, "reset" if earlier_ids else "new")
        await self._writer.create(change)
        return stored

    async def _pass_on_system_messages(
        self, change: Change, previous: Session | None, brought: Sequence[Message]
    ) -> None:
        if previous is None:
            return

        def admit(messages: list[Message]) -> None:
            for message in messages:
                lifecycle.admit(change, message, change.now)

        passed_on = await self._reader.read(previous.id, partial(succession.system_messages, brought=brought))
        await in_thread_if(bool(passed_on), partial(admit, passed_on))

    async def note_successor(self, previous_id: str) -> None:
        """The messages are stored by now, so the append succeeds whatever becomes of this."""
        try:
            await self._writer.update(previous_id, succession.note_successor)
        except NotFound:
            pass
        except (SessiondError, OSError) as error:
            logger.error("cannot record that %s has a successor: %s", previous_id, error)
