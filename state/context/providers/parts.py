"""What the formats share in handling the parts of a message's content."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ....protocol.jsontext import Object, is_object
from ...log.messages import Message, is_text
from ...log.responses_items import ENCRYPTED_REASONING


def text_part(text: str) -> Object:
    return {"type": "text", "text": text}


def parts_of(message: Message) -> list[Object]:
    """The message's content as a list."""
    content = message["content"]
    return [text_part(content)] if isinstance(content, str) else content


def is_reasoning(part: Object) -> bool:
    is_encrypted = part.get("type") == "opaque" and part.get("text") == ENCRYPTED_REASONING
    return is_encrypted or part.get("type") in ("reasoning", "redacted_thinking")


def stand_in(part: Object) -> Object:
    """The text for a part that a format cannot carry: a refusal's words, nothing for reasoning, or else a note."""
    if is_reasoning(part):
        return text_part("")
    if part.get("type") == "refusal" and isinstance(part.get("refusal"), str):
        return text_part(part["refusal"])
    return text_part(f"[{str(part.get('type'))[:40]} left out]")


def with_supported_parts(is_supported: Callable[[Message, Object], bool], message: Message) -> Message:
    """Return a message with only its text and its supported parts. A note replaces each other part but reasoning."""
    content = message["content"]
    if isinstance(content, str):
        return message
    parts: list[Object] = []
    for part in content:
        if is_text(part) or is_supported(message, part):
            parts.append(part)
        elif not is_reasoning(part):
            parts.append(stand_in(part))
    return {**message, "content": parts}


def audio_transcript(message: Message) -> str:
    """The words of a spoken Chat Completions reply, or "" for any other message."""
    audio = message.get("audio")
    return str(audio.get("transcript") or "") if is_object(audio) else ""


def with_words_as_content(message: Message) -> Message:
    """Return a Chat Completions reply that has no content with its refusal or its transcript as that."""
    words = message.get("refusal") or audio_transcript(message)
    if words and isinstance(words, str) and not message["content"]:
        return {**message, "content": words}
    return message


def picked(fields: Mapping[str, Any], names: Iterable[str]) -> Object:
    """Those of the named fields that have a value."""
    return {name: fields[name] for name in names if fields.get(name) is not None}
