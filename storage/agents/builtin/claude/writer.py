"""Writing a transcript for `claude --resume`."""

import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....state.log.messages import Message, text_of
from ...parts import image_part, text_part
from ...writer import Conversation, arguments_of, images_in, instant_of, js_time

_FOLDER_NAME_CHARACTERS = 200
_BASE36_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


def find_transcript(environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
    # Of several copies, Claude Code opens the one of the folder that it runs in.
    own = _projects_folder(environ) / _folder_name(cwd) / f"{conversation_id}.jsonl"
    return own if own.exists() else next(_projects_folder(environ).glob(f"*/{conversation_id}.jsonl"), None)


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    return _projects_folder(environ) / _folder_name(conversation.cwd) / f"{conversation.id}.jsonl"


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    parent_id = None
    for message in conversation.messages:
        api_message = _api_message(message)
        record_id = str(uuid.uuid4())
        yield {
            "parentUuid": parent_id,
            "isSidechain": False,
            "type": api_message["role"],
            "message": api_message,
            "uuid": record_id,
            "timestamp": js_time(instant_of(message)),
            "cwd": conversation.cwd,
            "sessionId": conversation.id,
        }
        parent_id = record_id
    if conversation.title:
        yield {"type": "custom-title", "customTitle": conversation.title, "sessionId": conversation.id}


def _api_message(message: Message) -> Object:
    """The message as Anthropic's API has it."""
    text = text_of(message)
    if message["role"] == "tool":
        result = {
            "type": "tool_result",
            "tool_use_id": message.get("tool_call_id"),
            "content": text,
            "is_error": bool(message.get("is_error")),
        }
        return {"role": "user", "content": [result]}
    blocks = [text_part(text)] if text.strip() else []
    if message["role"] == "user":
        images = [image_part(image.media_type, image.base64) for image in images_in(message)]
        return {"role": "user", "content": blocks + images if images else text}
    for call in message.get("tool_calls", ()):
        blocks.append({"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments_of(call)})
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "stop_reason": "tool_use" if message.get("tool_calls") else "end_turn",
    }


def _projects_folder(environ: Mapping[str, str]) -> Path:
    return AGENTS["claude"].folders(environ)[0]


def _folder_name(cwd: str) -> str:
    """The name that Claude Code gives a project's folder. It counts in UTF-16 units, as JavaScript does."""
    encoded = cwd.encode("utf-16-le", "replace")
    units = [int.from_bytes(encoded[start : start + 2], "little") for start in range(0, len(encoded), 2)]
    name = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _FOLDER_NAME_CHARACTERS:
        return name
    return f"{name[:_FOLDER_NAME_CHARACTERS]}-{_base36(_string_hash(units))}"


def _string_hash(units: list[int]) -> int:
    """The absolute value of the signed 32-bit hash that Java gives a string."""
    number = 0
    for unit in units:
        number = (number * 31 + unit) % 2**32
    return min(number, 2**32 - number)


def _base36(number: int) -> str:
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = _BASE36_DIGITS[digit] + digits
    return digits or "0"
