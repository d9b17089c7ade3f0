"""The end of a pull that ssh starts, on the machine that is pulled from. It changes nothing there."""

from collections.abc import Iterator
from typing import IO, Any

import msgspec

from ...protocol.errors import Invalid, SessiondError
from ...protocol.limits import REQUEST_BYTES
from ...protocol.pulls import Abridgement
from ...protocol.results.sessions import Line
from .. import steps
from ..transport.connection import Connection, Disconnected
from ..transport.timeouts import TimedOut
from .wire import END_OF_LINES, EXPORT, GREETING, PASSED_ON, WIRE_VERSION, write_line


class _Request(msgspec.Struct):
    """A line from the end that pulls."""

    method: str
    params: dict[str, Any]


class FarEnd:
    """The answers to one pull's requests, from this machine's daemon."""

    def __init__(self, daemon: Connection, replies: IO[bytes]) -> None:
        self._daemon = daemon
        self._replies = replies

    def serve(self, requests: IO[bytes]) -> None:
        """Answer until the requests end."""
        # A shell's start-up file may have left a line open.
        self._replies.write(b"\n%b%d\n" % (GREETING, WIRE_VERSION))
        self._replies.flush()
        if requests.isatty():
            # A terminal alters what passes, and never reports the end of its input. The other end says what to do.
            return
        while line := requests.readline(REQUEST_BYTES):
            self._answer(_parse(line))
            self._replies.flush()

    def _answer(self, request: _Request) -> None:
        if request.method == EXPORT:
            for want in _wants_in(request):
                self._export(want)
        elif request.method in PASSED_ON:
            self._pass_on(request.method, request.params)
        else:
            write_line(self._replies, {"error": f"a pull cannot ask for {request.method[:100]}"})

    def _pass_on(self, method: str, params: dict[str, Any]) -> Any:
        """Reply with what the daemon says. Returns its result, or None if it has refused."""
        try:
            result = self._daemon.call(method, **params)
        except SessiondError as error:
            self._report(error)
            return None
        write_line(self._replies, {"result": result})
        return result

    def _export(self, want: dict[str, Any]) -> None:
        abridgement: Abridgement | None = self._pass_on("pull.abridge", want)
        if abridgement is None:
            return
        try:
            for line in self._lines(want["id"], abridgement):
                write_line(self._replies, line)
        except SessiondError as error:
            self._replies.write(END_OF_LINES)
            self._report(error)
        else:
            self._replies.write(END_OF_LINES)
            write_line(self._replies, {"result": None})

    def _report(self, error: SessiondError) -> None:
        """Without its daemon it can answer nothing more, so that ends it."""
        if isinstance(error, Disconnected | TimedOut):
            raise error
        write_line(self._replies, {"error": str(error)})

    def _lines(self, session_id: str, abridgement: Abridgement) -> Iterator[Line]:
        """The lines of a JSON Lines export that the abridgement leaves. The header is always among them."""
        after = abridgement["after"]
        last_omitted = max(after, sum(abridgement["layout"]))
        earlier_seqs = {1, *abridgement["events"]}
        if last_omitted:
            for event in self._log(session_id, 0, last_omitted, only="events"):
                if event["seq"] > after or event["seq"] in earlier_seqs:
                    yield event
        yield from self._log(session_id, last_omitted, abridgement["through"])

    def _log(self, session_id: str, after: int, through: int, only: str | None = None) -> Iterator[Line]:
        return steps.iterate(steps.log_lines(session_id, after, through, only), self._daemon.call)


def _parse(line: bytes) -> _Request:
    try:
        return msgspec.json.decode(line, type=_Request)
    except msgspec.DecodeError as error:
        raise _not_from_a_pull(error) from None


def _wants_in(request: _Request) -> list[dict[str, Any]]:
    try:
        return msgspec.convert(request.params.get("wants"), list[dict[str, Any]])
    except msgspec.ValidationError as error:
        raise _not_from_a_pull(error) from None


def _not_from_a_pull(error: Exception) -> Invalid:
    return Invalid(f"--for-pull is for `sessions pull` to run, and cannot read this request: {error}")
