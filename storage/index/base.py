"""The interface of a derived index, with the catching up that every index needs."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ...state.sessions.history import fingerprint
from ..log.history import StoredHistory
from .cache import Cache
from .preparation import EncodedLines, Prepared, prepare_lines

_PROGRESS_SCHEMA = (
    "CREATE TABLE progress (log TEXT PRIMARY KEY, version TEXT, seq INTEGER, fingerprint TEXT) WITHOUT ROWID"
)
# A step ends at the line that reaches one of these.
STEP_LINES = 2000
STEP_BYTES = MIB


class Progress(NamedTuple):
    """How far an index has read a log."""

    # The log's version, if the index had reached its end then.
    version: str = ""
    seq: int = 0
    # Of the line at that seq. If the line is no longer the same, the log was replaced.
    fingerprint: str = ""

    def holds_for(self, history: StoredHistory) -> bool:
        """Whether this is still the log that was read."""
        return not self.seq or self.fingerprint == fingerprint(history, self.seq)


class Step(NamedTuple):
    """A log's next lines, which have been read to be indexed."""

    history: StoredHistory
    log_version: str
    encoded: EncodedLines
    size: int
    # How the index stood when they were read.
    progress: Progress
    epoch: tuple[int, int]


class Index(ABC):
    """Data that is derived from logs, in a SQLite file of its own that can be deleted at any time.

    A subclass gives its tables, `add` and `remove`, and its queries. `daemon.index` runs it on a thread of its own,
    and tells it which logs to catch up with. Calls block, and any may raise `CacheLost`.

    A step of catching up is read, prepared and written. The preparing may be done in another process.
    """

    schema: ClassVar[str]
    # Raise it when the tables, or what goes into them, change. The index is then rebuilt.
    version: ClassVar[int]

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cache: Cache | None = None
        self._forgotten_count = 0

    @staticmethod
    def prepare(lines: list[Object]) -> Any:
        """Make of a log's next lines what `add` takes. This is the place for slow work that needs only the lines."""
        return lines

    @abstractmethod
    def add(self, history: StoredHistory, contents: Any, /) -> None:
        """Index a log's next lines, as `prepare` gave them."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Take out all that came from a log."""

    def logs_to_rewrite(self, limit: int) -> list[str]:
        """Some of the logs that must be written again before the index is rid of what has been taken out of it."""
        return []

    def rewrite(self, history: StoredHistory) -> None:
        """Write one bounded step of such a log again. Queries give the same answers before and after."""
        raise NotImplementedError

    @property
    def cache(self) -> Cache:
        """Its database, which is not opened until it is needed."""
        if self._cache is None:
            self._cache = Cache(self._path, f"{_PROGRESS_SCHEMA}; {self.schema}", self.version)
        return self._cache

    @property
    def generation(self) -> int:
        """A number that goes up each time the contents are lost."""
        return self._cache.generation if self._cache else 0

    @property
    def _epoch(self) -> tuple[int, int]:
        """A value that changes whenever the index loses or forgets something."""
        return self.generation, self._forgotten_count

    def catch_up(self, history: StoredHistory, log_version: str) -> bool:
        """Index one bounded step more of a log, and say whether there is more to do."""
        step = self.read_step(history, log_version)
        return step is not None and self.write_step(step, prepare_lines(self.prepare, step.encoded))

    def read_step(self, history: StoredHistory, log_version: str) -> Step | None:
        """None if the index has all of the log."""
        name = history.session.id
        progress = self.progress(name)
        if log_version and (progress.version, progress.seq) == (log_version, history.session.last_seq):
            # Checking the fingerprint would read the last line again, however large it is.
            return None
        if not progress.holds_for(history):
            self.forget(name)
            progress = Progress()

        lines: list[bytes] = []
        size = 0
        for line in history.encoded_lines(progress.seq, progress.seq + STEP_LINES):
            lines.append(line)
            size += len(line)
            if size >= STEP_BYTES:
                break
        if not lines:
            self._save_progress(name, progress._replace(version=log_version))
            return None
        return Step(history, log_version, EncodedLines(progress.seq + 1, lines), size, progress, self._epoch)

    def write_step(self, step: Step, prepared: Prepared) -> bool:
        """Say whether there is more to do.

        A step is dropped if the index has changed since it was read: another may have taken it, or erased the log.
        """
        session = step.history.session
        if step.epoch != self._epoch or step.progress != self.progress(session.id):
            return True
        try:
            self.add(step.history, prepared.contents)
        except Exception:
            # A part of it may have been added.
            self.forget(session.id)
            raise
        has_more = prepared.last_seq < session.last_seq
        version = "" if has_more else step.log_version
        self._save_progress(session.id, Progress(version, prepared.last_seq, prepared.fingerprint))
        return has_more

    def _save_progress(self, name: str, progress: Progress) -> None:
        self.cache.run("REPLACE INTO progress VALUES (?, ?, ?, ?)", name, *progress)

    def note_revised(self, history: StoredHistory, log_version: str) -> None:
        """Take a log for the one that it has read to the end, when the same lines have been changed in both."""
        seq = history.session.last_seq
        self._save_progress(history.session.id, Progress(log_version, seq, fingerprint(history, seq)))

    def progress(self, name: str) -> Progress:
        rows = self.cache.run("SELECT version, seq, fingerprint FROM progress WHERE log = ?", name)
        return Progress(*rows[0]) if rows else Progress()

    def stale_logs(self, after: str, versions: dict[str, str]) -> list[str]:
        """The logs that it lacks, is behind with, or has although they are gone.

        `versions` is the next page of all logs after that name, in order. An empty page is the end.
        """
        last = next(reversed(versions), "\x7f")
        indexed = dict(self.cache.run("SELECT log, version FROM progress WHERE log > ? AND log <= ?", after, last))
        return [name for name, _ in indexed.items() ^ versions.items()]

    def forget(self, name: str) -> None:
        """Drop a log that is gone. Its bytes may stay in the file."""
        self._forgotten_count += 1
        self.remove(name)
        self.cache.run("DELETE FROM progress WHERE log = ?", name)

    def erase(self, names: Collection[str]) -> None:
        """Begin to erase these logs. No byte of them is left once `logs_to_rewrite` has none, and `scrub` has run."""
        for name in names:
            self.forget(name)

    def scrub(self) -> None:
        self.cache.scrub()

    def commit(self) -> None:
        self.cache.commit()

    def close(self) -> None:
        if self._cache:
            self._cache.close()
