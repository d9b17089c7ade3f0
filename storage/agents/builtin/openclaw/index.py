"""The sessions.json that older versions of OpenClaw keep beside their transcripts: a map from key to entry."""

from functools import lru_cache
from pathlib import Path

from ...feeds import stamp_of
from ...fields import as_object, as_text, read_json_object
from ...reader import Metadata


def read_index(index: Path) -> dict[str, Metadata]:
    """What the index says of each conversation, by id. It is empty if the file is missing, or is no such index."""
    try:
        return _cached_index(index, stamp_of(index.stat()))
    except OSError:
        return {}


def index_beside(transcript: Path) -> dict[str, Metadata]:
    return read_index(transcript.with_name("sessions.json"))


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
