"""`session.append`.

A fresh start takes three writes, under the key's lock: the old session is cleared, the new one is made with all that
passes to it, and the old one notes that. After a crash between them, the next append under the key does the rest.
"""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple, cast, get_args

from msgspec.structs import replace

from ....protocol import times
from ....protocol.errors import Conflict, NotFound, SessiondError
from ....protocol.methods.sessions import Append
from ....protocol.results.sessions import Appended, Effect, Status
from ....protocol.settings import Settings, check_request
from ....protocol.zones import local_zone
from ....state.log.messages import Message, as_quiet
from ....state.sessions import fresh_starts, lifecycle, succession
from ....state.sessions.change import Change
from ....state.sessions.session import Session
from ....state.sessions.settings import configure
from ....storage.sessions.catalog import Catalog
from ...compaction.compactor import Compactor
from ...records.briefs import Briefs
from ...rpc.handler import Caller, handles
from ...runtime.config import LiveConfig
from ...runtime.threads import in_thread_if
from ..admission import Admission, check_expected_seq, is_large, normalize_batch
from ..reader import SessionReader
from ..resends import Place, Resends
from ..writer import SessionWriter, new_session_id

logger = logging.getLogger(__name__)


class _Request(NamedTuple):
    """An append, with its messages in the log's shape."""

    params: Append
    messages: list[Message]
    client: str
    is_large: bool


class _Stored(NamedTuple):
    """Where the last of an append's messages is, and what the append did. For a resend, only the log says what."""

    place: Place
    effect: Effect | None = None


class _FreshStartDue(Exception):
    """The session is to be cleared, which needs the key's lock. That cannot be taken after the session's."""


class AppendMethod:
    """The handler of `session.append`."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        config: LiveConfig,
        admission: Admission,
        briefs: Briefs,
        compactor: Compactor,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._config = config
        self._admission = admission
        self._briefs = briefs
        self._compactor = compactor
        self._resends = Resends(catalog, reader)

    @handles(Append)
    async def append(self, params: Append, caller: Caller) -> Appended:
        check_request(params.settings, "lifecycle", "compaction")
        is_large_batch = is_large(params.messages)
        messages = await in_thread_if(is_large_batch, partial(normalize_batch, params.messages))
        request = _Request(params, messages, params.client or caller.client, is_large_batch)

        is_quiet = params.wake is False
        stored = await self._add_quietly(request) if is_quiet else None
        # A key can change hands while a request waits for its turn. Then it is looked up again.
        while stored is None:
            session_id = await self._reader.find(params.session)
            try:
                stored = await (self._continue(session_id, request) if session_id else self._start(request))
            except _FreshStartDue:
                stored = await self._start_afresh(request)

        session, seq = stored.place
        effect = stored.effect or await self._effect_of_first_try(stored.place)
        previous_id = session.previous_id if effect in ("new", "reset") else None
        if previous_id:
            await self._note_successor(previous_id)
        if not is_quiet:
            self._compactor.consider(session, messages[-1])
        status = cast("Status", session.status)
        return {"id": session.id, "seq": seq, "status": status, "effect": effect, "previous": previous_id}

    # Adding to a session

    async def _add_quietly(self, request: _Request) -> _Stored:
        """Add to the session that has the name, or that last had it as its key. None is woken, reset or started."""
        name = request.params.session
        session_id = await self._reader.find(name)
        if session_id is None:
            cleared = await self._catalog.last_cleared(name)
            if cleared is None:
                raise await self._reader.not_found(name)
            session_id = cleared.id
        params = replace(request.params, session=session_id)
        messages = await in_thread_if(request.is_large, lambda: list(map(as_quiet, request.messages)))
        stored = await self._continue(session_id, request._replace(params=params, messages=messages))
        assert stored, "an id never changes hands"
        return stored

    async def _continue(self, session_id: str, request: _Request, may_clear: bool = False) -> _Stored | None:
        """Add to a session, or give None if it no longer has the key."""
        try:
            updated = await self._writer.update(session_id, partial(self._rule, request, may_clear), is_urgent=True)
        except NotFound:
            # Its log was removed. If it was named by its key, that is free now.
            if session_id == request.params.session:
                raise
            return None
        return updated.result

    async def _rule(self, request: _Request, may_clear: bool, change: Change) -> _Stored | None:
        """Add the messages that the session lacks, unless they belong in its successor."""
        params = request.params
        session = change.session
        if params.session not in (session.id, session.key):
            return None
        is_by_key = params.session != session.id
        earlier_ids = session.left_behind if is_by_key else ()
        if place := await self._resends.earlier_request(session, earlier_ids, params.once):
            return _Stored(place)
        self._admission.check_is_ours(session)

        new, last_resent = await self._resends.sort(change.before, earlier_ids, request.messages)
        if last_resent and not new:
            configure(change, params.settings)
            return _Stored(last_resent)
        check_expected_seq(session, params.expected_seq)
        if earlier_ids:
            _check_seq_is_of(session, params.expected_seq)

        settings = self._settings_after(change, params)
        due_setting = fresh_starts.due_setting(session, settings, change.now, local_zone) if is_by_key else None
        if due_setting and fresh_starts.begins_turn(new):
            if not may_clear:
                raise _FreshStartDue
            lifecycle.clear(change, by=due_setting)
            return None
        if due_setting and fresh_starts.has_only_system_messages(new):
            # They will pass to the next session. To wake this one would call off `after_archive`.
            new = list(map(as_quiet, new))

        configure(change, params.settings)
        await self._add_messages(change, request, new, settings)
        is_woken = change.before.underlying_status != "active" and session.underlying_status == "active"
        return _finish(change, params, "woken" if is_woken else "continued")

    def _settings_after(self, change: Change, params: Append) -> Settings:
        """A session's settings with those that the request gives, which are not stored if it starts afresh."""
        if params.settings:
            change = Change(change.session, change.now)
            configure(change, params.settings)
        return self._config.settings_of(change.session)

    async def _add_messages(
        self,
        change: Change,
        request: _Request,
        messages: list[Message],
        settings: Settings,
        brief: Message | None = None,
    ) -> None:
        marked = await self._admission.with_provenance(messages, change.session, request.client, settings)
        if brief:
            # A system message is the session's prompt only if nothing was said before it.
            marked.insert(len(_leading_system_messages(marked)), brief)

        def admit() -> None:
            for message in marked:
                lifecycle.admit(change, message, change.now)

        await in_thread_if(request.is_large, admit)

    # Starting a session

    async def _start(self, request: _Request) -> _Stored | None:
        """Start a session under the key, or give None if another request has done that first."""
        key = request.params.session
        async with self._writer.locks.key(key):
            return None if await self._reader.find(key) else await self._create(request)

    async def _start_afresh(self, request: _Request) -> _Stored | None:
        """Clear the key's session and start the next. If another request has done that first, add to the next."""
        params = request.params
        if params.brief_of:
            # A request that is refused must not have cleared anything.
            source_id = await self._briefs.id_of(params.brief_of)
            request = request._replace(params=replace(params, brief_of=source_id))
        locks = self._writer.locks
        async with locks.key(params.session), locks.fresh_start(params.session):
            session_id = await self._reader.find(params.session)
            if session_id and (stored := await self._continue(session_id, request, may_clear=True)):
                return stored
            return None if await self._reader.find(params.session) else await self._create(request)

    async def _create(self, request: _Request) -> _Stored | None:
        """Make the session of a free key, whose lock is held. Give None if its predecessor was deleted meanwhile."""
        params = request.params
        cleared = await self._catalog.last_cleared(params.session)
        previous = succession.predecessor(cleared)
        earlier_ids = succession.left_behind(previous)
        if cleared and (place := await self._resends.earlier_request(cleared, earlier_ids, params.once)):
            return _Stored(place)
        new, last_resent = await self._resends.sort(None, earlier_ids, request.messages)
        if last_resent and not new:
            return _Stored(last_resent)

        change = Change(Session(new_session_id()), times.now())
        succession.begin(change, params.session, cleared)
        configure(change, params.settings)
        source_id = await self._briefs.id_of(params.brief_of) if params.brief_of else None
        try:
            await self._pass_on_system_messages(change, previous, _leading_system_messages(new))
            brief = await self._briefs.inherit(change, source_id, previous)
        except NotFound:
            if previous and not await self._catalog.get(previous.id):
                return None
            raise
        await self._add_messages(change, request, new, self._config.settings_of(change.session), brief)
        stored = _finish(change, params, "reset" if earlier_ids else "new")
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

    async def _note_successor(self, previous_id: str) -> None:
        """The messages are stored by now, so the append succeeds whatever becomes of this."""
        try:
            await self._writer.update(previous_id, succession.note_successor)
        except NotFound:
            pass
        except (SessiondError, OSError) as error:
            logger.error("cannot record that %s has a successor: %s", previous_id, error)

    # Resends

    async def _effect_of_first_try(self, place: Place) -> Effect:
        history = self._reader.history(place.session)
        line = await self._reader.in_thread(lambda history: history.raw_line(place.seq), history)
        effect = (line or {}).get("_sd", {}).get("effect")
        return effect if effect in get_args(Effect) else "continued"


def _finish(change: Change, params: Append, effect: Effect) -> _Stored:
    """Mark the batch with what a resend needs in order to get the same reply."""
    change.set_idempotency_key(params.once)
    if effect != "continued":
        change.mark_last_line(effect=effect)
    return _Stored(Place(change.session, change.session.last_turn_seq), effect)


def _leading_system_messages(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda message: message["role"] == "system", messages))


def _check_seq_is_of(session: Session, expected_seq: int | None) -> None:
    """Refuse a seq that the caller can only have from the session before a fresh start."""
    if expected_seq is not None and expected_seq > session.last_seq:
        raise Conflict(
            f"expected_seq: the key has started afresh as {session.id}, which has no seq {expected_seq};"
            " read it, and send again"
        )
