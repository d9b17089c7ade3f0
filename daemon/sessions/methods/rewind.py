"""`session.rewind`."""

import asyncio
from itertools import islice, takewhile

from ....protocol.errors import Invalid
from ....protocol.jsontext import Object
from ....protocol.limits import PAGE_BYTES
from ....protocol.methods import sessions as sessions_methods
from ....state.log.messages import Message, for_readers, seq_of
from ....state.log.pages import bounded
from ....state.sessions import rewind as rewinding
from ....state.sessions.change import Change
from ....storage.log.history import StoredHistory
from ...rpc.handler import Call, handles
from ..admission import check_is_current, check_is_ours, done_before


@handles(sessions_methods.Rewind)
async def rewind(call: Call, params: sessions_methods.Rewind) -> Object:
    if [params.last, params.after, params.keep].count(None) != 2:
        raise Invalid("last: give one of last, after and keep")

    def last(history: StoredHistory) -> list[Message]:
        return bounded(islice(history.backward(), params.last or 0), PAGE_BYTES)[0][::-1]

    def rule(change: Change, history: StoredHistory) -> list[Message]:
        if params.keep is not None:
            rewinding.keep_only(change, history.lines(), params.keep)
        else:
            latest = takewhile(lambda message: seq_of(message) > (params.after or 0), history.backward())
            rewinding.take_back(change, islice(latest, params.last))
        change.sign(params.once)
        return last(history)

    async with call.sessions.changing(await call.sessions.id_of(params.session)) as change:
        history = StoredHistory(call.sessions.store, change.before)
        if seq := done_before(call.sessions, change.session.id, params.once):
            messages = await asyncio.to_thread(lambda: last(history.as_of(seq - 1)))
        else:
            check_is_ours(call.services, change.session)
            check_is_current(change.session, params.expected_seq)
            messages = await asyncio.to_thread(rule, change, history)
    return {
        "id": change.session.id,
        "seq": seq or change.session.last_turn_seq,
        "messages": list(map(for_readers, messages)),
    }
