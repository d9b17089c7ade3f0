"""One host: a home of its own, and a real daemon in it."""

import os
import signal
from contextlib import closing

from sessiond.client.transport.connection import Connection
from sessiond.client.transport.timeouts import Timeout
from sessiond.protocol.locations import locate
from support.scratch import Scratch

from .clocks import Clock
from .waiting import PATIENCE_SECONDS, wait_until


class Host(Scratch):
    """A host. It has a `link` if it is in a network namespace of its own."""

    def __init__(self, home, settings, link=None):
        super().__init__(home)
        self.name = home.name
        self.link = link
        self.store.mkdir(0o700, parents=True)
        (self.store / "config.toml").touch(0o600)
        (self.store / "config.toml").write_text(settings)
        self.clock = Clock(home)
        self.locations = locate(self.env)

    def launch(self):
        wrapper = [*(self.link.wrapper if self.link else ()), *self.clock.wrapper]
        with (self.home / "stderr").open("ab") as log:
            self.process = self.spawn(*wrapper, "sessiond", stderr=log)

    def wait_until_serving(self):
        wait_until(f"{self.name} serves", lambda: self.has_exited or self.call("session.list", limit=1))
        assert not self.has_exited, f"the daemon of {self.name} has exited"

    def start(self):
        self.launch()
        self.wait_until_serving()

    @property
    def has_exited(self):
        return self.process.poll() is not None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def connect(self, timeout=PATIENCE_SECONDS):
        return Connection.open(self.locations.socket, Timeout(self.locations, timeout).start())

    def call(self, method, timeout=PATIENCE_SECONDS, **params):
        with closing(self.connect(timeout)) as connection:
            return connection.call(method, **params)

    def entries(self):
        return self.call("session.list", limit=0)["sessions"]

    def complaints(self):
        """The lines of the daemon's log, but for those that tell of a transition."""
        return [line for line in self.said().splitlines() if " -> " not in line]
