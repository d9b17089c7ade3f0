"""Another machine's store, as the end that pulls sees it. Nothing that comes from there is trusted."""

from collections.abc import Sequence
from typing import IO, Any, Generic, TypeVar

import msgspec

from ...protocol.errors import SessiondError, Unavailable
from ...protocol.json_size import check_values
from ...protocol.limits import ERROR_CHARACTERS, MIB, PULLED_BYTES, RECORD_VALUES, REQUEST_BYTES
from ...protocol.pulls import Abridgement, Listing, Offer, Offers
from .ssh import Ssh
from .wire import END_OF_LINES, EXPORT, GREETING, WIRE_VERSION, write_line

T = TypeVar("T")
# What a shell's start-up files may print before the far end begins.
_MOST_NOISE_BYTES = MIB


class Refused(SessiondError):
    """The other machine's answer that it cannot do one thing. It can still be asked for others."""


class Broken(Unavailable):
    """The end of a pull's connection, or something on it that the far end would not send."""


class _Reply(msgspec.Struct, Generic[T]):
    """A line from the far end that is no line of a log."""

    result: T | msgspec.UnsetType = msgspec.UNSET
    error: str = ""


class RemoteStore:
    """The requests of one pull."""

    def __init__(self, host: str, ssh: Ssh) -> None:
        """Wait for the far end to begin."""
        self._host = host
        self._ssh = ssh
        self.received_bytes = 0
        self._read_greeting()

    def _read_greeting(self) -> None:
        while self.received_bytes <= _MOST_NOISE_BYTES:
            line = self._ssh.output.readline(_MOST_NOISE_BYTES)
            self.received_bytes += len(line)
            if not line:
                raise self._ssh.failure_to_start()
            if line.startswith(GREETING):
                self._check_version(line.removeprefix(GREETING))
                return
        raise self._nonsense("over 1 MiB of other output; see that the shell's start-up files there print nothing")

    def _check_version(self, rest_of_line: bytes) -> None:
        if rest_of_line.endswith(b"\r\n"):
            raise Broken(f"ssh gives {self._host} a terminal, which alters what passes; set RequestTTY to auto for it")
        if rest_of_line != b"%d\n" % WIRE_VERSION:
            raise Broken(f"the sessiond on {self._host} pulls in another way than this one; upgrade the older of them")

    def listing(self, digests: dict[str, str]) -> Listing:
        self._send("pull.list", digests=digests)
        return self._read_reply(_Reply[Listing])

    def offers(self, session_ids: Sequence[str]) -> list[Offer]:
        self._send("pull.offer", sessions=session_ids)
        offers = self._read_reply(_Reply[Offers])["offers"]
        asked_for = set(session_ids)
        return [offer for offer in offers if offer["id"] in asked_for]

    def ask_for_exports(self, wants: Sequence[object]) -> None:
        """`read_export` must then be called for each, in order, before anything else is asked."""
        self._send(EXPORT, wants=wants)

    def read_export(self, file: IO[bytes]) -> Abridgement:
        """Copy the next export's lines to a file. Raises `Refused` if that session cannot be had."""
        abridgement = self._read_reply(_Reply[Abridgement])
        size = 0
        is_at_start_of_line = True
        while (piece := self._read(MIB)) != END_OF_LINES or not is_at_start_of_line:
            size += len(piece)
            if size > PULLED_BYTES:
                raise self._nonsense(f"a session of over {PULLED_BYTES // MIB:,} MiB; export it there, and import that")
            file.write(piece)
            is_at_start_of_line = piece.endswith(b"\n")
        self._read_reply(_Reply[None])
        return abridgement

    def _send(self, method: str, **params: Any) -> None:
        try:
            write_line(self._ssh.input, {"method": method, "params": params})
            self._ssh.input.flush()
        except BrokenPipeError:
            raise self._cut_off() from None

    def _read(self, most_bytes: int) -> bytes:
        """The next line, or as much of it as that."""
        piece = self._ssh.output.readline(most_bytes)
        self.received_bytes += len(piece)
        if len(piece) < most_bytes and not piece.endswith(b"\n"):
            raise self._cut_off()
        return piece

    def _read_reply(self, kind: type[_Reply[T]]) -> T:
        line = self._read(REQUEST_BYTES)
        try:
            check_values(line, RECORD_VALUES)
            reply = msgspec.json.decode(line, type=kind)
        except (msgspec.DecodeError, SessiondError, RecursionError, UnicodeDecodeError) as error:
            raise self._nonsense(f"what is no reply to a pull ({str(error)[:200]})") from None
        if isinstance(reply.result, msgspec.UnsetType):
            raise Refused(f"on {self._host}: {reply.error[:ERROR_CHARACTERS]}")
        return reply.result

    def _cut_off(self) -> Broken:
        return Broken(f"the connection to {self._host} ended early; what has arrived is kept, so pull again")

    def _nonsense(self, what: str) -> Broken:
        return Broken(f"{self._host} sent {what}")
