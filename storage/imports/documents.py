"""A JSON document of any size, read a value at a time."""

import json
import re
from typing import TextIO

from ...protocol.errors import Invalid
from ...protocol.limits import LINE_BYTES, MIB

PADDING = "\ufeff\x00\x1a\x1e \t\n\xa0"
_BETWEEN = re.compile(f"[{PADDING},]*")
TOO_LONG = f"it is over {LINE_BYTES // MIB} MiB, the most that one line or value may have"
_STEP = MIB
# The decoder reports a fault this close to the end of its text if that is cut inside a literal or an escape.
_NEAR_END = 12


class Malformed(Invalid):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class Window:
    """`line` is the number of the line that it has reached."""

    def __init__(self, text: TextIO) -> None:
        self._text, self._decoder = text, json.JSONDecoder()
        self._held, self._at = "", 0
        self.line, self._column = 1, 0

    def _more(self) -> bool:
        rest = self._held[self._at :]
        if len(rest) > LINE_BYTES:
            raise Malformed(TOO_LONG, self.line)
        if more := self._text.read(min(max(_STEP, len(rest)), LINE_BYTES + 1 - len(rest))):
            self._held, self._at = rest + more, 0
        return bool(more)

    def _move_to(self, end: int) -> None:
        last = self._held.rfind("\n", self._at, end)
        self._column = self._column + end - self._at if last < 0 else end - last - 1
        self.line += self._held.count("\n", self._at, end)
        self._at = end

    def next_character(self) -> str:
        """After any padding and commas. Empty at the end."""
        while True:
            if found := _BETWEEN.match(self._held, self._at):
                self._move_to(found.end())
            if self._at < len(self._held) or not self._more():
                return self._held[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        if is_next := self.next_character() == character:
            self._move_to(self._at + 1)
        return is_next

    def begins(self, pattern: re.Pattern[str]) -> bool:
        if self.next_character() and len(self._held) - self._at < 1000:
            self._more()
        return bool(pattern.match(self._held, self._at))

    def value(self) -> str:
        """The text of the next one."""
        self.next_character()
        while True:
            try:
                end = self._decoder.raw_decode(self._held, self._at)[1]
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or len(self._held) - error.pos < _NEAR_END
                if is_cut and self._more():
                    continue
                self._move_to(error.pos)
                cause = f"not JSON: {error.msg.removesuffix(' at')} at column {self._column + 1}"
                raise Malformed(cause, self.line) from None
            except (RecursionError, ValueError) as error:
                raise Malformed(str(error), self.line) from None
            # A number may go on.
            if len(self._held) - end >= _NEAR_END or self._held[self._at] in '"[{' or not self._more():
                text = self._held[self._at : end]
                self._move_to(end)
                return text
