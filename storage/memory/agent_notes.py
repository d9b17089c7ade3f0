"""Agents' notes: Markdown files that people edit by hand, and that are only read here."""

import hashlib
import re
from pathlib import Path

from ...protocol.limits import MIB
from ...protocol.text import decode

_MAX_NAME_BYTES = 200
# Control characters, the separator, the escape character itself, and a dot that would hide the file.
_UNSAFE_IN_NAME = re.compile(r"[\x00-\x1f\x7f/%]|^\.")


def path_of(folder: Path, name: str) -> Path:
    """Give the file for an agent's notes. Its name is percent-escaped, or hashed if it is too long."""
    stem = _UNSAFE_IN_NAME.sub(lambda match: f"%{ord(match.group()):02X}", name)
    if len(stem.encode()) > _MAX_NAME_BYTES:
        stem = hashlib.sha256(name.encode()).hexdigest()[:32]
    return folder / f"{stem}.memory.md"


def read(folder: Path, name: str) -> str | None:
    """Read an agent's notes, if it has any. Only the first MiB is read, since more would fit no context."""
    path = path_of(folder, name)
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return decode(file.read(MIB))
