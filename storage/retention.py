"""The parts of deleting that concern the store's folder: its intent files, and the traces that lie outside the logs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from ..protocol.errors import Unavailable
from ..protocol.jsontext import Object
from ..state.sessions.ids import ANY_ID
from .log import durable
from .log.admin import LogAdmin
from .log.backends import former_database, other_backends
from .log.intents import IntentFile
from .log.store import LogId, session_log, trashed_log
from .log.system_log import erase_lines

T = TypeVar("T")

_PURGE_INTENT = "purging.json"


class Intent(Generic[T]):
    """A note of what work of several steps is about, until every step is done. A restart goes on from it."""

    def __init__(self, file: IntentFile, shape: type[T]) -> None:
        self._file = file
        self._shape = shape

    def read(self) -> T | None:
        """None if no such work is under way."""
        data = self._file.read()
        try:
            return None if data is None else msgspec.json.decode(data, type=self._shape)
        except msgspec.DecodeError as error:
            raise Unavailable(f"{self._file.location} is damaged ({error}); remove it") from error

    def write(self, value: T) -> None:
        self._file.write(msgspec.json.encode(value))

    def remove(self) -> None:
        self._file.remove()


class _KeepingMemory(msgspec.Struct, tag_field="memory", tag="kept"):
    """A session that is to be erased, but for what memory has learned from it."""

    id: str


class PurgeIntent:
    """The file that lists the sessions which are being erased."""

    def __init__(self, admin: LogAdmin) -> None:
        self._file = Intent(admin.intent_file(_PURGE_INTENT), list[str | _KeepingMemory])

    def sessions(self) -> dict[str, bool]:
        """By id: whether memory's items from it go too."""
        listed = {each if isinstance(each, str) else each.id: isinstance(each, str) for each in self._file.read() or ()}
        return {session_id: with_memory for session_id, with_memory in listed.items() if ANY_ID.fullmatch(session_id)}

    def add(self, sessions: Mapping[str, bool]) -> None:
        merged = self.sessions()
        for session_id, with_memory in sessions.items():
            merged[session_id] = with_memory or merged.get(session_id, False)
        self._file.write([name if with_memory else _KeepingMemory(name) for name, with_memory in merged.items()])

    def remove(self) -> None:
        self._file.remove()


def is_purge_unfinished(admin: LogAdmin) -> bool:
    return admin.is_present() and admin.intent_file(_PURGE_INTENT).read() is not None


def has_quarantined(home: Path, session_id: str) -> bool:
    """Whether any bytes of a session's log are in quarantine."""
    return any(home.glob(f"*/damaged/{session_id}.*"))


def erase_mentions(home: Path, ids: Collection[str], files: Iterable[str]) -> None:
    """Erase what has these ids of sessions or items, or names these files, in the daemon's log and in quarantine."""
    names = [name.encode() for name in (*ids, *files)]
    for path in home.glob("daemon.log*"):
        _remove_lines_with(path, names)
    for path in home.glob("system/damaged/*"):
        quarantined = path.read_bytes()
        if any(name.encode() in quarantined for name in ids):
            durable.remove(path)


def _remove_lines_with(path: Path, names: list[bytes]) -> None:
    """In place, since the daemon has its own log open. A warning can quote a line of a transcript."""
    with path.open("r+b") as file:
        data = file.read()
        ends_by_start = {start: end for name in names for start, end in _lines_with(data, name)}
        if not ends_by_start:
            return
        kept: list[bytes] = []
        position = 0
        for start, end in sorted(ends_by_start.items()):
            kept.append(data[position:start])
            position = end
        # The log may have grown meanwhile.
        kept += (data[position:], file.read())
        file.seek(0)
        file.write(b"".join(kept))
        file.truncate()
        durable.sync(file.fileno())


def _lines_with(data: bytes, name: bytes) -> Iterator[tuple[int, int]]:
    """Where each line that has the name starts and ends."""
    end = 0
    while (found := data.find(name, end)) >= 0:
        end = data.find(b"\n", found) + 1 or len(data)
        yield data.rfind(b"\n", 0, found) + 1, end


def erase_from_other_backends(
    home: Path,
    kind: str,
    postgres_url: str | None,
    session_ids: Collection[str],
    system_lines: Mapping[str, Callable[[Object], bool]],
) -> None:
    """Erase sessions from the copy that a migration has kept. `system_lines` picks their lines in each system log."""
    for other in chain(other_backends(home, kind), former_database(home, kind, postgres_url)):
        try:
            # A database that other hosts have taken into use again is theirs.
            if other.is_present() and not other.is_kept_by_others():
                _erase_from(other, session_ids, system_lines)
                other.scrub()
        except (Unavailable, OSError) as error:
            advice = "unset postgres_url to leave it as it is" if other.is_shared else "remove it"
            raise Unavailable(
                f"{other.location}, which is not in use, cannot be changed ({error}); {advice}"
            ) from error


def _erase_from(
    admin: LogAdmin, session_ids: Collection[str], system_lines: Mapping[str, Callable[[Object], bool]]
) -> None:
    admin.prepare()
    for session_id in session_ids:
        admin.remove(session_log(session_id))
        admin.remove(trashed_log(session_id))
    for name, is_meant in system_lines.items():
        erase_lines(admin, LogId("system", name), is_meant)
