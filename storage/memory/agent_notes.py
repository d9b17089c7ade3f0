"""Agents' notes: Markdown files that people edit by hand, and that are only read here."""

import hashlib
import re
from pathlib import Path

from ...protocol.limits import MIB
from ...protocol.text import decode

_LONGEST_NAME = 200


def path_of(folder: Path, name: str) -> Path:
    escaped = re.sub(r"[\x00-\x1f\x7f/%]|^\.", lambda found: f"%{ord(found[0]):02X}", name)
    if len(escaped.encode()) > _LONGEST_NAME:
        escaped = hashlib.sha256(name.encode()).hexdigest()[:32]
    return folder / f"{escaped}.memory.md"


def read(folder: Path, name: str) -> str | None:
    """More than the first MiB would fit no context."""
    if not (path := path_of(folder, name)).is_file():
        return None
    with path.open("rb") as file:
        return decode(file.read(MIB))
