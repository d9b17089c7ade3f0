"""`sessions status`, `reindex` and `stop`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .....protocol.locations import locate
from ....display.phrases import ago, counted, rebuild_progress, until
from ....transport import units
from ....transport.autostart import connect
from ....transport.connection import NoDaemon
from ....transport.health import running_status, status_timeout
from ....transport.managers import service_for
from ....transport.shutdown import describe_stop, stop_daemon
from ....transport.timeouts import TimedOut
from ...arguments import Options, Parser, set_handler
from ...output import print_field, print_json, print_note, print_result
from ...progress import progress
from .service import FOLLOWING_ENDS, why_missing

if TYPE_CHECKING:
    from .....protocol.results.admin import DaemonStatus, Reindexed


def configure_status(parser: Parser) -> None:
    set_handler(parser, run_status)


def _status() -> DaemonStatus:
    """Return the daemon's status. A hang is looked for first, since connecting may start a daemon, and waits longer."""
    timeout = status_timeout(locate())
    try:
        running_status(timeout)
    except (NoDaemon, TimedOut) as error:
        if isinstance(error, TimedOut) and error.is_hung:
            raise
    return connect().request("daemon.status", {}, timeout.start("daemon.status"))


def run_status(options: Options) -> None:
    status = _status()
    service = service_for(locate())
    starts_at_login = service.starts_at_login()
    if options.json:
        print_json({**status, "starts_at_login": starts_at_login})
        return
    process = f"sessiond {status['version']}, pid {status['pid']}, started {ago(status['started_at'])}"
    print_field("Daemon", f"{process}, under systemd" if status["systemd"] else process)
    print_field("Store", f"{status['home']} (SQLite)" if status["store"] == "sqlite" else status["home"])
    print_field("Socket", status["socket"])
    by_state = [f"{number:,} {state}" for state, number in status["sessions"].items() if number]
    if rebuild := status.get("rebuild"):
        print_field("Busy", (f"{rebuild_progress(rebuild)}; other requests wait for that", "yellow"))
    else:
        print_field("Sessions", ", ".join(by_state) or "none")
    if status["next_deadline"]:
        print_field("Timer", f"the next transition is {until(status['next_deadline'])}")
    print_field("Following", ", ".join(status["following"]))
    if starts_at_login:
        print_field("Service", f"{service.manager} starts the daemon at each login")
    else:
        print_field("Service", why_missing(service))
        if status["following"]:
            print_field("Warning", (FOLLOWING_ENDS, "yellow"))
    for unknown in status["unknown_records"]:
        print_field("Unknown", f"{unknown['agent']}: {unknown['type']} ({counted(unknown['count'], 'record')})")
    for problem in status["problems"]:
        print_field("Problem", (problem, "red"))


def configure_reindex(parser: Parser) -> None:
    set_handler(parser, run_reindex)


def run_reindex(options: Options) -> None:
    with progress("Reading the store"):
        result: Reindexed = connect().call("daemon.reindex")
    print_result(options.json, result, f"The index agrees with the logs: {counted(result['sessions'], 'session')}.")


def configure_stop(parser: Parser) -> None:
    parser.epilog = "The daemon has 30 seconds, or --timeout, to finish its work, and is then killed."
    set_handler(parser, run_stop)


def run_stop(options: Options) -> None:
    stopped = stop_daemon(locate())
    if stopped is None:
        print_result(options.json, {"stopped": False}, "No daemon is running.")
        return
    print_result(options.json, {"stopped": True, **stopped._asdict()}, describe_stop(stopped))
    if stopped.systemd and not options.json:
        socket = units.names(locate()).socket
        print_note(f"Its socket starts it again for the next client; `systemctl --user stop {socket}` prevents that.")
