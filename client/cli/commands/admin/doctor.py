"""`sessions doctor`."""

from contextlib import closing, suppress
from typing import Any, TypedDict

from .....protocol.errors import Unavailable
from .....protocol.locations import Locations, locate
from .....protocol.results.admin import UnknownRecords
from ....display.phrases import counted
from ....transport import offline
from ....transport.connection import connect_to_running
from ....transport.managers import service_for
from ...arguments import Options, Parser, set_handler
from ...output import print_field, print_json, print_line, print_note
from ...progress import progress


class _Finding(TypedDict):
    """A problem that was found, as `sessiond doctor` reports one."""

    problem: str
    advice: str
    repairable: bool
    repaired: bool


def configure_doctor(parser: Parser) -> None:
    parser.add_argument(
        "--repair",
        action="store_true",
        help="repair what it can, with the daemon stopped; it destroys nothing",
    )
    parser.epilog = "It needs no daemon. The exit status is 1 if a problem is left."
    set_handler(parser, run_doctor)


def run_doctor(options: Options) -> int:
    locations = locate()
    arguments = ["doctor", "--repair"] if options.repair else ["doctor"]
    with progress("Checking") as advance:
        report = offline.run(locations, arguments, needs_lock=options.repair, on_progress=advance, warn=print_note)
    if finding := _check_service(locations):
        report["findings"].append(finding)
    report["daemon_says"] = _daemon_problems(locations) if report["daemon_running"] else []
    unrepaired = sum(not finding["repaired"] for finding in report["findings"])
    if options.json:
        print_json(report)
    else:
        _print_report(report, unrepaired)
    return 1 if unrepaired else 0


def _check_service(locations: Locations) -> _Finding | None:
    fault = service_for(locations).fault()
    if fault is None:
        return None
    return _Finding(problem=fault.problem, advice=fault.advice, repairable=False, repaired=False)


def _daemon_problems(locations: Locations) -> list[str]:
    with suppress(Unavailable), closing(connect_to_running(locations)) as daemon:
        return daemon.call("daemon.status")["problems"]
    return []


def _print_finding(finding: _Finding) -> None:
    label = ("Repaired  ", "green") if finding["repaired"] else ("Problem   ", "red")
    print_line(label, finding["problem"])
    advice = finding["advice"]
    if finding["repairable"] and not finding["repaired"]:
        advice = f"With `sessions doctor --repair`, {advice}"
    print_line(" " * len("Problem   ") + advice)


def _print_unknown_records(kinds: list[UnknownRecords]) -> None:
    for kind in kinds:
        print_field("Unknown", f"{kind['agent']}: {kind['type']} ({counted(kind['count'], 'record')})")
    if kinds:
        print_field("", "They are kept whole. A release that knows their types will read them.")


def _print_report(report: dict[str, Any], unrepaired: int) -> None:
    for finding in report["findings"]:
        _print_finding(finding)
    for problem in report["daemon_says"]:
        print_line(("Daemon    ", "yellow"), problem)
    _print_unknown_records(report["unknown_records"])
    if quarantined := report["set_aside"]:
        print_field("Set aside", f"{counted(len(quarantined), 'file')}, such as {quarantined[0]}")
    checked = f"{counted(report['logs'], 'log')} with {counted(report['lines'], 'line')}"
    print_line(f"Checked {checked} in {report['home']}: {_verdict(report, unrepaired)}.")
    if report["daemon_running"]:
        print_note("The daemon is running, so the cache and the index's entries were not checked.")


def _verdict(report: dict[str, Any], unrepaired: int) -> str:
    if unrepaired:
        verdict = counted(unrepaired, "problem")
    elif report["findings"]:
        verdict = "no problems left"
    else:
        verdict = "no problems"
    if report["daemon_says"]:
        verdict += ", besides what the daemon reports"
    return verdict
