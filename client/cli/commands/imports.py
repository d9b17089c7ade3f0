"""`sessions import`."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ....protocol.errors import NotFound, TooLarge
from ....protocol.limits import MIB, PIPED_BYTES
from ...display.phrases import counted, session_label
from ...transport.autostart import connect
from ...transport.connection import Connection
from ..arguments import Options, Parser, set_handler
from ..output import print_error, print_json, print_line, print_note
from ..progress import call_with_progress

if TYPE_CHECKING:
    from ....protocol.results.imports import Imported, ImportedEntry, Remark

# In another process, such a path means something else.
_PER_PROCESS_PATHS = ("/dev/std", "/dev/fd/", "/proc/")


def configure_import(parser: Parser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for standard input")
    parser.add_argument("--date-order", choices=["day", "month"], help="which comes first in a date like 04/06/2026")
    parser.epilog = (
        "The content tells the format. Importing again adds only what is new."
        " If any line cannot be read, the rest is imported and the exit status is 1."
    )
    set_handler(parser, run_import)


def run_import(options: Options) -> int:
    for argument in options.paths:
        if argument != "-" and not os.path.exists(argument):
            raise NotFound(f"there is no file or folder at {argument}")
    daemon = connect()
    total: Imported = {"sessions": [], "problems": [], "notes": []}
    for argument in options.paths:
        imported = _import_path(daemon, argument, options.date_order)
        total["sessions"] += imported["sessions"]
        total["problems"] += imported["problems"]
        total["notes"] += imported["notes"]
    if options.json:
        print_json(total)
    else:
        _print_outcomes(total["sessions"])
    for note in total["notes"]:
        print_note(_format_remark(note))
    for problem in total["problems"]:
        print_error(_format_remark(problem))
    return 1 if total["problems"] else 0


def _import_path(daemon: Connection, argument: str, date_order: str | None) -> Imported:
    """Import one argument. The result names files as the user did."""
    label = f"Importing {Path(argument).name}"
    with _readable_by_daemon(argument) as path:
        imported: Imported = call_with_progress(daemon, label, "session.import", path=path, date_order=date_order)
    for item in (*imported["sessions"], *imported["problems"], *imported["notes"]):
        if item["file"].startswith(path):
            item["file"] = argument.rstrip("/") + item["file"].removeprefix(path)
    return imported


@contextmanager
def _readable_by_daemon(argument: str) -> Generator[str]:
    """Give a path that the daemon can read.

    Only this process can read its standard input or a pipe, so those are copied to a file.
    """
    path = Path(os.path.abspath(argument))
    is_stdin = argument == "-"
    is_ordinary = not is_stdin and (path.is_file() or path.is_dir())
    if is_ordinary and not str(path).startswith(_PER_PROCESS_PATHS):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as source, copy.open("wb") as target:
            while piece := source.read(MIB):
                if target.tell() + len(piece) > PIPED_BYTES:
                    raise TooLarge(
                        f"{'standard input' if is_stdin else argument} is over the limit of {PIPED_BYTES // MIB:,} MiB"
                        " for a pipe or a device, so nothing was imported; save it to a file, and import that"
                    )
                target.write(piece)
        yield str(copy)


def _format_remark(remark: Remark) -> str:
    place = f"{remark['file']}:{remark['line']}" if remark["line"] else remark["file"]
    return f"{place}: {remark['message']}"


def _print_outcomes(entries: list[ImportedEntry]) -> None:
    for entry in entries:
        if entry["outcome"] == "unchanged":
            print_line(f"Already have {session_label(entry)}")
        else:
            verb = "Imported" if entry["outcome"] == "created" else "Extended"
            print_line(f"{verb} {session_label(entry)}: {counted(entry['added'], 'message')}, {entry['status']}")
    if len(entries) > 1:
        added = sum(entry["added"] for entry in entries)
        print_line(f"{counted(len(entries), 'session')}, {counted(added, 'new message')}")
