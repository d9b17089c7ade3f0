"""`sessions import`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ....protocol.errors import NotFound
from ...display.phrases import counted, named
from ...transport.autostart import connect
from ..arguments import Options, Parser, runs
from ..output import complain, print_json, progress, remark, say


def import_parser(parser: Parser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for standard input")
    parser.add_argument("--date-order", choices=["day", "month"], help="which comes first in a date like 04/06/2026")
    parser.epilog = (
        "The content tells the format. Importing again adds only what is new."
        " If any line cannot be read, the rest is imported and the exit status is 1."
    )
    runs(parser, _import)


@contextmanager
def _readable_by_daemon(given: str) -> Generator[str]:
    """Only this process can read its standard input or a pipe, so those are copied to a file."""
    path = Path(os.path.abspath(given))
    if (
        given != "-"
        and (path.is_file() or path.is_dir())
        and not str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    ):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with nullcontext(sys.stdin.buffer) if given == "-" else path.open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield str(copy)


def _import(options: Options) -> int:
    for given in options.paths:
        if given != "-" and not os.path.exists(given):
            raise NotFound(f"there is no file or folder at {given}")
    daemon = connect()
    report: dict[str, list[Any]] = {"sessions": [], "problems": [], "notes": []}
    for given in options.paths:
        with _readable_by_daemon(given) as path, progress(f"Importing {Path(given).name}") as advance:
            daemon.on_notification = lambda _method, params, advance=advance: advance(params["done"], params["total"])
            done = daemon.call("session.import", path=path, date_order=options.date_order, progress=sys.stderr.isatty())
        for part, items in report.items():
            items += [
                item | {"file": given.rstrip("/") + item["file"].removeprefix(path)}
                if item["file"].startswith(path)
                else item
                for item in done[part]
            ]
    if options.json:
        print_json(report)
    else:
        _print_outcomes(report["sessions"])
    for print_one, remarks in ((remark, report["notes"]), (complain, report["problems"])):
        for one in remarks:
            print_one(f"{one['file']}{':' + str(one['line']) if one['line'] else ''}: {one['message']}")
    return 1 if report["problems"] else 0


def _print_outcomes(sessions: list[Any]) -> None:
    for entry in sessions:
        if entry["outcome"] == "unchanged":
            say(f"Already have {named(entry)}")
        else:
            verb = "Imported" if entry["outcome"] == "created" else "Extended"
            say(f"{verb} {named(entry)}: {counted(entry['added'], 'message')}, {entry['status']}")
    if len(sessions) > 1:
        say(f"{counted(len(sessions), 'session')}, {counted(sum(entry['added'] for entry in sessions), 'new message')}")
