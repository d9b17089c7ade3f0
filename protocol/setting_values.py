"""Parsers for the values of settings.

Each takes a value from config.toml, the environment or a request, and raises `ValueError` with what it expected.
"""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from datetime import time
from typing import Any, TypeAlias, cast

from .times import parse_duration

Parser: TypeAlias = Callable[[Any], Any]

_LARGEST_NUMBER = 10**12
_SIZE = r"(?P<number>\d{1,12}(?:\.\d+)?) ?(?P<prefix>[kmgt])(?P<binary>i?)b?"
# As much of Europe writes 1500. Nobody pads a decimal fraction so.
_GROUPED_THOUSANDS = r"[1-9]\d{0,2}\.\d00"
_SIZE_EXPONENTS = {"k": 1, "m": 2, "g": 3, "t": 4}
_TIME_OF_DAY = r"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
_NAMED_TIMES = {"midnight": "00:00", "24:00": "00:00", "noon": "12:00"}


def duration(value: Any) -> int | None:
    return parse_duration(str(value))


def time_of_day(value: Any) -> str | None:
    """Parse a time such as `04:00`, `4:30pm` or TOML's `04:00:00`, to `HH:MM` or `HH:MM:SS`. `never` gives None."""
    word = str(value).strip().lower()
    if word in ("never", "none", "off", "false"):
        return None
    problem = ValueError("expected a local time of day such as 04:00 or 4:30pm, with no zone, or never")
    match = re.fullmatch(_TIME_OF_DAY, _NAMED_TIMES.get(word, word))
    # In TOML, 4.30 is a number that has lost its last digit, and 4.25 may be a quarter past.
    if not match or isinstance(value, float):
        raise problem
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise problem
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    try:
        parsed = time(hour, int(match["minute"] or 0), int(match["second"] or 0))
    except ValueError:
        raise problem from None
    return parsed.isoformat("seconds" if parsed.second else "minutes")


def at_least(minimum: int) -> Parser:
    """Make a parser of whole numbers from `minimum` up."""

    def parse(value: Any) -> int:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        digits = str(value).strip().replace("_", "")
        if not digits.isdecimal() or not minimum <= int(digits) <= _LARGEST_NUMBER:
            raise ValueError(f"expected a whole number, {minimum} or more")
        return int(digits)

    return parse


def size(value: Any) -> int | None:
    """Parse a size, to bytes. A bare number is refused: taken for bytes, it would erase everything."""
    word = str(value).strip().lower()
    if word in ("never", "none", "off", "unlimited"):
        return None
    match = re.fullmatch(_SIZE, word)
    if not match:
        raise ValueError("expected a size such as 500MB or 10GiB, or never")
    if re.fullmatch(_GROUPED_THOUSANDS, match["number"]):
        raise ValueError("the point is ambiguous; expected a size such as 1.5GB or 1500GB")
    base = 1024 if match["binary"] else 1000
    byte_count = round(float(match["number"]) * base ** _SIZE_EXPONENTS[match["prefix"]])
    if byte_count == 0:
        raise ValueError("expected a size above zero, such as 500MB or 10GiB, or never")
    return byte_count


def fraction(value: Any) -> float:
    with suppress(ValueError):
        number = float(str(value))
        if 0 < number <= 1:
            return number
    raise ValueError("expected a number above 0 and at most 1, such as 0.8")


def one_of(*choices: str) -> Parser:
    """Make a parser that accepts these words, in any case."""

    def parse(value: Any) -> str:
        choice = str(value).strip().lower()
        if choice not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return choice

    return parse


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected text")
    return value.strip()


def label(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > 200:
        raise ValueError("expected text of at most 200 characters")
    return value


def model_source(value: Any) -> str:
    source = text(value)
    is_folder = source.startswith(("/", "~/")) and "\0" not in source
    if not (is_folder or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?", source, re.ASCII)):
        raise ValueError("expected a name on Hugging Face, such as owner/model, or a folder's absolute path")
    return source


def secret(value: Any) -> str:
    key = text(value)
    if not (key.isascii() and key.isprintable()):
        raise ValueError("expected printable ASCII")
    return key


def url(value: Any) -> str:
    address = text(value)
    if not re.match(r"https?://[^/@\s]+(/\S*)?$", address):
        raise ValueError("expected an http:// or https:// address, with no user name or password")
    return address


def command(value: Any) -> tuple[str, ...]:
    words = cast("list[Any]", value) if isinstance(value, list) else shlex.split(text(value))
    if not words or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise ValueError("expected a command line, or an array of strings")
    return tuple(words)


def action(value: Any) -> tuple[str, ...] | None:
    """Parse an action's command. An empty one turns off what a rule would inherit."""
    if value is False or value in ([], ""):
        return None
    words = command(value)
    if not words[0]:
        raise ValueError("expected a program as the first word, or [] for no action")
    return words


def boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise ValueError("expected true or false")
