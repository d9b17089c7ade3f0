"""The daemon's side of systemd: an inherited socket, readiness, the watchdog and the journal."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress

_FIRST_INHERITED = 3
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}


def inherited_socket(environ: Mapping[str, str]) -> socket.socket | None:
    if environ.get("LISTEN_PID") != str(os.getpid()) or environ.get("LISTEN_FDS", "0") == "0":
        return None
    listener = socket.socket(fileno=_FIRST_INHERITED)
    if listener.family != socket.AF_UNIX:
        raise OSError("the socket that systemd passed is not a Unix socket; check ListenStream in sessiond.socket")
    listener.set_inheritable(False)
    return listener


def notify(environ: Mapping[str, str], state: str) -> None:
    if target := environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.setblocking(False)
            sender.sendto(state.encode(), "\0" + target[1:] if target.startswith("@") else target)


async def feed_watchdog(environ: Mapping[str, str]) -> None:
    """From the event loop, so that the pings stop if it does."""
    microseconds = environ.get("WATCHDOG_USEC", "")
    if not microseconds.isdecimal() or environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return
    while int(microseconds):
        notify(environ, "WATCHDOG=1")
        await asyncio.sleep(int(microseconds) / 3e6)


class _JournalFormat(logging.Formatter):
    """The journal keeps the time itself, and reads a priority from the start of each line."""

    def format(self, record: logging.LogRecord) -> str:
        priority = _PRIORITIES.get(record.levelno, 3)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


def set_up_logging(environ: Mapping[str, str]) -> None:
    stream = os.fstat(sys.stderr.fileno())
    to_journal = environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler = logging.StreamHandler()
    handler.setFormatter(_JournalFormat() if to_journal else logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("sessiond").setLevel(logging.INFO)
    # A log on a full disk must not turn every message into a traceback.
    logging.raiseExceptions = False
