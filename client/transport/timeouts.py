"""How long a client waits for the daemon. It is on the CLI's fast path, so it imports nothing heavy.

A timeout that is set limits a whole call. Without one, a call takes as long as its work does, and is given up only
when the daemon is hung: `Monitor` pings the daemon while the call waits.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, TypeVar

from ...protocol.errors import Invalid, Unavailable
from .address import Address

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ...protocol.results.admin import Rebuild
    from .monitor import Monitor

T = TypeVar("T")

TIMEOUT_VARIABLE = "SESSIOND_TIMEOUT"
# A daemon that answers no ping for this long is hung.
HANG_SECONDS = 30
_CHECK_SECONDS = 0.5
# A subscription is idle for most of its life, so it pings less often.
_STREAM_CHECK_SECONDS = 5
# A short timeout still leaves time to learn what the daemon is doing.
_CHECKS_IN_A_TIMEOUT = 4
_NEVER = float("inf")


class TimedOut(Unavailable, TimeoutError):
    """The error when a call's timeout has passed, or the daemon is hung. The message says which."""

    def __init__(self, message: str, *, is_hung: bool = False, was_sent: bool = False) -> None:
        super().__init__(message)
        # The daemon did not answer pings either.
        self.is_hung = is_hung
        # The daemon may still carry out the request. If not, nothing was stored.
        self.was_sent = was_sent


def parse_timeout(text: str) -> float:
    """Parse seconds, a duration such as `2m`, or `never`. Raises `ValueError`."""
    expected = ValueError(f"expected seconds above 0, a duration such as 2m, or never, not {text[:40]!r}")
    try:
        seconds = float(text)
    except ValueError:
        from ...protocol import times

        try:
            duration = times.parse_duration(text)
        except ValueError:
            raise expected from None
        seconds = _NEVER if duration is None else duration / times.SECOND
    if not seconds > 0:
        raise expected
    return seconds


def chosen_timeout(given: object = None) -> float | None:
    """Return the timeout that was given, or else the environment's, or else None."""
    if given is not None:
        if isinstance(given, bool) or not isinstance(given, int | float) or not given > 0:
            raise Invalid(f"timeout: expected a number of seconds above 0, not {given!r}")
        return given
    text = os.environ.get(TIMEOUT_VARIABLE)
    try:
        return parse_timeout(text) if text else None
    except ValueError as error:
        raise Invalid(f"{TIMEOUT_VARIABLE}: {error}") from None


class Timeout:
    """The limits on a client's calls to one store's daemon. Threads may share it."""

    # Is told how far a rebuild is, while a call waits for it. The commands show that.
    on_rebuild: ClassVar[Callable[[Rebuild], None] | None] = None

    def __init__(self, address: Address, seconds: float | None = None, *, is_for_stream: bool = False) -> None:
        """`seconds` defaults to the environment's. A stream may last for ever, so there it limits only a hang."""
        self.address = address
        self.seconds = chosen_timeout(seconds)
        self.call_seconds = _NEVER if is_for_stream else self.seconds or _NEVER
        self.hang_seconds = self.seconds or HANG_SECONDS
        longest_pause = _STREAM_CHECK_SECONDS if is_for_stream else _CHECK_SECONDS
        self.check_seconds = min(longest_pause, self.hang_seconds / _CHECKS_IN_A_TIMEOUT)
        self._checks_disk = not is_for_stream
        self._monitor: Monitor | None = None

    def for_stream(self) -> Timeout:
        return Timeout(self.address, self.seconds, is_for_stream=True)

    def start(self, method: str | None = None) -> Deadline:
        """Begin to time a call of that method, or the opening of a connection."""
        return Deadline(self, method)

    @property
    def monitor(self) -> Monitor:
        """The one monitor of all the calls, so that those which queue for a hung daemon fail together."""
        if self._monitor is None:
            # Imported late, since most calls are answered before the first check.
            from .monitor import Monitor

            self._monitor = Monitor(self.address, self._checks_disk)
        return self._monitor


class Deadline:
    """The time that one call has, over all its attempts. Whoever waits does so for `pause`, and then calls `check`."""

    def __init__(self, timeout: Timeout, method: str | None) -> None:
        self.timeout = timeout
        self.method = method
        # Whether the whole request has gone out, in any attempt.
        self.was_sent = False
        self._end = time.monotonic() + timeout.call_seconds

    def remaining(self) -> float:
        return max(0, self._end - time.monotonic())

    def pause(self) -> float:
        """Return for how many seconds to wait until the next `check`."""
        return min(self.timeout.check_seconds, self.remaining())

    def check(self) -> None:
        """Raise `TimedOut` if the time is up or the daemon is hung. It never blocks."""
        monitor = self.timeout.monitor
        monitor.poll()
        if not self.remaining() or monitor.silent_seconds >= self.timeout.hang_seconds:
            raise self.error()
        if monitor.rebuild and Timeout.on_rebuild:
            Timeout.on_rebuild(monitor.rebuild)

    def error(self) -> TimedOut:
        from .timeout_errors import timed_out

        return timed_out(self)

    def wait_for(self, work: Callable[[], T]) -> T:
        """Do blocking work that has limits of its own, as starting a daemon has. If time runs out, it goes on."""
        if self.timeout.call_seconds == _NEVER:
            return work()
        from concurrent.futures import wait

        outcome = in_background(work, "sessiond start")
        while not wait([outcome], self.pause()).done:
            if not self.remaining():
                raise self.error()
        return outcome.result()


def in_background(work: Callable[[], T], name: str) -> Future[T]:
    """Do blocking work in a thread which, unlike an executor's, does not keep the program from exiting."""
    import threading
    from concurrent.futures import Future

    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome
