"""Changing another program's file: whole or not at all, and so that it can be given back as it was."""

import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...protocol.errors import Conflict, Invalid
from ...protocol.limits import CONFIG_BYTES
from ...protocol.locations import make_private_folder
from ..atomic_files import replacing


def read_file(path: Path) -> str | None:
    """The file's text, or None if there is no file. Bytes that are not UTF-8 are written back as they were."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise Invalid("it is not a regular file")
    if status.st_size > CONFIG_BYTES:
        raise Invalid(f"it is over the limit of {CONFIG_BYTES:,} bytes")
    data = path.read_bytes()
    if b"\0" in data:
        raise Invalid("it is not UTF-8, which its agent needs; save it as that")
    return data.decode(errors="surrogateescape")


class FileChange(NamedTuple):
    """A file's text before and after. None means that there is no file."""

    path: Path
    before: str | None
    after: str | None

    @property
    def target(self) -> Path:
        """The file that is written. A link to it, as from a folder of dotfiles, stays a link."""
        return Path(os.path.realpath(self.path))

    def check_writable(self) -> None:
        """Replacing a file needs only its folder, but one that is read-only is meant to stay as it is."""
        target = self.target
        if target.exists() and not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
            raise Invalid("it is read-only")
        folder = next(parent for parent in target.parents if parent.exists())
        if not os.access(folder, os.W_OK):
            raise Invalid(f"the folder {folder} is read-only")

    def apply(self) -> None:
        if read_file(self.path) != self.before:
            raise Conflict("it has changed since it was read; run the command again")
        if self.after is None:
            self.target.unlink()
        else:
            _replace(self.target, self.after)


def _replace(path: Path, text: str) -> None:
    make_private_folder(path.parent)
    with replacing(path) as file:
        file.write(text.encode(errors="surrogateescape"))
        with suppress(FileNotFoundError):
            status = path.stat()
            with suppress(PermissionError):
                os.fchown(file.fileno(), status.st_uid, status.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))


class Receipt:
    """What taking the hook out of a file cannot tell: whether the file, its folders or an empty `hooks` were there.

    It holds the few characters by which the original differs from the file without the hook, and no settings.
    """

    def __init__(self, folder: Path, changed: Path) -> None:
        self._changed = changed
        self._path = folder / f"{_digest(str(changed))[:16]}.json"

    def write(self, original: str | None, without_hook: str | None) -> None:
        """Call it before the file is first changed."""
        new_folders = [str(parent) for parent in self._changed.parents if not parent.exists()]
        patch = None if original is None else _patch(without_hook or "", original)
        _replace(self._path, json.dumps({"of": _digest(without_hook or ""), "patch": patch, "folders": new_folders}))

    def original(self, without_hook: str | None) -> str | None:
        """The file as it was, if nothing but the hook has changed. Or else the text that is given."""
        receipt = self._read()
        if without_hook is None or receipt.get("of") != _digest(without_hook):
            return without_hook
        if receipt["patch"] is None:
            return None
        start, end, text = receipt["patch"]
        return without_hook[:start] + text + without_hook[end:]

    def discard(self) -> None:
        """Call it once the hook is out. It also removes the folders that were made for the file, if they are empty."""
        with suppress(OSError):
            for folder in self._read().get("folders", ()):
                os.rmdir(folder)
        with suppress(OSError):
            self._path.unlink()
            self._path.parent.rmdir()

    def _read(self) -> dict[str, Any]:
        try:
            return json.loads(self._path.read_bytes())
        except (OSError, ValueError):
            return {}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def _patch(source: str, result: str) -> tuple[int, int, str]:
    """The span of `source` to replace, and the text to put there, to get `result`."""
    start = _common_length(source, result)
    common_end = _common_length(source[start:][::-1], result[start:][::-1])
    return start, len(source) - common_end, result[start : len(result) - common_end]


def _common_length(one: str, other: str) -> int:
    differences = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(one), len(other)))
