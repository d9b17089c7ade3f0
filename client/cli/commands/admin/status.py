"""`sessions status`, and its `--check` for cron and monitors."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from .....protocol import times
from .....protocol.errors import SessiondError
from .....protocol.locations import Locations
from ....display.phrases import ago, counted, local_minute, rebuild_progress, until
from ....transport.address import Server, find_address
from ....transport.autostart import connect
from ....transport.connection import NoDaemon
from ....transport.health import running_status, status_timeout, status_without_starting
from ....transport.managers import service_for
from ....transport.timeouts import TimedOut
from ...arguments import Options, Parser, set_handler
from ...output import print_field, print_json, print_line
from .service import FOLLOWING_ENDS, why_missing

if TYPE_CHECKING:
    from .....protocol.results.admin import DaemonStatus, UncleanStop

# For so long after it is found, a daemon's death is a problem. A monitor sees it, and then recovers by itself.
_DEATH_IS_A_PROBLEM_FOR = 3600 * times.SECOND


def configure_status(parser: Parser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="for monitors: start no daemon, give up after 5 s, print only problems, and exit 1 if there are any",
    )
    set_handler(parser, run_status)


def run_status(options: Options) -> int:
    if options.check:
        return _check(options)
    _show(_status(), options)
    return 0


def _check(options: Options) -> int:
    status = None
    try:
        status = status_without_starting(find_address())
        problems = _problems(status)
    except (SessiondError, OSError) as error:
        problems = [str(error)]
    if options.json:
        print_json({"ok": not problems, "problems": problems, "status": status})
    elif problems:
        for problem in problems:
            print_line((problem, "red"))
    elif sys.stdout.isatty():
        # Not elsewhere, since cron mails whatever is printed.
        print_line("No problems.")
    return 1 if problems else 0


def _problems(status: DaemonStatus) -> list[str]:
    death = status.get("unclean_stop")
    return [*status["problems"], *([_describe_death(death)] if death and _is_recent(death) else [])]


def _is_recent(death: UncleanStop) -> bool:
    # The clock may have been set back since.
    return abs(times.now() - times.parse_time(death["found_at"])) < _DEATH_IS_A_PROBLEM_FOR


def _describe_death(death: UncleanStop) -> str:
    return (
        f"the last daemon died uncleanly: it was last known to run at {local_minute(death['last_alive_at'])},"
        f" and this one started at {local_minute(death['found_at'])}"
    )


def _status() -> DaemonStatus:
    """Return the daemon's status. A hang is looked for first, since connecting may start a daemon, and waits longer."""
    timeout = status_timeout(find_address())
    try:
        running_status(timeout)
    except (NoDaemon, TimedOut) as error:
        if isinstance(error, TimedOut) and error.is_hung:
            raise
    return connect().request("daemon.status", {}, timeout.start("daemon.status"))


def _show(status: DaemonStatus, options: Options) -> None:
    address = find_address()
    if options.json:
        # This machine's service says nothing of a remote daemon.
        starts_at_login = None if isinstance(address, Server) else service_for(address).starts_at_login()
        print_json({**status, "starts_at_login": starts_at_login})
        return
    if isinstance(address, Server):
        print_field("Server", address.url)
    process = f"sessiond {status['version']}, pid {status['pid']}, started {ago(status['started_at'])}"
    print_field("Daemon", f"{process}, under systemd" if status["systemd"] else process)
    _show_store(status)
    print_field("Socket", status["socket"])
    by_state = [f"{number:,} {state}" for state, number in status["sessions"].items() if number]
    if rebuild := status.get("rebuild"):
        print_field("Busy", (f"{rebuild_progress(rebuild)}; other requests wait for that", "yellow"))
    else:
        print_field("Sessions", ", ".join(by_state) or "none")
    if status["next_deadline"]:
        print_field("Timer", f"the next transition is {until(status['next_deadline'])}")
    print_field("Following", ", ".join(status["following"]))
    if isinstance(address, Locations):
        _show_service(address, is_following=bool(status["following"]))
    for unknown in status["unknown_records"]:
        print_field("Unknown", f"{unknown['agent']}: {unknown['type']} ({counted(unknown['count'], 'record')})")
    if (death := status.get("unclean_stop")) and not _is_recent(death):
        print_field("Earlier", _describe_death(death))
    for problem in _problems(status):
        print_field("Problem", (problem, "red"))


def _show_store(status: DaemonStatus) -> None:
    if database := status.get("database"):
        print_field("Store", f"{database['location']} (PostgreSQL)")
        print_field("Hosts", ", ".join(["this one", *database["other_hosts"]]))
        print_field("Folder", status["home"])
    elif status["store"] == "sqlite":
        print_field("Store", f"{status['home']} (SQLite)")
    else:
        print_field("Store", status["home"])


def _show_service(locations: Locations, is_following: bool) -> None:
    service = service_for(locations)
    if service.starts_at_login():
        print_field("Service", f"{service.manager} starts the daemon at each login")
    else:
        print_field("Service", why_missing(service))
        if is_following:
            print_field("Warning", (FOLLOWING_ENDS, "yellow"))
