"""Indexing a step each of several logs at a time, since changing threads for each would cost more than most steps.

All of this runs in the index's thread.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...protocol.errors import NotFound
from ...protocol.limits import MIB
from ...storage.index.base import STEP_BYTES, Index, Step
from ...storage.index.preparation import EncodedLines, Prepared, prepare_each
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged, StoreUnreachable

# Less than this is prepared in the daemon, in less time than a process takes to start.
_LEAST_FOR_A_PROCESS = MIB // 4
# So is a huge line, since taking its text back from a process would hold the interpreter.
_MOST_FOR_A_PROCESS = 4 * MIB
_LOG_FAULTS = (Damaged, NotFound, OSError)


class Log(NamedTuple):
    """A session's log as the index is to have it."""

    history: StoredHistory
    version: str


@dataclass
class Batch:
    """Steps that are prepared together, and what has come of the sessions that it took on."""

    # How many it took on, of the first that it was offered.
    session_count: int = 0
    steps: list[Step] = field(default_factory=list[Step])
    # The ids of those that need no further step, each with the fault that kept it from being indexed, if one did.
    ended: dict[str, Exception | None] = field(default_factory=dict[str, Exception | None])

    @property
    def encoded(self) -> list[EncodedLines]:
        return [step.encoded for step in self.steps]

    @property
    def size(self) -> int:
        return sum(step.size for step in self.steps)


def begin(logs: dict[str, Log | None], index: Index) -> Batch:
    """Read a step of the first few logs, and forget those that are None. Steps that it leaves are for a process."""
    batch = Batch()
    for session_id, log in logs.items():
        batch.session_count += 1
        try:
            if log is None:
                index.forget(session_id)
            if log and (step := index.read_step(*log)):
                batch.steps.append(step)
            else:
                batch.ended[session_id] = None
        except StoreUnreachable:
            raise
        except _LOG_FAULTS as fault:
            batch.ended[session_id] = fault
        if batch.size >= STEP_BYTES:
            break
    if not _LEAST_FOR_A_PROCESS <= batch.size <= _MOST_FOR_A_PROCESS:
        prepare_and_finish(batch, index)
    return batch


def prepare_and_finish(batch: Batch, index: Index) -> None:
    finish(batch, prepare_each(index.prepare, batch.encoded), index)


def finish(batch: Batch, outcomes: Sequence[Prepared | Damaged], index: Index) -> None:
    """Write its steps, given what came of preparing each."""
    steps, batch.steps = batch.steps, []
    for step, outcome in zip(steps, outcomes, strict=True):
        session_id = step.history.session.id
        try:
            if isinstance(outcome, Damaged):
                batch.ended[session_id] = outcome
            elif not index.write_step(step, outcome):
                batch.ended[session_id] = None
        except StoreUnreachable:
            raise
        except _LOG_FAULTS as fault:
            batch.ended[session_id] = fault
