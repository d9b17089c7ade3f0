"""The format `openai`: messages of the Chat Completions API, with the fields that its other providers want back."""

from typing import cast

from ....protocol.jsontext import Object, dumps, is_object
from ....protocol.times import SECOND, parse_time
from ...log.messages import Message, ToolCall, as_given, is_text, text_of
from ...sessions.history import History
from ..images import image_url
from .calls import calls_with_text, identifier, with_valid_ids
from .cuts import is_clipped
from .parts import audio_transcript, parts_of, picked, text_part, with_supported_parts

_ID_LENGTH = 40
_CACHE_MARK = "prompt_cache_breakpoint"
# The fields of a reply, beside its content, that a model reads. The last three are DeepSeek's, vLLM's and OpenRouter's.
_TEXT_FIELDS = ("refusal", "reasoning_content", "reasoning", "reasoning_details")
# Gemini's thought signature is here, on a reply and on a call.
_SIGNATURE_FIELD = "extra_content"


def prepare(message: Message) -> Message:
    """Strip what the API does not take. A reply gets a part for each of `_TEXT_FIELDS`, so that they are counted."""
    message = with_supported_parts(_supports, message)
    if message["role"] != "assistant":
        return message
    fields = picked(message, _TEXT_FIELDS)
    if transcript := audio_transcript(message):
        fields["audio"] = transcript
    if not fields:
        return message
    texts = [value if isinstance(value, str) else dumps(value).decode() for value in fields.values()]
    counted: list[Object] = [{"type": "reasoning", "text": text} for text in texts]
    return {**message, "content": [*parts_of(message), *counted]}


def _supports(message: Message, part: Object) -> bool:
    if message["role"] == "assistant":
        # A refusal may only stand alone.
        return part.get("type") == "refusal" and len(message["content"]) == 1
    if message["role"] == "user":
        return part.get("type") in ("input_audio", "file") or bool(image_url(part))
    return False


def reconcile(context: list[Message], _history: History) -> list[Message]:
    """Put a spoken reply's transcript in place of its audio, if that had expired by the time of the last message."""
    last_time = next((message["timestamp"] for message in reversed(context) if "timestamp" in message), None)
    if last_time is None:
        return context
    now = parse_time(last_time)
    return [_without_audio(message) if _has_expired_audio(message, now) else message for message in context]


def _has_expired_audio(message: Message, now: int) -> bool:
    audio = message.get("audio")
    expires_at = audio.get("expires_at") if is_object(audio) else None
    return isinstance(expires_at, int) and expires_at * SECOND <= now


def _without_audio(message: Message) -> Message:
    fields: Object = dict(message)
    del fields["audio"]
    fields["content"] = text_of(message) or audio_transcript(message)
    return cast("Message", fields)


def render(context: list[Message]) -> Object:
    turns = map(_turn, with_valid_ids(context, _ID_LENGTH))
    return {"messages": [turn for turn in turns if turn]}


def _turn(message: Message) -> Object | None:
    """The message as the API takes it, or None if it is empty."""
    content = _content(message)
    if message["role"] == "tool":
        return {"role": "tool", "content": content, "tool_call_id": message.get("tool_call_id")}
    turn: Object = {"role": as_given(message).get("role", message["role"]), "content": content or None}
    if message["role"] == "assistant":
        turn |= _reply_fields(message)
    if not any(turn.get(name) for name in ("content", "tool_calls", "refusal", "audio")):
        return None
    if name := message.get("name"):
        turn["name"] = identifier(name)
    return turn


def _reply_fields(message: Message) -> Object:
    fields = picked(message, (*_TEXT_FIELDS, _SIGNATURE_FIELD))
    if is_clipped(message):
        # There was no room for them. DeepSeek wants its field all the same.
        fields = picked(message, (_SIGNATURE_FIELD,))
        if message.get("reasoning_content") is not None:
            fields["reasoning_content"] = ""
    audio = message.get("audio")
    if is_object(audio) and "id" in audio:
        fields["audio"] = {"id": audio["id"]}
    if message.get("tool_calls"):
        fields["tool_calls"] = [_call(call, arguments) for call, arguments in calls_with_text(message)]
    return fields


def _call(call: ToolCall, arguments: str) -> Object:
    if call.get("type") == "custom":
        what: Object = {"type": "custom", "custom": {"name": call["name"], "input": arguments}}
    else:
        what = {"type": "function", "function": {"name": call["name"], "arguments": arguments}}
    return {"id": call["id"], **what, **picked(call, (_SIGNATURE_FIELD,))}


def _content(message: Message) -> str | list[Object]:
    parts = [part for part in parts_of(message) if part.get("type") != "reasoning"]
    if all(is_text(part) and not part.get(_CACHE_MARK) for part in parts):
        return text_of(message)
    return [_part(part) for part in parts]


def _part(part: Object) -> Object:
    cache_mark = picked(part, (_CACHE_MARK,))
    if is_text(part):
        return text_part(part["text"]) | cache_mark
    url = image_url(part)
    if url and not is_object(part.get("image_url")):
        return {"type": "image_url", "image_url": {"url": url, **picked(part, ("detail",))}} | cache_mark
    return part
