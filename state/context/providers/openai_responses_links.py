"""Items of the Responses API that depend on others.

The API refuses a reasoning item without the item that it led to, and a later item's `id` without the reasoning. A
built-in tool's call needs its own kind of result, and an approval needs its request. Where a context has lost one of a
pair, the other is *detached*: it goes as a plain message or function call, or not at all.
"""

from itertools import islice
from typing import cast

from ....protocol.jsontext import Object
from ...log.messages import Message, as_given, seq_of
from ...log.responses_items import is_built_in, item_type
from ...sessions.history import History
from ..images import is_image
from .cuts import is_clipped, last_left_out
from .parts import parts_of, with_supported_parts

# How many messages before a cut to search for reasoning.
_REASONING_REACH = 200


def without_broken_links(context: list[Message], history: History) -> list[Message]:
    """Return the context with each item detached that the API would refuse as it is."""
    if not any(item_type(message) or "status" in message for message in context):
        return context
    left_out = last_left_out(context, history)
    left_out_seq = seq_of(left_out) if left_out else 0
    lacks_reasoning = left_out is not None and _follows_reasoning(history, left_out_seq)
    exchanges = _exchanges(context)
    request_ids: list[object] = []

    reconciled: list[Message] = []
    for position, exchange in enumerate(exchanges):
        first = exchange[0]
        kind = item_type(first)
        is_before_cut = 0 < seq_of(first) < left_out_seq
        is_kept = _is_intact(exchange)
        if kind == "reasoning":
            is_kept = is_kept and not is_before_cut and _leads_to_an_item(exchanges, position)
            lacks_reasoning = not is_kept
        elif kind == "mcp_approval_response":
            is_cut = left_out is not None or any(map(is_clipped, context))
            is_kept = is_kept and (not is_cut or parts_of(first)[0].get("approval_request_id") in request_ids)
        elif first["role"] == "assistant" and kind != "compaction":
            is_kept = is_kept and not is_before_cut and not lacks_reasoning
        if first["role"] == "user" and seq_of(first) > left_out_seq:
            lacks_reasoning = False
        if is_kept and kind == "mcp_approval_request":
            request_ids.append(first.get("id"))
        reconciled += exchange if is_kept else map(_detached, exchange)
    return reconciled


def _follows_reasoning(history: History, seq: int) -> bool:
    """Whether there is a reasoning item at or before this seq, with no user's message since."""
    for message in islice(history.backward(seq), _REASONING_REACH):
        if message["role"] == "user":
            return False
        if item_type(message) == "reasoning":
            return True
    return False


def _exchanges(context: list[Message]) -> list[list[Message]]:
    """Group each message with the results that follow it."""
    exchanges: list[list[Message]] = []
    for message in context:
        if message["role"] == "tool":
            exchanges[-1].append(message)
        else:
            exchanges.append([message])
    return exchanges


def _is_intact(exchange: list[Message]) -> bool:
    """Whether the exchange can go as its own items. Those of a built-in tool cannot hold cut or made-up text."""
    if not any(map(is_built_in, exchange)):
        return True
    return all(is_built_in(message) and not is_clipped(message) for message in exchange)


def _leads_to_an_item(exchanges: list[list[Message]], position: int) -> bool:
    """Whether the reasoning at this position is followed, after any more reasoning, by an intact item of a reply."""
    for later in range(position + 1, len(exchanges)):
        exchange = exchanges[later]
        if exchange[0]["role"] != "assistant" or not _is_intact(exchange):
            return False
        if item_type(exchange[0]) != "reasoning":
            return True
    return False


def _detached(message: Message) -> Message:
    """Return the message as if it had not been made of an item."""
    if item_type(message) == "reasoning":
        message = {**message, "content": ""}
    elif is_built_in(message):
        message = with_supported_parts(lambda _message, part: is_image(part), message)
    fields: Object = {name: value for name, value in message.items() if name != "status"}
    given = {name: value for name, value in as_given(message).items() if name != "item"}
    fields["_sd"] = message.get("_sd", {}) | {"given": given}
    return cast("Message", fields)
