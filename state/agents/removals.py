"""Telling the messages that an agent has taken back by removing them from its transcript."""

from collections.abc import Collection

from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ..log.events import WrittenOut
from ..log.messages import Message


class Removals:
    """The messages of a log that a transcript lacks, although it has gone on past them.

    An old or shortened copy lacks messages too, but only such as are later than all that it has.
    """

    def __init__(self, transcript_ids: Collection[str], removed_before: str | None) -> None:
        self._transcript_ids = transcript_ids
        self._removed_before = parse_time(removed_before) if removed_before else None
        self.seqs: set[int] = set()
        # The other messages that it lacks. Whether they were taken back shows when it goes on.
        self.undecided_seqs: set[int] = set()
        # Of the messages that we wrote into the transcript, which may be from the log of another session.
        self.written_ids: set[str] = set()

    def note_lacking(self, seq: int, message: Message) -> None:
        if self._covers(message):
            self.seqs.add(seq)
        elif self._removed_before is not None:
            self.undecided_seqs.add(seq)

    def note_present(self, seq: int) -> None:
        """The transcript has the message after all, under another id."""
        self.seqs.discard(seq)
        self.undecided_seqs.discard(seq)

    def start_again(self, line: Object, written: WrittenOut) -> None:
        """Go by a transcript that we wrote. What we left out of it was not taken back."""
        lacking = {name: seq for name, seq in written.messages.items() if name not in self._transcript_ids}
        is_covered = self._covers(line)
        self.written_ids = set(lacking) if is_covered else set()
        self.seqs = set(filter(None, lacking.values())) if is_covered else set()
        self.undecided_seqs = set() if is_covered or self._removed_before is None else set(lacking.values())

    def _covers(self, line: Object | Message) -> bool:
        """Whether the line is old enough that the transcript would have it, had it not been taken back."""
        if self._removed_before is None or "timestamp" not in line:
            return False
        return parse_time(line["timestamp"]) < self._removed_before
