"""The real `sessiond` and `sessions`, with a home of their own."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sessiond.client.transport.connection import Connection
from sessiond.protocol.errors import Unavailable
from sessiond.protocol.locations import locate


def eventually(condition):
    for _ in range(1500):
        with suppress(Unavailable, FileNotFoundError):
            if found := condition():
                return found
        time.sleep(0.02)
    raise AssertionError("it never came to pass")


class Scratch:
    def __init__(self, home):
        self.home = home
        self.store = home / "store"
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "HOME": str(home),
            "SESSIOND_HOME": str(self.store),
            "SESSIOND_AUTOSTART": "false",
        }
        self._processes = []

    @property
    def socket(self):
        return locate(self.env).socket

    def spawn(self, *command, **options):
        self._processes.append(subprocess.Popen(command, env=self.env, cwd=self.home, **options))
        return self._processes[-1]

    def start(self, *wrapper, **options):
        with (self.home / "stderr").open("ab") as log:
            self.process = self.spawn(*wrapper, "sessiond", stderr=log, **options)
        eventually(lambda: self.process.poll() is not None or self.call("session.list", limit=1))
        assert self.process.poll() is None, self.said()

    def said(self):
        return (self.home / "stderr").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        """The daemon hangs while the block runs."""
        pid = self.call("daemon.status")["pid"]
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def close(self):
        # One that a command started is no child of ours.
        with suppress(Unavailable):
            os.kill(self.call("daemon.status")["pid"], signal.SIGKILL)
        for process in self._processes:
            process.kill()
            process.communicate()

    def connect(self):
        return Connection.open(self.socket)

    def call(self, method, **params):
        with closing(self.connect()) as connection:
            return connection.call(method, **params)

    def raw(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.socket))
        return connection

    def exchange(self, data):
        """The replies to these bytes, sent as `socat` would."""
        with self.raw() as connection:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            return [json.loads(line) for line in connection.makefile("rb")]

    def run(self, *arguments, input="", program="sessions"):
        command = [program, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, cwd=self.home, input=input, capture_output=True, text=True, timeout=120
        )

    def out(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self.out(*arguments, **options))

    def on_terminal(self, *arguments, typed=None):
        """What a command shows on a terminal. That is its input too if something is `typed`."""
        ours, theirs = os.openpty()
        os.write(ours, (typed or "").encode())
        streams = {"stdin": subprocess.DEVNULL if typed is None else theirs, "stdout": theirs, "stderr": theirs}
        process = self.spawn(
            "env", "TERM=xterm", "COLUMNS=120", "PAGER=cat", "sessions", *map(str, arguments), **streams
        )
        os.close(theirs)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(65536):
                shown += chunk
        assert process.wait() == 0, shown
        return shown.decode()
