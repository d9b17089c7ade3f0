"""Fitting any name into a `text` column that has an index.

PostgreSQL refuses U+0000 in text, and an index entry of more than 2,704 bytes. So U+0000 is escaped, in a way that
keeps the order of names, and a long name is stored as its start and a digest. A name is treated alike when it is
written and when it is looked for, so lookups hold. Whatever must come back whole is stored as bytes.
"""

import hashlib
from typing import Any, cast

# Two names may share an index entry.
_MOST_BYTES = 1200
_KEPT_BYTES = 1100


def stored(name: str) -> str:
    # A character has at most four bytes.
    if len(name) * 4 > _MOST_BYTES:
        name = shortened(name)
    return name.replace("\x01", "\x01\x02").replace("\x00", "\x01\x01")


def shortened(name: str) -> str:
    """A name as the database gives it back. To shorten that again changes nothing."""
    data = name.encode()
    if len(data) <= _MOST_BYTES:
        return name
    start = data[:_KEPT_BYTES].decode(errors="ignore")
    return f"{start}…{hashlib.sha256(data).hexdigest()}"


def restored(text: str) -> str:
    if "\x01" not in text:
        return text
    return text.replace("\x01\x01", "\x00").replace("\x01\x02", "\x01")


def stored_value(value: Any) -> Any:
    """A statement's value, with any names in it as they are stored."""
    if type(value) is list:
        return [stored_value(each) for each in cast("list[Any]", value)]
    return stored(value) if isinstance(value, str) else value
