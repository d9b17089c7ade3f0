"""Writing a rollout for `codex resume`."""

import os
import tomllib
import uuid
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from .....protocol import VERSION, times
from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object, dumps
from .....state.log.messages import Message, is_prompt, text_of
from ...fields import as_object, as_text
from ...writer import Conversation, arguments_of, images_in, instant_of, js_time
from .files import oldest_first

_CODEX = AGENTS["codex"]
# Codex drops a message that has any other.
_PHASES = ("commentary", "final_answer")


class _Record(NamedTuple):
    """A record of a rollout, before it has its ordinal."""

    instant: int
    type: str
    payload: Object


def find_transcript(environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
    pattern = f"rollout-*{conversation_id}*.jsonl*"
    rollouts = oldest_first(path for folder in _CODEX.folders(environ) for path in folder.rglob(pattern))
    return rollouts[-1] if rollouts else None


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    folders = _CODEX.folders(environ)
    # Codex remembers the path of a thread's latest rollout, and looks nowhere else.
    if former_paths := _former_rollouts(conversation, folders):
        return max(former_paths, key=_rewind_id)
    now = times.to_datetime(conversation.now).astimezone()
    return folders[0] / f"{now:%Y/%m/%d}/rollout-{now:%Y-%m-%dT%H-%M-%S}-{conversation.id}.jsonl"


def _former_rollouts(conversation: Conversation, folders: list[Path]) -> list[Path]:
    """Those of the conversation's former paths that Codex itself could have given it, uncompressed."""
    rollouts: list[Path] = []
    for former_path in conversation.former_paths:
        path = Path(os.path.normpath(former_path).removesuffix(".zst"))
        is_in_codex_folder = any(path.is_relative_to(folder) for folder in folders)
        if is_in_codex_folder and path.match(f"rollout-*{conversation.id}*.jsonl"):
            rollouts.append(path)
    return rollouts


def _rewind_id(rollout: Path) -> str:
    _, _, rewind_id = rollout.name.partition("_")
    return rewind_id


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    header = {
        "id": conversation.id,
        "timestamp": js_time(conversation.now),
        "cwd": conversation.cwd,
        "originator": "sessiond",
        "cli_version": VERSION,
        "source": "cli",
        "model_provider": _configured_provider(environ),
        "history_mode": "paginated",
    }
    rollout = chain([_Record(conversation.now, "session_meta", header)], _turn_records(conversation))
    for ordinal, record in enumerate(rollout):
        yield {"timestamp": js_time(record.instant), "ordinal": ordinal, "type": record.type, "payload": record.payload}


def _configured_provider(environ: Mapping[str, str]) -> str:
    """The model provider that Codex is set up for. It locks a chat that names any other."""
    try:
        config = tomllib.loads((_CODEX.home(environ) / "config.toml").read_text())
    except (OSError, ValueError):
        config = {}
    profiles = as_object(config.get("profiles"))
    profile = as_object(profiles.get(as_text(config.get("profile"))))
    return as_text(profile.get("model_provider") or config.get("model_provider")) or "openai"


def _turn_records(conversation: Conversation) -> Iterator[_Record]:
    """Yield the items, which the model is sent, among the events, which Codex shows and rewinds by."""
    turn_id = None
    for message in conversation.messages:
        instant = instant_of(message)
        if is_prompt(message):
            if turn_id:
                yield _Record(instant, "event_msg", {"type": "task_complete", "turn_id": turn_id})
            turn_id = str(uuid.uuid4())
            yield _Record(instant, "event_msg", {"type": "task_started", "turn_id": turn_id})
        for item in _response_items(message):
            yield _Record(instant, "response_item", item)
        if turn_id and (shown := _shown_item(message)):
            event = {"type": "item_completed", "thread_id": conversation.id, "turn_id": turn_id, "item": shown}
            yield _Record(instant, "event_msg", event)
    yield _Record(conversation.now, "event_msg", {"type": "task_complete", "turn_id": turn_id or conversation.id})


def _response_items(message: Message) -> Iterator[Object]:
    text = text_of(message)
    role = message["role"]
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": text}
        return
    parts: list[Object] = []
    if text.strip():
        parts.append({"type": "input_text" if role == "user" else "output_text", "text": text})
    for image in images_in(message):
        parts.append({"type": "input_image", "image_url": f"data:{image.media_type};base64,{image.base64}"})
    if parts:
        yield {"type": "message", "role": role, "content": parts} | _phase_field(message)
    for call in message.get("tool_calls", ()):
        arguments = dumps(arguments_of(call)).decode()
        item = {"type": "function_call", "name": call["name"], "arguments": arguments, "call_id": call["id"]}
        if namespace := as_text(call.get("namespace")):
            item["namespace"] = namespace
        yield item


def _phase_field(message: Message) -> Object:
    """A reply's `phase`, which tells the model whether it was a remark on the way or its answer."""
    phase = message.get("phase")
    return {"phase": phase} if message["role"] == "assistant" and phase in _PHASES else {}


def _shown_item(message: Message) -> Object | None:
    """What Codex shows of the message on the screen, if anything."""
    text = text_of(message)
    if text and is_prompt(message):
        return {"type": "UserMessage", "id": str(uuid.uuid4()), "content": [{"type": "text", "text": text}]}
    if text and message["role"] == "assistant":
        content = [{"type": "Text", "text": text}]
        return {"type": "AgentMessage", "id": str(uuid.uuid4()), "content": content} | _phase_field(message)
    return None
