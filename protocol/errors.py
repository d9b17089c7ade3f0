"""The kinds of failure that cross the socket."""

from typing import ClassVar


class SessiondError(Exception):
    """A refused request. The message says what happened, to what, and what to do."""

    kind: ClassVar[str] = "unavailable"
    code: int = -32000


class NotFound(SessiondError):
    """A request for a session, message or file that does not exist."""

    kind = "not_found"
    code = -32001


class Conflict(SessiondError):
    """A request that clashes with what is stored, such as a stale `expected_seq` or a reused id."""

    kind = "conflict"
    code = -32002


class TooLarge(SessiondError):
    """A request past a limit, or a budget that cannot hold what must be in it."""

    kind = "too_large"
    code = -32003


class Unavailable(SessiondError):
    """A request that could not be served, as when the disk is full or no daemon answers."""

    kind = "unavailable"
    code = -32004


class DaemonStopping(Unavailable):
    """A request that a daemon gave up because it is stopping. The next daemon can be asked."""

    code = -32005


class Unauthorized(SessiondError):
    """A remote client's request that the server did not let in, for its token or its host name."""

    kind = "unauthorized"


class Invalid(SessiondError):
    """A bad parameter, setting or other input."""

    kind = "invalid"
    code = -32602


class NotJson(Invalid):
    """Text that is not JSON."""

    code = -32700


class BadRequest(Invalid):
    """JSON that is not a JSON-RPC request."""

    code = -32600


class UnknownMethod(Invalid):
    """A request for a method that does not exist."""

    code = -32601


BY_KIND = {error.kind: error for error in (NotFound, Conflict, TooLarge, Unavailable, Invalid)}


def suggestion(word: str, known: list[str]) -> str:
    """Give the end of an error message that offers the nearest known word, if one is near."""
    from difflib import get_close_matches

    near = get_close_matches(word[:200].lower(), known, n=1, cutoff=0.75)
    return f'; did you mean "{near[0]}"?' if near else ""
