"""Zip files, which are unpacked to a temporary folder and imported as that."""

import errno
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ...protocol.locations import make_private_folder
from ..log.durable import open_private
from .accounts import uploads
from .decoding import chunks_of, too_much_unpacked, unpacked_limit
from .report import Unreadable
from .source import Source

# That of a zip with files, and that of an empty one.
_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
# What even an empty file takes on a disk.
_BLOCK_BYTES = 4096
# A download from OpenAI's privacy portal has the export's zip inside it.
_MOST_NESTED = 1
# The others cannot be unpacked in bounded memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED_FLAG = 1
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _MAGIC


def _unpacking_folder(scratch: Path) -> Path:
    return scratch / "unpacked"


def remove_leftovers(scratch: Path) -> None:
    """Remove what a daemon had unpacked when it was killed."""
    remove(_unpacking_folder(scratch))


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def unpack(source: Source) -> Path:
    """Unpack a zip to a new folder, which the caller must `remove`. A file that cannot be unpacked is reported."""
    parent = _unpacking_folder(source.scratch)
    make_private_folder(parent)
    folder = Path(tempfile.mkdtemp(dir=parent))
    try:
        _Unpacker(source).unpack(source.path, folder, depth=0)
    except BaseException:
        remove(folder)
        raise
    return folder


class _Unpacker:
    """One unpacking of a zip and the zips inside it, which share one limit on their size."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._limit = unpacked_limit(source.path.stat().st_size)
        self._size = 0

    def unpack(self, path: Path, folder: Path, depth: int) -> None:
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise Unreadable(f"cannot be unpacked, and may be cut short: {error}") from None
        with archive:
            members = [member for member in archive.infolist() if _is_wanted(member)]
            # No more is ever read of a member than the size that it declares.
            self._size += sum(max(member.file_size, _BLOCK_BYTES) for member in members)
            if self._size > self._limit:
                raise too_much_unpacked(self._limit)
            files = [file for member in members if (file := self._extract(archive, member, folder))]
        if depth < _MOST_NESTED:
            for file in files:
                if file.suffix == ".zip" and not uploads.is_upload(file.name):
                    self._replace_with_folder(file, depth + 1)

    def _extract(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path) -> Path | None:
        """Write one file, always inside the folder, whatever its name says."""
        names = [name for name in PurePosixPath(member.filename.replace("\\", "/")).parts if name.strip("./")]
        path = folder.joinpath(*names)
        if member.flag_bits & _ENCRYPTED_FLAG or member.compress_type not in _METHODS:
            cause = "it is encrypted, or compressed in an unusual way; unpack the zip first"
        else:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, open(path, "xb", opener=open_private) as file:
                    file.writelines(chunks_of(packed))
            except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
                path.unlink(missing_ok=True)
                cause = str(error) or "it is cut short"
            except FileExistsError:
                cause = "the zip has that name twice"
            except OSError as error:
                if error.errno in _NO_ROOM:
                    raise Unreadable(f"cannot be unpacked: {error.strerror}") from None
                cause = str(error.strerror)
            else:
                return path
        self._source.problem(None, f"{member.filename!r} in it is not imported: {cause}")
        return None

    def _replace_with_folder(self, file: Path, depth: int) -> None:
        moved = file.rename(file.with_name(f".{file.name}"))
        try:
            self.unpack(moved, file, depth)
        except Unreadable as error:
            if self._size > self._limit:
                raise
            self._source.problem(None, f"{file.name!r} in it is not imported: {error}")
        moved.unlink()


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    """Whether it is a file, other than those that macOS adds to a zip."""
    return not member.filename.endswith(("/", "\\")) and not member.filename.startswith("__MACOSX/")
