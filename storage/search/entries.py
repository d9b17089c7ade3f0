"""What the full-text index takes from a log's lines. Worker processes import it, so it imports little."""

from typing import NamedTuple

from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ...state import todo_steps
from ...state.footprint import calls
from ...state.log.messages import Message, all_text, searchable_message, seq_of, text_of
from ...state.search import ranking
from ...state.search.terms import indexable

_SPEAKER_CHARACTERS = 100


class Entry(NamedTuple):
    """A message or a record, ready to be indexed."""

    seq: int
    speaker: str
    characters: int
    substance: int
    role: str
    # None if it is the session's.
    agent: str | None
    time: int
    # As `indexable` gives them.
    text: str
    wholes: str


class Entries(NamedTuple):
    """All that the index needs of some lines."""

    new: list[Entry]
    amendments: list[Object]
    footprint: calls.Reading
    todos: todo_steps.Reading


def entries_in(lines: list[Object]) -> Entries:
    entries = Entries([], [], calls.read(lines), todo_steps.read(lines))
    for line in lines:
        if line.get("type") == "amend":
            entries.amendments.append(line)
        elif (message := searchable_message(line)) and (entry := _entry_of(message)):
            entries.new.append(entry)
    return entries


def _entry_of(message: Message) -> Entry | None:
    text = all_text(message)
    # An agent's reply can begin with no text, and get it by an amendment to its id.
    if not text and "id" not in message:
        return None
    role = message["role"]
    speaker = "" if role == "tool" else message.get("name", "")[:_SPEAKER_CHARACTERS]
    time = parse_time(message.get("timestamp", ""))
    return Entry(
        seq_of(message), speaker, len(text), substance_of(message), role, message.get("agent"), time, *indexable(text)
    )


def substance_of(message: Message) -> int:
    return 0 if message["role"] == "tool" else ranking.substance(text_of(message))
