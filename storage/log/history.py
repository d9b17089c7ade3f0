"""One session's log as it was at one moment, whatever is appended while it is read."""

from collections.abc import Iterable, Iterator
from copy import copy

from ...protocol.jsontext import Object
from ...state.log.lines import amended, superseded
from ...state.log.messages import Message, is_message, seq_of
from ...state.log.spans import covers, merge_overlapping
from ...state.sessions.session import Session
from .store import LogReader

# Reading through this many lines takes less time than finding a line anew.
_NEAR = 50


class StoredHistory:
    """A `History` on a stored log. It never reads past its session's last seq, so it needs no lock. Calls block."""

    def __init__(self, reader: LogReader, session: Session) -> None:
        self._reader = reader
        self.session = session

    def raw_lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]:
        """Each line as it was written."""
        return self._reader.forward(after, self._last_seq(through))

    def encoded_lines(self, after: int, through: int) -> Iterator[bytes]:
        """As `raw_lines`, before they are decoded and checked."""
        return self._reader.encoded(after, self._last_seq(through))

    def lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]:
        """Every line, events and abandoned messages too. Each is in its latest version."""
        lines = self.raw_lines(after, through)
        if spans := self.session.superseded:
            lines = (superseded(line) if covers(spans, line["seq"]) else line for line in lines)
        return self._with_amendments(lines) if self.session.amended else lines

    def forward(self, after: int = 0, through: int | None = None) -> Iterator[Message]:
        return self._live_messages(self.lines(after, through))

    def backward(self, through: int | None = None) -> Iterator[Message]:
        lines = self._reader.backward(self._last_seq(through))
        if self.session.amended:
            lines = self._with_amendments_backward(lines)
        return self._live_messages(lines)

    def raw_tail(self, most_bytes: int) -> Iterator[Object]:
        """The last lines, latest first, as far as they are cheap enough to read on the event loop."""
        return self._reader.tail(self.session.last_seq, most_bytes)

    def pick(self, seqs: Iterable[int]) -> Iterator[Message]:
        wanted = set(seqs)
        for run in _runs_of_near_seqs(wanted):
            for message in self.forward(max(0, run[0] - 1), run[-1]):
                if seq_of(message) in wanted:
                    yield message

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

    def current_seq(self, seq: int) -> int:
        """The seq that now stands for one from before a new reading wrote the messages again."""
        if not self.session.superseded or is_message(self.line(seq) or {}):
            return seq
        current = seq
        reread_seq = 0
        for line in self.lines(seq):
            if not reread_seq and line.get("type") == "reread" and line.get("superseded"):
                reread_seq = line["seq"]
            seqs_then = [former for former in line.get("_sd", {}).get("former_seqs", ()) if former < reread_seq]
            if seqs_then and seqs_then[-1] <= seq:
                current = line["seq"]
        return current

    def lacks_originals_through(self, seq: int) -> bool:
        """Whether lines up to that seq were superseded and are not in the log, as in one that came from an export."""
        first_seqs = (first for first, _ in self.session.superseded if first <= seq)
        return any((self.raw_line(first) or {}).get("type") == "superseded" for first in first_seqs)

    def seen_as(self, session: Session) -> "StoredHistory":
        """The same log under another state, such as one in which more is rewound."""
        return StoredHistory(self._reader, session)

    def with_all_branches(self) -> "StoredHistory":
        """The same log as if nothing had been taken back."""
        return self._with_abandoned(())

    def on_branch_of(self, seq: int) -> "StoredHistory":
        """The same log with the branch of a message that was taken back in place of the live one."""
        spans = self.session.abandoned
        for index, (first, last) in enumerate(spans):
            if first <= seq <= last:
                return self._with_abandoned((*spans[:index], (last + 1, self.session.last_seq)))
        return self

    def _with_abandoned(self, spans: tuple[tuple[int, int], ...]) -> "StoredHistory":
        session = copy(self.session)
        session.abandoned = merge_overlapping(spans + session.superseded)
        return self.seen_as(session)

    def _last_seq(self, through: int | None) -> int:
        return self.session.last_seq if through is None else min(through, self.session.last_seq)

    def _live_messages(self, lines: Iterable[Object]) -> Iterator[Message]:
        return (line for line in lines if is_message(line) and not self.session.is_abandoned(seq_of(line)))

    def _with_amendments(self, lines: Iterable[Object]) -> Iterator[Object]:
        # Amendments mostly come in the order of their messages, so one reader that runs ahead finds them all.
        ahead: Iterator[Object] = iter(())
        reached = -_NEAR
        for line in lines:
            amendment_seq = self.session.amended.get(line["seq"])
            if amendment_seq is None:
                yield line
                continue
            is_just_ahead = 0 < amendment_seq - reached <= _NEAR
            if not is_just_ahead:
                ahead = self.raw_lines(amendment_seq - 1)
            amendment = next(later for later in ahead if later["seq"] == amendment_seq)
            reached = amendment_seq
            yield amended(line, amendment)

    def _with_amendments_backward(self, lines: Iterable[Object]) -> Iterator[Object]:
        # Going backward, an amendment is passed before its message. These are by that message's seq.
        passed: dict[int, Object] = {}
        for line in lines:
            if line.get("type") == "amend" and self.session.amended.get(line["of"]) == line["seq"]:
                passed[line["of"]] = line
            elif amendment_seq := self.session.amended.get(line["seq"]):
                amendment = passed.pop(line["seq"], None) or next(self.raw_lines(amendment_seq - 1))
                line = amended(line, amendment)
            yield line


def _runs_of_near_seqs(seqs: Iterable[int]) -> list[list[int]]:
    """The seqs in order, in groups that are each quicker to read through than to look up one by one."""
    runs: list[list[int]] = []
    for seq in sorted(seqs):
        if runs and seq - runs[-1][-1] <= _NEAR:
            runs[-1].append(seq)
        else:
            runs.append([seq])
    return runs
