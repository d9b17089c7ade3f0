"""Finding out whether the store's disk still answers."""

import asyncio
import os
import stat
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from ...storage.log import durable
from .health import Problem

# A disk that takes less than this is not reported.
_SLOW_SECONDS = 1


class DiskProbe:
    """A small write to the store, made on demand. The daemon's loop may answer while each real write is stuck."""

    def __init__(self, home: Path) -> None:
        self._home = home
        # The probe that is under way, or else the last one.
        self._probe: Future[None] | None = None
        self._began_at = 0.0

    def begin(self) -> Future[None]:
        """Start a probe, unless one is under way."""
        if self._probe is None or self._probe.done():
            self._began_at = time.monotonic()
            self._probe = Future()
            self._probe.set_running_or_notify_cancel()
            # A pool's threads may all be busy, and a stuck one would hold up the exit.
            threading.Thread(target=self._run, args=(self._probe,), name="disk probe", daemon=True).start()
        return self._probe

    async def measure(self) -> float:
        """Try the disk, and wait a little for it. Give 0, or for how long it has not answered."""
        probe = asyncio.wrap_future(self.begin())
        await asyncio.wait([probe], timeout=_SLOW_SECONDS)
        probe.cancel()
        return self.stuck_seconds()

    def stuck_seconds(self) -> float:
        """For how long the probe under way has waited. It is 0 unless that is long."""
        seconds = round(time.monotonic() - self._began_at, 1)
        return seconds if self._probe and not self._probe.done() and seconds >= _SLOW_SECONDS else 0

    def problems(self) -> list[Problem]:
        seconds = self.stuck_seconds()
        text = f"the disk of {self._home} has not answered for {seconds:.0f} s"
        return [Problem(text, gist=f"the disk of {self._home} does not answer")] if seconds else []

    def _run(self, probe: Future[None]) -> None:
        """Give store.json the mode that it has: a write that changes nothing. An error is an answer too."""
        with suppress(OSError), (self._home / "store.json").open("rb") as file:
            os.fchmod(file.fileno(), stat.S_IMODE(os.fstat(file.fileno()).st_mode))
            durable.sync(file.fileno())
        probe.set_result(None)
