"""Building a new session's log from a transcript file, away from the store, as a worker process does.

What the log holds depends a little on the store: on whether its id is free, and on what its parent has. So it is built
to a `Plan`, which at first is a guess, and the daemon stores it only if the plan has turned out right.
"""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from ...protocol.errors import SessiondError
from ...protocol.rules import Policy
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ..buffers import BUFFER_BYTES
from ..cancellation import cancellable
from ..imports import detection
from ..imports.report import Report
from ..imports.source import Source
from ..log.lines import encode
from ..sessions.index_entries import IndexEntries
from .feeds import FileFeed
from .new_log import NewLog, Origin, updated_source
from .registry import spec_of_database, spec_of_file
from .staged import Outline, StagedTranscript

_PREFIX = "prebuilt-"
# A scratch file begins with the share of the work that is done, and the log's lines follow.
_PROGRESS = struct.Struct("d")
# About how much of the time goes to reading the transcript. Making the lines takes the rest.
_READING_SHARE = 0.5


class Plan(NamedTuple):
    """All that a new log depends on but its transcript and the time."""

    session_id: str
    origin: Origin
    policy: Policy


class PrebuiltLog(NamedTuple):
    """What is known of a log whose lines wait in a `ScratchFile`."""

    plan: Plan
    outline: Outline
    report: Report
    session: Session
    entries: IndexEntries
    # How many messages it has.
    added: int


class ScratchFile:
    """The daemon's end of the file into which a log is built."""

    def __init__(self, scratch: Path) -> None:
        descriptor, name = tempfile.mkstemp(prefix=_PREFIX, dir=scratch)
        self.path = Path(name)
        self._file = os.fdopen(descriptor, "rb", buffering=BUFFER_BYTES)

    def progress(self) -> float:
        """The share of the work that is done."""
        data = os.pread(self._file.fileno(), _PROGRESS.size, 0)
        return _PROGRESS.unpack(data)[0] if len(data) == _PROGRESS.size else 0

    def lines(self) -> Iterator[bytes]:
        self._file.seek(_PROGRESS.size)
        yield from self._file

    def remove(self) -> None:
        """Take its name away, which also tells the builder to give up."""
        with suppress(OSError):
            self.path.unlink()

    def close(self) -> None:
        self._file.close()


def remove_leftovers(scratch: Path) -> None:
    """Remove the scratch files of a daemon that was killed."""
    with suppress(OSError):
        for path in scratch.glob(f"{_PREFIX}*"):
            path.unlink()


def prebuild(source: Source, output: Path, policy: Policy, now: int, plan: Plan | None) -> PrebuiltLog | None:
    """Build a transcript's log into a `ScratchFile`. It is safe to repeat.

    None if the file is no agent's transcript, has nothing to store, or meets an error. Whoever then reads it in the
    usual way finds out which.
    """
    # The mode makes no file, so nothing is written once the daemon has removed it.
    with suppress(SessiondError, OSError), open(output, "r+b", buffering=BUFFER_BYTES) as file:
        builder = _Builder(source, file)
        with cancellable(builder.check_in, "nobody waits for it"):
            return builder.build(policy, now, plan)
    return None


class _Builder:
    """One run of `prebuild`."""

    def __init__(self, source: Source, file: BinaryIO) -> None:
        self._source = source
        self._file = file
        self._log: NewLog | None = None
        self._message_count = 0

    def build(self, policy: Policy, now: int, plan: Plan | None) -> PrebuiltLog | None:
        self._file.truncate()
        self._file.seek(_PROGRESS.size)
        staged = self._stage()
        if staged is None:
            return None
        with closing(staged):
            if not staged.is_worth_storing:
                return None
            plan = plan or _likely_plan(staged.outline, policy)
            change = Change(Session(plan.session_id), now)
            entries = IndexEntries()
            self._message_count = len(staged.message_ids)
            self._log = log = NewLog(change, staged, plan.origin, plan.policy)
            self._file.writelines(map(encode, entries.collect(log)))
        return PrebuiltLog(plan, staged.outline, self._source.report, change.session, entries, log.added)

    def _stage(self) -> StagedTranscript | None:
        if spec_of_database(self._source.path):
            return None
        feed = FileFeed(self._source)
        sample = self._source.sample()
        spec = None if detection.is_export(sample) else spec_of_file(self._source, sample)
        return StagedTranscript(spec, feed) if spec else None

    def check_in(self) -> bool:
        """Tell the daemon how far the work is, and say whether it has given that up."""
        made = self._log.added / (self._message_count or 1) if self._log else 0
        share = _READING_SHARE * self._source.progress + (1 - _READING_SHARE) * made
        os.pwrite(self._file.fileno(), _PROGRESS.pack(share), 0)
        return os.fstat(self._file.fileno()).st_nlink == 0


def _likely_plan(outline: Outline, policy: Policy) -> Plan:
    """That it and any parent that it names have their agent's ids, and that they share no messages."""
    source = updated_source(outline, None)
    metadata = outline.metadata
    if metadata.parent:
        source = replace(source, parent_id=metadata.parent, relation=metadata.relation)
    return Plan(metadata.session_id or source.id, Origin(source, {}), policy)
