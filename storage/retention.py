"""The parts of a purge that concern the store's folder: its intent file, and the traces that lie outside the logs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from ..protocol import jsontext
from ..protocol.errors import Unavailable
from ..protocol.jsontext import Object
from ..state.sessions.session import ANY_ID
from .home import purge_intent_path
from .log import durable
from .log.admin import LogAdmin
from .log.backends import other_backends
from .log.store import LogId, session_log, trashed_log
from .log.system_log import erase_lines


class PurgeIntent:
    """The file that lists the sessions of a purge until every step of it is done."""

    def __init__(self, home: Path) -> None:
        self._path = purge_intent_path(home)

    def exists(self) -> bool:
        return self._path.exists()

    def session_ids(self) -> list[str]:
        if not self.exists():
            return []
        return [name for name in jsontext.loads(self._path.read_bytes()) if ANY_ID.fullmatch(name)]

    def add(self, session_ids: list[str]) -> None:
        all_ids = list(dict.fromkeys(self.session_ids() + session_ids))
        with durable.replacing(self._path) as file:
            file.write(jsontext.dumps(all_ids))

    def remove(self) -> None:
        durable.remove(self._path)


def has_quarantined(home: Path, session_id: str) -> bool:
    """Whether any bytes of a session's log are in quarantine."""
    return any(home.glob(f"*/damaged/{session_id}.*"))


def erase_mentions(home: Path, session_ids: Collection[str], files: Iterable[str]) -> None:
    """Erase what names these sessions, or the files that they came from, in the daemon's log and in quarantine."""
    names = [name.encode() for name in (*session_ids, *files)]
    for path in home.glob("daemon.log*"):
        _remove_lines_with(path, names)
    for path in home.glob("system/damaged/*"):
        quarantined = path.read_bytes()
        if any(session_id.encode() in quarantined for session_id in session_ids):
            durable.remove(path)


def _remove_lines_with(path: Path, names: list[bytes]) -> None:
    """In place, since the daemon has its own log open. A warning can quote a line of a transcript."""
    with path.open("r+b") as file:
        kept = [line for line in file if not any(name in line for name in names)]
        file.seek(0)
        file.writelines(kept)
        file.truncate()


def erase_from_other_backends(
    home: Path,
    kind: str,
    session_ids: Collection[str],
    system_lines: Mapping[str, Callable[[Object], bool]],
    scrub: bool,
) -> None:
    """Erase sessions from the copy that a migration has kept. `system_lines` picks their lines in each system log."""
    for other in other_backends(home, kind):
        try:
            _erase_from(other, session_ids, system_lines)
            if scrub:
                other.scrub()
        except (Unavailable, OSError) as error:
            raise Unavailable(
                f"{other.location}, which is not in use, cannot be changed ({error}); remove it"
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
