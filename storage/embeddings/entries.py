"""What the index of vectors takes from a log's lines. Worker processes import it, so it imports little."""

from typing import NamedTuple

from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ...state.log.messages import Message, searchable_message, text_of

# What people and agents have said. A system prompt is the same in many sessions, and tells none from another.
_EMBEDDED_ROLES = ("user", "assistant", "record")


class Entry(NamedTuple):
    """A message or a record that is to be embedded."""

    seq: int
    # That of the line with its text, which may be an amendment.
    text_seq: int
    role: str
    # None if it is the session's.
    agent: str | None
    time: int


def entries_in(lines: list[Object]) -> list[Entry]:
    entries: list[Entry] = []
    for line in lines:
        is_amendment = line.get("type") == "amend"
        message: Message | None = line["message"] if is_amendment else searchable_message(line)
        # An amendment may take a text away, and then its vectors go too.
        if message and message["role"] in _EMBEDDED_ROLES and (is_amendment or text_of(message)):
            seq = line["of"] if is_amendment else line["seq"]
            time = parse_time(message.get("timestamp") or line["timestamp"])
            entries.append(Entry(seq, line["seq"], message["role"], message.get("agent"), time))
    return entries
