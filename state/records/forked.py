"""Copying a session's decisions, flags, tasks, delegations and last checkpoint into a fork."""

import hashlib
from collections.abc import Iterable

from msgspec.structs import replace

from ...protocol.jsontext import Object
from ..log import events
from ..log.lines import effective_time
from ..sessions.change import Change

_COPIED_TYPES = frozenset(("record", "delegation", "record_status", "checkpoint"))
# Work can be done again in a fork. But a withdrawal or a verdict holds for it, however early its point.
_KINDS_WITH_LASTING_STATUS = ("record", "flag")


class ForkedRecords:
    """The copier of one log's records into a fork. Each keeps its place among the messages, and its time."""

    def __init__(self, change: Change, source_id: str) -> None:
        self._change = change
        self._source_id = source_id
        # By the seq of a line that was copied: that of its copy.
        self._copy_seqs: dict[int, int] = {}
        self._checkpoint: events.Checkpointed | None = None
        self._checkpoint_time = 0

    def take(self, line: Object) -> None:
        """Copy the source's next event, if it is one that a fork carries."""
        if line["type"] not in _COPIED_TYPES:
            return
        match event := events.event_in(line):
            case events.Recorded() if event.kind != "log":
                self._copy(line, replace(event, carried_from=self._source_id))
            case events.Delegated():
                self._copy(line, replace(event, id=self._delegation_id(event.id)))
            case events.StatusSet() if event.of in self._copy_seqs:
                of = self._copy_seqs[event.of]
                item_id = self._delegation_id(event.id) if event.kind == "delegation" else event.id
                self._copy(line, replace(event, id=item_id, of=of, previous=self._copy_seqs.get(event.previous, of)))
            case events.Checkpointed():
                self._checkpoint = replace(event, previous=self._change.session.checkpoint_seq)
                self._checkpoint_time = effective_time(line)
            case _:
                pass

    def finish(self, statuses: Iterable[Object]) -> None:
        """Copy the last checkpoint, and those of the source's statuses that hold although they came later."""
        if self._checkpoint:
            self._change.record(self._checkpoint, self._checkpoint_time)
        for line in statuses:
            if line["kind"] in _KINDS_WITH_LASTING_STATUS and line["seq"] not in self._copy_seqs:
                self.take(line)

    def _copy(self, line: Object, event: events.Event) -> None:
        self._change.record(event, effective_time(line))
        self._copy_seqs[line["seq"]] = self._change.session.last_seq

    def _delegation_id(self, original_id: str) -> str:
        """A delegation's result is a message, which must enter only one conversation. So a copy has its own id."""
        digest = hashlib.blake2b(f"{self._change.session.id} {original_id}".encode(), digest_size=6)
        return f"delegation-{digest.hexdigest()}"
