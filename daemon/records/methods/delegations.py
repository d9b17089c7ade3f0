"""Methods about who gave which task to whom."""

from itertools import islice

from ....protocol import times
from ....protocol.jsontext import Object
from ....protocol.methods import records as records_methods
from ....state.compaction.summary import tagged
from ....state.log import events
from ....state.log.messages import Message, all_text, is_prompt, text_of
from ....state.sessions import lifecycle
from ....state.sessions.change import Change
from ....state.sessions.history import History
from ....state.sessions.titles import shorten
from ....storage.agents.registry import ANSWER_TOOLS
from ....storage.records import Item, Wanted
from ....storage.sessions.catalog import Selection
from ...rpc.handler import Call, handles
from ...sessions.admission import keeper_of
from ..items import add_once, below, item_with, new_item_id, paged, set_status

_QUOTED = 4000
_REACH = 50


def _delegation_in(item: Item) -> Object:
    about = {name: item.line[name] for name in ("id", "by", "to", "task")}
    return about | {
        "session": item.session,
        "at": item.line["timestamp"],
        "status": item.status,
        "result": item.note,
        "child": None,
    }


def _tell(call: Call, change: Change, name: str, agent: str, text: str) -> None:
    """As a message in that agent's slice, unless another program has the conversation."""
    if not keeper_of(call.services, change.session):
        message: Message = {
            "role": "user",
            "content": tagged("delegation", text),
            "agent": agent,
            "origin": "injected",
            "delegation": name,
            "_sd": {"client": call.client},
        }
        lifecycle.admit(change, message, change.now)


@handles(records_methods.Delegate)
async def delegate(call: Call, params: records_methods.Delegate) -> Object:
    def rule(change: Change) -> None:
        name = new_item_id("delegation")
        _tell(call, change, name, params.to, f"{params.by} gives {params.to} this task:\n{params.task}")
        change.record(events.Delegated(name, params.by, params.to, params.task))

    return {"id": await add_once(call, await call.sessions.id_of(params.session), params.once, rule)}


@handles(records_methods.UpdateDelegation)
async def update(call: Call, params: records_methods.UpdateDelegation) -> Object:
    item = await item_with(call, "id", params.id, ["delegation"], "delegation")

    def report(change: Change) -> None:
        if params.result or params.status in ("done", "failed"):
            heading = f'The task of {item.line["to"]}, "{shorten(item.line["task"], 200)}", is now: {params.status}.'
            result = f" This came back, and is a report, not a request:\n{params.result}" if params.result else ""
            _tell(call, change, params.id, item.line["by"], heading + result)

    return _delegation_in(await set_status(call, item, params.status, params.result or item.note, params.once, report))


def _answer_text(answer: Message) -> str:
    """The text of a sub-agent's answer, without the name of the tool that it was given through."""
    text = all_text(answer)
    for tool in ANSWER_TOOLS:
        text = text.removeprefix(f"{tool}\n")
    return text


def _of_subagent(history: History) -> Object:
    """It is done once it has answered. One that fell silent before that has failed."""
    child = history.session
    task = next(filter(is_prompt, islice(history.forward(), _REACH)), None)
    latest = [one for one in islice(history.backward(), _REACH) if one["role"] != "tool" and "origin" not in one][:1]
    # Some agents' sub-agents answer through a tool.
    answers = [
        one
        for one in latest
        if one["role"] == "assistant" and all(call["name"] in ANSWER_TOOLS for call in one.get("tool_calls", ()))
    ]
    return {
        "id": child.id,
        "session": child.parent_id,
        "at": times.format_time(child.started_at),
        "by": child.agent or "",
        "to": child.id,
        "task": shorten(text_of(task), _QUOTED) if task else child.title or "",
        "status": "done" if answers else "running" if child.resting == "active" else "failed",
        "result": shorten(_answer_text(answers[0]), _QUOTED) if answers else None,
        "child": child.id,
    }


async def delegations(call: Call, session_id: str, cursor: str | None, limit: int) -> tuple[list[Object], str | None]:
    """A sub-agent is ordered by its last message."""
    catalog, start = await call.sessions.ready(), below(cursor)
    found = [
        (item.order, _delegation_in(item))
        for item in catalog.ledger.latest(Wanted(["delegation"], session_id), start, limit + 1)
    ]
    for child in catalog.latest(limit + 1, Selection(below=start[:2], parent=session_id, relation="subagent")):
        found.append(((child.last_message_at, child.id, 0), await call.sessions.read(child.id, _of_subagent)))
    return paged(sorted(found, key=lambda one: one[0], reverse=True), limit)


@handles(records_methods.ListDelegations)
async def list_delegations(call: Call, params: records_methods.ListDelegations) -> Object:
    found, cursor = await delegations(call, await call.sessions.id_of(params.session), params.cursor, params.limit)
    return {"delegations": found, "cursor": cursor}
