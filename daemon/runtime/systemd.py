"""The daemon's side of systemd: an inherited socket, readiness, the watchdog and the journal."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress

from ...protocol.escapes import escape_controls
from .outage_filter import OutageFilter
from .worker import wait_for_any

# The exit status on which the unit does not restart the daemon: EX_CONFIG.
NO_RESTART = 78
# SD_LISTEN_FDS_START in sd_listen_fds(3).
_FIRST_INHERITED_DESCRIPTOR = 3
_PINGS_PER_WATCHDOG_TIMEOUT = 3
# Syslog's priorities. Any other level counts as an error.
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_ERROR_PRIORITY = 3


def inherited_socket(environ: Mapping[str, str]) -> socket.socket | None:
    """The listening socket that systemd passed to this process, if it was started by socket activation."""
    if environ.get("LISTEN_PID") != str(os.getpid()) or environ.get("LISTEN_FDS", "0") == "0":
        return None
    listener = socket.socket(fileno=_FIRST_INHERITED_DESCRIPTOR)
    if listener.family != socket.AF_UNIX:
        raise OSError("the socket that systemd passed is not a Unix socket; check ListenStream in sessiond.socket")
    listener.set_inheritable(False)
    return listener


def notify(environ: Mapping[str, str], state: str) -> None:
    """Send systemd a state such as "READY=1", as sd_notify(3) does. It never waits, and ignores a failure to send."""
    address = environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        # A name in the abstract namespace.
        address = "\0" + address.removeprefix("@")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.setblocking(False)
        sender.sendto(state.encode(), address)


class Watchdog:
    """The worker that pings systemd's watchdog, if that is on.

    It runs on the event loop, so the pings stop if that hangs. It is no job of the scheduler's, since systemd goes by
    the monotonic clock, and still expects pings while the daemon stops.
    """

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    async def run(self, stop: asyncio.Event) -> None:
        timeout = _watchdog_timeout(self._environ)
        while timeout and not stop.is_set():
            notify(self._environ, "WATCHDOG=1")
            await wait_for_any(stop, timeout=timeout / _PINGS_PER_WATCHDOG_TIMEOUT)
        await stop.wait()

    def problems(self) -> list[str]:
        return []


def _watchdog_timeout(environ: Mapping[str, str]) -> float:
    """The watchdog's timeout in seconds. Zero if it is off, or is meant for another process."""
    microseconds = environ.get("WATCHDOG_USEC", "")
    own_pid = str(os.getpid())
    if not microseconds.isdecimal() or environ.get("WATCHDOG_PID", own_pid) != own_pid:
        return 0
    return int(microseconds) / 1_000_000


class _Formatter(logging.Formatter):
    """A format in which nothing that a message quotes can act on a terminal, or pass for another message."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return escape_controls(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        # Any further lines are a traceback's.
        return escape_controls(super().format(record), keep="\n").replace("\n", "\n    ")


class _JournalFormatter(_Formatter):
    """The format for systemd's journal, which keeps the time itself and reads a priority at the start of each line."""

    def format(self, record: logging.LogRecord) -> str:
        priority = _PRIORITIES.get(record.levelno, _ERROR_PRIORITY)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


def set_up_logging(environ: Mapping[str, str]) -> None:
    """Send the daemon's log messages to standard error, in the journal's format if that is where it leads."""
    stderr = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    handler.addFilter(OutageFilter())
    if environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}":
        handler.setFormatter(_JournalFormatter())
    else:
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("sessiond").setLevel(logging.INFO)
    # A log on a full disk must not turn every message into a traceback.
    logging.raiseExceptions = False
