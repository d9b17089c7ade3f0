"""The daemon of `sessions web --with-daemon`: a child process that starts before the server and stops after it."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from typing import Self

from ...protocol.environment import for_child
from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from ..transport.connection import connect_to_running
from ..transport.service import DAEMON_COMMAND

_POLL_SECONDS = 0.05
# As for `sessions stop`.
_STOP_SECONDS = 30
_PR_SET_PDEATHSIG = 1


class ChildDaemon:
    """A daemon that runs during a `with` block, and logs to this process's standard error."""

    def __init__(self, locations: Locations) -> None:
        self._locations = locations

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            DAEMON_COMMAND,
            stdin=subprocess.DEVNULL,
            env=for_child(os.environ),
            # Ctrl-C must not reach it while the server still has requests for it.
            start_new_session=True,
            preexec_fn=_stop_with_parent if sys.platform == "linux" else None,
        )
        try:
            self._wait_until_it_answers()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        if status := self._process.returncode:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise Unavailable(f"the daemon {how}")

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def reload(self) -> None:
        """Have it read config.toml again."""
        self._process.send_signal(signal.SIGHUP)

    def _wait_until_it_answers(self) -> None:
        while not self.has_exited():
            with suppress(Unavailable), closing(connect_to_running(self._locations)) as daemon:
                # Another may have the store. Then this one exits, and says so.
                if daemon.call("daemon.ping")["pid"] == self._process.pid:
                    return
            time.sleep(_POLL_SECONDS)
        raise Unavailable("the daemon did not start; its last line, above, says why")

    def _stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _stop_with_parent() -> None:
    """Get SIGTERM if the parent is killed. A daemon that was left would keep the next from starting."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))
