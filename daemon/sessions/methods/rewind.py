"""`session.rewind`."""

import asyncio
from functools import partial
from itertools import islice, takewhile

from ....protocol.errors import Invalid
from ....protocol.limits import PAGE_BYTES
from ....protocol.methods.sessions import Rewind
from ....protocol.results.sessions import Line, Rewound
from ....state.log.messages import as_lines, seq_of
from ....state.log.pages import take_page
from ....state.sessions import rewind
from ....state.sessions.change import Change
from ....storage.log.history import StoredHistory
from ....storage.sessions.catalog import Catalog
from ...rpc.handler import Caller, handles
from ..admission import Admission, check_expected_seq, seq_of_earlier_request
from ..reader import SessionReader
from ..writer import SessionWriter


class RewindMethod:
    """The handler of `session.rewind`."""

    def __init__(self, catalog: Catalog, reader: SessionReader, writer: SessionWriter, admission: Admission) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._admission = admission

    @handles(Rewind)
    async def rewind(self, params: Rewind, caller: Caller) -> Rewound:
        given = [value for value in (params.last, params.after, params.keep) if value is not None]
        if len(given) != 1:
            raise Invalid("last: give one of last, after and keep")
        updated = await self._writer.update(await self._reader.id_of(params.session), partial(self._rule, params))
        return updated.result

    async def _rule(self, params: Rewind, change: Change) -> Rewound:
        session = change.session
        history = self._reader.history(change.before)
        if seq := await seq_of_earlier_request(self._catalog.nowait, session.id, params.once):
            # Give the same answer as then.
            history = await asyncio.to_thread(history.as_of, seq - 1)
        else:
            self._admission.check_is_ours(session)
            check_expected_seq(session, params.expected_seq)
            await asyncio.to_thread(_record_rewind, change, history, params)
            seq = session.last_turn_seq
        taken_back = await asyncio.to_thread(_last_messages, history, params.last) if params.last else []
        return {"id": session.id, "seq": seq, "messages": taken_back}


def _record_rewind(change: Change, history: StoredHistory, params: Rewind) -> None:
    if params.keep is not None:
        rewind.keep_only(change, history.lines(), params.keep)
    else:
        latest_first = takewhile(lambda message: seq_of(message) > (params.after or 0), history.backward())
        rewind.take_back(change, islice(latest_first, params.last), history.backward)
    change.set_idempotency_key(params.once)


def _last_messages(history: StoredHistory, count: int) -> list[Line]:
    """As many of them as fit a page, oldest first."""
    latest_first, _ = take_page(islice(history.backward(), count), PAGE_BYTES)
    return as_lines(reversed(latest_first))
