"""Running `sessiond`'s offline work, with the daemon out of the way where it must be."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from ...protocol.environment import for_child
from ...protocol.errors import SessiondError, Unavailable
from ...protocol.locations import Locations
from . import units
from .autostart import connect
from .shutdown import stop_daemon

_LOOK_SECONDS = 0.2


@contextmanager
def _daemon_stopped(locations: Locations, tell: Callable[[str], None]) -> Generator[None]:
    """A client may start another before the work has the lock, so any that appears is stopped too."""
    names, done, stopped = units.names(locations), threading.Event(), list[object]()
    has_units = False
    if units.serves(locations):
        with suppress(Unavailable):
            units.systemctl("is-active", names.socket)
            units.systemctl("stop", *names)
            has_units = True

    def keep_stopping() -> None:
        while not done.wait(_LOOK_SECONDS):
            with suppress(SessiondError):
                stopped.append(stop_daemon(locations))

    stopper = threading.Thread(target=keep_stopping, daemon=True)
    with suppress(SessiondError):
        stopped.append(stop_daemon(locations))
    stopper.start()
    try:
        yield
    finally:
        done.set()
        stopper.join()
        try:
            if has_units:
                units.systemctl("start", *names)
            elif any(stopped):
                connect(locations).close()
        except SessiondError as error:
            tell(f"The daemon was stopped for this, and is not running now: {error}")


def run(
    locations: Locations,
    arguments: list[str],
    needs_lock: bool,
    progress: Callable[[int, int], None],
    tell: Callable[[str], None],
) -> Any:
    command = [sys.executable, *units.DAEMON_ARGUMENTS, *arguments, *["--wait"] * needs_lock]
    last: Any = {}
    with (
        _daemon_stopped(locations, tell) if needs_lock else nullcontext(),
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=for_child(os.environ)) as work,
    ):
        for line in work.stdout or ():
            if "done" in (last := json.loads(line)):
                progress(last["done"], last["total"])
    if "result" not in last:
        raise Unavailable(last.get("error") or f"`sessiond {arguments[0]}` ended with {work.returncode}; run it again")
    return last["result"]
