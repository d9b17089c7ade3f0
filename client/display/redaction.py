"""Masking keys, tokens and passwords. It goes by their shapes and by the names beside them, so it can miss one."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

MASK = "[REDACTED]"
# Each is also matched cut short, as a title or a summary may have it.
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
# It stands for a secret, or says where one is.
_IS_REFERENCE = re.compile(
    r"\$[A-Z_]+|\$?[{(].*|<.*>|%\(?\w+\)?[s%]|\*+|\[REDACTED\]|~?/[\w.-]+/[a-z_./-]+|same-origin"
)
# Without quotes this is code or prose: a name, a call, or a word. `NAME=word` is a setting all the same.
_IS_CODE = re.compile(r"(?:[A-Za-z_]+\.)*(?:[a-z_]+|[A-Za-z_][a-z_]+(?:[A-Z][a-z]+)*|[A-Z_]+)(?:[(\[].*)?")
_IS_SETTING = re.compile(r"[A-Z]=")
# A shorter or plainer one is masked only beside its name, or ordinary words would go too.
_IS_DISTINCT = re.compile(r"(?=.*[^A-Za-z_ ./-])(?=.*[A-Za-z]).{6,}|.{24,}", re.DOTALL)
# What an import needs as it is.
_STRUCTURE = ("timestamp", "role", "type")


def _beside_names(text: str) -> Iterator[tuple[int, int]]:
    for found in _BESIDE_A_NAME.finditer(text):
        start, end = found.span(found.lastindex or 0)
        is_literal = text[start - 1] in "\"'`>" or text[end : end + 1] == "@" or _IS_SETTING.match(text, start - 2)
        if not (_IS_REFERENCE.fullmatch(text, start, end) or (_IS_CODE.fullmatch(text, start, end) and not is_literal)):
            yield start, end


class Redactor:
    """Show it everything with `learn` first: a secret that has its name beside it once is masked wherever it is."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def learn(self, value: Any, name: str = "") -> None:
        if isinstance(value, dict):
            for inner, one in cast("dict[str, Any]", value).items():
                self.learn(one, inner)
        elif isinstance(value, list):
            for one in cast("list[Any]", value):
                self.learn(one, name)
        elif isinstance(value, str):
            found = [value] if _IS_NAME.search(name) else [value[start:end] for start, end in _beside_names(value)]
            for secret in found:
                if _IS_DISTINCT.fullmatch(secret) and not _IS_REFERENCE.fullmatch(secret):
                    self._known |= {secret, json.dumps(secret)[1:-1]}

    def redact(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self._text(inner): self.redact(one, inner) for inner, one in cast("dict[str, Any]", value).items()}
        if isinstance(value, list):
            return [self.redact(one, name) for one in cast("list[Any]", value)]
        if not isinstance(value, str) or not value or name in _STRUCTURE:
            return value
        if _IS_NAME.search(name) and not _IS_REFERENCE.fullmatch(value):
            return MASK
        return self._text(value)

    def _text(self, text: str) -> str:
        spans = [*(found.span() for found in _SHAPES.finditer(text)), *_beside_names(text)]
        for secret in self._known:
            if secret in text:
                spans += [found.span() for found in re.finditer(re.escape(secret), text)]
            if text.endswith("…") and (start := text.rfind(secret[:6])) >= 0 and secret.startswith(text[start:-1]):
                spans.append((start, len(text) - 1))
        pieces: list[str] = []
        at = 0
        for start, end in sorted(spans):
            if start >= at:
                pieces += [text[at:start], MASK]
            at = max(at, end)
        return "".join([*pieces, text[at:]])
