"""Commands about the daemon."""

import os
from typing import Any

from .....protocol import config
from .....protocol.locations import locate
from ....display.phrases import ago, counted, until
from ....transport.autostart import connect
from ....transport.connection import NoDaemon, reach
from ....transport.shutdown import stop_daemon
from ....transport.units import names
from ...arguments import Options, Parser, add_session, assignment, resolve, runs
from ...output import complain, print_facts, print_json, print_table, progress, remark, say


def status_parser(parser: Parser) -> None:
    runs(parser, _status)


def _status(options: Options) -> None:
    status = connect().call("daemon.status")
    if options.json:
        print_json(status)
        return
    by_state = ", ".join(f"{number:,} {state}" for state, number in status["sessions"].items() if number)
    unknown = status["unknown_records"]
    manager = ", under systemd" if status["systemd"] else ""
    print_facts([
        ("Daemon", f"sessiond {status['version']}, pid {status['pid']}, started {ago(status['started_at'])}{manager}"),
        ("Store", status["home"] + " (SQLite)" * (status["store"] == "sqlite")),
        ("Socket", status["socket"]),
        ("Sessions", by_state or "none"),
        ("Timer", status["next_deadline"] and f"the next transition is {until(status['next_deadline'])}"),
        ("Following", ", ".join(status["following"])),
        *(("Unknown", f"{one['agent']}: {one['type']} ({counted(one['count'], 'record')})") for one in unknown),
        *(("Problem", (problem, "red")) for problem in status["problems"]),
    ])  # fmt: skip


def config_parser(parser: Parser) -> None:
    add_session(parser, help="show the settings as this session has them", nargs="?")
    parser.add_argument(
        "--set", type=assignment, action="append", default=[], metavar="NAME=VALUE", help="set one on the session"
    )
    parser.add_argument(
        "--unset", action="append", default=[], metavar="NAME", help="have the session follow the daemon's again"
    )
    runs(parser, _config)


def _config(options: Options) -> None:
    changes = dict.fromkeys(options.unset) | dict(options.set)
    if options.session is not None:
        daemon = connect()
        session_id = resolve(daemon, options.session)["id"]
        daemon.call("session.configure", session=session_id, settings=changes)
        described = daemon.call("daemon.config", session=session_id)
    elif changes:
        options.refuse(f"--set and --unset need a SESSION; the settings for all sessions are in {locate().config}")
        return
    else:
        described = _daemon_config()
    if options.json:
        print_json(described)
    else:
        rows = [(one["name"], _spelled(one["value"]), one["source"]) for one in described["settings"]]
        print_table(("SETTING", "VALUE", "FROM"), rows)
        remark(f"The file is {described['path']}")
    if described["error"]:
        complain(described["error"])


def _daemon_config() -> Any:
    """The running daemon's, or else those that one started from here would have."""
    locations = locate()
    try:
        return reach(locations).call("daemon.config")
    except NoDaemon:
        settings = config.load(locations.config, os.environ).describe()
        return {"path": str(locations.config), "error": None, "settings": settings}


def _spelled(value: Any) -> str:
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def reindex_parser(parser: Parser) -> None:
    runs(parser, _reindex)


def _reindex(options: Options) -> None:
    with progress("Reading the store"):
        done = connect().call("daemon.reindex")
    if options.json:
        print_json(done)
    else:
        say(f"The index agrees with the logs: {counted(done['sessions'], 'session')}.")


def stop_parser(parser: Parser) -> None:
    runs(parser, _stop)


def _stop(options: Options) -> None:
    stopped = stop_daemon(locate())
    if options.json:
        print_json({"stopped": stopped is not None} | (stopped or {}))
    elif stopped is None:
        say("No daemon is running.")
    else:
        say(f"Stopped sessiond, pid {stopped['pid']}.")
        if stopped["systemd"]:
            socket = names(locate()).socket
            remark(f"Its socket starts it again for the next client; `systemctl --user stop {socket}` prevents that.")
