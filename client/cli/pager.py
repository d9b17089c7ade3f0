"""The pager, which takes a command's output once that is too long for the terminal."""

from __future__ import annotations

import io
import os
import re
import sys
import unicodedata
from collections.abc import Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TYPE_CHECKING, BinaryIO, TextIO, cast

from .output import PAGER_VARIABLE, print_note

if TYPE_CHECKING:
    from subprocess import Popen

_DEFAULT_PAGER = "less"
# For a terminal that does not tell its size.
_USUAL_SIZE = os.terminal_size((80, 24))
_COLOUR = r"\x1b\[[0-9;]*m"
_SHELL_SYNTAX = frozenset("|&;<>()$`\\\"'\n*?[#~=%")


class _PagerQuit(Exception):
    """The reader has left the pager. It is no `BrokenPipeError`, which rich would take for a failure."""


@contextmanager
def paged() -> Generator[None]:
    """Page what the block prints, if that does not fit the terminal. Quitting the pager ends the block."""
    command = os.environ.get(PAGER_VARIABLE, os.environ.get("PAGER", _DEFAULT_PAGER)).strip()
    if command in ("", "cat") or os.environ.get("TERM") == "dumb":
        yield
        return
    pager = _Pager(command, sys.stdout)
    has_notes_on_terminal = sys.stderr and sys.stderr.isatty()
    notes = _Stream(pager, sys.stderr, is_for_notes=True) if has_notes_on_terminal else sys.stderr
    try:
        with suppress(_PagerQuit), redirect_stdout(_Stream(pager, sys.stdout)), redirect_stderr(notes):
            yield
    finally:
        pager.close()


class _Pager:
    """Output on its way to the terminal. It is held back until it ends, or until it overflows and the pager starts."""

    def __init__(self, command: str, terminal: TextIO) -> None:
        self._command = command
        self._terminal = terminal
        self._screen = _Screen(terminal)
        self._held: list[str] = []
        self._process: Popen[str] | None = None
        # Where the output goes once it has overflowed.
        self._destination: TextIO | None = None
        self.has_output = False

    def write(self, text: str) -> None:
        self.has_output = True
        if self._destination is None:
            self._held.append(text)
            if self._screen.has_room_after(text):
                return
            text = "".join(self._held)
            self._held.clear()
            self._destination = self._start()
        try:
            self._destination.write(text)
        except BrokenPipeError:
            raise _PagerQuit from None

    def _start(self) -> TextIO:
        """Start the pager, and return its input. If there is no such program, return the terminal."""
        import subprocess

        needs_shell = not _SHELL_SYNTAX.isdisjoint(self._command)
        try:
            self._process = subprocess.Popen(
                self._command if needs_shell else self._command.split(),
                shell=needs_shell,
                stdin=subprocess.PIPE,
                # Line by line, so that the first screen does not wait for the rest.
                bufsize=1,
                env=_pager_environment(),
                encoding=self._terminal.encoding,
                errors="replace",
            )
        except OSError as error:
            if self._command != _DEFAULT_PAGER:
                with redirect_stderr(sys.__stderr__):
                    print_note(f'The pager "{self._command}" cannot be run: {error.strerror}.')
            return self._terminal
        return cast("TextIO", self._process.stdin)

    def close(self) -> None:
        """Print what is held, or else wait until the reader leaves the pager."""
        if self._process is None:
            self._terminal.writelines(self._held)
            self._terminal.flush()
            return
        import signal

        # Ctrl-C is the pager's from here on. If the command ended first, the shell would fight it for the terminal.
        previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._process.communicate()
        signal.signal(signal.SIGINT, previous_handler)


def _pager_environment() -> dict[str, str]:
    """Have less and lv show colours. Unless the user has options for less, it also leaves its text on the screen."""
    less_options = f"-R {os.environ['LESS']}" if "LESS" in os.environ else "FRX"
    return {"LV": "-c", **os.environ, "LESS": less_options}


class _Screen:
    """A count of the terminal's rows that text takes, with long lines wrapped."""

    def __init__(self, terminal: TextIO) -> None:
        size = os.get_terminal_size(terminal.fileno())
        self._columns, self._rows = size if all(size) else _USUAL_SIZE
        self._row = 0
        self._column = 0

    def has_room_after(self, text: str) -> bool:
        """Count more text in, and tell whether a row is still left for the shell's prompt."""
        for character in re.sub(_COLOUR, "", text):
            self._advance(character)
            if self._row >= self._rows:
                return False
        return True

    def _advance(self, character: str) -> None:
        if character == "\n":
            self._row += 1
            self._column = 0
            return
        width = 8 - self._column % 8 if character == "\t" else _width_of(character)
        if self._column + width > self._columns:
            self._row += 1
            self._column = 0
        self._column += width


def _width_of(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


class _Stream(io.TextIOBase):
    """What stands in for standard output or error, and passes for the terminal.

    Notes keep their place in the output. One that comes before it, as about a wait, is shown at once.
    """

    def __init__(self, pager: _Pager, original: TextIO, is_for_notes: bool = False) -> None:
        self._pager = pager
        self._original = original
        self._is_for_notes = is_for_notes

    def write(self, text: str) -> int:
        if self._is_for_notes and not self._pager.has_output:
            self._original.write(text)
            self._original.flush()
        elif text:
            self._pager.write(text)
        return len(text)

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._original.fileno()

    @property
    def buffer(self) -> BinaryIO:
        """Bytes are for a program, as in a pull, and go past the pager."""
        return self._original.buffer

    @property
    def encoding(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._original.encoding
