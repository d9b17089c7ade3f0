"""A lane: the sessions that wait for one command, and the rules for whose turn it is. It has no I/O and no clock."""

import heapq
import math
from collections import OrderedDict
from typing import NamedTuple

from ...storage.actions import Owed
from .commands import Command, Failure

# Times are in seconds, on the monotonic clock.
NEVER = math.inf
_LONG_AGO = -math.inf

_AT_ONCE = 4
# A run that has taken this long makes room for another, up to a limit.
_SLOW_SECONDS = 5
_AT_ONCE_WITH_SLOW = 8
# The other places are kept for first tries, so that sessions which always fail hold up no others.
_RETRIES_AT_ONCE = 2

# Each session's own backoff, which doubles. The longest is how long a command that is back may wait for its work.
_FIRST_RETRY_SECONDS = 2
_LONGEST_RETRY_SECONDS = 60

# After so many failures in a row the command is taken to be down, and is only probed until it succeeds again.
_FAILURES_UNTIL_DOWN = 8
_FIRST_TRY_PAUSE_SECONDS = 1
_LONGEST_RETRY_PAUSE_SECONDS = 10

# An editor can leave config.toml empty for a moment, so what has lost its command is not dropped at once.
_DROP_AFTER_SECONDS = 60

# Whom an action is owed: a session's id, or "" for the daemon itself.
Owner = str


class _Run(NamedTuple):
    """A try that is under way."""

    started_at: float
    is_retry: bool


def _doubled(first: float, times: int, longest: float) -> float:
    return min(first * 2 ** min(times, 20), longest)


class Lane:
    """The owners whose next action is one command. Each is untried, put off until some time, or running."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.owed: dict[Owner, Owed] = {}
        self.running: dict[Owner, _Run] = {}
        self._untried: OrderedDict[Owner, None] = OrderedDict()
        self._put_off: dict[Owner, float] = {}
        # The same as a heap. An item that `_put_off` no longer has is passed over.
        self._put_off_by_time: list[tuple[float, Owner]] = []
        # Of the owners whose last try failed, the latest last: how many tries have, and why the last one did.
        self._failures: dict[Owner, tuple[int, Failure]] = {}
        self._failures_in_a_row = 0
        self._last_first_try = _LONG_AGO
        self._last_retry = _LONG_AGO

    @property
    def failure(self) -> Failure | None:
        """The latest failure of an action that is still owed."""
        for _, failure in reversed(self._failures.values()):
            return failure
        return None

    def add(self, owner: Owner, owed: Owed, now: float) -> None:
        self.owed[owner] = owed
        if self.command.words is None:
            self._put_off_until(owner, now + _DROP_AFTER_SECONDS)
        else:
            self._untried[owner] = None

    def remove(self, owner: Owner) -> None:
        for table in (self.owed, self.running, self._untried, self._put_off, self._failures):
            table.pop(owner, None)

    def ready_at(self) -> float:
        """When the next run may start, if nothing happens before."""
        return max(self._place_free_at(), min(self._first_try_at(), self._retry_at()))

    def start_next(self, now: float) -> Owner:
        """Say whose turn it is, and count that as running. The lane must be ready."""
        is_retry = self._retry_at() <= now
        if is_retry:
            _, owner = heapq.heappop(self._put_off_by_time)
            del self._put_off[owner]
            self._last_retry = now
        else:
            # It may be down only for those at the front, and then the newest must not wait for them all.
            owner, _ = self._untried.popitem(last=self._is_down)
            self._last_first_try = now
        self.running[owner] = _Run(now, is_retry)
        return owner

    def note_success(self, owner: Owner) -> None:
        self.remove(owner)
        self._failures_in_a_row = 0

    def note_failure(self, owner: Owner, failure: Failure, now: float) -> None:
        del self.running[owner]
        earlier_count, _ = self._failures.pop(owner, (0, None))
        self._failures[owner] = (earlier_count + 1, failure)
        self._failures_in_a_row += 1
        self._put_off_until(owner, now + _doubled(_FIRST_RETRY_SECONDS, earlier_count, _LONGEST_RETRY_SECONDS))

    @property
    def _is_down(self) -> bool:
        return self._failures_in_a_row >= _FAILURES_UNTIL_DOWN

    def _put_off_until(self, owner: Owner, instant: float) -> None:
        self._put_off[owner] = instant
        heapq.heappush(self._put_off_by_time, (instant, owner))

    def _place_free_at(self) -> float:
        starts = sorted(run.started_at for run in self.running.values())
        if len(starts) < _AT_ONCE:
            return _LONG_AGO
        return starts[-_AT_ONCE] + _SLOW_SECONDS if len(starts) < _AT_ONCE_WITH_SLOW else NEVER

    def _first_try_at(self) -> float:
        if not self._untried:
            return NEVER
        return self._last_first_try + _FIRST_TRY_PAUSE_SECONDS if self._is_down else _LONG_AGO

    def _retry_at(self) -> float:
        heap = self._put_off_by_time
        while heap and self._put_off.get(heap[0][1]) != heap[0][0]:
            heapq.heappop(heap)
        if not heap or sum(run.is_retry for run in self.running.values()) >= _RETRIES_AT_ONCE:
            return NEVER
        earliest, _ = heap[0]
        if not self._is_down:
            return earliest
        pause = _doubled(1, self._failures_in_a_row - _FAILURES_UNTIL_DOWN, _LONGEST_RETRY_PAUSE_SECONDS)
        return max(earliest, self._last_retry + pause)
