"""One session's log as it was at one moment, whatever is appended while it is read."""

from collections.abc import Iterable, Iterator

from ..protocol.jsontext import Object
from ..state.messages import Message, is_message, seq_of
from ..state.session import Session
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

    def lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]:
        """Events and abandoned messages too."""
        return self._store.read(self.session.id, after, self._bounded(through))

    def forward(self, after: int = 0, through: int | None = None) -> Iterator[Message]:
        return self._live(self.lines(after, through))

    def backward(self, through: int | None = None) -> Iterator[Message]:
        return self._live(self._store.read_backward(self.session.id, self._bounded(through)))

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
