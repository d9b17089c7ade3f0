"""A transcript for `pi --session`."""

import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....state.log.messages import Message, text_of
from ...fields import json_in, text_part
from ...writer import Conversation, arguments_of, instant_of, js_time, pictures

_NOTHING = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
_NO_USAGE = _NOTHING | {"totalTokens": 0, "cost": _NOTHING | {"total": 0}}


def find_transcript(environ: Mapping[str, str], conversation_id: str) -> Path | None:
    folders = AGENTS["pi"].folders(environ)
    return next((path for folder in folders for path in folder.rglob(f"*_{conversation_id}.jsonl")), None)


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    pi, project = AGENTS["pi"], re.sub(r"[/\\:]", "-", conversation.cwd.removeprefix("/"))
    folder = pi.flat_folder(environ) or pi.folders(environ)[0] / f"--{project}--"
    return folder / f"{re.sub('[:.]', '-', js_time(conversation.now))}_{conversation.id}.jsonl"


def _message(message: Message, tools: dict[str, str]) -> Object:
    text = text_of(message)
    parts = [text_part(text)] if text.strip() or message["role"] == "tool" else []
    if message["role"] == "tool":
        call = message.get("tool_call_id", "")
        about = {"toolCallId": call, "toolName": tools[call], "isError": bool(message.get("is_error"))}
        return {"role": "toolResult", "content": parts, **about}
    if message["role"] == "user":
        images = [{"type": "image", "mimeType": kind, "data": data} for kind, data in pictures(message)]
        return {"role": "user", "content": parts + images}
    for call in message.get("tool_calls", ()):
        tools[call["id"]] = call["name"]
        parts.append({"type": "toolCall", "id": call["id"], "name": call["name"], "arguments": arguments_of(call)})
    about = {
        "provider": message.get("provider", "sessiond"),
        "model": message.get("model", "earlier"),
        "usage": _NO_USAGE,
    }
    return {
        "role": "assistant",
        "content": parts,
        **about,
        "stopReason": "toolUse" if message.get("tool_calls") else "stop",
    }


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    now, tools = js_time(conversation.now), dict[str, str]()
    yield {"type": "session", "version": 3, "id": conversation.id, "timestamp": now, "cwd": conversation.cwd}
    parent = None
    for message in conversation.messages:
        instant, own = instant_of(message), secrets.token_hex(8)
        written = _message(message, tools) | {"timestamp": instant // 1000}
        yield {"type": "message", "id": own, "parentId": parent, "timestamp": js_time(instant), "message": written}
        parent = own
    endings: list[Object] = [{"type": "session_info", "name": conversation.title}] if conversation.title else []
    # pi would go on with the model of the last reply, which after a move is another agent's.
    folders = (AGENTS["pi"].home(environ), Path(conversation.cwd, ".pi"))
    settings = {name: value for folder in folders for name, value in json_in(folder / "settings.json").items()}
    if not conversation.former_paths and settings.get("defaultProvider") and settings.get("defaultModel"):
        endings.append(
            {"type": "model_change", "provider": settings["defaultProvider"], "modelId": settings["defaultModel"]}
        )
    for ending in endings:
        yield ending | {"id": (own := secrets.token_hex(8)), "parentId": parent, "timestamp": now}
        parent = own
