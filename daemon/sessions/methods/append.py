"""`session.append`: finding the session that a batch belongs in. `starter.py` makes a new one.

A fresh start takes three writes, under the key's lock: the old session is cleared, the new one is made with all that
passes to it, and the old one notes that. After a crash between them, the next append under the key does the rest.
"""

from functools import partial
from typing import cast, get_args

from msgspec.structs import replace

from ....protocol.errors import Conflict, NotFound
from ....protocol.methods.sessions import Append
from ....protocol.results.sessions import Appended, Effect, Status
from ....protocol.settings import Settings, check_request
from ....protocol.zones import local_zone
from ....state.log.messages import as_quiet
from ....state.sessions import fresh_starts, lifecycle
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
from ..batches import Request, Stored, add_messages, finish
from ..reader import SessionReader
from ..resends import Place, Resends
from ..starter import SessionStarter
from ..writer import SessionWriter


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
        self._starter = SessionStarter(catalog, reader, writer, config, admission, briefs)

    @handles(Append)
    async def append(self, params: Append, caller: Caller) -> Appended:
        check_request(params.settings, "lifecycle", "compaction")
        is_large_batch = is_large(params.messages)
        messages = await in_thread_if(is_large_batch, partial(normalize_batch, params.messages))
        request = Request(params, messages, params.client or caller.client, is_large_batch)

        is_quiet = params.wake is False
        stored = await (self._add_quietly(request) if is_quiet else self._add_on_a_guess(request))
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
            await self._starter.note_successor(previous_id)
        if not is_quiet:
            self._compactor.consider(session, messages[-1])
        status = cast("Status", session.status)
        return {"id": session.id, "seq": seq, "status": status, "effect": effect, "previous": previous_id}

    # Adding to a session

    async def _add_on_a_guess(self, request: Request) -> Stored | None:
        updated = await self._writer.update_on_a_guess(request.params.session, partial(self._rule, request, False))
        return updated.result if updated else None

    async def _add_quietly(self, request: Request) -> Stored:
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
        stored = await self._continue(session_id, replace(request, params=params, messages=messages))
        assert stored, "an id never changes hands"
        return stored

    async def _continue(self, session_id: str, request: Request, may_clear: bool = False) -> Stored | None:
        """Add to a session, or give None if it no longer has the key."""
        try:
            updated = await self._writer.update(session_id, partial(self._rule, request, may_clear), is_urgent=True)
        except NotFound:
            # Its log was removed. If it was named by its key, that is free now.
            if session_id == request.params.session:
                raise
            return None
        return updated.result

    async def _rule(self, request: Request, may_clear: bool, change: Change) -> Stored | None:
        """Add the messages that the session lacks, unless they belong in its successor."""
        params = request.params
        session = change.session
        if params.session not in (session.id, session.key):
            return None
        is_by_key = params.session != session.id
        earlier_ids = session.left_behind if is_by_key else ()
        if place := await self._resends.earlier_request(session, earlier_ids, params.once):
            return Stored(place)
        self._admission.check_is_ours(session)

        new, last_resent = await self._resends.sort(change.before, earlier_ids, request.messages)
        if last_resent and not new:
            configure(change, params.settings)
            return Stored(last_resent)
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
        await add_messages(self._admission, change, request, new, settings)
        is_woken = change.before.underlying_status != "active" and session.underlying_status == "active"
        return finish(change, params, "woken" if is_woken else "continued")

    def _settings_after(self, change: Change, params: Append) -> Settings:
        """A session's settings with those that the request gives, which are not stored if it starts afresh."""
        if params.settings:
            change = Change(change.session, change.now)
            configure(change, params.settings)
        return self._config.settings_of(change.session)

    # Starting a session

    async def _start(self, request: Request) -> Stored | None:
        """Start a session under the key, or give None if another request has done that first."""
        key = request.params.session
        async with self._writer.locks.key(key):
            return None if await self._reader.find(key) else await self._starter.create(request)

    async def _start_afresh(self, request: Request) -> Stored | None:
        """Clear the key's session and start the next. If another request has done that first, add to the next."""
        params = request.params
        if params.brief_of:
            # A request that is refused must not have cleared anything.
            source_id = await self._briefs.id_of(params.brief_of)
            request = replace(request, params=replace(params, brief_of=source_id))
        locks = self._writer.locks
        async with locks.key(params.session), locks.fresh_start(params.session):
            session_id = await self._reader.find(params.session)
            if session_id and (stored := await self._continue(session_id, request, may_clear=True)):
                return stored
            return None if await self._reader.find(params.session) else await self._starter.create(request)

    # Resends

    async def _effect_of_first_try(self, place: Place) -> Effect:
        history = self._reader.history(place.session)
        line = await self._reader.in_thread(lambda history: history.raw_line(place.seq), history)
        effect = (line or {}).get("_sd", {}).get("effect")
        return effect if effect in get_args(Effect) else "continued"


def _check_seq_is_of(session: Session, expected_seq: int | None) -> None:
    """Refuse a seq that the caller can only have from the session before a fresh start."""
    if expected_seq is not None and expected_seq > session.last_seq:
        raise Conflict(
            f"expected_seq: the key has started afresh as {session.id}, which has no seq {expected_seq};"
            " read it, and send again"
        )
