"""Copying the store while it is in use. A backup is itself a store, kept as files."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...protocol import times
from ...protocol.errors import Conflict, Invalid, NotFound, Unavailable
from ...protocol.jsontext import Object
from ...protocol.locations import make_private_folder
from ...state.log.events import BackedUp
from ...storage import home
from ...storage.agents.feeds import place_of
from ...storage.log import durable, recovery
from ...storage.log.files.backend import FileBackend
from ...storage.log.store import Area, Backend, Damaged
from ...storage.log.system_log import SystemLog
from ..log.system_table import SystemTable
from ..retention.trash import Trash
from ..sessions.loader import Sessions

_TRIES = 3
_OTHER_AREAS: tuple[Area, ...] = ("trash", "system")


class Backups:
    def __init__(self, sessions: Sessions, backend: Backend, trash: Trash) -> None:
        self._sessions, self._backend, self._trash = sessions, backend, trash
        self._home = backend.place.parent
        self.register = SystemTable(SystemLog(backend.area("system"), "backups"), BackedUp, lambda event: event.path)

    async def holding(self, ids: list[str]) -> list[str]:
        """One that cannot be seen may be on a disk that is not plugged in."""

        def may_hold(path: Path) -> bool:
            copy = FileBackend(path)
            with suppress(OSError):
                return not path.is_dir() or any(
                    copy.area(area).stamp(one) for one in ids for area in ("sessions", "trash")
                )
            return True

        paths = list(await self.register.latest())
        return await asyncio.to_thread(lambda: [path for path in paths if may_hold(Path(path))])

    def _destination(self, path: Path) -> Path:
        if path.resolve().is_relative_to(self._home.resolve()):
            raise Invalid(f"path: {path} is inside the store; choose another place")
        if (path / "store.json").exists():
            raise Conflict(f"path: {path} is a store or a backup, and is never overwritten; choose a new folder")
        if path.is_dir() and (os.listdir(path) or path.is_mount()):
            path /= f"sessiond-{times.format_time(times.now())[:19].replace(':', '')}Z"
        if path.exists() and not (path.is_dir() and not os.listdir(path)):
            raise Conflict(f"path: {path} exists; choose a new folder")
        return path.resolve()

    async def take(self, wanted: Path, progress: Callable[[int, int], None]) -> Object:
        async with self._trash.stillness:
            path = self._destination(wanted)
            try:
                make_private_folder(path.parent)
                unfinished = Path(tempfile.mkdtemp(".unfinished", f"{path.name}.", path.parent))
                try:
                    done = await self._fill(FileBackend(unfinished), progress)
                    await self.register.set(BackedUp(place_of(path)))
                    await asyncio.to_thread(unfinished.rename, path)
                except BaseException:
                    await asyncio.to_thread(shutil.rmtree, unfinished, ignore_errors=True)
                    raise
                await asyncio.to_thread(durable.sync_folder, path.parent)
            except OSError as error:
                raise Unavailable(f"cannot write the backup at {path}: {error}") from error
        return {"path": place_of(path)} | done

    async def _fill(self, copy: FileBackend, progress: Callable[[int, int], None]) -> Object:
        """Each session as far as it was acknowledged at one moment. The system's logs, which they name, come after."""
        ends = (await self._sessions.ready()).last_seqs()
        # Not in the catalog: logs that cannot be used, which a backup must not pass over in silence.
        logs: list[tuple[Area, str, int | None]] = [
            ("sessions", name, ends.get(name)) for name in ends | self._sessions.problems
        ]
        for area in _OTHER_AREAS:
            for name in await asyncio.to_thread(self._backend.area(area).stamps):
                logs.append((area, name, None))
        await asyncio.to_thread(copy.prepare)
        elsewhere = await asyncio.to_thread(home.sessions_elsewhere, self._backend)
        size, problems = 0, [f"{elsewhere.problem}, nor in the backup"] if elsewhere else []
        for n, (area, name, end) in enumerate(logs, 1):
            try:
                size += await asyncio.to_thread(self._copy, copy, area, name, end)
            except (Unavailable, NotFound) as error:
                outcome = "not in the backup"
                with suppress(Unavailable, NotFound):
                    await asyncio.to_thread(copy.area(area).load, name, self._backend.area(area).dump(name))
                    outcome = "copied as it is"
                problems.append(f"{area}/{name} is damaged ({error}), and is {outcome}; see `sessions doctor`")
            progress(n, len(logs))
        await asyncio.to_thread(self._copy_notes, copy.place.parent)
        await asyncio.to_thread(home.mark, copy.place.parent, copy.kind)
        count = len(await asyncio.to_thread(copy.area("sessions").stamps))
        return {"sessions": count, "bytes": size, "problems": problems}

    def _copy(self, copy: FileBackend, area: Area, name: str, end: int | None) -> int:
        source, target = self._backend.area(area), copy.area(area)

        def lines() -> Iterator[bytes]:
            count = 0
            for raw in recovery.checked_raw(islice(source.dump(name), end)):
                count += 1
                yield raw
            if count < (end or 0):
                raise Damaged(f"line {count + 1} is missing")

        # A system log may be caught in the middle of a write.
        for _ in range(_TRIES - 1 if area == "system" else 0):
            with suppress(Damaged):
                target.load(name, lines())
                return target.size(name)
        target.load(name, lines(), source.is_archived(name))
        return target.size(name)

    def _copy_notes(self, folder: Path) -> None:
        for path in (self._home / "notes").glob("*.memory.md"):
            if path.is_file():
                make_private_folder(folder / "notes")
                durable.create(folder / "notes" / path.name, [path.read_bytes()])
