"""Clients that append without a break, and keep a record of what they were told."""

import itertools
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from sessiond.client.transport.connection import Disconnected
from sessiond.client.transport.timeouts import TimedOut
from sessiond.protocol.errors import SessiondError, Unavailable

from .waiting import wait_until

BUSY_KEYS = ["busy:0", "busy:1"]
# Each is written so seldom that its timers fire.
QUIET_KEYS = [f"quiet:{number}" for number in range(8)]
FRESH_KEY = "fresh:0"
CLEARED_KEY = "cleared:0"

_WRITERS_A_HOST = 2
# After so long, a writer stops waiting for a frozen daemon. Its request is still there when that wakes.
_TIMEOUT_SECONDS = 8
_LOT_SIZE = 100
_numbers = itertools.count()


@dataclass
class Write:
    """A batch of messages. A `plain` one is sent once, and one with `once` or `ids` until it is acknowledged."""

    key: str
    style: str
    # The first word of each message, which no other has.
    names: list
    # A word that it shares with the writes around it, to search for.
    lot: str
    sent_at: float
    acknowledged_at: float | None = None
    reply: dict | None = None
    # Whether any try ended in a way that leaves open what became of it.
    is_in_doubt: bool = False
    # Whether it met an error that no fault excuses, and that a resend would meet too.
    is_rejected: bool = False
    last_error: str | None = None


class Writer(threading.Thread):
    """A client of one host. It resends to any."""

    def __init__(self, host, hosts, chance):
        super().__init__(daemon=True)
        self.host = host
        self.writes = []
        # For each request that was acknowledged: its host, and when it was sent.
        self.successes = []
        # The host whose reply it is waiting for.
        self.waiting_for = None
        self.is_stopping = False
        self._hosts = hosts
        self._chance = chance

    def run(self):
        while not self.is_stopping:
            write = self._write()
            if write.reply and self._chance.random() < 0.15:
                self._end_conversation(write.key)
            time.sleep(self._chance.uniform(0, 0.2))

    def _write(self):
        key = self._choose_key()
        # After `clear`, a resend is a new message by design.
        style = "plain" if key == CLEARED_KEY else self._chance.choice(["plain", "once", "ids"])
        number = next(_numbers)
        names = [f"{style}{number}x{place}" for place in range(self._chance.randint(1, 3))]
        write = Write(key, style, names, f"lot{number // _LOT_SIZE}x", time.time())
        self.writes.append(write)

        params = self._params_of(write)
        self._send(write, params, self.host)
        while style != "plain" and write.reply is None and not write.is_rejected:
            time.sleep(0.1)
            self._send(write, params, self._chance.choice(self._hosts))
        return write

    def _choose_key(self):
        groups = [BUSY_KEYS, [f"own:{self.host.name}"], QUIET_KEYS, [FRESH_KEY], [CLEARED_KEY]]
        (group,) = self._chance.choices(groups, weights=[10, 3, 2, 3, 2])
        return self._chance.choice(group)

    def _params_of(self, write):
        messages = []
        for name, role in zip(write.names, itertools.cycle(["user", "assistant"])):
            # The largest is too much to share a transaction.
            (words,) = self._chance.choices([5, 60, 5000], weights=[60, 39, 1])
            message = {"role": role, "content": f"{name} {write.lot} " + "wörd " * words}
            messages.append(message | {"id": name} if write.style == "ids" else message)
        once = write.names[0] if write.style == "once" else None
        return {"session": write.key, "messages": messages, "once": once}

    def _send(self, write, params, host):
        self.waiting_for = host
        sent_at = time.time()
        try:
            write.reply = host.call("session.append", timeout=_TIMEOUT_SECONDS, **params)
            write.acknowledged_at = time.time()
            self.successes.append((host, sent_at))
        except SessiondError as error:
            write.last_error = str(error)
            write.is_rejected = not (isinstance(error, Unavailable) or "try again" in str(error))
            write.is_in_doubt |= isinstance(error, Disconnected | TimedOut) or "may have been stored" in str(error)
        finally:
            self.waiting_for = None

    def _end_conversation(self, key):
        if method := {FRESH_KEY: "session.archive", CLEARED_KEY: "session.clear"}.get(key):
            with suppress(SessiondError):
                self.host.call(method, timeout=_TIMEOUT_SECONDS, session=key)


class Writers:
    """The writers of all hosts."""

    def __init__(self, hosts, new_chance):
        self._writers = [Writer(host, hosts, new_chance()) for host in hosts for _ in range(_WRITERS_A_HOST)]
        for writer in self._writers:
            writer.start()

    def stop(self):
        """Give all the writes, once the last of them has ended."""
        for writer in self._writers:
            writer.is_stopping = True
        wait_until("the writers have ended", lambda: not any(writer.is_alive() for writer in self._writers))
        return [write for writer in self._writers for write in writer.writes]

    def is_waiting_for(self, host):
        return any(writer.waiting_for is host for writer in self._writers)

    def wait_for_progress(self, hosts, count=1):
        """Wait until each of these hosts has acknowledged so many of the requests that are sent from now on."""
        since = time.time()
        for host in hosts:
            wait_until(f"{host.name} takes writes", lambda host=host: self._successes(host, since) >= count)

    def _successes(self, host, since):
        assert not host.has_exited, f"the daemon of {host.name} has exited"
        return sum(by is host and at > since for writer in self._writers for by, at in writer.successes[-100:])
