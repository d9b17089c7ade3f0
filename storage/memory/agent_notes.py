"""Agents' notes: Markdown files that people edit by hand."""

import codecs
import hashlib
import re
from pathlib import Path

from ...protocol.limits import MIB
from ...protocol.results.memory import MemoryItem
from ...protocol.text import decode
from ..log import durable

_MAX_NAME_BYTES = 200
# Control characters, the separator, the escape character itself, and a dot that would hide the file.
_UNSAFE_IN_NAME = re.compile(r"[\x00-\x1f\x7f/%]|^\.")
_BULLET = r"(?:[-*+>]|\d+[.)])"
_UTF_16_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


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


def remove_copies(folder: Path, item: MemoryItem) -> None:
    """Take the lines that say just what an item says out of every agent's notes. All other bytes stay as they are."""
    copy = _pattern_of_copy(item)
    for path in filter(Path.is_file, folder.glob("*.memory.md")):
        data = path.read_bytes()
        encoding = _UTF_16_MARKS.get(data[:2], "utf-8") if len(data) % 2 == 0 else "utf-8"
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        kept, count = copy.subn("", data.decode(encoding, errors))
        if count:
            with durable.replacing(path.resolve()) as file:
                file.write(kept.encode(encoding, errors))


def _pattern_of_copy(item: MemoryItem) -> re.Pattern[str]:
    """Whole lines with an item's text: alone, in a list, or with its id and source as a context has it."""
    text = r"\s+".join(map(re.escape, item["content"].rstrip().rstrip(".!。").split())) or re.escape(item["content"])
    line_start = r"(?:^(?!\ufeff)|(?<=\ufeff))"
    source = rf" \({re.escape(item['id'])}\b.*\)"
    line = rf"{line_start}[ \t]*(?:{_BULLET}[ \t]+)?{text}[.!。]*(?:{source})?[ \t]*(?:\r?\n|\Z)"
    return re.compile(line, re.IGNORECASE | re.MULTILINE)
