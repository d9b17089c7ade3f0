"""Masking keys, tokens and passwords. It goes by their shapes and by the names beside them, so it can miss one."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

MASK = "[REDACTED]"
# Secrets that are known by their shape. Each is also matched cut short, as a title or a summary may have it.
_SHAPES = re.compile(
    r"-----BEGIN[A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?s:.{0,120}?)[A-Za-z0-9+/]{20}"
    r"(?:(?s:.{0,20000}?)-----END[A-Z ]*-----|(?:[A-Za-z0-9+/=\r\n]|\\[nr])*))"
    r"|(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9]m))(?:"
    r"sk-(?:ant-|proj-|or-)[\w-]{6,}|sk-(?=[\w-]{0,200}[0-9A-Z])[\w-]{10,}|[sr]k_(?:live|test)_\w{6,}"
    r"|(?:gh[pousr]|whsec|gsk|dop_v1|shp(?:at|ss|ca))_[A-Za-z0-9]{8,}|(?:hf|npm|r8)_[A-Za-z0-9]{20,}|github_pat_\w{8,}"
    r"|(?:glpat|xox[abeprs]|xapp|GOCSPX|AGE-SECRET-KEY)-[\w-]{8,}|(?:xai|pplx|tvly)-[\w-]{24,}|pypi-Ag[\w-]{8,}"
    r"|(?:AKIA|ASIA)[0-9A-Z]{12,}|AIza[\w-]{10,}|ya29\.[\w.-]{10,}|SG\.[\w-]{16,}\.[\w-]{16,}|\d{8,10}:AA[\w-]{30,}"
    r"|eyJ[\w-]{8,2000}\.[\w-]{8,}(?:\.[\w-]*)?"
    r")",
    re.ASCII,
)
# Names that a secret goes by.
_NAME = (
    r"(?:api[_ -]?key|(?:access|private|secret|account|auth|signing|encryption|master|license)[_-]?key(?:_base)?"
    r"|(?-i:[A-Z]_KEY)|key-data|secret|token|password|passwd|passphrase|pwd(?!=/)|_pass|credentials?|(?<=\")auth)"
)
_IS_NAME = re.compile(rf"{_NAME}$|^(?:authorization|cookie)$", re.IGNORECASE)
_QUOTED = r"\\*\"([^\"\n]{4,}?)\\*\"|'([^'\n]{4,})'|`([^`\n]{4,})`"
# Up to a space, a quote, or the next parameter of a URL or a connection string.
_BARE = r"((?:(?![&;,][\w ]{1,30}=)[^\s\"'\\`<]){6,}(?<![,;.)}\]]))"
# The one group that takes part is the secret.
_BESIDE_A_NAME = re.compile(
    rf"{_NAME}\\*[\"']?[\]*]{{0,2}}(?:: ?[a-z]{{3,6}}(?= =))?[ \t]{{0,9}}(?::=|=>|[:=](?!=))(?:\*\*)?[ \t]{{0,9}}"
    rf"(?:{_QUOTED}|{_BARE})"
    rf"|{_NAME}[\"']?(?:\s|\\n){{1,40}}value: ?(?:{_QUOTED}|{_BARE})"
    rf"|{_NAME}(?: is)? ((?=[^\s\"']{{0,99}}\d)[^\s\"'\\,;()\[\]`]{{7,}}[^\s\"'\\,;.()\[\]`])"
    rf"|{_NAME}>([^<\n]{{4,200}})</"
    r"|(?:bearer|authorization\\*[\"']?: ?\\*[\"']?(?:basic|token)) ([\w.~+/=-]{12,})"
    r"|cookie: ?([\w-]+=[^\n\"'\\]{6,})|(?:\s-u|--user) ['\"]?[\w.@-]{1,99}:([^\s\"'\\]{4,})"
    r"|://[^\s/:@]{0,200}:([^\s/\"']{3,200})@"
    r"|hooks\.slack\.com/services/([\w/]{20,})|discord(?:app)?\.com/api/webhooks/([\w/-]{20,})",
    re.IGNORECASE,
)
# A placeholder for a secret, or the path of one.
_IS_REFERENCE = re.compile(
    r"\$[A-Z_]+|\$?[{(].*|<.*>|%\(?\w+\)?[s%]|\*+|\[REDACTED\]|~?/[\w.-]+/[a-z_./-]+|same-origin"
)
# Without quotes this is code or prose: a name, a call, or a word. `NAME=word` is a setting all the same.
_IS_CODE = re.compile(r"(?:[A-Za-z_]+\.)*(?:[a-z_]+|[A-Za-z_][a-z_]+(?:[A-Z][a-z]+)*|[A-Z_]+)(?:[(\[].*)?")
_IS_SETTING = re.compile(r"[A-Z]=")
# A shorter or plainer secret is masked only beside its name, or ordinary words would go too.
_IS_DISTINCT = re.compile(r"(?=.*[^A-Za-z_ ./-])(?=.*[A-Za-z]).{6,}|.{24,}", re.DOTALL)
# What an import needs as it is.
_STRUCTURAL_FIELDS = ("timestamp", "role", "type")
# A title that is cut in the middle of a secret is masked if it has this many of its characters.
_RECOGNIZABLE_PREFIX = 6


def _spans_beside_names(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each secret that stands beside a name such as `password`."""
    for match in _BESIDE_A_NAME.finditer(text):
        start, end = match.span(match.lastindex or 0)
        if _IS_REFERENCE.fullmatch(text, start, end):
            continue
        is_quoted = text[start - 1] in "\"'`>"
        is_in_url = text[end : end + 1] == "@"
        is_setting = _IS_SETTING.match(text, start - 2)
        if is_quoted or is_in_url or is_setting or not _IS_CODE.fullmatch(text, start, end):
            yield start, end


def _mask(text: str, spans: list[tuple[int, int]]) -> str:
    """Replace the spans with `MASK`. Those that overlap get one together."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    pieces.append(text[position:])
    return "".join(pieces)


class Redactor:
    """A masker of the secrets in JSON values.

    Show it everything with `learn` first: a secret that has its name beside it once is masked wherever it is.
    """

    def __init__(self) -> None:
        self._secrets: set[str] = set()

    def learn(self, value: Any, name: str = "") -> None:
        """Remember the secrets in a value. `name` is the key that the value is under."""
        if isinstance(value, dict):
            for key, item in cast("dict[str, Any]", value).items():
                self.learn(item, key)
        elif isinstance(value, list):
            for item in cast("list[Any]", value):
                self.learn(item, name)
        elif isinstance(value, str):
            if _IS_NAME.search(name):
                self._remember(value)
            else:
                for start, end in _spans_beside_names(value):
                    self._remember(value[start:end])

    def _remember(self, secret: str) -> None:
        if _IS_DISTINCT.fullmatch(secret) and not _IS_REFERENCE.fullmatch(secret):
            as_escaped_in_json = json.dumps(secret)[1:-1]
            self._secrets |= {secret, as_escaped_in_json}

    def redact(self, value: Any, name: str = "") -> Any:
        """Return a copy of a value with its secrets masked. `name` is the key that the value is under."""
        if isinstance(value, dict):
            members = cast("dict[str, Any]", value)
            return {self._redact_text(key): self.redact(item, key) for key, item in members.items()}
        if isinstance(value, list):
            return [self.redact(item, name) for item in cast("list[Any]", value)]
        if not isinstance(value, str) or not value or name in _STRUCTURAL_FIELDS:
            return value
        if _IS_NAME.search(name) and not _IS_REFERENCE.fullmatch(value):
            return MASK
        return self._redact_text(value)

    def _redact_text(self, text: str) -> str:
        spans = [match.span() for match in _SHAPES.finditer(text)]
        spans += _spans_beside_names(text)
        is_cut_short = text.endswith("…")
        for secret in self._secrets:
            if secret in text:
                spans += [match.span() for match in re.finditer(re.escape(secret), text)]
            if is_cut_short:
                start = text.rfind(secret[:_RECOGNIZABLE_PREFIX])
                if start >= 0 and secret.startswith(text[start:-1]):
                    spans.append((start, len(text) - 1))
        return _mask(text, spans)
