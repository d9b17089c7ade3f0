"""The formats that a context can have."""

from collections.abc import Callable
from typing import NamedTuple

from ....protocol.jsontext import Object
from ...log.messages import Message, for_readers
from ...sessions.history import History
from . import anthropic, openai_chat, openai_responses
from .openai_responses_links import without_broken_links


class Format(NamedTuple):
    """One API's shape for a context. Its functions run in this order."""

    # Strips what the format cannot carry, before a message is counted.
    prepare: Callable[[Message], Message]
    # Takes out of the chosen messages what the API would refuse beside the others, or without them.
    reconcile: Callable[[list[Message], History], list[Message]]
    render: Callable[[list[Message]], Object]
    # The most that `render` adds.
    overhead_tokens: int = 0


def _unchanged(messages: list[Message], _history: History) -> list[Message]:
    return messages


def _render_native(messages: list[Message]) -> Object:
    return {"messages": messages}


FORMATS = {
    "sessiond": Format(for_readers, _unchanged, _render_native),
    "openai": Format(openai_chat.prepare, openai_chat.reconcile, openai_chat.render),
    "openai-responses": Format(openai_responses.prepare, without_broken_links, openai_responses.render),
    "anthropic": Format(anthropic.prepare, anthropic.reconcile, anthropic.render, overhead_tokens=16),
}
