"""Clients that subscribe, and keep every line that they are given."""

import itertools
import threading
import time
from contextlib import contextmanager, suppress

from sessiond.client.feeds import SessionFeed, StoreFeed
from sessiond.client.subscription import Subscription
from sessiond.client.transport.timeouts import Timeout
from sessiond.protocol.errors import Conflict, Unavailable

from .writers import BUSY_KEYS

_TIMEOUT_SECONDS = 8
_LINES_A_STAY = 150


class Subscriber(threading.Thread):
    """The Python client's subscription, to one key or to all sessions. Given several hosts, it goes round them."""

    def __init__(self, hosts, key=None):
        super().__init__(daemon=True)
        self.key = key
        self.name = f"the subscriber to {key or 'all'} on {' and '.join(host.name for host in hosts)}"
        # Pairs of a session's id and a line.
        self.received = []
        self.moves = 0
        # What it was told when a daemon no longer knew its position.
        self.conflicts = []
        self._hosts = itertools.cycle(hosts)
        self._is_roaming = len(hosts) > 1
        self._feed = SessionFeed(key, after=0, events=True) if key else StoreFeed()
        self._session_id = None
        self._is_stopping = False
        self._subscribe()
        self.start()

    def run(self):
        while not self._is_stopping:
            with self._going_on_after_errors(), self._subscription:
                for item in itertools.islice(self._subscription, _LINES_A_STAY if self._is_roaming else None):
                    self._keep(item)
            self._subscribe_again()

    def stop(self):
        self._is_stopping = True
        self._subscription.close()

    def _subscribe(self):
        host = next(self._hosts)
        self._subscription = Subscription(Timeout(host.locations, _TIMEOUT_SECONDS), self._feed)
        self._subscription.begin(host.connect(_TIMEOUT_SECONDS))

    def _subscribe_again(self):
        while not self._is_stopping:
            time.sleep(0.2)
            with self._going_on_after_errors():
                self._subscribe()
                self.moves += self._is_roaming
                return

    @contextmanager
    def _going_on_after_errors(self):
        try:
            with suppress(Unavailable):
                yield
        except Conflict as conflict:
            self.conflicts.append(conflict)

    def _keep(self, item):
        if self.key is None:
            self.received.append((item["session"], item["line"]))
            return
        if item.get("type") == "session":
            self._session_id = item["id"]
        self.received.append((self._session_id, item))


def subscribe(hosts):
    """Call it before the first write."""
    staying = [Subscriber([host]) for host in hosts]
    staying += [Subscriber([host], key) for host, key in zip(hosts, itertools.cycle(BUSY_KEYS))]
    return [*staying, Subscriber(hosts), Subscriber(hosts, BUSY_KEYS[0])]
