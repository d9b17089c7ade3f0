"""Copying records into a session that begins with another's brief, so that they outlast that brief's compaction."""

from msgspec.structs import replace

from ..log import events
from ..sessions.change import Change
from ..sessions.history import History


def inherit_records(change: Change, history: History) -> None:
    """Copy the decisions, the open flags and tasks, and the last checkpoint of `history`. A copy keeps its id."""
    for item in sorted(history.session.open_items):
        record = _event_at(history, item.seq)
        if not isinstance(record, events.Recorded):
            continue
        change.record(replace(record, carried_from=history.session.id))
        copy_seq = change.session.last_seq
        status = _event_at(history, item.latest)
        if isinstance(status, events.StatusSet):
            change.record(replace(status, of=copy_seq, previous=copy_seq))
    checkpoint = _event_at(history, history.session.checkpoint_seq)
    if isinstance(checkpoint, events.Checkpointed):
        change.record(replace(checkpoint, previous=0))


def _event_at(history: History, seq: int) -> events.Event | None:
    line = history.raw_line(seq)
    if not line or "role" in line:
        return None
    return events.event_in(line)
