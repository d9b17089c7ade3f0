"""Finding a daemon's worker processes, and functions for them to run. It imports little, as they import it."""

import logging
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path


def workers_of(parent):
    """The pids of a process's workers. It needs Linux."""
    found = []
    for children in Path(f"/proc/{parent}/task").glob("*/children"):
        with suppress(OSError):
            found += [int(pid) for pid in children.read_text().split() if is_worker(pid)]
    return found


def is_worker(pid):
    """One that has ended has no command line, even before it is waited for."""
    with suppress(OSError):
        return b"runtime.worker_process" in Path(f"/proc/{pid}/cmdline").read_bytes()
    return False


def wait_until_ended(pids, seconds=10):
    for _ in range(seconds * 100):
        if not any(map(is_worker, pids)):
            return
        time.sleep(0.01)
    raise AssertionError(f"these workers are still running: {list(filter(is_worker, pids))}")


def call(function, *arguments):
    return function(*arguments)


def die_until(tally, deaths):
    """Note the attempt in a file, and die unless so many processes already have."""
    with open(tally, "a") as file:
        file.write("x")
    if len(Path(tally).read_text()) <= deaths:
        os.kill(os.getpid(), signal.SIGKILL)
    return "done"


def complain(text):
    print("not a reply", flush=True)
    logging.getLogger("sessiond.example").warning("%s", text)
    raise KeyError(text)


def stay_in_c(marker):
    """Hold the interpreter for hours, in one call that handles no signal."""
    Path(marker).touch()
    sum(range(10**15))


def open_files():
    names = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            names.append(re.sub(r":\[\d+\]", "", str(descriptor.readlink())))
    return names
