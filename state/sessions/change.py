"""`Change`, through which every rule writes to a session."""

from copy import copy

from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ..log.events import Event, fields_of
from ..log.messages import Message
from .session import Session


class Change:
    """A batch of lines on its way into a log. Nothing is stored until a caller commits `lines`.

    `before` is the session as the change found it, and `session` is as it will be once the lines are there.
    """

    def __init__(self, session: Session, now: int) -> None:
        self.before = session
        self.session = copy(session)
        self.now = now
        self.lines: list[Object] = []
        # Set if the lines tell of a past elsewhere. Then its transitions call for no actions.
        self.is_import = False

    def record(self, event: Event, at: int | None = None) -> None:
        """Add an event that happened at `at`, or now."""
        timestamp = format_time(self.now if at is None else at)
        self.write(fields_of(event) | {"timestamp": timestamp})

    def add(self, message: Message, at: int) -> None:
        """Add a message that counts from `at`. The status stays: `lifecycle.admit` also wakes the session."""
        arrival = format_time(at)
        line: Object = {"role": message["role"], **message}
        timestamp = line.setdefault("timestamp", arrival)
        if timestamp != arrival:
            line["_sd"] = {**line.get("_sd", {}), "at": arrival}
        self.write(line)

    def write(self, fields: Object) -> None:
        """Add a line as it is, under the next `seq`."""
        # Readers of the file rely on `seq` coming first.
        line = {"seq": 0, **fields}
        line["seq"] = self.session.last_seq + 1
        self.session.apply(line)
        self.lines.append(line)

    def set_idempotency_key(self, once: str | None) -> None:
        """Mark the last line with its request's idempotency key."""
        if once is not None and self.lines:
            self.mark_last_line(once=once)

    def keep_last_line_here(self) -> None:
        """Mark the last line as one that holds only in this store, so that it extends no copy in another."""
        self.mark_last_line(local=True)

    def mark_last_line(self, **fields: str | bool) -> None:
        """Add to the last line's `_sd`. The fields must be ones that change no state."""
        last = self.lines[-1]
        last["_sd"] = {**last.get("_sd", {}), **fields}

    def take(self) -> list[Object]:
        """Remove and return the lines so far, so that a long import need not hold them all."""
        lines = self.lines
        self.lines = []
        return lines
