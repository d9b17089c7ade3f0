"""A conversation as a Markdown document."""

import json
from collections.abc import Iterator
from typing import Any

from .conversation import Conversation
from .markdown import contained, fenced, inline
from .phrases import counted
from .text import content_text


def as_markdown(conversation: Conversation) -> Iterator[str]:
    entry = conversation.entry
    yield f"# {inline(entry['title'] or entry['id'])}\n\n"
    amount = counted(entry["messageCount"], "message")
    yield f"`{entry['id']}`, {amount} from {entry['startedAt']} to {entry['lastMessageAt']}\n"
    for message in conversation.messages():
        yield f"\n## {_heading(message)}\n"
        if body := _body(message):
            yield f"\n{body}\n"
        for call in message.get("tool_calls", ()):
            arguments = json.dumps(call["arguments"], indent=2, ensure_ascii=False)
            yield f"\nCalls **{inline(call['name'])}**:\n\n{fenced(arguments, 'json')}\n"
    if note := conversation.masking_note():
        yield f"\n---\n\n{note}\n"


def _heading(message: Any) -> str:
    details = [message[field] for field in ("name", "origin") if message.get(field)]
    if message.get("is_error"):
        details.append("error")
    details += [f"seq {message['seq']}", message["timestamp"]]
    return f"{message['role'].capitalize()} ({', '.join(map(inline, details))})"


def _body(message: Any) -> str:
    text = content_text(message["content"])
    if not text.strip():
        return ""
    if message["role"] == "tool":
        return fenced(text)
    return contained(text, may_be_pasted=message["role"] != "assistant")
