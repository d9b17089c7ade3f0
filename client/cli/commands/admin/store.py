"""`sessions doctor`, `sessions migrate` and `sessions backup`."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from .....protocol.errors import Unavailable
from .....protocol.locations import Locations, locate
from ....display.phrases import counted, size
from ....transport import offline, units
from ....transport.autostart import connect
from ....transport.connection import reach
from ...arguments import Options, Parser, runs
from ...output import complain, print_json, progress, remark, report, say


def doctor_parser(parser: Parser) -> None:
    parser.add_argument(
        "--repair", action="store_true", help="mend what can be mended, with the daemon stopped; it destroys nothing"
    )
    parser.epilog = "It needs no daemon. The exit status is 1 if a problem is left."
    runs(parser, _doctor)


def _of_units(locations: Locations) -> Iterator[tuple[str, str]]:
    service = units.names(locations).service
    if units.is_outdated(locations):
        problem = f"the units in {units.folder()} are incomplete, or are for another store or a Python that is gone"
        yield problem, "`sessions service install` writes them anew"
    elif units.serves(locations):
        with suppress(Unavailable):
            if "=failed" in units.systemctl("show", "--property=ActiveState", service):
                yield f"{service} has failed", f"see `journalctl --user -u {service}`, then `sessions service install`"


def _of_daemon(locations: Locations) -> list[str]:
    with suppress(Unavailable), closing(reach(locations)) as daemon:
        return daemon.call("daemon.status")["problems"]
    return []


def _doctor(options: Options) -> int:
    locations = locate()
    with progress("Checking") as advance:
        found = offline.run(locations, ["doctor", *["--repair"] * options.repair], options.repair, advance, remark)
    found["findings"] += [
        {"problem": problem, "advice": advice, "repairable": False, "repaired": False}
        for problem, advice in _of_units(locations)
    ]
    found["daemon_says"] = _of_daemon(locations) if found["daemon_running"] else []
    left = [finding for finding in found["findings"] if not finding["repaired"]]
    if options.json:
        print_json(found)
    else:
        _print_findings(found, left)
    return int(bool(left))


def _print_findings(found: Any, left: list[Any]) -> None:
    for finding in found["findings"]:
        say(("Repaired  ", "green") if finding["repaired"] else ("Problem   ", "red"), finding["problem"])
        is_offer = finding["repairable"] and not finding["repaired"]
        say(" " * 10 + "With `sessions doctor --repair`, " * is_offer + finding["advice"])
    for said in found["daemon_says"]:
        say(("Daemon    ", "yellow"), said)
    if found["set_aside"]:
        say(("Set aside ", "dim"), f"{counted(len(found['set_aside']), 'file')}, such as {found['set_aside'][0]}")
    verdict = counted(len(left), "problem") if left else "no problems left" if found["findings"] else "no problems"
    verdict += ", besides what the daemon reports" * bool(found["daemon_says"])
    say(
        f"Checked {counted(found['logs'], 'log')} with {counted(found['lines'], 'line')} in {found['home']}: {verdict}."
    )
    if found["daemon_running"]:
        remark("The daemon is running, so the cache and the index's entries were not checked.")


def migrate_parser(parser: Parser) -> None:
    parser.add_argument("--to", required=True, choices=["sqlite", "files"], help="the kind of store to copy into")
    parser.add_argument("--skip-damaged", action="store_true", help="go on past a log that cannot be read")
    parser.epilog = "It stops the daemon meanwhile, keeps the source, and sets `store` in config.toml."
    runs(parser, _migrate)


def _migrate(options: Options) -> int:
    arguments = ["migrate", "--to", options.to, *["--skip-damaged"] * options.skip_damaged]
    with progress("Copying") as advance:
        done = offline.run(locate(), arguments, True, advance, remark)
    sentence = (
        f"Copied and verified {counted(done['copied'], 'log')}"
        + f", and found {done['unchanged']:,} there already" * bool(done["unchanged"])
        + f". The store is now {done['to']}."
        + f" {done['from']} is kept, and no longer used." * os.path.exists(done["from"])
    )
    report(options.json, done, f"The store is {done['to']} already." if done["already"] else sentence)
    for note in done["notes"]:
        remark(note)
    for skipped in done["skipped"]:
        complain(f"not copied: {skipped}")
    return int(bool(done["skipped"]))


def backup_parser(parser: Parser) -> None:
    parser.add_argument("path", metavar="PATH", help="a new folder, or one to make a dated folder in")
    runs(parser, _backup)


def _backup(options: Options) -> int:
    daemon = connect()
    with progress("Copying") as advance:
        daemon.on_notification = lambda _method, params: advance(params["done"], params["total"])
        done = daemon.call("store.backup", path=os.path.abspath(options.path), progress=sys.stderr.isatty())
    report(
        options.json, done, f"Copied {counted(done['sessions'], 'session')}, {size(done['bytes'])}, to {done['path']}"
    )
    for problem in done["problems"]:
        complain(problem)
    return int(bool(done["problems"]))
