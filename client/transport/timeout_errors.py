"""The words of a `TimedOut`: what the daemon is doing, what became of the request, and what to do."""

from ..display.phrases import rebuild_progress
from .address import Address, Server
from .process import daemon_pid
from .timeouts import Deadline, TimedOut

_ALLOW_MORE = "try again, or set a longer timeout"
# The last words of the methods that only read. Any other may write.
_READS = frozenset(
    {"get", "list", "read", "log", "describe", "resolve", "timeline", "search", "recall", "locate", "checkpoints"}
    | {"status", "stats", "config", "ping", "subscribe", "unsubscribe", "provenance", "forecast", "metrics"}
)


def timed_out(deadline: Deadline) -> TimedOut:
    """Make the error of a call whose deadline has passed, from what the pings have shown meanwhile."""
    timeout = deadline.timeout
    monitor = timeout.monitor
    address = timeout.address
    limit = f"{timeout.hang_seconds:g} s"
    is_silent = monitor.silent_seconds >= timeout.hang_seconds / 2
    if is_silent and monitor.is_disk_stuck:
        cause = str(stuck_disk(address, monitor.silent_seconds))
    elif is_silent:
        cause = _silence(address, limit)
    elif monitor.has_answered:
        doing = rebuild_progress(monitor.rebuild) if monitor.rebuild else "still at work"
        cause = f"timed out after {limit}: {_name_at(address)} is {doing}; {_ALLOW_MORE}"
    else:
        cause = f"timed out: {_name_at(address)} did not answer within {limit}; {_ALLOW_MORE}"
    return TimedOut(cause + _outcome(deadline), is_hung=is_silent, was_sent=deadline.was_sent)


def _silence(address: Address, limit: str) -> str:
    if isinstance(address, Server):
        return f"{_name_at(address)} seems hung, or cut off: it did not answer within {limit}"
    if pid := daemon_pid(address):
        return f"{_name(pid)} seems hung: it did not answer within {limit}; `sessions stop` ends it"
    return f"timed out: the daemon at {address.socket} did not answer within {limit}; end its process"


def stuck_disk(address: Address, seconds: float) -> TimedOut:
    if isinstance(address, Server):
        return TimedOut(f"{_name_at(address)} is hung: its disk has not answered for {seconds:.0f} s", is_hung=True)
    return TimedOut(
        f"{_name_at(address)} is hung: the disk of {address.home} has not answered for {seconds:.0f} s;"
        " see to that disk; `sessions stop` ends the daemon",
        is_hung=True,
    )


def not_listening(pid: int, seconds: float) -> TimedOut:
    return TimedOut(
        f"{_name(pid)} has the store, but has not listened for {seconds:g} s: it is hung in its start or its stop,"
        " or finishing long work; `sessions stop` ends it",
        is_hung=True,
    )


def _name_at(address: Address) -> str:
    return f"sessiond at {address.url}" if isinstance(address, Server) else _name(daemon_pid(address))


def _name(pid: int | None) -> str:
    return f"sessiond, pid {pid}," if pid else "sessiond"


def _outcome(deadline: Deadline) -> str:
    method = deadline.method
    if method is None or method.rpartition(".")[2] in _READS:
        return ""
    if deadline.was_sent:
        return f". {method} was sent, and what it writes may or may not be stored: look before you repeat it"
    return f". {method} was not sent, so nothing was stored"
