"""A transcript for `claude --resume`."""

import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....state.log.messages import Message, text_of
from ...fields import image_part, text_part
from ...writer import Conversation, arguments_of, instant_of, js_time, pictures

_LONGEST_FOLDER = 200


def _projects(environ: Mapping[str, str]) -> Path:
    return AGENTS["claude"].folders(environ)[0]


def _folder_name(cwd: str) -> str:
    """Claude Code goes by JavaScript's UTF-16 units, and ends a name that is too long with a hash of them."""
    data = cwd.encode("utf-16-le", "replace")
    units = [int.from_bytes(data[n : n + 2], "little") for n in range(0, len(data), 2)]
    name = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _LONGEST_FOLDER:
        return name
    number, digits = 0, ""
    for unit in units:
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)
    while number or not digits:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_LONGEST_FOLDER]}-{digits}"


def find_transcript(environ: Mapping[str, str], conversation_id: str) -> Path | None:
    return next(_projects(environ).glob(f"*/{conversation_id}.jsonl"), None)


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    return _projects(environ) / _folder_name(conversation.cwd) / f"{conversation.id}.jsonl"


def _message(message: Message) -> Object:
    text = text_of(message)
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": text}
        return {"role": "user", "content": [result | {"is_error": bool(message.get("is_error"))}]}
    blocks = [text_part(text)] if text.strip() else []
    if message["role"] == "user":
        images = [image_part(*picture) for picture in pictures(message)]
        return {"role": "user", "content": blocks + images if images else text}
    for call in message.get("tool_calls", ()):
        blocks.append({"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments_of(call)})
    ending = "tool_use" if message.get("tool_calls") else "end_turn"
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "stop_reason": ending,
    }


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    parent = None
    for message in conversation.messages:
        written, own = _message(message), str(uuid.uuid4())
        yield {
            "parentUuid": parent,
            "isSidechain": False,
            "type": written["role"],
            "message": written,
            "uuid": own,
            "timestamp": js_time(instant_of(message)),
            "cwd": conversation.cwd,
            "sessionId": conversation.id,
        }
        parent = own
    if conversation.title:
        yield {"type": "custom-title", "customTitle": conversation.title, "sessionId": conversation.id}
