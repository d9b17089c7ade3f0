"""Writing a chat for `gemini -r`."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....state.log.messages import Message, ToolCall, text_of
from ...writer import Conversation, arguments_of, images_in, instant_of, js_time
from .projects import claim_project, project_hash

# A file's name has only this much of the conversation's id.
_ID_CHARACTERS = 8
_HEADER_BYTES = 4096


def find_transcript(environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
    projects = AGENTS["gemini"].folders(environ)[0]
    paths = projects.glob(f"*/chats/session-*{conversation_id[:_ID_CHARACTERS]}.json*")
    # A conversation that was migrated to JSON Lines leaves its old file behind.
    for path in sorted(paths, key=lambda path: path.suffix != ".jsonl"):
        with suppress(OSError), path.open("rb") as file:
            if path.suffix in (".json", ".jsonl") and conversation_id.encode() in file.read(_HEADER_BYTES):
                return path
    return None


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    project = claim_project(environ, conversation.cwd)
    minute = js_time(conversation.now)[: len("YYYY-MM-DDThh:mm")].replace(":", "-")
    return project / "chats" / f"session-{minute}-{conversation.id[:_ID_CHARACTERS]}.jsonl"


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    now = js_time(conversation.now)
    yield {
        "sessionId": conversation.id,
        "projectHash": project_hash(conversation.cwd),
        "startTime": now,
        "lastUpdated": now,
        "kind": "main",
    }
    messages = conversation.messages
    for index, message in enumerate(messages):
        if message["role"] != "tool":
            call_count = len(message.get("tool_calls", ()))
            results = messages[index + 1 : index + 1 + call_count]
            yield from _message_records(message, results)
    changes = {"lastUpdated": now}
    if conversation.title:
        changes["summary"] = conversation.title
    yield {"$set": changes}


def _message_records(message: Message, results: list[Message]) -> Iterator[Object]:
    """Yield a message's record. The results of its calls stand both beside them and in a user's record after it."""
    time = js_time(instant_of(message))
    kind = "user" if message["role"] == "user" else "gemini"
    record: Object = {"id": str(uuid.uuid4()), "timestamp": time, "type": kind, "content": _parts(message)}
    answered_calls = list(zip(message.get("tool_calls", ()), results, strict=True))
    if not answered_calls:
        yield record
        return
    yield record | {"toolCalls": [_tool_call(call, result, time) for call, result in answered_calls]}
    responses = [_response_part(call, result) for call, result in answered_calls]
    yield {"id": str(uuid.uuid4()), "timestamp": time, "type": "user", "content": responses}


def _parts(message: Message) -> list[Object]:
    text = text_of(message)
    # Gemini CLI takes such a turn for one of its commands, and leaves it out.
    if message["role"] == "user" and text.lstrip().startswith(("/", "?")):
        text = f"> {text}"
    parts: list[Object] = [{"text": text}] if text.strip() else []
    for image in images_in(message):
        parts.append({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
    return parts


def _tool_call(call: ToolCall, result: Message, time: str) -> Object:
    return {
        "id": call["id"],
        "name": call["name"],
        "args": arguments_of(call),
        "status": "error" if result.get("is_error") else "success",
        "timestamp": time,
        "result": [_response_part(call, result)],
    }


def _response_part(call: ToolCall, result: Message) -> Object:
    field = "error" if result.get("is_error") else "output"
    return {"functionResponse": {"id": call["id"], "name": call["name"], "response": {field: text_of(result)}}}
