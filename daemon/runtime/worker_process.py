"""The program of a worker process: it runs one function, on each set of arguments that the daemon sends.

`process_pool.py` is the other end. All that passes between them is pickled:

1. The daemon sends the function, and the worker answers with the stamps of the code that it has imported for it.
2. The daemon sends arguments, and the worker answers with a `Reply`, until it is ended.
"""

import ctypes
import fcntl
import gc
import logging
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

# A file's inode, size and time of change.
Stamp = tuple[int, int, int]


class Reply(NamedTuple):
    """What came of a call."""

    result: Any
    error: Exception | None
    # The logger's name, the level and the text of each message that was logged.
    messages: list[tuple[str, int, str]]


class _MessageCollector(logging.Handler):
    """Keeps what is logged here for the daemon's log."""

    def __init__(self) -> None:
        super().__init__()
        self._messages: list[tuple[str, int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append((record.name, record.levelno, self.format(record)))

    def take(self) -> list[tuple[str, int, str]]:
        taken, self._messages = self._messages, []
        return taken


def code_stamps() -> dict[str, Stamp]:
    """The files of sessiond's modules that this process has imported, as they are on the disk now."""
    stamps: dict[str, Stamp] = {}
    for name, module in sys.modules.copy().items():
        if name.startswith("sessiond.") and module.__file__:
            try:
                status = os.stat(module.__file__)
            except OSError:
                stamps[name] = (0, 0, 0)
            else:
                stamps[name] = (status.st_ino, status.st_size, status.st_mtime_ns)
    return stamps


def serve(lifeline: int) -> None:
    """Answer the daemon on standard input and output. `lifeline` is a pipe that only the daemon has open to write."""
    _end_with(lifeline)
    requests = sys.stdin.buffer
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # What a library prints must not pass for a reply.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    collector = _MessageCollector()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[collector])
    logging.captureWarnings(True)

    def send(reply: Reply) -> None:
        replies.write(_pickled(reply._replace(messages=collector.take())))
        replies.flush()

    # These mean that the daemon has gone.
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
        function = pickle.load(requests)
        # As in the daemon, nearly all is freed by its count.
        gc.freeze()
        gc.set_threshold(10_000)
        send(Reply(code_stamps(), None, []))
        while True:
            send(_call(function, pickle.load(requests)))
    os._exit(0)


def _end_with(lifeline: int) -> None:
    """Have the kernel end this process as soon as the pipe is closed, as it is however the daemon ends.

    The signal's handler is C's `_exit`. One in Python would have to wait for a long call into C.
    """
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGIO, libc._exit)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        # Nothing is ever written, so this returns only if the pipe was closed already.
        os.read(lifeline, 1)
        os._exit(0)


def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Reply:
    try:
        return Reply(function(*arguments), None, [])
    except Exception as error:
        # A traceback is not pickled, but a note is.
        error.add_note("In a worker process:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip())
        return Reply(None, error, [])


def _pickled(reply: Reply) -> bytes:
    """A result or an error that cannot make the journey is replaced by an error that says so."""
    try:
        pickled = pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)
        if reply.error:
            pickle.loads(pickled)
    except Exception as fault:
        described = "".join(traceback.format_exception(reply.error or fault))
        return pickle.dumps(Reply(None, RuntimeError(f"a worker process cannot send: {described}"), reply.messages))
    return pickled
