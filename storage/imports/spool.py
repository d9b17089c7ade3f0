"""Items that are too many to hold."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.limits import MIB


class Spool:
    """Items that can be gone through again, and that go to disk once they are many."""

    def __init__(self, scratch: Path) -> None:
        self._file = tempfile.SpooledTemporaryFile(8 * MIB, dir=str(scratch))  # noqa: SIM115 - see `close`

    def add(self, item: Object) -> None:
        self._file.write(jsontext.dumps(item) + b"\n")

    def __iter__(self) -> Iterator[Object]:
        self._file.seek(0)
        return map(jsontext.loads, self._file)

    def close(self) -> None:
        self._file.close()

    def __del__(self) -> None:
        self.close()
