"""Writing a file for `opencode import`. opencode itself puts that into its database, which is never written to."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .....protocol.agents import AGENTS
from .....protocol.errors import Unavailable
from .....protocol.jsontext import Object
from .....state.log.messages import Message, ToolCall, text_of
from ....imports.report import Unreadable
from ...fields import as_text, read_json_object
from ...parts import text_part
from ...writer import Conversation, arguments_of, images_in, instant_of, js_time
from . import database
from .ids import row_id

_OPENCODE = AGENTS["opencode"]
_DATABASE, _OLDER_SESSIONS, EXPORTS_FOLDER = _OPENCODE.transcript_folders
# The version whose format this is.
_VERSION = "1.19.5"
_DEFAULT_AGENT = "build"
_NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
# opencode's terminal interface takes its default in place of a model that it does not know.
_UNKNOWN_MODEL = {"providerID": "sessiond", "modelID": "earlier"}


def find_transcript(environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
    databases = _databases(environ)
    if not databases:
        return next((_OPENCODE.home(environ) / _OLDER_SESSIONS).glob(f"*/{conversation_id}.json"), None)
    for path in databases:
        try:
            if database.has_session(path, conversation_id):
                return path
        except Unreadable as error:
            raise Unavailable(f"cannot tell whether opencode has {conversation_id} in {path}: {error}") from None
    return None


def _databases(environ: Mapping[str, str]) -> list[Path]:
    """Those that opencode may open. A build that is no release has one of its own, `opencode-<channel>.db`."""
    home = _OPENCODE.home(environ)
    chosen = _OPENCODE.chosen_database(environ)
    paths = [chosen] if chosen else [home / _DATABASE, *sorted(home.glob("opencode-*.db"))]
    return [path for path in paths if path.is_file()]


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    return _OPENCODE.home(environ) / EXPORTS_FOLDER / f"{conversation.id}-{conversation.now}.json"


class _Turn(NamedTuple):
    """A prompt, or a reply with the results of its calls, which are one message to opencode."""

    message: Message
    results: list[Message]
    milliseconds: int


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    turns = _turns_of(conversation.messages)
    model = _model_to_go_on_with(environ, conversation)
    messages: list[Object] = []
    prompt_id = row_id("msg", conversation.id, turns[0].milliseconds - 1)
    for turn in turns:
        message_id = row_id("msg", conversation.id, turn.milliseconds)
        if turn.message["role"] == "user":
            prompt_id = message_id
            info, parts = _prompt_info(turn, model), _prompt_parts(turn.message)
        else:
            info, parts = _reply_info(turn, model, prompt_id, conversation.cwd), _reply_parts(turn)
        for number, part in enumerate(parts):
            part_id = row_id("prt", conversation.id, turn.milliseconds, number)
            part |= {"id": part_id, "sessionID": conversation.id, "messageID": message_id}
        messages.append({"info": info | {"id": message_id, "sessionID": conversation.id}, "parts": parts})
    yield {"info": _session_info(conversation, turns[0].milliseconds), "messages": messages}


def _turns_of(messages: list[Message]) -> list[_Turn]:
    """No two have the same time, since opencode orders them by that. A time is only ever moved back."""
    turns: list[_Turn] = []
    results: list[Message] = []
    for message in reversed(messages):
        if message["role"] == "tool":
            results.append(message)
            continue
        milliseconds = instant_of(message) // 1000
        if turns:
            milliseconds = min(milliseconds, turns[-1].milliseconds - 1)
        turns.append(_Turn(message, results[::-1], milliseconds))
        results = []
    return turns[::-1]


def _model_to_go_on_with(environ: Mapping[str, str], conversation: Conversation) -> Object:
    """opencode goes on with the model of the last prompt, so that must be one which it has."""
    if conversation.former_paths:
        for message in reversed(conversation.messages):
            if (provider := message.get("provider")) and (model := message.get("model")):
                return {"providerID": provider, "modelID": model}
    for folder in (Path(conversation.cwd), Path(environ.get("HOME") or Path.home(), ".config/opencode")):
        provider, _, model = as_text(read_json_object(folder / "opencode.json").get("model")).partition("/")
        if provider and model:
            return {"providerID": provider, "modelID": model}
    return next(filter(None, map(database.latest_model, _databases(environ))), _UNKNOWN_MODEL)


def _session_info(conversation: Conversation, created: int) -> Object:
    return {
        "id": conversation.id,
        "slug": "sessiond",
        # `opencode import` puts the project of the folder that it runs in here.
        "projectID": "global",
        "directory": conversation.cwd,
        "title": conversation.title or f"New session - {js_time(conversation.now)}",
        "version": _VERSION,
        "time": {"created": created, "updated": conversation.now // 1000},
    }


def _prompt_info(turn: _Turn, model: Object) -> Object:
    return {"role": "user", "time": {"created": turn.milliseconds}, "agent": _DEFAULT_AGENT, "model": model}


def _reply_info(turn: _Turn, model: Object, prompt_id: str, cwd: str) -> Object:
    return {
        "role": "assistant",
        "parentID": prompt_id,
        "time": {"created": turn.milliseconds, "completed": turn.milliseconds},
        "mode": _DEFAULT_AGENT,
        "agent": _DEFAULT_AGENT,
        "providerID": model["providerID"],
        "modelID": as_text(turn.message.get("model")) or model["modelID"],
        "path": {"cwd": cwd, "root": cwd},
        "cost": 0,
        "tokens": _NO_TOKENS,
        "finish": "tool-calls" if turn.results else "stop",
    }


def _text_parts(message: Message) -> list[Object]:
    text = text_of(message)
    return [text_part(text)] if text.strip() else []


def _prompt_parts(message: Message) -> list[Object]:
    parts = _text_parts(message)
    for image in images_in(message):
        url = f"data:{image.media_type};base64,{image.base64}"
        parts.append({"type": "file", "mime": image.media_type, "url": url})
    return parts


def _reply_parts(turn: _Turn) -> list[Object]:
    results = {result.get("tool_call_id"): result for result in turn.results}
    calls = turn.message.get("tool_calls", ())
    return _text_parts(turn.message) + [_tool_part(call, results[call["id"]], turn.milliseconds) for call in calls]


def _tool_part(call: ToolCall, result: Message, start: int) -> Object:
    state: Object = {"input": arguments_of(call), "time": {"start": start, "end": instant_of(result) // 1000}}
    if result.get("is_error"):
        state |= {"status": "error", "error": text_of(result)}
    else:
        state |= {"status": "completed", "output": text_of(result), "title": call["name"], "metadata": {}}
    return {"type": "tool", "callID": call["id"], "tool": call["name"], "state": state}
