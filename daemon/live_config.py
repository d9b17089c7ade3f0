"""The settings in force, following config.toml as it is edited."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import awatch  # pyright: ignore[reportUnknownVariableType]

from ..protocol import config
from ..protocol.errors import Invalid
from ..protocol.locations import make_private_folder

log = logging.getLogger(__name__)

# The watcher wakes this often, and takes as long to stop.
_STEP_MS = 250
# A folder that is replaced goes deaf, so the file is also read this often.
_LOOK_MS = 5000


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
        polling = None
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

    async def _watch(self, polling: bool | None) -> None:
        folders = self._folders()
        if not folders:
            raise FileNotFoundError(self.path.parent)
        names = (self.path.name, self.path.resolve().name)
        changes = awatch(
            *folders,
            watch_filter=lambda _change, path: Path(path).name in names,
            step=_STEP_MS,
            stop_event=self._stopping,
            rust_timeout=_LOOK_MS,
            yield_on_timeout=True,
            force_polling=polling,
            recursive=False,
        )
        # The watch is set before the loop next turns, and an edit may have come before it.
        asyncio.get_running_loop().call_soon(self.reload)
        async with aclosing(changes):
            async for _ in changes:
                self.reload()
                if self._folders() != folders:
                    return
