"""The words of a `TimedOut`: what the daemon is doing, what became of the request, and what to do."""

from ...protocol.locations import Locations
from ..display.phrases import rebuild_progress
from .process import daemon_pid
from .timeouts import Deadline, TimedOut

_ALLOW_MORE = "try again, or set a longer timeout"
# The last words of the methods that only read. Any other may write.
_READS = frozenset(
    {"get", "list", "read", "log", "describe", "resolve", "timeline", "search", "recall", "locate", "checkpoints"}
    | {"status", "stats", "config", "ping", "subscribe", "unsubscribe", "provenance"}
)


def timed_out(deadline: Deadline) -> TimedOut:
    error = TimedOut(_cause(deadline) + _outcome(deadline))
    error.was_sent = deadline.was_sent
    return error


def stuck_disk(locations: Locations, seconds: float) -> str:
    return (
        f"{_name(daemon_pid(locations))} is hung: the disk of {locations.home} has not answered for {seconds:.0f} s;"
        " see to that disk, and then `sessions stop` ends the daemon"
    )


def _name(pid: int | None) -> str:
    return f"sessiond, pid {pid}," if pid else "sessiond"


def _cause(deadline: Deadline) -> str:
    timeout = deadline.timeout
    monitor = timeout.monitor
    pid = daemon_pid(timeout.locations)
    limit = f"{timeout.hang_seconds:g} s"
    is_silent = monitor.silent_seconds >= timeout.hang_seconds / 2
    if is_silent and monitor.is_disk_stuck:
        return stuck_disk(timeout.locations, monitor.silent_seconds)
    if is_silent and pid:
        return f"{_name(pid)} seems hung: it did not answer within {limit}; `sessions stop` ends it"
    if is_silent or not monitor.has_answered:
        return f"timed out: {_name(pid)} did not answer within {limit}; see `sessions status`"
    doing = rebuild_progress(monitor.rebuild) if monitor.rebuild else "still at work"
    return f"timed out after {limit}: {_name(pid)} is {doing}; {_ALLOW_MORE}"


def _outcome(deadline: Deadline) -> str:
    method = deadline.method
    if method is None or method.rpartition(".")[2] in _READS:
        return ""
    if deadline.was_sent:
        return f". {method} was sent, and what it writes may or may not be stored: look before you repeat it"
    return f". {method} was not sent, so nothing was stored"
