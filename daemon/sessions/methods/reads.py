"""Methods that read a log, a bounded page at a time."""

from contextlib import suppress

from ....protocol.errors import Invalid, NotFound
from ....protocol.jsontext import Object
from ....protocol.limits import MIB, PAGE_BYTES
from ....protocol.methods import events as events_methods
from ....protocol.methods import sessions as sessions_methods
from ....state.log.messages import Message, for_readers, is_message
from ....state.log.pages import bounded
from ....state.sessions.session import Session
from ....storage.log.history import StoredHistory
from ....storage.log.store import Damaged, Store
from ...rpc.handler import Call, handles

_LOG_PAGE_BYTES = 4 * MIB
_ON_EACH_SIDE = 3
_FEW, _FEW_BYTES = 200, 256 << 10


def _around(history: StoredHistory, seq: int, each_side: int) -> tuple[list[Message], bool]:
    if not 0 < seq <= history.session.last_seq:
        raise NotFound(f"around: {history.session.id} has seq 1 to {history.session.last_seq}")
    earlier, more = bounded(history.backward(seq - 1), PAGE_BYTES // 2, each_side)
    later, more_later = bounded(history.forward(seq), PAGE_BYTES // 2, each_side)
    return [*reversed(earlier), *history.pick([seq]), *later], more or more_later


@handles(sessions_methods.Read)
async def read(call: Call, params: sessions_methods.Read) -> Object:
    if params.last is not None and (params.after is not None or params.limit is not None):
        raise Invalid("last: give either this, or after and limit")
    if params.around is not None and (params.after is not None or params.last is not None):
        raise Invalid("around: give it with limit only")
    if params.before is not None and params.last is None:
        raise Invalid("before: give it with last")

    through = None if params.before is None else max(0, params.before - 1)

    def page(history: StoredHistory) -> Object:
        if params.around is not None:
            messages, more = _around(history, params.around, _ON_EACH_SIDE if params.limit is None else params.limit)
        elif params.last is None:
            messages, more = bounded(history.forward(params.after or 0), PAGE_BYTES, params.limit)
        else:
            messages, more = bounded(history.backward(through), PAGE_BYTES, params.last)
            messages, more = messages[::-1], more and len(messages) < params.last
        return {"messages": [for_readers(message) for message in messages], "more": more}

    if params.last is not None and params.last <= _FEW and through is None:
        session = await call.sessions.get(params.session)
        if (latest := _if_quick(call.sessions.store, session, params.last)) is not None:
            return {"messages": latest, "more": False}
    return await call.sessions.read(params.session, page)


def _if_quick(store: Store, session: Session, last: int) -> list[Message] | None:
    """The last messages, if they lie in so few bytes that reading them here takes less than changing threads."""
    if session.amended:
        return None
    found: list[Message] = []
    with suppress(Damaged):
        for line in store.read_end(session.id, session.last_seq, _FEW_BYTES):
            if len(found) == last:
                return found[::-1]
            if is_message(line) and not (session.abandoned and session.is_abandoned(line.get("seq", 0))):
                found.append(for_readers(line))
            elif line.get("seq") == 1:
                return found[::-1]
    return None


def _exported(history: StoredHistory, message: Object) -> Object:
    if message["seq"] in history.session.amended:
        message["_sd"] = message.get("_sd", {}) | {"original": history.raw_line(message["seq"])}
    return message | {"abandoned": True} if history.session.is_abandoned(message["seq"]) else message


@handles(sessions_methods.Log)
async def read_log(call: Call, params: sessions_methods.Log) -> Object:
    def page(history: StoredHistory) -> Object:
        lines, more = bounded(history.lines(params.after, params.through), _LOG_PAGE_BYTES)
        wanted = [
            _exported(history, line) if "role" in line else line
            for line in lines
            if params.only in (None, "messages" if "role" in line else "events")
        ]
        return {"lines": wanted, "after": lines[-1]["seq"] if lines else params.after, "more": more}

    return await call.sessions.read(params.session, page)


@handles(events_methods.Subscribe)
async def subscribe(call: Call, params: events_methods.Subscribe) -> Object:
    session_id = None if params.session is None else await call.sessions.id_of(params.session)
    call.services.subscriptions.add(call.connection, session_id, params.lines)
    return {"session": session_id}


@handles(events_methods.Unsubscribe)
async def unsubscribe(call: Call, _params: events_methods.Unsubscribe) -> Object:
    call.services.subscriptions.drop(call.connection)
    return {}
