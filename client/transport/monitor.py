"""Telling a daemon that is busy from one that is hung, by pinging it while a call waits."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ...protocol.errors import SessiondError, Unavailable
from . import upgrade_lock
from .address import Address, Server
from .connection import Connection, connect_to_running
from .service import RESTART_TIMEOUT_SECONDS
from .timeouts import HANG_SECONDS, Deadline, Timeout

if TYPE_CHECKING:
    from ...protocol.results.admin import Pong, Rebuild

# However many calls wait, it pings no more often than this.
_PING_SECONDS = 0.2
# After this long with no poll, it says nothing that the daemon could not be reached before.
_FORGET_SECONDS = 10
# After this long with no answer, it looks whether the daemon is being replaced.
_SILENT_SECONDS = 2


class _NoWait(Deadline):
    """A deadline that fails at its first check, so that connecting is tried once."""

    def check(self) -> None:
        raise Unavailable("the daemon takes no connections")


class Monitor:
    """What the latest pings have shown. It never blocks and has no thread, so threads and event loops can share one.

    Only a ping that is unanswered counts as silence, so a client that was itself suspended blames no daemon for that.
    """

    def __init__(self, address: Address, checks_disk: bool) -> None:
        self._address = address
        self._checks_disk = checks_disk
        self._lock = threading.Lock()
        # The connection of the ping that is under way.
        self._ping: Connection | None = None
        self._pinged_at = 0.0
        self._silent_since: float | None = None
        self._replaced_since: float | None = None
        # For how long the daemon, or its disk, had not answered at the last poll.
        self.silent_seconds = 0.0
        self.has_answered = False
        self.is_disk_stuck = False
        self.rebuild: Rebuild | None = None

    def poll(self) -> None:
        """Take the last ping's reply if it has come, and then send another."""
        with self._lock:
            now = time.monotonic()
            if self._ping:
                self._read_reply(self._ping, now)
            elif now - self._pinged_at > _FORGET_SECONDS:
                self._silent_since = None
            if not self._ping and now - self._pinged_at >= _PING_SECONDS:
                self._send_ping(now)
            if self._is_awaiting_replacement(now):
                self._silent_since = now
            self.silent_seconds = 0 if self._silent_since is None else now - self._silent_since

    def _is_awaiting_replacement(self, now: float) -> bool:
        """Nothing answers while a daemon that is being replaced finishes its last requests, and that is no hang."""
        if isinstance(self._address, Server):
            return False
        is_silent = self._silent_since is not None and now - self._silent_since > _SILENT_SECONDS
        if not is_silent or self.is_disk_stuck or not upgrade_lock.is_held(self._address):
            return False
        # The client that holds the lock may be suspended too.
        self._replaced_since = self._replaced_since or now
        return now - self._replaced_since < RESTART_TIMEOUT_SECONDS

    def _send_ping(self, now: float) -> None:
        self._pinged_at = now
        with suppress(Unavailable):
            self._ping = self._connect()
            self._ping.send_some(memoryview(self._ping.start_request("daemon.ping", {"disk": self._checks_disk})))
            if not self.is_disk_stuck:
                self._silent_since = now
        if self._silent_since is None:
            self._silent_since = now

    def _connect(self) -> Connection:
        no_wait = _NoWait(Timeout(self._address, HANG_SECONDS), None)
        if isinstance(self._address, Server):
            # Imported late, since a local command would spend a short timeout on it.
            from .remote.connection import RemoteConnection

            return RemoteConnection(self._address, no_wait)
        return connect_to_running(self._address, no_wait)

    def _read_reply(self, ping: Connection, now: float) -> None:
        try:
            ping.receive_some()
        except SessiondError:
            # The daemon is stopping, or gone. The next ping shows whether another has come.
            self._take_reply(None, now)
        else:
            reply = ping.next_message()
            if reply is None:
                return
            self.has_answered = True
            # A daemon that is older or full refuses the ping, and so shows that it is alive.
            self._take_reply(reply.get("result"), now)
        ping.close()
        self._ping = None

    def _take_reply(self, pong: Pong | None, now: float) -> None:
        disk_wait = pong["disk_wait"] if pong else 0
        self.rebuild = pong["rebuild"] if pong else None
        self.is_disk_stuck = disk_wait > 0
        self._replaced_since = None
        self._silent_since = now - disk_wait if self.is_disk_stuck else None
