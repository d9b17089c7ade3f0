"""Finding where the copy of a parent's records ends, with which a fork's or a sub-agent's file can begin.

The copy has new times, and a sub-agent's has gaps. But a turn keeps its id, and that says when the turn began.
"""

import re

from .....protocol.jsontext import Object
from ...fields import as_object, as_text

# Its first 48 bits are the time at which it was made.
_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_TIME_CHARACTERS = 13
# The id of a turn that Codex begins by itself, which a new thread's first never is.
_INTERNAL_TURN_PREFIX = "auto-compact"


def replay_after(header: Object) -> Object | None:
    """What `is_replayed` needs to know, if a copy follows this header. It is kept in the reader's state."""
    end = header.get("subagent_history_start_ordinal")
    if isinstance(end, int) or (header.get("forked_from_id") and not header.get("history_base")):
        return replay_in(as_text(header.get("id")), end)
    return None


def replay_in(thread_id: str, end_ordinal: object = None) -> Object | None:
    """The same, for a thread that is known to have a copy. None if there is no telling where that ends."""
    if _time_in(thread_id) or isinstance(end_ordinal, int):
        return {"thread_time": _time_in(thread_id), "end": end_ordinal}
    return None


def is_replayed(record: Object, replay: Object) -> bool:
    """Whether the record is still the parent's, given that those before it were."""
    ordinal = record.get("ordinal")
    end = replay.get("end")
    has_ordinals = isinstance(ordinal, int) and isinstance(end, int)
    if isinstance(ordinal, int) and isinstance(end, int) and ordinal >= end:
        return False
    payload = as_object(record.get("payload"))
    turn_id = as_text(payload.get("turn_id"))
    begins_turn = payload.get("type") == "task_started" or (record.get("type") == "turn_context" and turn_id)
    if not begins_turn:
        return True
    turn_time = _time_in(turn_id)
    thread_time = as_text(replay.get("thread_time"))
    if turn_time and thread_time:
        return turn_time < thread_time
    return has_ordinals or turn_id.startswith(_INTERNAL_TURN_PREFIX)


def _time_in(uuid: str) -> str:
    """Text that sorts as the id's time does. It is empty if the id has none."""
    return uuid[:_TIME_CHARACTERS] if _UUID_7.fullmatch(uuid) else ""
