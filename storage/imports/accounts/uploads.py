"""The pictures and other files that lie beside the conversations of ChatGPT's export."""

import base64
import os
import re
from functools import cached_property
from pathlib import Path

from ....protocol.jsontext import Object
from ....protocol.limits import MIB
from ....protocol.text import decode
from ...agents.parts import image_part
from ..source import Source

# A file's name begins with the id by which messages point to it.
_FILE_ID = re.compile(r"file[-_][A-Za-z0-9]+")
# In a folder that is imported, names are held to the length of a real id, so that no transcript is passed over.
_UPLOAD_NAME = re.compile(r"file[-_][A-Za-z0-9]{20,}.*|chat\.html", re.DOTALL)
_CONVERSATIONS_NAME = re.compile(r"conversations(-\d+)?\.json")
# As in `<conversation>/image/file_….png`.
_FOLDER_DEPTH = 2
# By media type: how a picture begins. Newer exports end every name in `.dat`.
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
# For all the files of one message, which must fit a line of a log.
_MESSAGE_BYTES = 20 * MIB


def is_conversations_file(name: str) -> bool:
    """Whether this is a name that an account's export gives a file of its conversations."""
    return _CONVERSATIONS_NAME.fullmatch(name) is not None


def is_upload(name: str) -> bool:
    """Whether a file of an export's folder only goes with its conversations. It is none, even if it looks like one."""
    return _UPLOAD_NAME.fullmatch(name) is not None


class Uploads:
    """The files under the folder of an export, by their ids."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._room = _MESSAGE_BYTES

    def begin_message(self) -> None:
        self._room = _MESSAGE_BYTES

    def picture(self, pointer: str) -> Object | None:
        """Make a message's part of the picture that a pointer or an id names. None if the export does not have it."""
        data = self._read(pointer) or b""
        for media_type, signature in _SIGNATURES.items():
            if signature.match(data):
                return image_part(media_type, base64.b64encode(data).decode())
        return None

    def text(self, pointer: str) -> str | None:
        data = self._read(pointer)
        return None if data is None else decode(data)

    def _read(self, pointer: str) -> bytes | None:
        file_id = file_id_in(pointer)
        path = self._paths.get(file_id) if file_id else None
        if path is None:
            self._source.note(
                None, "some pictures or files that it names are not beside it, so only their names are kept"
            )
            return None
        try:
            with path.open("rb") as file:
                data = file.read(self._room + 1)
        except OSError as error:
            self._source.problem(None, f"imported without {path.name}, which cannot be read: {error.strerror}")
            return None
        if len(data) > self._room:
            most = f"a message keeps at most {_MESSAGE_BYTES // MIB} MiB of files"
            self._source.problem(None, f"imported without {path.name}, since {most}")
            return None
        self._room -= len(data)
        return data

    @cached_property
    def _paths(self) -> dict[str, Path]:
        root = self._source.path.parent
        paths: dict[str, Path] = {}
        for folder, subfolders, names in os.walk(root):
            if len(Path(folder).relative_to(root).parts) == _FOLDER_DEPTH:
                subfolders.clear()
            for name in sorted(names):
                path = Path(folder, name)
                if (file_id := _FILE_ID.match(name)) and path.is_file() and not path.is_symlink():
                    paths.setdefault(file_id[0], path)
        return paths


def file_id_in(pointer: str) -> str | None:
    """Find the id in a pointer such as `file-service://file-abc` or `sediment://file_abc`."""
    found = _FILE_ID.search(pointer.rpartition("://")[2])
    return found[0] if found else None
