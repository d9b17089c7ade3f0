"""A batch of lines on its way into a log, and the session as it will be once they are there."""

from copy import copy

from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ..log.events import Event, fields_of
from ..log.messages import Message
from .session import Session


class Change:
    def __init__(self, session: Session, now: int) -> None:
        self.before = session
        self.session = copy(session)
        self.now = now
        self.lines: list[Object] = []

    def record(self, event: Event, at: int | None = None) -> None:
        self.write(fields_of(event) | {"timestamp": format_time(self.now if at is None else at)})

    def add(self, message: Message, at: int) -> None:
        """Add a message that counts from `at`. `lifecycle.admit` also moves the session."""
        arrival = format_time(at)
        line: Object = {"role": message["role"], **message}
        if line.setdefault("timestamp", arrival) != arrival:
            line["_sd"] = {**line.get("_sd", {}), "at": arrival}
        self.write(line)

    def write(self, fields: Object) -> None:
        """Add a line as it is, under the next `seq`."""
        # Readers of the file rely on `seq` coming first.
        line = {"seq": 0, **fields}
        line["seq"] = self.session.last_seq + 1
        self.session.apply(line)
        self.lines.append(line)

    def sign(self, once: str | None) -> None:
        """Mark the last line with its request's token."""
        if once is not None and self.lines:
            self.lines[-1]["_sd"] = {**self.lines[-1].get("_sd", {}), "once": once}

    def take(self) -> list[Object]:
        """Hand over the lines so far, so that a long import need not hold them all."""
        lines, self.lines = self.lines, []
        return lines
