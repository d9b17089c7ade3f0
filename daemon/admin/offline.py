"""Running the commands that need no daemon. They print JSON Lines, for `sessions` to show."""

import sys
import time
from collections.abc import Callable

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...storage.sqlite_support import check_sqlite
from ..rpc.handler import Progress

_PROGRESS_SECONDS = 0.1
# As a shell reports a command that SIGINT has ended.
_INTERRUPTED = 130


def run(work: Callable[[Progress], Object]) -> int:
    """Print the progress of the work, and then its result or its error. Gives the exit status."""
    try:
        check_sqlite()
        result = work(_progress_printer())
    except (SessiondError, OSError) as error:
        _print({"error": str(error)})
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    _print({"result": result})
    has_open_findings = any(not finding["repaired"] for finding in result.get("findings", ()))
    return 1 if has_open_findings else 0


def _progress_printer() -> Progress:
    last_report = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _PROGRESS_SECONDS:
            _print({"done": done, "total": total})
            last_report = time.monotonic()

    return report


def _print(value: Object) -> None:
    sys.stdout.buffer.write(jsontext.dumps(value) + b"\n")
    sys.stdout.flush()
