"""A rollout for `codex resume`."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from ....protocol import VERSION, times
from ....protocol.agents import AGENTS
from ....protocol.jsontext import Object, dumps
from ....state.messages import Message, is_prompt, text_of
from .conversation import Conversation, arguments_of, instant_of, js_time, pictures


def find(environ: Mapping[str, str], conversation_id: str) -> Path | None:
    folders = AGENTS["codex"].folders(environ)
    return next((path for folder in folders for path in folder.rglob(f"rollout-*{conversation_id}.jsonl*")), None)


def place(environ: Mapping[str, str], conversation: Conversation) -> Path:
    # Codex remembers each rollout's path, and looks nowhere else for it.
    for path in (Path(os.path.normpath(path)) for path in conversation.former_paths):
        path = path.with_name(path.name.removesuffix(".zst"))
        is_its_own = any(map(path.is_relative_to, AGENTS["codex"].folders(environ)))
        if is_its_own and path.match(f"rollout-*{conversation.id}.jsonl"):
            return path
    began = times.to_datetime(conversation.now).astimezone()
    name = f"{began:%Y/%m/%d}/rollout-{began:%Y-%m-%dT%H-%M-%S}-{conversation.id}.jsonl"
    return AGENTS["codex"].folders(environ)[0] / name


def _records(message: Message) -> Iterator[tuple[str, Object]]:
    """The model is sent the items. The events are what Codex shows, and what its picker names a rollout by."""
    text, role = text_of(message), message["role"]
    if role == "tool":
        yield "response_item", {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": text}
        return
    parts: list[Object] = [{"type": "input_text" if role == "user" else "output_text", "text": text}] * bool(
        text.strip()
    )
    parts += [{"type": "input_image", "image_url": f"data:{kind};base64,{data}"} for kind, data in pictures(message)]
    if parts:
        yield "response_item", {"type": "message", "role": role, "content": parts}
        if role == "assistant" or is_prompt(message):
            yield "event_msg", {"type": "user_message" if role == "user" else "agent_message", "message": text}
    for call in message.get("tool_calls", ()):
        arguments = dumps(arguments_of(call)).decode()
        yield (
            "response_item",
            {"type": "function_call", "name": call["name"], "arguments": arguments, "call_id": call["id"]},
        )


def records(conversation: Conversation) -> Iterator[Object]:
    now = js_time(conversation.now)
    about = {"id": conversation.id, "timestamp": now, "cwd": conversation.cwd, "originator": "sessiond"}
    yield {"timestamp": now, "type": "session_meta", "payload": about | {"cli_version": VERSION, "source": "cli"}}
    for message in conversation.messages:
        for kind, payload in _records(message):
            yield {"timestamp": js_time(instant_of(message)), "type": kind, "payload": payload}
    # It ends the last reply, so that the next is not taken for more of it.
    yield {"timestamp": now, "type": "event_msg", "payload": {"type": "task_complete", "turn_id": conversation.id}}
