"""A rollout for `codex resume`."""

import os
import tomllib
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from .....protocol import VERSION, times
from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object, dumps
from .....state.log.messages import Message, is_prompt, text_of
from ...fields import mapping, text
from ...writer import Conversation, arguments_of, instant_of, js_time, pictures
from .files import in_order


def find_transcript(environ: Mapping[str, str], conversation_id: str) -> Path | None:
    folders = AGENTS["codex"].folders(environ)
    rollouts = in_order(path for folder in folders for path in folder.rglob(f"rollout-*{conversation_id}*.jsonl*"))
    return rollouts[-1] if rollouts else None


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    # Codex remembers the path of a thread's latest rollout, and looks nowhere else.
    former = (Path(os.path.normpath(path).removesuffix(".zst")) for path in conversation.former_paths)
    its_own = [
        path
        for path in former
        if any(map(path.is_relative_to, AGENTS["codex"].folders(environ)))
        and path.match(f"rollout-*{conversation.id}*.jsonl")
    ]
    if its_own:
        return max(its_own, key=lambda path: path.name.partition("_")[2])
    began = times.to_datetime(conversation.now).astimezone()
    name = f"{began:%Y/%m/%d}/rollout-{began:%Y-%m-%dT%H-%M-%S}-{conversation.id}.jsonl"
    return AGENTS["codex"].folders(environ)[0] / name


def _provider(environ: Mapping[str, str]) -> str:
    """Codex locks a chat whose provider is not one that it is set up for."""
    try:
        config = tomllib.loads((AGENTS["codex"].home(environ) / "config.toml").read_text())
    except (OSError, ValueError):
        config = {}
    profile = mapping(mapping(config.get("profiles")).get(text(config.get("profile"))))
    return text(profile.get("model_provider") or config.get("model_provider")) or "openai"


def _items(message: Message) -> Iterator[Object]:
    said, role = text_of(message), message["role"]
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": said}
        return
    parts: list[Object] = [{"type": "input_text" if role == "user" else "output_text", "text": said}] * bool(
        said.strip()
    )
    parts += [{"type": "input_image", "image_url": f"data:{kind};base64,{data}"} for kind, data in pictures(message)]
    if parts:
        yield {"type": "message", "role": role, "content": parts}
    for call in message.get("tool_calls", ()):
        arguments = dumps(arguments_of(call)).decode()
        yield {"type": "function_call", "name": call["name"], "arguments": arguments, "call_id": call["id"]}


def _turns(conversation: Conversation) -> Iterator[tuple[int, str, Object]]:
    """The model is sent the items. The events are what Codex shows, and what it rewinds by."""
    turn = None
    for message in conversation.messages:
        instant = instant_of(message)
        if is_prompt(message):
            if turn:
                yield instant, "event_msg", {"type": "task_complete", "turn_id": turn}
            turn = str(uuid.uuid4())
            yield instant, "event_msg", {"type": "task_started", "turn_id": turn}
        yield from ((instant, "response_item", item) for item in _items(message))
        if turn and (said := text_of(message)) and (is_prompt(message) or message["role"] == "assistant"):
            kind, part = ("UserMessage", "text") if is_prompt(message) else ("AgentMessage", "Text")
            shown = {"type": kind, "id": str(uuid.uuid4()), "content": [{"type": part, "text": said}]}
            yield (
                instant,
                "event_msg",
                {"type": "item_completed", "thread_id": conversation.id, "turn_id": turn, "item": shown},
            )
    yield conversation.now, "event_msg", {"type": "task_complete", "turn_id": turn or conversation.id}


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    about = {
        "id": conversation.id,
        "timestamp": js_time(conversation.now),
        "cwd": conversation.cwd,
        "originator": "sessiond",
        "cli_version": VERSION,
        "source": "cli",
        "model_provider": _provider(environ),
        "history_mode": "paginated",
    }
    for ordinal, (instant, kind, payload) in enumerate(
        [(conversation.now, "session_meta", about), *_turns(conversation)]
    ):
        yield {"timestamp": js_time(instant), "ordinal": ordinal, "type": kind, "payload": payload}
