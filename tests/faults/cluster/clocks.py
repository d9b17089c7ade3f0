"""A wrong time of day for one host, by libfaketime. Its monotonic clock stays true."""

import subprocess
from pathlib import Path

TEN_MINUTES = 600

# With a true monotonic clock, libfaketime 0.9.10 fails the call that `time.sleep` makes. `select` sleeps as well.
_SITECUSTOMIZE = """
import select, time
time.sleep = lambda seconds: select.select([], [], [], seconds) and None
"""


def library():
    places = ("lib*/faketime", "lib/*/faketime", "local/lib/faketime")
    return next((path for place in places for path in Path("/usr").glob(f"{place}/libfaketimeMT.so.1")), None)


def set_up():
    """libfaketime leaves files in /dev/shm when a process is killed. Call it in a mount namespace of the run's own."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)


class Clock:
    """A host's clock, which can be set while its daemon runs. `wrapper` runs a command by it."""

    def __init__(self, folder):
        self._file = folder / "clock"
        self.set(0)
        (folder / "python").mkdir()
        (folder / "python/sitecustomize.py").write_text(_SITECUSTOMIZE)
        self.wrapper = [
            "env",
            f"PYTHONPATH={folder / 'python'}",
            f"LD_PRELOAD={library()}",
            f"FAKETIME_TIMESTAMP_FILE={self._file}",
            "FAKETIME_CACHE_DURATION=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            # Or else threads spin while they wait for the interpreter.
            "FAKETIME_FORCE_MONOTONIC_FIX=0",
            "NO_FAKE_STAT=1",
        ]

    def set(self, seconds_ahead):
        self.seconds_ahead = seconds_ahead
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{seconds_ahead:+d}\n")
        draft.replace(self._file)
