"""Running `sessiond`'s offline work, with the daemon out of the way where it must be."""

import json
import os
import subprocess
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from ...protocol.environment import for_child
from ...protocol.errors import SessiondError, Unavailable
from ...protocol.locations import Locations
from .autostart import connect
from .managers import service_for
from .service import DAEMON_COMMAND, Service
from .shutdown import stop_daemon

_CHECK_SECONDS = 0.2


class _Stopper(threading.Thread):
    """A thread that stops any daemon that appears, since a client may start one before the work has the lock."""

    def __init__(self, locations: Locations) -> None:
        super().__init__(daemon=True)
        self._locations = locations
        self._finished = threading.Event()
        self.has_stopped_one = False

    def stop_running_daemon(self) -> None:
        with suppress(SessiondError):
            if stop_daemon(self._locations):
                self.has_stopped_one = True

    def run(self) -> None:
        while not self._finished.wait(_CHECK_SECONDS):
            self.stop_running_daemon()

    def finish(self) -> None:
        self._finished.set()
        self.join()


def _stop_service(service: Service) -> bool:
    """Stop the service if it is this store's, and tell whether it was active."""
    try:
        return service.is_for_this_store() and service.stop_if_active()
    except Unavailable:
        return False


@contextmanager
def _daemon_stopped(locations: Locations, warn: Callable[[str], None]) -> Generator[None]:
    """Keep the daemon stopped during the block, and start it again afterwards if it was running."""
    service = service_for(locations)
    had_active_service = _stop_service(service)
    stopper = _Stopper(locations)
    stopper.stop_running_daemon()
    stopper.start()
    try:
        yield
    finally:
        stopper.finish()
        try:
            if had_active_service:
                service.resume()
            elif stopper.has_stopped_one:
                connect(locations).close()
        except SessiondError as error:
            warn(f"The daemon was stopped for this, and is not running now: {error}")


def run(
    locations: Locations,
    arguments: list[str],
    *,
    needs_lock: bool,
    on_progress: Callable[[int, int], None],
    warn: Callable[[str], None],
) -> Any:
    """Run `sessiond` with these arguments, and return its result.

    It prints JSON lines: `{done, total}` as it goes, and then `{result}` or `{error}`.
    """
    command = [*DAEMON_COMMAND, *arguments]
    if needs_lock:
        command.append("--wait")
    environment = for_child(os.environ)
    report: dict[str, Any] = {}
    with (
        _daemon_stopped(locations, warn) if needs_lock else nullcontext(),
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment) as process,
    ):
        for line in process.stdout or ():
            report = json.loads(line)
            if "done" in report:
                on_progress(report["done"], report["total"])
    if "result" in report:
        return report["result"]
    raise Unavailable(report.get("error") or f"`sessiond {arguments[0]}` ended with {process.returncode}; run it again")
