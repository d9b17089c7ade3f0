"""Editing JSON5, which OpenClaw's settings are: keys without quotes, single quotes, a comma after the last item."""

import json
import re
from typing import Any

from .json_document import COMMENT, JsonDocument

_STRING = r""""(?:[^"\\\n]|\\\r?.)*+"|'(?:[^'\\\n]|\\\r?.)*+'"""
# A key without quotes, a number, or a constant.
_WORD = r"[\w$.+-]++"
_TOKEN = re.compile(
    rf"(?P<string>{_STRING})|(?P<key>{_WORD})(?=\s*:)|(?P<word>{_WORD})"
    r"|(?P<stray_comma>[\[{]\s*,)|(?P<last_comma>,)(?=\s*[]}])",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:x(?P<byte>[0-9A-Fa-f]{2})|(?P<escaped>\r\n|.))|(?P<plain>[\"\x00-\x1f])", re.DOTALL)
_JSON_ESCAPES = '"\\/bfnrtu'
# A backslash before a line's end joins the lines.
_OTHER_ESCAPES = {"v": "\v", "0": "\0", "\n": "", "\r": "", "\r\n": ""}


class Json5Document(JsonDocument):
    """A text that holds one JSON5 object. What an edit adds is plain JSON, which JSON5 includes."""

    string_or_comment = re.compile(f"{_STRING}|{COMMENT}", re.DOTALL)

    def _as_json(self) -> str:
        return _TOKEN.sub(_token_as_json, self._bare)

    def _scalar_at(self, start: int) -> tuple[Any, int]:
        token = _TOKEN.match(self._bare, start)
        assert token, "the text was parsed as JSON first"
        return json.loads(_token_as_json(token)), token.end()


def _token_as_json(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "string":
            return f'"{_ESCAPE.sub(_escape_as_json, token[0][1:-1])}"'
        case "key":
            return json.dumps(token[0])
        case "word":
            return _word_as_json(token[0])
        case "last_comma":
            return " "
        case _:
            return token[0]


def _escape_as_json(escape: re.Match[str]) -> str:
    escaped = escape["escaped"]
    if escape["byte"]:
        return f"\\u00{escape['byte']}"
    if escaped and escaped in _JSON_ESCAPES:
        return escape[0]
    character = escape["plain"] or _OTHER_ESCAPES.get(escaped, escaped)
    return json.dumps(character)[1:-1]


def _word_as_json(word: str) -> str:
    """Respell a number such as 0xFF, +1 or .5. Any other word is left for the JSON parser to judge."""
    try:
        return json.dumps(int(word, 16) if "x" in word.lower() else float(word))
    except ValueError:
        return word
