"""Methods that change a session without adding to its conversation."""

from collections.abc import Callable

from ....protocol.errors import Invalid, NotFound
from ....protocol.jsontext import Object
from ....protocol.methods import sessions as sessions_methods
from ....protocol.settings import check_request
from ....state.log import events
from ....state.sessions import lifecycle, settings
from ....state.sessions.change import Change
from ....state.sessions.session import Session
from ....state.sessions.titles import one_line
from ....state.tokens.counter import ESTIMATE
from ...rpc.handler import Call, handles

# Most compactions end within this, and then the reply can say `archived`.
_COMPACTION_PATIENCE_SECONDS = 2


async def change_session(call: Call, name: str, rule: Callable[[Change], None]) -> Session:
    async with call.sessions.changing(await call.sessions.id_of(name)) as change:
        rule(change)
    return change.session


async def shelve(call: Call, name: str, rule: Callable[[Change], None]) -> Object:
    session = await change_session(call, name, rule)
    if session.status == "compacting":
        await call.services.compactor.wait(session.id, _COMPACTION_PATIENCE_SECONDS)
        session = await call.sessions.get(session.id)
    return session.entry()


@handles(sessions_methods.Archive)
async def archive(call: Call, params: sessions_methods.Archive) -> Object:
    return await shelve(call, params.session, lambda change: lifecycle.archive(change, "archive"))


@handles(sessions_methods.Clear)
async def clear(call: Call, params: sessions_methods.Clear) -> Object:
    return await shelve(call, params.session, lifecycle.clear)


@handles(sessions_methods.Restore)
async def restore(call: Call, params: sessions_methods.Restore) -> Object:
    session = await call.sessions.get(params.session)
    key = session.former_key

    def rule(change: Change) -> None:
        lifecycle.restore(change)
        if key and change.session.key is None and call.sessions.key_is_free(key):
            change.record(events.Keyed(key))

    async with call.sessions.key_lock(key or session.id):
        return (await change_session(call, session.id, rule)).entry()


@handles(sessions_methods.Title)
async def title(call: Call, params: sessions_methods.Title) -> Object:
    if not (line := one_line(params.title)):
        raise Invalid("title: it is blank")
    return (await change_session(call, params.session, lambda change: change.record(events.Titled(line)))).entry()


@handles(sessions_methods.Pin)
async def pin(call: Call, params: sessions_methods.Pin) -> Object:
    event: events.Event = events.Pinned(params.pinned)
    if (seq := params.seq) is not None:
        message = await call.sessions.read(params.session, lambda history: next(history.pick([seq]), None))
        if message is None:
            raise NotFound(f"seq: there is no message at {seq}")
        event = events.MessagePinned(seq, params.pinned, ESTIMATE.message(message))

    def rule(change: Change) -> None:
        session = change.session
        is_pinned = session.pinned if seq is None else any(anchor.seq == seq for anchor in session.anchors)
        if is_pinned != params.pinned:
            change.record(event)

    return (await change_session(call, params.session, rule)).entry()


@handles(sessions_methods.Configure)
async def configure(call: Call, params: sessions_methods.Configure) -> Object:
    check_request(params.settings, "lifecycle", "compaction")
    session = await change_session(call, params.session, lambda change: settings.configure(change, params.settings))
    return {"settings": session.settings}
