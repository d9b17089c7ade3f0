"""Listing who gave which task to whom: a session's own delegations, and a followed agent's sub-agents."""

from collections.abc import Sequence
from itertools import islice
from typing import cast

from ...protocol import times
from ...protocol.results.records import Delegation, DelegationStatus
from ...state.log.messages import Message, all_text, is_prompt, text_of
from ...state.sessions.history import History
from ...state.sessions.titles import shorten
from ...storage.agents.registry import ANSWER_TOOLS
from ...storage.records import Item, ItemFilter, Position
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ..sessions.folders import FolderFilter
from ..sessions.reader import SessionReader
from .items import Page, page_of, parse_cursor

_QUOTED_CHARACTERS = 4000
# How many messages from each end of a sub-agent's session are searched for its task and its answer.
_REACH = 50


async def list_delegations(
    catalog: Catalog,
    reader: SessionReader,
    session_id: str,
    cursor: str | None,
    limit: int,
    folders: Sequence[str] | None = None,
) -> Page[Delegation]:
    """A page of a session's delegations, latest first. A sub-agent is ordered by its last message."""
    below = parse_cursor(cursor)
    reach = FolderFilter(catalog, folders)
    own = ItemFilter(["delegation"], session_id, among=await reach.session_ids(session_id))
    items = await catalog.records.latest(own, below, limit + 1)
    results = [(item.position, as_delegation(item)) for item in items]
    subagents = SessionFilter(
        below=(below.at, below.session), parent=session_id, relation="subagent", among=await reach.session_ids()
    )
    for child in await catalog.latest(limit + 1, subagents):
        position = Position(child.last_message_at, child.id, 0)
        results.append((position, await reader.read(child.id, _of_subagent)))
    results.sort(key=lambda result: result[0], reverse=True)
    return page_of(results, limit)


def as_delegation(item: Item) -> Delegation:
    return {
        "id": item.line["id"],
        "by": item.line["by"],
        "to": item.line["to"],
        "task": item.line["task"],
        "session": item.session,
        "at": item.line["timestamp"],
        "status": cast("DelegationStatus", item.status),
        "result": item.note,
        "child": None,
    }


def _of_subagent(history: History) -> Delegation:
    """A sub-agent's session as a delegation. It is done once it has answered, and has failed if it idles first."""
    child = history.session
    task = next(filter(is_prompt, islice(history.forward(), _REACH)), None)
    answer = _final_answer(history)
    if answer:
        status = "done"
    elif child.underlying_status == "active":
        status = "running"
    else:
        status = "failed"
    return {
        "id": child.id,
        "session": child.parent_id or "",
        "at": times.format_time(child.started_at),
        "by": child.agent or "",
        "to": child.id,
        "task": shorten(text_of(task), _QUOTED_CHARACTERS) if task else child.title or "",
        "status": status,
        "result": shorten(_answer_text(answer), _QUOTED_CHARACTERS) if answer else None,
        "child": child.id,
    }


def _final_answer(history: History) -> Message | None:
    """The last thing that was said, if it is a reply which calls no tool but one for giving the answer."""
    for message in islice(history.backward(), _REACH):
        if message["role"] == "tool" or "origin" in message:
            continue
        only_answers = all(call["name"] in ANSWER_TOOLS for call in message.get("tool_calls", ()))
        return message if message["role"] == "assistant" and only_answers else None
    return None


def _answer_text(answer: Message) -> str:
    """The text of an answer, without the name of the tool that it was given through."""
    text = all_text(answer)
    for tool in ANSWER_TOOLS:
        text = text.removeprefix(f"{tool}\n")
    return text
