"""The kinds of failure that cross the socket."""

from typing import ClassVar


class SessiondError(Exception):
    """A refused request. The message says what happened, to what, and what to do."""

    kind: ClassVar[str] = "unavailable"
    code: int = -32000


class NotFound(SessiondError):
    kind = "not_found"
    code = -32001


class Conflict(SessiondError):
    kind = "conflict"
    code = -32002


class TooLarge(SessiondError):
    kind = "too_large"
    code = -32003


class Unavailable(SessiondError):
    kind = "unavailable"
    code = -32004


class Invalid(SessiondError):
    kind = "invalid"
    code = -32602


class NotJson(Invalid):
    code = -32700


class BadRequest(Invalid):
    code = -32600


class UnknownMethod(Invalid):
    code = -32601


BY_KIND = {error.kind: error for error in (NotFound, Conflict, TooLarge, Unavailable, Invalid)}


def suggestion(word: str, known: list[str]) -> str:
    """The end of an error message that offers the nearest known word, if one is near."""
    from difflib import get_close_matches

    near = get_close_matches(word.lower(), known, n=1, cutoff=0.75)
    return f'; did you mean "{near[0]}"?' if near else ""
