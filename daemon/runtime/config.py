"""The settings in force, following config.toml as it is edited."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from functools import lru_cache
from pathlib import Path

from ...protocol import config, text
from ...protocol.errors import SessiondError
from ...protocol.locations import make_private_folder
from ...protocol.rules import Policy
from ...protocol.settings import Settings
from ...state.sessions.session import Session
from ...state.sessions.settings import settings_of
from .folder_events import changes_in
from .health import as_problems
from .process_pool import ProcessPool
from .worker import wait_for_any

logger = logging.getLogger(__name__)

# Beginning to watch takes 30 ms of imports, and the first request goes first.
_START_SECONDS = 0.2
# A folder that is replaced goes deaf, so the file is also looked at this often.
_LOOK_SECONDS = 5
_RETRY_SECONDS = 1


def decoder_in_worker() -> config.Decoder:
    """`text.decode`, in a worker process. Its library would add 35 MB to the daemon, for good."""
    processes = ProcessPool(text.decode)

    @lru_cache(1)
    def decode(data: bytes) -> str:
        return processes.submit(data).result()

    return decode


class LiveConfig:
    """The daemon's settings. As a worker, it takes them again whenever config.toml changes."""

    def __init__(self, path: Path, environ: Mapping[str, str], decode: config.Decoder) -> None:
        """Raises `Invalid` if the settings are bad from the start: there are no old ones to stay with."""
        self.path = path
        self._environ = environ
        self._decode = decode
        self.policy = config.load(path, environ, decode)
        # What is wrong with the latest edit.
        self.error: str | None = None
        self._listeners: list[Callable[[], None]] = []

    @property
    def defaults(self) -> Settings:
        """The daemon's settings. For anything about a session, use `settings_of`."""
        return self.policy.settings

    def settings_of(self, session: Session) -> Settings:
        return settings_of(session, self.policy)

    def on_change(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def reload(self) -> None:
        self._take(self._load())

    def _load(self) -> Policy | SessiondError:
        try:
            return config.load(self.path, self._environ, self._decode)
        except SessiondError as error:
            return error

    def _take(self, loaded: Policy | SessiondError) -> None:
        if isinstance(loaded, SessiondError):
            problem = f"{loaded}; the settings from before that edit stay in force"
            if problem != self.error:
                logger.error("%s", problem)
            self.error = problem
        elif loaded != self.policy or self.error:
            logger.info("took the settings from %s", self.path)
            self.policy = loaded
            self.error = None
            for listener in self._listeners:
                listener()

    async def run(self, stop: asyncio.Event) -> None:
        with suppress(OSError):
            make_private_folder(self.path.parent)
        await wait_for_any(stop, timeout=_START_SECONDS)
        is_polling = False
        while not stop.is_set():
            try:
                await self._watch(stop, is_polling)
            except (OSError, RuntimeError) as error:
                if not is_polling and not isinstance(error, FileNotFoundError):
                    logger.warning("cannot watch %s (%s); polling it instead", self.path, error)
                    is_polling = True
                await wait_for_any(stop, timeout=_RETRY_SECONDS)
            self._take(await asyncio.to_thread(self._load))

    def problems(self) -> list[str]:
        return as_problems(self.error)

    async def _watch(self, stop: asyncio.Event, is_polling: bool) -> None:
        """Reload on each change, until the watch may have gone deaf."""
        folders = self._folders()
        if not folders:
            raise FileNotFoundError(self.path.parent)
        names = (self.path.name, self.path.resolve().name)
        first_version = self._file_version()
        next_look = time.monotonic() + _LOOK_SECONDS

        def is_over() -> bool:
            nonlocal next_look
            if time.monotonic() < next_look:
                return stop.is_set()
            next_look = time.monotonic() + _LOOK_SECONDS
            return self._file_version() != first_version

        changes = changes_in(folders, is_over, on_start=self.reload, recursive=False, polling=is_polling)
        async with aclosing(changes):
            async for paths in changes:
                if any(os.path.basename(path) in names for path in paths):
                    self._take(await asyncio.to_thread(self._load))
                if self._folders() != folders:
                    return

    def _folders(self) -> dict[Path, int]:
        """The folders to watch, with their inodes.

        Watching the file itself fails after one atomic replace. A link is edited in its target's folder.
        """
        folders = (self.path.parent, self.path.resolve().parent)
        return {folder: folder.stat().st_ino for folder in folders if folder.is_dir()}

    def _file_version(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_ino, status.st_ctime_ns
