"""Running a command of the user's, such as a summarizer or an action."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple, cast

from ...protocol.environment import for_child
from .worker import wait_for_any

_STDIN, _STDOUT, _STDERR = range(3)
_ERROR_TAIL_BYTES = 1000
_ERROR_LINE_CHARACTERS = 200
# Past so much on its standard error, a command is read only now and then, so that it cannot keep the daemon busy.
_FLOOD_BYTES = 1 << 20
_FLOOD_PAUSE_SECONDS = 0.01
# How long to wait for the last words of a command that has exited, and for one that was killed to be gone.
_GRACE_SECONDS = 1


class CannotRun(Exception):
    """The command could not be started. The message names its program, but no argument: those can hold tokens."""


class TooMuchOutput(Exception):
    """The command printed more than its caller takes."""


class Exit(NamedTuple):
    """How a command ended."""

    # Negative for a signal. None if it was killed because its time was up.
    status: int | None
    output: bytes
    # The last line of its standard error, shortened for a message.
    error_line: str

    @property
    def phrase(self) -> str:
        """Such as `exited with status 1`."""
        if self.status is None:
            return "was killed when its time was up"
        return f"was killed by signal {-self.status}" if self.status < 0 else f"exited with status {self.status}"


class _Child(asyncio.SubprocessProtocol):
    """What is heard of a running command. Unlike asyncio's `Process`, it tells an exit from the end of the output."""

    def __init__(self, most_output_bytes: int) -> None:
        self._most_output_bytes = most_output_bytes
        self._error_bytes = 0
        self._error_tail = b""
        self.output = bytearray()
        self.has_exited = asyncio.Event()
        self.has_overflowed = asyncio.Event()
        self.has_closed = {descriptor: asyncio.Event() for descriptor in (_STDIN, _STDOUT, _STDERR)}

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.SubprocessTransport", transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDERR:
            self._note_errors(data)
        elif len(self.output) + len(data) > self._most_output_bytes:
            self.has_overflowed.set()
        else:
            self.output += data

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.has_closed[fd].set()

    def process_exited(self) -> None:
        self.has_exited.set()

    @property
    def error_line(self) -> str:
        lines = self._error_tail.decode(errors="replace").strip().split("\n")
        return lines[-1][:_ERROR_LINE_CHARACTERS]

    def _note_errors(self, data: bytes) -> None:
        self._error_tail = (self._error_tail + data)[-_ERROR_TAIL_BYTES:]
        self._error_bytes += len(data)
        if self._error_bytes > _FLOOD_BYTES:
            pipe = cast("asyncio.ReadTransport", self._transport.get_pipe_transport(_STDERR))
            pipe.pause_reading()
            asyncio.get_running_loop().call_later(_FLOOD_PAUSE_SECONDS, pipe.resume_reading)


def environment_for_commands(environ: Mapping[str, str]) -> dict[str, str]:
    """The daemon's environment, without what is for the daemon alone."""
    variables = for_child(environ)
    variables.pop("SESSIOND_SUMMARIZER_API_KEY", None)
    variables.pop("SESSIOND_POSTGRES_URL", None)
    return variables


async def run_command(
    words: Sequence[str],
    given: bytes,
    environ: Mapping[str, str],
    *,
    folder: Path | None = None,
    seconds: float | None = None,
    most_output_bytes: int = 0,
) -> Exit:
    """Run a command with no shell, and with `given` as a line of input. However this ends, its process group is killed.

    Without `most_output_bytes`, what it prints is thrown away.
    """
    child = _Child(most_output_bytes)
    transport = await _start(child, words, environ, folder, keeps_output=most_output_bytes > 0)
    try:
        stdin = cast("asyncio.WriteTransport", transport.get_pipe_transport(_STDIN))
        stdin.write(given + b"\n")
        stdin.close()
        status = None
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if most_output_bytes:
                    await wait_for_any(child.has_closed[_STDOUT], child.has_overflowed)
                if child.has_overflowed.is_set():
                    raise TooMuchOutput
                await child.has_exited.wait()
                status = transport.get_returncode()
        if status:
            await wait_for_any(child.has_closed[_STDERR], timeout=_GRACE_SECONDS)
        return Exit(status, bytes(child.output), child.error_line)
    finally:
        await _end(child, transport)


async def _start(
    child: _Child, words: Sequence[str], environ: Mapping[str, str], folder: Path | None, keeps_output: bool
) -> asyncio.SubprocessTransport:
    arguments = [os.path.expanduser(word) for word in words]
    starting = asyncio.ensure_future(
        asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *arguments,
            stdin=PIPE,
            stdout=PIPE if keeps_output else DEVNULL,
            stderr=PIPE,
            env=environ,
            cwd=folder,
            start_new_session=True,
        )
    )
    try:
        transport, _ = await asyncio.shield(starting)
    except OSError as error:
        raise CannotRun(f"{program_of(words)} cannot be run: {error.strerror}") from None
    except ValueError:
        raise CannotRun(f"{program_of(words)} cannot be run: it would be given text that the system refuses") from None
    except asyncio.CancelledError:
        # Left to itself, asyncio would kill the process but not its children.
        with suppress(OSError, ValueError):
            transport, _ = await starting
            await _end(child, transport)
        raise
    return transport


async def _end(child: _Child, transport: asyncio.SubprocessTransport) -> None:
    # The whole group, so that a script's own children go too.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(transport.get_pid(), signal.SIGKILL)
    try:
        await wait_for_any(child.has_exited, timeout=_GRACE_SECONDS)
    finally:
        transport.close()


def program_of(words: Sequence[str]) -> str:
    """What a message may say of a command. It leaves out the arguments, also where one word was given them all."""
    program = words[0]
    if os.path.exists(os.path.expanduser(program)):
        return program
    return "the command" if "=" in program else program.partition(" ")[0] + " …" * (" " in program)
