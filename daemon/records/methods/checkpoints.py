"""Methods about work that is under way, broken off or picked up."""

from collections.abc import Iterator
from functools import partial

from ....protocol.errors import TooLarge
from ....protocol.jsontext import Object, dumps
from ....protocol.limits import MIB, PAGE_BYTES
from ....protocol.methods import records as records_methods
from ....state.log import events
from ....state.log.pages import bounded
from ....state.log.spans import spans_of
from ....state.records import brief as briefing
from ....state.sessions import lifecycle
from ....state.sessions.history import History
from ....state.tokens.counter import ESTIMATE
from ....storage.log.history import StoredHistory
from ....storage.records import Wanted
from ...rpc.handler import Call, handles
from ...sessions.methods.updates import change_session, shelve
from ..items import new_item_id, page_of
from . import assemblies
from .delegations import delegations
from .records import OPEN, record_in

_FIELDS = ("task", "last_tool", "state")
_LISTED = 200
_LARGEST_BRIEF = 1_000_000


def _checkpoints(history: History) -> Iterator[Object]:
    seq = history.session.checkpoint_seq
    while (line := history.raw_line(seq)) and line.get("type") == "checkpoint":
        yield {"seq": seq, "at": line["timestamp"]} | {name: line.get(name) for name in _FIELDS}
        seq = min(line.get("previous", 0), seq - 1)


@handles(records_methods.SaveCheckpoint)
async def save_checkpoint(call: Call, params: records_methods.SaveCheckpoint) -> Object:
    if len(dumps(params.state)) > MIB:
        raise TooLarge("state: a checkpoint may hold 1 MiB; keep what is large in a file, and name that")
    async with call.sessions.changing(await call.sessions.id_of(params.session)) as change:
        history = StoredHistory(call.sessions.store, change.before)
        last = await call.sessions.off_loop(lambda history: next(_checkpoints(history), None), history)
        if last is None or dumps([last[name] for name in _FIELDS]) != dumps(
            [params.task, params.last_tool, params.state]
        ):
            change.record(
                events.Checkpointed(params.task, params.last_tool, params.state, change.session.checkpoint_seq)
            )
    return {"seq": change.session.checkpoint_seq}


@handles(records_methods.ListCheckpoints)
async def list_checkpoints(call: Call, params: records_methods.ListCheckpoints) -> Object:
    found = await call.sessions.read(
        params.session, lambda history: bounded(_checkpoints(history), PAGE_BYTES, params.limit)
    )
    return {"checkpoints": found[0]}


@handles(records_methods.Interrupt)
async def interrupt(call: Call, params: records_methods.Interrupt) -> Object:
    return (await change_session(call, params.session, partial(lifecycle.interrupt, note=params.note))).entry()


@handles(records_methods.Complete)
async def complete(call: Call, params: records_methods.Complete) -> Object:
    return await shelve(call, params.session, partial(lifecycle.complete, note=params.note))


@handles(records_methods.Attach)
async def attach(call: Call, params: records_methods.Attach) -> Object:
    await call.sessions.find(params.session)
    call.connection.attached.add(params.session)
    return {}


@handles(records_methods.Detach)
async def detach(call: Call, params: records_methods.Detach) -> Object:
    meant = await call.sessions.find(params.session)
    for name in list(call.connection.attached):
        if name == params.session or (meant and await call.sessions.find(name) == meant):
            call.connection.attached.discard(name)
    return {}


async def briefed_id(call: Call, name: str) -> str:
    if await call.sessions.find(name) is None and (cleared := call.sessions.catalog.last_holder(name)):
        return cleared[0].id
    return await call.sessions.id_of(name)


async def brief_of(call: Call, session_id: str, budget: int) -> briefing.Brief:
    def write(history: StoredHistory) -> briefing.Brief:
        summarize = partial(call.services.summaries.extracted, history, history.session.last_turn_seq + 1)
        return briefing.write(history, min(budget, _LARGEST_BRIEF), summarize)

    return await call.sessions.read(session_id, write)


@handles(records_methods.Brief)
async def brief(call: Call, params: records_methods.Brief) -> Object:
    session_id = await briefed_id(call, params.session)
    written = await brief_of(call, session_id, params.budget)
    tokens = ESTIMATE.text(written.text)
    answer: Object = {
        "text": written.text,
        "tokens": tokens,
        "session": (await call.sessions.get(session_id)).entry(),
        "summary": written.summary,
        "checkpoint": await call.sessions.read(session_id, lambda history: next(_checkpoints(history), None)),
        "delegations": (await delegations(call, session_id, None, _LISTED))[0],
    }
    for name, kind, statuses in (("decisions", "record", [None]), ("tasks", "task", OPEN), ("flags", "flag", OPEN)):
        answer[name] = (await page_of(call, Wanted([kind], session_id, statuses), None, _LISTED, record_in))[0]
    if not params.record:
        return answer
    event = events.Assembled(
        new_item_id("assembly"),
        "brief",
        params.budget,
        tokens,
        spans_of(written.seqs),
        summarized=bool(written.summary),
    )
    return answer | await assemblies.record(call, session_id, event)
