"""The daemon's system logs, taken together."""

import asyncio
from contextlib import suppress

from ...protocol.errors import SessiondError
from ...storage.log.admin import LogAdmin
from ...storage.log.store import LogStore
from ...storage.log.system_log import SystemLog
from ..runtime.health import as_problems


class SystemLogs:
    """The source of every `SystemLog`. As a worker, it repairs them all after a crash."""

    def __init__(self, store: LogStore, admin: LogAdmin, is_after_crash: bool) -> None:
        self._store = store
        self._admin = admin
        self._is_after_crash = is_after_crash
        self._logs: list[SystemLog] = []

    def open(self, name: str) -> SystemLog:
        """Each name is for one owner."""
        log = SystemLog(self._store, self._admin, name)
        self._logs.append(log)
        return log

    async def run(self, stop: asyncio.Event) -> None:
        if self._is_after_crash:
            # Until a log is first used, `doctor` would take what the crash left of a line for damage.
            for log in self._logs:
                with suppress(SessiondError, OSError):
                    await log.head()
        await stop.wait()

    def problems(self) -> list[str]:
        return as_problems(*(log.problem for log in self._logs))
