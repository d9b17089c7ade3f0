"""The settings in force, following config.toml as it is edited."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path

from ...protocol import config
from ...protocol.errors import Invalid
from ...protocol.locations import make_private_folder
from .folder_events import changes_in

log = logging.getLogger(__name__)

# A folder that is replaced goes deaf, so the file is also looked at this often.
_LOOK_SECONDS = 5


class LiveConfig:
    """Raises `Invalid` if the settings are bad from the start: there are no old ones to stay with."""

    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.path, self._environ = path, environ
        self.current = config.load(path, environ)
        self.error: str | None = None
        self.on_change: Callable[[], None] = lambda: None
        self._stopping = asyncio.Event()

    def reload(self) -> None:
        try:
            loaded = config.load(self.path, self._environ)
        except Invalid as error:
            problem = f"{error}; the settings from before that edit stay in force"
            if problem != self.error:
                log.error("%s", problem)
            self.error = problem
            return
        if loaded != self.current or self.error:
            log.info("took the settings from %s", self.path)
            self.current, self.error = loaded, None
            self.on_change()

    def stop(self) -> None:
        self._stopping.set()

    def _folders(self) -> dict[Path, int]:
        """Watching the file itself fails after one atomic replace. A link is edited in its target's folder."""
        folders = (self.path.parent, self.path.resolve().parent)
        return {folder: folder.stat().st_ino for folder in folders if folder.is_dir()}

    async def run(self) -> None:
        polling = False
        with suppress(OSError):
            make_private_folder(self.path.parent)
        while not self._stopping.is_set():
            try:
                await self._watch(polling)
            except (OSError, RuntimeError) as error:
                if not polling and not isinstance(error, FileNotFoundError):
                    log.warning("cannot watch %s (%s); polling it instead", self.path, error)
                    polling = True
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), 1)
            self.reload()

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return (status := os.stat(self.path)).st_ino, status.st_ctime_ns
        return None

    async def _watch(self, polling: bool) -> None:
        if not (folders := self._folders()):
            raise FileNotFoundError(self.path.parent)
        names, stamp, looked = (self.path.name, self.path.resolve().name), self._stamp(), time.monotonic()

        def is_over() -> bool:
            nonlocal looked
            if time.monotonic() - looked > _LOOK_SECONDS:
                looked = time.monotonic()
                return self._stamp() != stamp
            return self._stopping.is_set()

        async with aclosing(changes_in(folders, is_over, recursive=False, polling=polling)) as changes:
            async for paths in changes:
                if not paths or any(os.path.basename(path) in names for path in paths):
                    self.reload()
                if self._folders() != folders:
                    return
