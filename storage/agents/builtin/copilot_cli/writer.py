"""Writing a transcript for `copilot --resume`."""

import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....state.log.messages import Message, text_of
from ...writer import Conversation, arguments_of, images_in, instant_of, js_time
from .workspace import EVENTS_FILE, make_workspace

# The version whose format this is.
_VERSION = "1.0.102"


def find_transcript(environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
    folder = _sessions_folder(environ)
    paths = folder / conversation_id / EVENTS_FILE, folder / f"{conversation_id}.jsonl"
    return next(filter(Path.is_file, paths), None)


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    folder = _sessions_folder(environ) / conversation.id
    make_workspace(folder, conversation)
    return folder / EVENTS_FILE


def _sessions_folder(environ: Mapping[str, str]) -> Path:
    return AGENTS["copilot-cli"].folders(environ)[0]


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    parent_id = None
    for kind, data, instant in _events(conversation):
        record_id = str(uuid.uuid4())
        yield {"type": kind, "data": data, "id": record_id, "timestamp": js_time(instant), "parentId": parent_id}
        parent_id = record_id


def _events(conversation: Conversation) -> Iterator[tuple[str, Object, int]]:
    """Yield the type, the data and the time of each."""
    header = {
        "sessionId": conversation.id,
        "version": 1,
        "producer": "sessiond",
        "copilotVersion": _VERSION,
        "startTime": js_time(conversation.now),
        "context": {"cwd": conversation.cwd},
    }
    yield "session.start", header, conversation.now
    for message in conversation.messages:
        if message["role"] == "user":
            yield "user.message", _prompt(message), instant_of(message)
        elif message["role"] == "assistant":
            yield "assistant.message", _reply(message), instant_of(message)
        else:
            yield "tool.execution_complete", _result(message), instant_of(message)


def _prompt(message: Message) -> Object:
    pictures = [{"type": "blob", "mimeType": image.media_type, "data": image.base64} for image in images_in(message)]
    return {"content": text_of(message), "attachments": pictures}


def _reply(message: Message) -> Object:
    requests = [
        {"toolCallId": call["id"], "name": call["name"], "arguments": arguments_of(call), "type": "function"}
        for call in message.get("tool_calls", ())
    ]
    return {"messageId": str(uuid.uuid4()), "content": text_of(message), "toolRequests": requests}


def _result(message: Message) -> Object:
    call_id = message.get("tool_call_id", "")
    if message.get("is_error"):
        return {"toolCallId": call_id, "success": False, "error": {"message": text_of(message)}}
    return {"toolCallId": call_id, "success": True, "result": {"content": text_of(message)}}
