"""The sessions.json that older versions of OpenClaw keep beside their transcripts: a map from key to entry."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from .....protocol import jsontext
from .....protocol.errors import SessiondError
from .....protocol.times import parse_time
from ...feeds import stamp_of
from ...fields import as_object, as_text, read_json_object
from ...reader import Metadata

_HEADER_BYTES = 1 << 16


def read_index(index: Path) -> dict[str, Metadata]:
    """What the index says of each conversation, by id. It is empty if the file is missing, or is no such index."""
    try:
        return _cached_index(index, stamp_of(index.stat()))
    except OSError:
        return {}


def index_beside(transcript: Path) -> dict[str, Metadata]:
    return read_index(transcript.with_name("sessions.json"))


def listing_of(transcript: Path, conversation_id: str) -> Metadata:
    """What the index beside a transcript says of its conversation.

    The index names a sub-agent's parent by its key, which a reset hands on. So one that began later is no parent.
    """
    listed = index_beside(transcript).get(conversation_id, Metadata())
    if listed.parent:
        began = _start_time(transcript)
        parent_began = _start_time(transcript.parent / f"{listed.parent}.jsonl")
        if began and parent_began and began < parent_began:
            return Metadata(title=listed.title)
    return listed


def _start_time(transcript: Path) -> int | None:
    """The time in a transcript's header, if that can be read."""
    with suppress(OSError, ValueError, SessiondError):
        if transcript.is_file():
            with transcript.open("rb") as file:
                header = as_object(jsontext.loads(file.readline(_HEADER_BYTES)))
            return parse_time(as_text(header.get("timestamp")))
    return None


@lru_cache(maxsize=4)
def _cached_index(index: Path, _stamp: str) -> dict[str, Metadata]:
    """Parse the index. The stamp is only a part of the cache's key."""
    entries = {key: as_object(entry) for key, entry in read_json_object(index).items()}
    by_id: dict[str, Metadata] = {}
    for key, entry in entries.items():
        conversation_id = as_text(entry.get("sessionId"))
        if not conversation_id:
            continue
        metadata = Metadata(key=key, title=as_text(entry.get("label") or entry.get("displayName")))
        spawner = entries.get(as_text(entry.get("spawnedBy")), {})
        if parent_id := as_text(spawner.get("sessionId")):
            metadata.set_parent(parent_id, "subagent")
        by_id[conversation_id] = metadata
    return by_id
