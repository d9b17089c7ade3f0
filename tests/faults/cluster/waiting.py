"""Waiting for what must come to pass, however slow the machine is."""

import time
from contextlib import suppress

from sessiond.protocol.errors import Unavailable

# Well over the longest pause after which a daemon tries something again, which is a minute.
PATIENCE_SECONDS = 100


def comes_true(condition, pause=0.05):
    """The condition's first true value, or None if it has none in time. A daemon may be unavailable meanwhile."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unavailable):
            if found := condition():
                return found
        time.sleep(pause)
    return None


def wait_until(what, condition, pause=0.05):
    found = comes_true(condition, pause)
    assert found, f"waited in vain until {what}"
    return found
