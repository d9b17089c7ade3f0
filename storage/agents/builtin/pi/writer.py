"""Writing a transcript for `pi --session`."""

import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....state.log.messages import Message, text_of
from ...parts import text_part
from ...writer import Conversation, arguments_of, images_in, instant_of, js_time

_PI = AGENTS["pi"]
_ZERO_COUNTS = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
_NO_USAGE = _ZERO_COUNTS | {"totalTokens": 0, "cost": _ZERO_COUNTS | {"total": 0}}


def find_transcript(environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
    name = f"*_{conversation_id}.jsonl"
    # Once it has been given a folder, pi looks nowhere else.
    if folder := _PI.flat_folder(environ, cwd):
        return next(folder.glob(name), None)
    return next(_default_folder(environ).rglob(name), None)


def _default_folder(environ: Mapping[str, str]) -> Path:
    return _PI.home(environ) / _PI.transcript_folders[0]


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    folder = _PI.flat_folder(environ, conversation.cwd)
    if folder is None:
        project = re.sub(r"[/\\:]", "-", conversation.cwd.removeprefix("/"))
        folder = _default_folder(environ) / f"--{project}--"
    time = re.sub("[:.]", "-", js_time(conversation.now))
    return folder / f"{time}_{conversation.id}.jsonl"


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    now = js_time(conversation.now)
    yield {"type": "session", "version": 3, "id": conversation.id, "timestamp": now, "cwd": conversation.cwd}
    parent_id = None
    # By the id of each call so far. A result must name its tool.
    tool_names: dict[str, str] = {}
    for message in conversation.messages:
        tool_names |= {call["id"]: call["name"] for call in message.get("tool_calls", ())}
        instant = instant_of(message)
        entry_id = secrets.token_hex(8)
        yield {
            "type": "message",
            "id": entry_id,
            "parentId": parent_id,
            "timestamp": js_time(instant),
            "message": _pi_message(message, tool_names) | {"timestamp": instant // 1000},
        }
        parent_id = entry_id
    for entry in _closing_entries(environ, conversation):
        entry_id = secrets.token_hex(8)
        yield entry | {"id": entry_id, "parentId": parent_id, "timestamp": now}
        parent_id = entry_id


def _pi_message(message: Message, tool_names: dict[str, str]) -> Object:
    text = text_of(message)
    if message["role"] == "tool":
        call_id = message.get("tool_call_id", "")
        return {
            "role": "toolResult",
            "content": [text_part(text)],
            "toolCallId": call_id,
            "toolName": tool_names[call_id],
            "isError": bool(message.get("is_error")),
        }
    parts = [text_part(text)] if text.strip() else []
    if message["role"] == "user":
        for image in images_in(message):
            parts.append({"type": "image", "mimeType": image.media_type, "data": image.base64})
        return {"role": "user", "content": parts}
    for call in message.get("tool_calls", ()):
        parts.append({"type": "toolCall", "id": call["id"], "name": call["name"], "arguments": arguments_of(call)})
    return {
        "role": "assistant",
        "content": parts,
        "provider": message.get("provider", "sessiond"),
        "model": message.get("model", "earlier"),
        "usage": _NO_USAGE,
        "stopReason": "toolUse" if message.get("tool_calls") else "stop",
    }


def _closing_entries(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    """Yield the entries that set the title and the model."""
    if conversation.title:
        yield {"type": "session_info", "name": conversation.title}
    if conversation.former_paths:
        return
    # pi would go on with the model of the last reply, which after a move is another agent's.
    settings = _PI.settings(environ, conversation.cwd)
    if settings.get("defaultProvider") and settings.get("defaultModel"):
        yield {"type": "model_change", "provider": settings["defaultProvider"], "modelId": settings["defaultModel"]}
