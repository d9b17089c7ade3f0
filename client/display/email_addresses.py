"""Finding e-mail addresses in text, and telling them from the many other things that have an `@`."""

import re
from collections.abc import Iterator

from ...protocol.secrets.shapes import Span

# Only alphabets, since in Chinese or Japanese no space parts an address from the words around it.
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΑ-ωЀ-ӿ"
_AT = re.compile("@|%40")
_LONGEST_MAILBOX = 64
# It is matched backward from the `@`. In JSON or a URL, an escape such as `\n` or `%20` may come just before it.
_REVERSED_MAILBOX = re.compile(
    rf"(?:(?![nrt]\\|[0-9A-Fa-f]{{2}}%|[0-9A-Fa-f]%)[{_LETTER}0-9_.+-]|[Bb]2%|'(?=[{_LETTER}]))+"
)
_LABEL = rf"[{_LETTER}0-9][{_LETTER}0-9-]{{0,62}}+"
_DOMAIN = re.compile(rf"(?:{_LABEL}\.){{1,8}}(?P<ending>[{_LETTER}]{{2,24}}+)(?![0-9])")
# As in a title that ends within an address.
_CUT_DOMAIN = re.compile(rf"(?:[{_LETTER}][{_LETTER}0-9.-]{{0,250}}+)?(?=…)")
# `icon@2x.png`, `getty@tty1.service` and the like. None of these is a top-level domain.
_FILE_ENDINGS = frozenset(
    """png jpg jpeg gif svg webp avif ico pdf js mjs cjs jsx ts tsx json css html txt log yaml yml toml lock conf patch
    diff tgz gz tar whl jar rb go service socket timer target mount slice scope""".split()
)
# A version, as in `pkg@1.2.3-rc.final`, a picture's scale, or a product of matrices, as in `x@self.weight`.
_NO_DOMAIN = re.compile(r"v?\d+\.[\dx]+\b|\dx\.|(?:self|np|torch)\.")
# A call, as in `a@b.dot(c)`, or a path on a host, as in `deploy@example.com:/srv`.
_NO_END = re.compile(r"(?<!\.com|\.org|\.net|\.edu)(?<!\.\w\w)\(|:[\w.-]{0,100}+[/~]")
# The user in a URL, as in `ssh://deploy@example.com`, with or without a password.
_URL_START = re.compile(r"://(?:[^\s/@]*:)?$")


def find_addresses(text: str) -> Iterator[Span]:
    """Yield where the addresses are, in order."""
    previous_end = 0
    for at in _AT.finditer(text):
        end = _end_of_domain(text, at.end())
        if end is None or at.start() < previous_end:
            continue
        before = text[max(previous_end, at.start() - _LONGEST_MAILBOX) : at.start()]
        mailbox = _mailbox_at_end(before)
        if mailbox not in ("", "git") and not _URL_START.search(before.removesuffix(mailbox)):
            yield at.start() - len(mailbox), end
            previous_end = end


def _mailbox_at_end(text: str) -> str:
    """The marks of a diff or of emphasis are no part of it, so `+@app.route` has none."""
    match = _REVERSED_MAILBOX.match(text[::-1])
    return match[0][::-1].lstrip("_.+-'") if match else ""


def _end_of_domain(text: str, start: int) -> int | None:
    if cut := _CUT_DOMAIN.match(text, start):
        return cut.end()
    domain = _DOMAIN.match(text, start)
    while domain and domain["ending"].lower() in _FILE_ENDINGS:
        # A file may be named after an address.
        domain = _DOMAIN.match(text, start, domain.start("ending") - 1)
    if not domain:
        return None
    return None if _NO_DOMAIN.match(text, start) or _NO_END.match(text, domain.end()) else domain.end()
