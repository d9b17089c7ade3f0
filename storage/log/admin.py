"""The interface for work on whole logs: repair, backup, purge and migration. Conversations never go through it."""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from ...protocol.jsontext import Object
from .intents import IntentFile
from .store import AREAS, Area, LogId, LogStore

# An id has at most 80 characters, and a spare name adds 9.
_SPARE_STEM = 70


class Finding(NamedTuple):
    """Something wrong with a store, as `sessions doctor` reports it."""

    problem: str
    # What the user should do, or what `repair` does.
    advice: str
    repair: Callable[[], object] | None = None

    def __str__(self) -> str:
        return f"{self.problem}; {self.advice}"


class LogAdmin(Protocol):
    """A backend as maintenance sees it. Making one writes nothing, so it also serves to look at a store in use.

    Calls block. A write returns only when it is durable, and the caller lets one at a time into each log.
    """

    @property
    def kind(self) -> str:
        """The value of the setting `store` that chooses it."""
        ...

    @property
    def is_shared(self) -> bool:
        """Whether the daemons of other hosts may be using it too."""
        ...

    @property
    def location(self) -> str:
        """Where it keeps the logs, for messages."""
        ...

    def is_present(self) -> bool:
        """Whether it has ever been prepared here."""
        ...

    def prepare(self) -> None:
        """Create it if it is new, and discard what a crash left half made. The caller holds the store's lock."""
        ...

    def open_store(self) -> LogStore:
        """Open it for the daemon, once it is prepared."""
        ...

    def close(self) -> None: ...

    def anchors(self) -> list[Path]:
        """What must stay in its place while it is in use: folders, and files that it keeps open once it is prepared."""
        ...

    def abandon(self) -> None:
        """Leave the logs whole wherever they now are, after an anchor has moved. It is the last call."""
        ...

    # Looking

    def names(self, area: Area) -> list[str]:
        """The name of every log in an area, in order."""
        ...

    def version(self, log: LogId) -> str | None:
        """The version of a log's head, or None if there is no such log."""
        ...

    def outline(self) -> str:
        """A cheap value that changes when any program adds or removes a session's log."""
        ...

    def size(self, log: LogId) -> int:
        """The bytes that a log takes."""
        ...

    def sizes(self, area: Area) -> dict[str, int]:
        """The same for every log in an area, by its name."""
        ...

    def intent_file(self, name: str) -> IntentFile:
        """The place for a note of work that is under way, where whoever has to finish that will find it."""
        ...

    def is_compressed(self, log: LogId) -> bool: ...

    def dump(self, log: LogId) -> Iterator[bytes]:
        """The lines as they are kept, unchecked. It writes nothing, and may go on into a batch that is under way."""
        ...

    def other_daemons(self) -> list[str]:
        """The names of the other hosts whose daemons are using it now."""
        ...

    def is_kept_by_others(self) -> bool:
        """Whether the daemon of another host, running now or not, has used it since the last migration out of it."""
        ...

    def has_erasures_waiting(self) -> bool:
        """Whether other hosts have purged anything that this one has yet to erase from its own disk."""
        ...

    def check(self) -> list[Finding]:
        """Faults that reading each log would not show."""
        ...

    # Changing

    def note_migration_in(self) -> None:
        """Note that this host has moved here. It keeps a copy, and so must hear of every purge from now on."""
        ...

    def note_migration_out(self) -> None:
        """Note that all its logs were copied elsewhere, while no daemon used it."""
        ...

    def replay(self, log: LogId) -> Iterator[Object]:
        """Finish what a crash left undone to a log, and give every line. Raises `Damaged` at the first fault."""
        ...

    def replace(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool = False) -> None:
        """Make these lines the log, in place of any that has its name. A crash leaves the one or the other."""
        ...

    def rewrite(self, log: LogId, version: str, raw_lines: Iterable[bytes]) -> None:
        """As `replace`, for lines that were made from the log at that version. Raises `HeadMoved` if it has gone on."""
        ...

    def move(self, log: LogId, to: Area) -> None:
        """Move a log to another area in one step, or raise `Conflict` if that has one of the same name."""
        ...

    def repair(self, log: LogId) -> str:
        """Keep every intact line, put the bad bytes in quarantine, and say what was done."""
        ...

    def quarantine(self, log: LogId) -> Path:
        """Put the whole of a log that cannot be repaired in quarantine, and give the file that has it."""
        ...

    def remove(self, log: LogId) -> None:
        """Remove a log, and all of it that is in quarantine. Idempotent."""
        ...

    def remove_quarantined(self, log: LogId) -> None:
        """Remove only what is in quarantine."""
        ...

    def scrub(self) -> None:
        """Leave no byte of what was removed or replaced."""
        ...


def all_logs(admin: LogAdmin) -> list[LogId]:
    return [LogId(area, name) for area in AREAS for name in admin.names(area)]


def spare_prefix(session_id: str) -> str:
    """How the spare names of a session begin."""
    return f"{session_id[:_SPARE_STEM]}-"


def spare_name(session_id: str) -> str:
    """A new name for a second log of one session."""
    return spare_prefix(session_id) + secrets.token_hex(4)


def is_spare_of(name: str, session_id: str) -> bool:
    return bool(re.fullmatch(re.escape(spare_prefix(session_id)) + "[0-9a-f]{8}", name))
