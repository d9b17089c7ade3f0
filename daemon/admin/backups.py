"""Copying the store while it is in use."""

import asyncio
from pathlib import Path

from ...protocol.errors import Unavailable
from ...protocol.methods.admin import Backup
from ...protocol.results import admin as results
from ...state.log.events import BackedUp
from ...storage.admin.backup import BackupWriter, choose_destination, may_hold
from ...storage.agents.feeds import place_of
from ...storage.cancellation import cancellable
from ...storage.log.admin import LogAdmin
from ...storage.log.backends import stranded_sessions
from ...storage.log.store import LogId, LogStore, session_log
from ..log.system_logs import SystemLogs
from ..log.system_table import SystemTable
from ..rpc.handler import Caller, Progress, handles, progress_to
from ..rpc.parameters import absolute_path
from ..sessions.locks import Lock


class Backups:
    """The handler of `store.backup`, and the table of the backups that were made."""

    def __init__(
        self,
        home: Path,
        store: LogStore,
        admin: LogAdmin,
        system_logs: SystemLogs,
        trash_lock: Lock,
    ) -> None:
        self._home = home
        self._store = store
        self._admin = admin
        self._trash_lock = trash_lock
        self._table = SystemTable(system_logs.open("backups"), (BackedUp,), lambda event: event.path)

    async def holding(self, session_ids: list[str]) -> list[str]:
        """The paths of the backups that may have any of these sessions."""
        paths = list(await self._table.rows())
        return [path for path in paths if await asyncio.to_thread(may_hold, Path(path), session_ids)]

    @handles(Backup)
    async def backup(self, params: Backup, caller: Caller) -> results.BackedUp:
        wanted = absolute_path("path", params.path)
        async with self._trash_lock:
            destination = choose_destination(self._home, wanted)
            try:
                with cancellable(caller.has_left, "the daemon is stopping, so no backup was made; run it again"):
                    return await self._write(destination, progress_to(caller, params.progress))
            except OSError as error:
                raise Unavailable(f"cannot write the backup at {destination}: {error}") from error

    async def _write(self, destination: Path, progress: Progress) -> results.BackedUp:
        last_seqs = await self._logs_to_copy()
        writer = BackupWriter(self._home, self._admin, destination)
        try:
            await asyncio.to_thread(writer.prepare)
            for done, (log, last_seq) in enumerate(last_seqs.items(), 1):
                await asyncio.to_thread(writer.copy_log, log, last_seq)
                progress(done, len(last_seqs))
            session_count = await asyncio.to_thread(writer.finish)
            await self._table.set(BackedUp(place_of(destination)))
            await asyncio.to_thread(writer.publish)
        except BaseException:
            await asyncio.to_thread(writer.discard)
            raise
        stranded = await asyncio.to_thread(stranded_sessions, self._home, self._admin.kind)
        problems = [f"{finding.problem}, nor in the backup" for finding in stranded] + writer.problems
        return {"path": place_of(destination), "sessions": session_count, "bytes": writer.bytes, "problems": problems}

    async def _logs_to_copy(self) -> dict[LogId, int | None]:
        """Each session as far as it was acknowledged at one moment. The system logs, which they name, come after."""
        await self._store.catalog.ready()
        # The catalog lacks a log that cannot be used, and only the host that found it so knows of that.
        session_ids = await self._store.names("sessions")
        last_seqs = await self._store.catalog.last_seqs()
        logs = {session_log(session_id): last_seqs.get(session_id) for session_id in (*last_seqs, *session_ids)}
        for area in ("trash", "system"):
            for name in await self._store.names(area):
                logs[LogId(area, name)] = None
        return logs
