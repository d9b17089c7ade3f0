"""Plain chat messages: JSON Lines, a JSON array, or objects that each hold a `messages` array."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import KEY_CHARACTERS, TITLE_CHARACTERS
from ...state.imports.metadata import SessionMetadata
from ...state.sessions.titles import SUMMARY_WIDTH, one_line, shorten
from .source import Record, Source, Transcript
from .spellings import as_source_record, find_key, find_value, looks_like_message, read_messages, read_time

# The names of the field that holds a conversation's messages.
_MESSAGES = ("messages", "conversation", "conversations", "history")


def recognizes(sample: list[Any]) -> bool:
    return any(looks_like_message(value) or _messages_in(value) for value in sample)


def read(source: Source) -> Iterator[Transcript]:
    """Read the file's conversations. A run of single messages is one of them."""
    for are_conversations, records in groupby(source.records(), _is_conversation):
        if are_conversations:
            for record in records:
                yield read_conversation(record, source)
        else:
            yield Transcript(_particulars(source.entry or {}, source), _read_items(records, source))


def read_conversation(record: Record, source: Source) -> Transcript:
    """Read a value that is a whole conversation. The fields beside its messages are kept as an event."""
    other_fields: Object = {}
    if is_object(record.value):
        messages_key = find_key(record.value, *_MESSAGES)
        other_fields = {name: value for name, value in record.value.items() if name != messages_key}
    entry = other_fields.get("session")
    if not is_object(entry):
        entry = source.entry or other_fields
    return Transcript(_particulars(entry, source), _conversation_items(record, other_fields, source))


def _is_conversation(record: Record) -> bool:
    return _messages_in(record.value) is not None


def _messages_in(value: Any) -> list[Any] | None:
    """Find the messages of a value that is a whole conversation. None if it is not one."""
    messages = value
    if is_object(value) and not looks_like_message(value):
        messages = find_value(value, *_MESSAGES)
    if is_array(messages) and any(map(looks_like_message, messages)):
        return messages
    return None


def _conversation_items(record: Record, other_fields: Object, source: Source) -> Iterator[Object]:
    messages = _messages_in(record.value) or []
    # A request to Anthropic's API has its system prompt beside the messages.
    if system_prompt := other_fields.get("system"):
        messages = [{"role": "system", "content": system_prompt}, *messages]
    yield from _read_items((Record(record.line, message) for message in messages), source)
    if other_fields:
        yield as_source_record(other_fields)


def _read_items(records: Iterable[Record], source: Source) -> Iterator[Object]:
    for line, value in records:
        if is_object(value):
            yield from read_messages(value, source, line, marks_time=True)
        else:
            source.problem(line, f"not imported: expected a message, not {str(value)[:60]!r}")


def _particulars(entry: Object, source: Source) -> SessionMetadata:
    """Read a session's id, title and so on from an entry of a sessions.json, or from the fields beside its messages."""
    key = _find_text(entry, "key")
    title = _find_text(entry, "title")
    summary = _find_text(entry, "summary")
    status = _find_text(entry, "status") or ""
    return SessionMetadata(
        format="chat",
        id=_find_text(entry, "id", "sessionid"),
        key=key if key and len(key) <= KEY_CHARACTERS else None,
        title=shorten(one_line(title), TITLE_CHARACTERS) if title else None,
        summary=shorten(one_line(summary), 2 * SUMMARY_WIDTH) if summary else None,
        agent=_find_text(entry, "agent"),
        parent_id=_find_text(entry, "parentid"),
        started_at=read_time(find_value(entry, "startedat", "createdat"), source, None),
        last_message_at=read_time(find_value(entry, "lastmessageat", "updatedat"), source, None),
        archived=status.strip().lower() == "archived",
    )


def _find_text(entry: Object, *names: str) -> str | None:
    """Give the first of these fields as text. None if it is blank, or neither a string nor an integer."""
    value = find_value(entry, *names)
    if isinstance(value, str | int) and str(value).strip():
        return str(value)
    return None
