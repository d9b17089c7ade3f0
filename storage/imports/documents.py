"""Scanning a JSON document of any size, a value at a time.

Streaming parsers such as ijson refuse the NaN and the stray commas that an import accepts.
"""

import json
import re
from typing import TextIO

from ...protocol.errors import Invalid, TooLarge
from ...protocol.json_size import ValueCounter
from ...protocol.limits import LINE_BYTES, MIB, RECORD_VALUES
from ...protocol.slices import joined
from ..cancellation import check_cancelled

# What is ignored between values: white space, and what editors, crashes and other programs leave there.
PADDING = "\ufeff\x00\x1a\x1e \t\n\xa0"
TOO_LONG = f"it is over {LINE_BYTES // MIB} MiB, the most that one line or value may have"
TOO_MANY_VALUES = f"it has over {RECORD_VALUES:,} JSON values, the most that one line or value may have"
_SEPARATORS = re.compile(f"[{PADDING},]*")
# What is read at a time, in characters.
_STEP = 1 << 18
_LOOKAHEAD = 1000
# The decoder reports a fault this close to the end of its text if that is cut inside a literal or an escape.
_NEAR_END = 12


class Malformed(Invalid):
    """A fault in a document's syntax, after which its next value cannot be found."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class DocumentScanner:
    """A position in a JSON document, of which it holds only a part. `line` is the line that it has reached."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._decoder = json.JSONDecoder()
        self._buffer = ""
        self._position = 0
        self._column = 0
        self.line = 1

    def peek(self) -> str:
        """Skip any padding and commas, and give the next character. It is empty at the end."""
        while True:
            if separators := _SEPARATORS.match(self._buffer, self._position):
                self._advance_to(separators.end())
            if self._position < len(self._buffer):
                return self._buffer[self._position]
            if not self._read_more():
                return ""

    def take(self, character: str) -> bool:
        """Move past this character if it is next, and say whether it was."""
        if self.peek() != character:
            return False
        self._advance_to(self._position + 1)
        return True

    def is_at(self, pattern: re.Pattern[str]) -> bool:
        """Whether what comes next matches the pattern."""
        if self.peek() and len(self._buffer) - self._position < _LOOKAHEAD:
            self._read_more()
        return pattern.match(self._buffer, self._position) is not None

    def take_value(self) -> str:
        """Move past the next value, and give its text. One that is too long is skipped, and raises `TooLarge`."""
        has_closing_mark = self.peek() in ("[", "{", '"')
        is_all_read = False
        while True:
            try:
                _, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if is_cut and has_closing_mark and not is_all_read:
                    if large_text := self._read_to_closing_mark():
                        return large_text
                    is_all_read = True
                    continue
                if is_cut and not has_closing_mark and self._read_more():
                    continue
                self._advance_to(error.pos)
                cause = f"not JSON: {error.msg.removesuffix(' at')} at column {self._column + 1}"
                raise Malformed(cause, self.line) from None
            except (RecursionError, ValueError) as error:
                raise Malformed(str(error), self.line) from None
            # A number has no closing character, so it may go on in what is not read yet.
            may_go_on = self._is_near_end(end) and not has_closing_mark
            if may_go_on and self._read_more():
                continue
            text = self._buffer[self._position : end]
            self._advance_to(end)
            return text

    def _is_near_end(self, position: int) -> bool:
        return len(self._buffer) - position < _NEAR_END

    def _read_to_closing_mark(self) -> str | None:
        """Extend the buffer to the end of the array, object or string at the position, without parsing that.

        If it is too large to be decoded at once, move past it and give its text.
        """
        counter = ValueCounter()
        pieces: list[str] = []
        size = 0
        end = None
        piece = self._buffer[self._position :]
        # As ASCII, it has a byte for each character.
        while piece and (end := counter.add_until_end(piece.encode("ascii", "replace"))) is None:
            pieces.append(piece)
            size += len(piece)
            if size > LINE_BYTES:
                self._skip(pieces)
            piece = self._read_piece()
        if end is not None and MIB < size <= LINE_BYTES:
            text = joined([*pieces, piece[:end]])
            self._skip(pieces)
            self._buffer = piece
            self._position = 0
            self._advance_to(end)
            return text
        self._buffer = joined([*pieces, piece])
        self._position = 0
        if end is None:
            if size > LINE_BYTES or counter.count > RECORD_VALUES:
                raise Malformed(f"{TOO_LONG if size > LINE_BYTES else TOO_MANY_VALUES}, and has no end", self.line)
            return None
        if size > LINE_BYTES:
            self._advance_to(end)
            raise TooLarge(TOO_LONG)
        return None

    def _read_piece(self) -> str:
        check_cancelled()
        return self._text.read(_STEP)

    def _skip(self, pieces: list[str]) -> None:
        """Count the lines of these pieces, and drop them."""
        for piece in pieces:
            self._buffer = piece
            self._position = 0
            self._advance_to(len(piece))
        pieces.clear()

    def _read_more(self) -> bool:
        """Extend the buffer, and drop what has been scanned. False at the end of the file."""
        unscanned = self._buffer[self._position :]
        if len(unscanned) > MIB:
            raise Malformed("not JSON that can be kept: a number has a million digits", self.line)
        more = self._read_piece()
        if not more:
            return False
        self._buffer = unscanned + more
        self._position = 0
        return True

    def _advance_to(self, end: int) -> None:
        last_newline = self._buffer.rfind("\n", self._position, end)
        if last_newline < 0:
            self._column += end - self._position
        else:
            self._column = end - last_newline - 1
            self.line += self._buffer.count("\n", self._position, end)
        self._position = end
