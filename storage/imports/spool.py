"""Temporary storage for items that may be too many to hold in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ..buffers import BUFFER_BYTES
from ..cancellation import check_cancelled

_MEMORY_BYTES = 8 * MIB


def _load_item(line: bytes) -> Object:
    check_cancelled()
    return jsontext.loads(line)


class Spool:
    """A list of JSON objects that can be iterated again and again, and that moves to disk once it is large."""

    def __init__(self, scratch: Path) -> None:
        self._file = tempfile.SpooledTemporaryFile(  # noqa: SIM115 - see `close`
            _MEMORY_BYTES, buffering=BUFFER_BYTES, dir=str(scratch)
        )

    def add(self, item: Object) -> None:
        check_cancelled()
        for data in (*jsontext.dump_slices(item), b"\n"):
            self._file.write(data)

    def __iter__(self) -> Iterator[Object]:
        self._file.seek(0)
        return map(_load_item, self._file)

    def close(self) -> None:
        self._file.close()

    def __del__(self) -> None:
        self.close()


class SpooledItems:
    """A conversation's messages and events, read to their end into a spool. The base of what is staged."""

    def __init__(self, items: Iterable[Object], scratch: Path) -> None:
        self._spool = Spool(scratch)
        try:
            for item in items:
                self._spool.add(item)
        except BaseException:
            self.close()
            raise

    def items(self) -> Iterator[Object]:
        """Iterate over the items from the first. It ends any earlier iteration."""
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()
