"""Looking a store over. It only reads; a finding may come with what mends it."""

import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import get_args

from ...protocol import jsontext
from ...protocol.errors import NotFound, SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ...state.log import events
from ...state.sessions.session import Session
from ..log import recovery
from ..log.store import Area, Backend, Damaged, Finding, Foreign, Store
from ..sessions import index_file

_LITTLE_ROOM = 50 * MIB
_TRIES = 5
# What people write by hand, and other stores.
_NOT_OURS = ("config.toml", "notes", "profiles")


def losses(backend: Backend, noted: Iterable[events.Trashed]) -> Finding | None:
    """Of the sessions that were found to be gone, those that have not come back."""
    areas = backend.area("sessions"), backend.area("trash")
    lost = [one.id for one in noted if one.is_lost and not any(area.stamp(one.id) for area in areas)]
    if not lost:
        return None
    return Finding(
        f"nobody deleted {', '.join(lost[:10])}{f' and {len(lost) - 10} more' * (len(lost) > 10)}, but the log is gone",
        "import it from a backup; if you removed it, `sessions delete --purge ID` ends this notice",
    )


class Checkup:
    def __init__(self, backend: Backend, is_live: bool, progress: Callable[[int, int], None]) -> None:
        """`is_live` says that a daemon is using the store."""
        self._backend, self._is_live, self._progress = backend, is_live, progress
        self._home = backend.place.parent
        self._entries: dict[str, Object] = {}
        self._trashed: dict[str, events.Trashed] = {}
        self.logs = self.lines = 0

    def findings(self) -> Iterator[Finding]:
        """Each may be mended before the next is asked for."""
        yield from self._permissions()
        if (free := shutil.disk_usage(self._home).free) < _LITTLE_ROOM:
            yield Finding(f"the disk has {free // MIB} MiB free", "make room; the store's cache/ can be deleted")
        yield from (finding for finding in self._backend.check() if not (self._is_live and finding.mend))
        areas: tuple[Area, ...] = get_args(Area)
        logs: list[tuple[Area, str]] = [
            (area, log) for area in areas for log in sorted(self._backend.area(area).stamps())
        ]
        for area, log in logs:
            yield from self._log(area, log)
            self.logs += 1
            self._progress(self.logs, len(logs))
        yield from filter(None, [losses(self._backend, self._trashed.values())])
        yield from self._index()
        # A daemon has the caches locked, and makes them anew if it meets a fault.
        yield from () if self._is_live else self._caches()

    def _permissions(self) -> Iterator[Finding]:
        wrong: dict[Path, int] = {}
        waiting = [self._home.resolve()]
        for path in waiting:
            with suppress(FileNotFoundError, PermissionError):
                status = path.lstat()
                wanted = 0o700 if stat.S_ISDIR(status.st_mode) else 0o600
                if status.st_uid != os.geteuid():
                    yield Finding(f"{path} belongs to another user, uid {status.st_uid}", "give it back with chown")
                elif not stat.S_ISLNK(status.st_mode) and status.st_mode & (0o077 | wanted) != wanted:
                    wrong[path] = wanted
                if stat.S_ISDIR(status.st_mode):
                    waiting += [one for one in path.iterdir() if path != waiting[0] or one.name not in _NOT_OURS]
        if wrong:
            first, more = next(iter(wrong)), f", as have {len(wrong) - 1} more" * (len(wrong) > 1)
            yield Finding(
                f"{first} has the wrong permissions, {stat.S_IMODE(first.lstat().st_mode):04o}{more}",
                "files become 0600 and folders 0700",
                lambda: [path.chmod(mode) for path, mode in wrong.items()],
            )

    def _read(self, area: Area, log: str) -> None:
        session = Session(log)
        for line in recovery.checked(self._backend.area(area).dump(log)):
            session.apply(line)
            if line.get("type") == "trashed" and isinstance(event := events.event_in(line), events.Trashed):
                self._trashed[event.id] = event
        self.lines += session.last_seq
        if area == "sessions":
            self._entries[log] = session.entry()

    def _fault(self, area: Area, log: str) -> Exception | None:
        """Beside a daemon, what looks like a torn end may be a write that is under way."""
        store = self._backend.area(area)
        for _ in range(_TRIES):
            stamp = store.stamp(log)
            try:
                return self._read(area, log)
            except NotFound:
                return None
            except (Unavailable, OSError) as error:
                time.sleep(0.1 * self._is_live)
                if stamp == store.stamp(log):
                    return error
        return None

    def _log(self, area: Area, log: str) -> Iterator[Finding]:
        if isinstance(fault := self._fault(area, log), Damaged):
            advice = "every intact line is kept, and the bad bytes are set aside"
            yield Finding(f"{area}/{log} is damaged: {fault}", advice, partial(self._repair, area, log))
        elif isinstance(fault, OSError):
            yield Finding(f"{area}/{log} cannot be read: {fault}", "check the disk, and import it from a backup")
        elif fault:
            yield Finding(f"{area}/{log} cannot be used: {fault}", "it is left as it is")

    def _repair(self, area: Area, log: str) -> str:
        store: Store = self._backend.area(area)
        try:
            done = store.repair(log)
        except Foreign:
            return f"no line of it is a log's, so all of it is set aside in {store.set_aside(log)}"
        self._read(area, log)
        return done

    def _index(self) -> Iterator[Finding]:
        path, store = index_file.path_in(self._home), self._backend.area("sessions")
        rewrite = partial(
            index_file.write, path, [jsontext.dumps(self._entries[name]) for name in sorted(self._entries)]
        )
        advice = "it is written anew from the logs, as the daemon's next start would too"
        try:
            listed = {str(entry["id"]): entry for entry in jsontext.loads(path.read_bytes())}
        except FileNotFoundError:
            # A backup has none, nor any cache.
            if self._entries and not self._is_live and (self._home / "cache").exists():
                yield Finding(f"{path} is missing", advice, rewrite)
            return
        except (SessiondError, OSError, TypeError, KeyError):
            yield Finding(f"{path} is no list of entries", advice, rewrite)
            return
        # Beside a daemon it is always a moment behind.
        if self._is_live:
            return
        gone = [name for name in listed if not (store.stamp(name) or self._backend.area("trash").stamp(name))]
        for name in gone:
            problem = f"the index lists {name}, whose log is gone"
            yield Finding(
                problem, "it is taken off the index; if you did not remove it, import it from a backup", rewrite
            )
        for name, entry in self._entries.items():
            if isinstance(count := listed.get(name, {}).get("messageCount"), int) and count > entry["messageCount"]:
                problem = f"{name} has {entry['messageCount']} messages, and the index had {count}"
                yield Finding(
                    problem, "the index is corrected; unless they were rewound, import a backup of it", rewrite
                )
        names = (listed.keys() | self._entries.keys()) - set(gone)
        usable = (name for name in names if name in self._entries or not store.stamp(name))
        if differing := sum(listed.get(name) != self._entries.get(name) for name in usable):
            yield Finding(f"{path} disagrees with {differing} of the logs", advice, rewrite)

    def _caches(self) -> Iterator[Finding]:
        for path in sorted((self._home / "cache").glob("*.sqlite")):
            try:
                with closing(sqlite3.connect(path)) as database:
                    database.execute("PRAGMA locking_mode = EXCLUSIVE")
                    (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
            except sqlite3.Error as error:
                verdict = str(error)
            if verdict != "ok":
                advice = "it is deleted, and the daemon builds it again from the logs"
                yield Finding(f"{path} is damaged: {' '.join(verdict.split())}", advice, partial(_delete_cache, path))


def _delete_cache(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
