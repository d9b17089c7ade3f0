"""Methods about work that is under way, broken off or picked up."""

from collections.abc import Iterator
from functools import partial

from ...protocol import continuity
from ...protocol.errors import TooLarge
from ...protocol.jsontext import Object, dumps
from ...protocol.limits import MIB, PAGE_BYTES
from ...state import briefing, events, lifecycle
from ...state.assembling import spans_of
from ...state.history import History
from ...state.pages import bounded
from ...state.tokens import ESTIMATE
from ...storage.history import StoredHistory
from ...storage.ledger import Wanted
from . import assemblies
from .calls import Call, handles
from .delegating import delegations
from .ledger import new_item_id, page_of
from .managing import change_session, shelve
from .records import OPEN, record_in

_FIELDS = ("task", "last_tool", "state")
_LISTED = 200
_LARGEST_BRIEF = 1_000_000


def _checkpoints(history: History) -> Iterator[Object]:
    seq = history.session.checkpoint_seq
    while (line := history.raw_line(seq)) and line.get("type") == "checkpoint":
        yield {"seq": seq, "at": line["timestamp"]} | {name: line.get(name) for name in _FIELDS}
        seq = min(line.get("previous", 0), seq - 1)


@handles(continuity.SaveCheckpoint)
async def save_checkpoint(call: Call, params: continuity.SaveCheckpoint) -> Object:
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


@handles(continuity.ListCheckpoints)
async def list_checkpoints(call: Call, params: continuity.ListCheckpoints) -> Object:
    found = await call.sessions.read(
        params.session, lambda history: bounded(_checkpoints(history), PAGE_BYTES, params.limit)
    )
    return {"checkpoints": found[0]}


@handles(continuity.Interrupt)
async def interrupt(call: Call, params: continuity.Interrupt) -> Object:
    return (await change_session(call, params.session, partial(lifecycle.interrupt, note=params.note))).entry()


@handles(continuity.Complete)
async def complete(call: Call, params: continuity.Complete) -> Object:
    return await shelve(call, params.session, partial(lifecycle.complete, note=params.note))


@handles(continuity.Attach)
async def attach(call: Call, params: continuity.Attach) -> Object:
    await call.sessions.find(params.session)
    call.connection.attached.add(params.session)
    return {}


@handles(continuity.Detach)
async def detach(call: Call, params: continuity.Detach) -> Object:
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


@handles(continuity.Brief)
async def brief(call: Call, params: continuity.Brief) -> Object:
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
