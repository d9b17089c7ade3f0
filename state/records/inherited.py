"""What a session that begins with another's brief takes over, so that it outlasts that brief's compaction."""

from msgspec.structs import replace

from ..log import events
from ..sessions.change import Change
from ..sessions.history import History


def inherit_records(change: Change, history: History) -> None:
    """Decisions, open flags and tasks, and the last checkpoint. A copy of a record keeps its id."""

    def event_at(seq: int) -> events.Event | None:
        line = history.raw_line(seq)
        return events.event_in(line) if line and "role" not in line else None

    for item in sorted(history.session.open_items):
        if isinstance(record := event_at(item.seq), events.Recorded):
            change.record(replace(record, carried_from=history.session.id))
            if isinstance(status := event_at(item.latest), events.StatusSet):
                change.record(replace(status, of=change.session.last_seq, previous=change.session.last_seq))
    if isinstance(checkpoint := event_at(history.session.checkpoint_seq), events.Checkpointed):
        change.record(replace(checkpoint, previous=0))
