"""`sessions config`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from .....protocol import config
from .....protocol.locations import locate
from ....transport.autostart import connect, connect_to_current
from ....transport.connection import NoDaemon
from ...arguments import Options, Parser, add_session, assignment, set_handler
from ...lookup import resolve_id
from ...output import print_error, print_json, print_note, print_table

if TYPE_CHECKING:
    from .....protocol.results.admin import DaemonConfig


def configure_config(parser: Parser) -> None:
    add_session(parser, help="show the settings as this session has them", nargs="?")
    parser.add_argument(
        "--set", type=assignment, action="append", default=[], metavar="NAME=VALUE", help="set one on the session"
    )
    parser.add_argument(
        "--unset", action="append", default=[], metavar="NAME", help="have the session follow the daemon's again"
    )
    set_handler(parser, run_config)


def run_config(options: Options) -> None:
    # None unsets.
    changes = dict.fromkeys(options.unset) | dict(options.set)
    if changes and options.session is None:
        options.usage_error(f"--set and --unset need a SESSION; the settings for all sessions are in {locate().config}")
    result = _daemon_config() if options.session is None else _configure_session(options.session, changes)
    if options.json:
        print_json(result)
    else:
        rows = [(setting["name"], _format_value(setting["value"]), setting["source"]) for setting in result["settings"]]
        print_table(("SETTING", "VALUE", "FROM"), rows)
        print_note(f"The file is {result['path']}")
    if result["error"]:
        print_error(result["error"])


def _configure_session(name: str, changes: dict[str, Any]) -> DaemonConfig:
    """Change a session's own settings, and return all as it then has them."""
    daemon = connect()
    session_id = resolve_id(daemon, name)
    daemon.call("session.configure", session=session_id, settings=changes)
    return daemon.call("daemon.config", session=session_id)


def _daemon_config() -> DaemonConfig:
    """Return the running daemon's settings, or else those that one started from here would have."""
    locations = locate()
    try:
        return connect_to_current(locations).call("daemon.config")
    except NoDaemon:
        settings = config.describe(config.load(locations.config, os.environ).policy.base)
        return {"path": str(locations.config), "error": None, "settings": settings}


def _format_value(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
