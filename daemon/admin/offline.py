"""Running the commands that need no daemon. They print JSON Lines, for `sessions` to show."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...protocol.locations import locate
from ...storage.sqlite_support import check_sqlite
from ..rpc.handler import Progress
from ..runtime.disk_probe import DiskProbe

_PROGRESS_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1
# As a shell reports a command that SIGINT has ended.
_INTERRUPTED = 130


def run(work: Callable[[Progress], Object]) -> int:
    """Print the progress of the work, and then its result or its error. Gives the exit status.

    The work reports a progress of 0 in 0 as soon as it has the store's lock.
    """
    try:
        check_sqlite()
        with closing(_Reporter()) as reporter:
            result = work(reporter.progress)
    except (SessiondError, OSError) as error:
        _print({"error": str(error)})
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    _print({"result": result})
    has_open_findings = any(not finding["repaired"] for finding in result.get("findings", ()))
    return 1 if has_open_findings else 0


class _Reporter:
    """What shows that the work goes on: its progress, and from the first of that a heartbeat while the disk answers."""

    def __init__(self) -> None:
        self._disk = DiskProbe(locate().home)
        self._last_report = time.monotonic()
        self._closed = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, name="heartbeat")

    def progress(self, done: int, total: int) -> None:
        if self._heartbeat.ident is None:
            self._heartbeat.start()
        if total and time.monotonic() - self._last_report > _PROGRESS_SECONDS:
            _print({"done": done, "total": total})
            self._last_report = time.monotonic()

    def _beat(self) -> None:
        with suppress(BrokenPipeError):
            while not self._closed.wait(_HEARTBEAT_SECONDS):
                if not self._disk.stuck_seconds():
                    _print({"alive": True})
                self._disk.begin()

    def close(self) -> None:
        self._closed.set()
        if self._heartbeat.is_alive():
            self._heartbeat.join()


def _print(value: Object) -> None:
    sys.stdout.buffer.write(jsontext.dumps(value) + b"\n")
    sys.stdout.flush()
