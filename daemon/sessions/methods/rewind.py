"""`session.rewind`."""

import asyncio
from itertools import islice, takewhile

from ...protocol import methods
from ...protocol.errors import Invalid
from ...protocol.jsontext import Object
from ...protocol.limits import PAGE_BYTES
from ...state import rewinding
from ...state.change import Change
from ...state.messages import Message, for_readers, seq_of
from ...state.pages import bounded
from ...storage.history import StoredHistory
from ..writing import check_is_current, check_is_ours, done_before
from .calls import Call, handles


@handles(methods.Rewind)
async def rewind(call: Call, params: methods.Rewind) -> Object:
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
