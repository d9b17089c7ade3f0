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
        # Of the messages that we wrote into the transcript, which may be from the log of another session.
        self.written_ids: set[str] = set()

    def covers(self, line: Object | Message) -> bool:
        """Whether the line is old enough that the transcript would have it, had it not been taken back."""
        if self._removed_before is None or "timestamp" not in line:
            return False
        return parse_time(line["timestamp"]) < self._removed_before

    def start_again(self, line: Object, written: WrittenOut) -> None:
        """Go by a transcript that we wrote. What we left out of it was not taken back."""
        lacking = {message_id for message_id in written.messages if message_id not in self._transcript_ids}
        self.written_ids = lacking if self.covers(line) else set()
        self.seqs = {seq for message_id in self.written_ids if (seq := written.messages[message_id])}
