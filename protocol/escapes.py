"""Showing text from outside in a terminal or a log, where it must not act, or pass for a line of ours."""

import re

# DEL, the C1 controls, the marks that break or reorder what a terminal shows, and lone surrogates.
UNSAFE_BEYOND_C0 = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


def escape_controls(text: str, keep: str = "") -> str:
    """Write out as its escape every character that could act on a terminal or begin a line, but for those in `keep`."""
    # None of them is printable, and a short command is faster for not compiling the pattern.
    if text.isprintable():
        return text
    controls = "".join(chr(code) for code in range(0x20) if chr(code) not in keep)
    return re.sub(f"[{controls}{UNSAFE_BEYOND_C0}]", _escape, text)


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0]).strip("'")


def id_argument(session_id: str) -> str:
    """Give an id as the last argument of a command to paste. It needs no quotes, but may look like an option."""
    return f"-- {session_id}" if session_id.startswith("-") else session_id
