"""The words of a `TimedOut`: what the daemon is doing, what became of the request, and what to do."""

from ...protocol.locations import Locations
from ..display.phrases import rebuild_progress
from .process import daemon_pid
from .timeouts import Deadline, TimedOut

_ALLOW_MORE = "try again, or set a longer timeout"
# The last words of the methods that only read. Any other may write.
_READS = frozenset(
    {"get", "list", "read", "log", "describe", "resolve", "timeline", "search", "recall", "locate", "checkpoints"}
    | {"status", "stats", "config", "ping", "subscribe", "unsubscribe", "provenance", "forecast"}
)


def timed_out(deadline: Deadline) -> TimedOut:
    """Make the error of a call whose deadline has passed, from what the pings have shown meanwhile."""
    timeout = deadline.timeout
    monitor = timeout.monitor
    pid = daemon_pid(timeout.locations)
    limit = f"{timeout.hang_seconds:g} s"
    is_silent = monitor.silent_seconds >= timeout.hang_seconds / 2
    if is_silent and monitor.is_disk_stuck:
        cause = str(stuck_disk(timeout.locations, monitor.silent_seconds))
    elif is_silent and pid:
        cause = f"{_name(pid)} seems hung: it did not answer within {limit}; `sessions stop` ends it"
    elif is_silent:
        cause = f"timed out: the daemon at {timeout.locations.socket} did not answer within {limit}; end its process"
    elif monitor.has_answered:
        doing = rebuild_progress(monitor.rebuild) if monitor.rebuild else "still at work"
        cause = f"timed out after {limit}: {_name(pid)} is {doing}; {_ALLOW_MORE}"
    else:
        cause = f"timed out: {_name(pid)} did not answer within {limit}; {_ALLOW_MORE}"
    return TimedOut(cause + _outcome(deadline), is_hung=is_silent, was_sent=deadline.was_sent)


def stuck_disk(locations: Locations, seconds: float) -> TimedOut:
    return TimedOut(
        f"{_name(daemon_pid(locations))} is hung: the disk of {locations.home} has not answered for {seconds:.0f} s;"
        " see to that disk; `sessions stop` ends the daemon",
        is_hung=True,
    )


def not_listening(pid: int, seconds: float) -> TimedOut:
    return TimedOut(
        f"{_name(pid)} has the store, but has not listened for {seconds:g} s: it is hung in its start or its stop,"
        " or finishing long work; `sessions stop` ends it",
        is_hung=True,
    )


def _name(pid: int | None) -> str:
    return f"sessiond, pid {pid}," if pid else "sessiond"


def _outcome(deadline: Deadline) -> str:
    method = deadline.method
    if method is None or method.rpartition(".")[2] in _READS:
        return ""
    if deadline.was_sent:
        return f". {method} was sent, and what it writes may or may not be stored: look before you repeat it"
    return f". {method} was not sent, so nothing was stored"
