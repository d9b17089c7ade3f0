"""Running `sessiond`'s offline work, with the daemon out of the way where it must be."""

import json
import os
import select
import subprocess
import threading
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Any

from ...protocol.environment import for_child
from ...protocol.errors import SessiondError, Unavailable
from ...protocol.locations import Locations
from .autostart import connect
from .managers import service_for
from .process import daemon_pid
from .service import DAEMON_COMMAND, Service
from .shutdown import describe_stop, stop_daemon
from .timeouts import HANG_SECONDS, TimedOut, chosen_timeout

_CHECK_SECONDS = 0.2
# The work may be silent for this much longer than the timeout, since Python has to start, and heartbeats are apart.
_SLACK_SECONDS = 5
_EXIT_SECONDS = 5
_READ_BYTES = 1 << 16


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
    # First, since a manager would wait long for one that is hung.
    stopped = stop_daemon(locations) if daemon_pid(locations) else None
    if stopped and (stopped.hung or stopped.killed):
        warn(describe_stop(stopped))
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
            elif stopped or stopper.has_stopped_one:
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

    It prints JSON lines: `{done, total}` or `{alive}` as it goes, and then `{result}` or `{error}`.
    """
    command = [*DAEMON_COMMAND, *arguments]
    if needs_lock:
        command.append("--wait")
    environment = for_child(os.environ)
    report: dict[str, Any] = {}
    with _daemon_stopped(locations, warn) if needs_lock else nullcontext():
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment)
        with closing(_lines_of(process, locations)) as lines:
            for line in lines:
                report = json.loads(line)
                if "done" in report:
                    on_progress(report["done"], report["total"])
    if "result" in report:
        return report["result"]
    raise Unavailable(report.get("error") or f"`sessiond {arguments[0]}` ended with {process.returncode}; run it again")


def _lines_of(process: subprocess.Popen[bytes], locations: Locations) -> Generator[bytes]:
    """Yield the lines that a process prints, and wait for its end. One that falls silent is killed."""
    assert process.stdout
    limit = chosen_timeout() or HANG_SECONDS
    # Counted, and not read from a clock, which goes on while both processes are suspended.
    silent_seconds = 0
    unfinished = b""
    try:
        while silent_seconds < limit + _SLACK_SECONDS:
            if not select.select([process.stdout], [], [], 1)[0]:
                silent_seconds += 1
                continue
            silent_seconds = 0
            data = os.read(process.stdout.fileno(), _READ_BYTES)
            if not data:
                return
            *lines, unfinished = (unfinished + data).split(b"\n")
            yield from lines
        process.kill()
        raise TimedOut(
            f"timed out after {limit:g} s with no progress: another process has {locations.lock}, or its disk does not"
            " answer. Nothing is lost; run this again when that is over"
        )
    finally:
        process.stdout.close()
        # One that waits for a disk outlasts even a kill.
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
