"""`sessions doctor`."""

from typing import Any, TypedDict

from .....protocol.errors import Unavailable
from .....protocol.locations import Locations, locate
from .....protocol.results.admin import UnknownRecords
from ....display.phrases import counted, rebuild_progress
from ....transport import offline
from ....transport.connection import Disconnected, NoDaemon
from ....transport.health import running_status, status_timeout
from ....transport.managers import service_for
from ....transport.timeouts import TimedOut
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
    # A repair ends a hung daemon anyway.
    daemon_says, hang = ([], None) if options.repair else _ask_daemon(locations)
    if hang and not options.json:
        # At once, since checking a large store takes minutes.
        _print_finding(hang)
    with progress("Checking") as advance:
        report = offline.run(locations, arguments, needs_lock=options.repair, on_progress=advance, warn=print_note)
    if finding := _check_service(locations):
        report["findings"].append(finding)
    report["daemon_says"] = daemon_says
    shown_findings = list(report["findings"])
    if hang:
        report["findings"].append(hang)
    unrepaired = sum(not finding["repaired"] for finding in report["findings"])
    if options.json:
        print_json(report)
    else:
        for finding in shown_findings:
            _print_finding(finding)
        _print_report(report, unrepaired)
    return 1 if unrepaired else 0


def _check_service(locations: Locations) -> _Finding | None:
    fault = service_for(locations).fault()
    if fault is None:
        return None
    return _Finding(problem=fault.problem, advice=fault.advice, repairable=False, repaired=False)


def _ask_daemon(locations: Locations) -> tuple[list[str], _Finding | None]:
    """Return what a running daemon has to say, or the finding that it is hung."""
    try:
        status = running_status(status_timeout(locations))
    except TimedOut as error:
        if not error.is_hung:
            return [str(error)], None
        problem, _, advice = str(error).rpartition("; ")
        return [], _Finding(problem=problem or advice, advice=advice, repairable=False, repaired=False)
    except (NoDaemon, Disconnected):
        return [], None
    except Unavailable as error:
        return [str(error)], None
    if rebuild := status.get("rebuild"):
        return [f"it is {rebuild_progress(rebuild)}", *status["problems"]], None
    return status["problems"], None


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
    for problem in report["daemon_says"]:
        print_line(("Daemon    ", "yellow"), problem)
    _print_unknown_records(report["unknown_records"])
    if quarantined := report["set_aside"]:
        print_field("Set aside", f"{counted(len(quarantined), 'file')}, such as {quarantined[0]}")
    checked = f"{counted(report['logs'], 'log')} with {counted(report['lines'], 'line')}"
    print_line(f"Checked {checked} in {report['database'] or report['home']}: {_verdict(report, unrepaired)}.")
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
