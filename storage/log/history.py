"""One session's log as it was at one moment, whatever is appended while it is read."""

from collections.abc import Iterable, Iterator

from ...protocol.jsontext import Object
from ...state.log.events import amended
from ...state.log.messages import Message, is_message, seq_of
from ...state.sessions.session import Session
from .store import Store

# Reading through this many lines takes less time than finding a line anew.
_NEAR = 50


class StoredHistory:
    def __init__(self, store: Store, session: Session) -> None:
        self._store = store
        self.session = session

    def _bounded(self, through: int | None) -> int:
        return self.session.last_seq if through is None else min(through, self.session.last_seq)

    def _live(self, lines: Iterable[Object]) -> Iterator[Message]:
        return (line for line in lines if is_message(line) and not self.session.is_abandoned(seq_of(line)))

    def raw_lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]:
        """Each line as it was written."""
        return self._store.read(self.session.id, after, self._bounded(through))

    def lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]:
        """Events and abandoned messages too. Each message is in its latest version."""
        lines = self.raw_lines(after, through)
        return self._latest(lines) if self.session.amended else lines

    def _latest(self, lines: Iterable[Object]) -> Iterator[Object]:
        # Amendments mostly come in the order of their messages, so one reader that runs ahead finds them all.
        ahead, reached = iter(()), -_NEAR
        for line in lines:
            if wanted := self.session.amended.get(line["seq"]):
                if not 0 < wanted - reached <= _NEAR:
                    ahead = self.raw_lines(wanted - 1)
                line, reached = amended(line, next(one for one in ahead if one["seq"] == wanted)), wanted
            yield line

    def _latest_backward(self, lines: Iterable[Object]) -> Iterator[Object]:
        passed: dict[int, Object] = {}
        for line in lines:
            if line.get("type") == "amend" and self.session.amended.get(line["of"]) == line["seq"]:
                passed[line["of"]] = line
            elif wanted := self.session.amended.get(line["seq"]):
                line = amended(line, passed.pop(line["seq"], None) or next(self.raw_lines(wanted - 1)))
            yield line

    def forward(self, after: int = 0, through: int | None = None) -> Iterator[Message]:
        return self._live(self.lines(after, through))

    def backward(self, through: int | None = None) -> Iterator[Message]:
        lines = self._store.read_backward(self.session.id, self._bounded(through))
        return self._live(self._latest_backward(lines) if self.session.amended else lines)

    def pick(self, seqs: Iterable[int]) -> Iterator[Message]:
        wanted = set(seqs)
        runs: list[list[int]] = []
        for seq in sorted(wanted):
            if runs and seq - runs[-1][1] <= _NEAR:
                runs[-1][1] = seq
            else:
                runs.append([seq, seq])
        for first, last in runs:
            yield from (message for message in self.forward(max(0, first - 1), last) if seq_of(message) in wanted)

    def line(self, seq: int) -> Object | None:
        return next(self.lines(seq - 1, seq), None) if seq > 0 else None

    def raw_line(self, seq: int) -> Object | None:
        return next(self.raw_lines(seq - 1, seq), None) if seq > 0 else None

    def as_of(self, seq: int) -> "StoredHistory":
        """The log as it was when that line was its last."""
        if seq >= self.session.last_seq:
            return self
        session = Session(self.session.id)
        for line in self.raw_lines(0, seq):
            session.apply(line)
        return self.seen_as(session)

    def seen_as(self, session: Session) -> "StoredHistory":
        return StoredHistory(self._store, session)
