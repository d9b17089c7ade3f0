"""`sessions migrate` and `sessions backup`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from .....protocol.locations import STORES, locate
from ....display.phrases import counted, format_size
from ....transport import offline
from ....transport.autostart import connect
from ...arguments import Options, Parser, set_handler
from ...output import print_error, print_note, print_result
from ...progress import call_with_progress, progress

if TYPE_CHECKING:
    from .....protocol.results.admin import BackedUp


def configure_migrate(parser: Parser) -> None:
    parser.add_argument("--to", required=True, choices=STORES, help="the kind of store to copy into")
    parser.add_argument("--skip-damaged", action="store_true", help="go on past a log that cannot be read")
    parser.epilog = "It stops the daemon meanwhile, keeps the source, and sets `store` in config.toml."
    set_handler(parser, run_migrate)


def run_migrate(options: Options) -> int:
    arguments = ["migrate", "--to", options.to]
    if options.skip_damaged:
        arguments.append("--skip-damaged")
    with progress("Copying") as advance:
        report = offline.run(locate(), arguments, needs_lock=True, on_progress=advance, warn=print_note)
    print_result(options.json, report, _describe_migration(report))
    for note in report["notes"]:
        print_note(note)
    for skipped in report["skipped"]:
        print_error(f"not copied: {skipped}")
    return 1 if report["skipped"] else 0


def _describe_migration(report: dict[str, Any]) -> str:
    if report["already"]:
        return f"The store is {report['to']} already."
    text = f"Copied and verified {counted(report['copied'], 'log')}"
    if report["unchanged"]:
        text += f", and found {report['unchanged']:,} there already"
    text += f". The store is now {report['to']}."
    if os.path.exists(report["from"]):
        text += f" {report['from']} is kept, and no longer used."
    return text


def configure_backup(parser: Parser) -> None:
    parser.add_argument("path", metavar="PATH", help="a new folder, or one to make a dated folder in")
    set_handler(parser, run_backup)


def run_backup(options: Options) -> int:
    backup: BackedUp = call_with_progress(connect(), "Copying", "store.backup", path=os.path.abspath(options.path))
    sentence = f"Copied {counted(backup['sessions'], 'session')}, {format_size(backup['bytes'])}, to {backup['path']}"
    print_result(options.json, backup, sentence)
    for problem in backup["problems"]:
        print_error(problem)
    return 1 if backup["problems"] else 0
