"""The hashes by which a transcript's messages and events are found again in a log."""

from hashlib import blake2b
from typing import Any

from ...protocol.jsontext import Object, dumps
from ..log.messages import Message, text_of

# The fields that say where and when a line was stored, and nothing of what it holds.
_PLACE_FIELDS = ("seq", "timestamp", "id", "_sd")
_EVENT_PLACE_FIELDS = (*_PLACE_FIELDS, "line", "state")
_ARRIVAL_METADATA = ("at", "reread", "former_seqs")


def digest_of(value: Any) -> bytes:
    return blake2b(dumps(value), digest_size=12).digest()


def content_digest(line: Object | Message) -> bytes:
    """Hash all of a line or an item but its place, its id and its times."""
    left_out = _PLACE_FIELDS if "role" in line else _EVENT_PLACE_FIELDS
    metadata = {name: value for name, value in line.get("_sd", {}).items() if name not in _ARRIVAL_METADATA}
    fields = [(name, value) for name, value in line.items() if name not in left_out]
    return digest_of([metadata, *sorted(fields)])


def match_key(message: Message) -> bytes:
    """Hash what identifies a message after its agent has rewritten the transcript with other ids.

    The key includes the time, and each stored message is matched only once, so real repetitions are kept.
    """
    return digest_of([message["role"], message.get("timestamp"), text_of(message), message.get("tool_call_id")])
