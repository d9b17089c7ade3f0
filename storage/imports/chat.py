"""Plain chat messages: JSON Lines, a JSON array, or objects that each hold a `messages` array."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import KEY_CHARACTERS, TITLE_CHARACTERS
from ...state.imports import Particulars
from ...state.sessions.titles import SUMMARY_WIDTH, one_line, shorten
from .source import Record, Source, Transcript
from .spellings import field, kept, looks_like_message, read_messages, read_time, spelled

_MESSAGES = ("messages", "conversation", "conversations", "history")


def _messages_in(value: Any) -> list[Any] | None:
    """The messages, if this value is a whole conversation."""
    messages = field(value, *_MESSAGES) if is_object(value) and not looks_like_message(value) else value
    return messages if is_array(messages) and any(map(looks_like_message, messages)) else None


def recognizes(sample: list[Any]) -> bool:
    return any(looks_like_message(value) or _messages_in(value) for value in sample)


def read(source: Source) -> Iterator[Transcript]:
    for whole, records in groupby(source.records(), lambda record: _messages_in(record.value) is not None):
        if whole:
            yield from (conversation(record, source) for record in records)
        else:
            yield Transcript(particulars(source.entry or {}, source), _items(records, source))


def conversation(record: Record, source: Source) -> Transcript:
    line, value = record
    around: Object = {}
    if is_object(value):
        around = {name: item for name, item in value.items() if name != spelled(value, *_MESSAGES)}
    entry = around["session"] if is_object(around.get("session")) else source.entry or around

    def items() -> Iterator[Object]:
        # A request to Anthropic's API has its system prompt beside the messages.
        system = [{"role": "system", "content": around["system"]}] if around.get("system") else []
        yield from _items((Record(line, item) for item in system + (_messages_in(value) or [])), source)
        if around:
            yield kept(around)

    return Transcript(particulars(entry, source), items())


def _items(records: Iterable[Record], source: Source) -> Iterator[Object]:
    for line, value in records:
        if is_object(value):
            yield from read_messages(value, source, line)
        else:
            source.problem(line, f"not imported: expected a message, not {str(value)[:60]!r}")


def particulars(entry: Object, source: Source, format: str = "chat") -> Particulars:
    """From an entry of a sessions.json, or whatever stands around a conversation's messages."""

    def text(*names: str) -> str | None:
        value = field(entry, *names)
        return str(value) if isinstance(value, str | int) and str(value).strip() else None

    key, title, summary = text("key"), text("title"), text("summary")
    return Particulars(
        format=format,
        id=text("id", "sessionid"),
        key=key if key and len(key) <= KEY_CHARACTERS else None,
        title=title and shorten(one_line(title), TITLE_CHARACTERS),
        summary=summary and shorten(one_line(summary), 2 * SUMMARY_WIDTH),
        agent=text("agent"),
        parent_id=text("parentid"),
        started_at=read_time(field(entry, "startedat", "createdat"), source, None),
        last_message_at=read_time(field(entry, "lastmessageat", "updatedat"), source, None),
        archived=(text("status") or "").strip().lower() == "archived",
    )
