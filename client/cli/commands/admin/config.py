"""`sessions config`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from .....protocol import config
from .....protocol.errors import NotFound
from .....protocol.locations import locate
from ....transport.autostart import connect, connect_to_current
from ....transport.connection import NoDaemon
from ...arguments import Options, Parser, add_session, assignment, set_handler
from ...lookup import resolve_id
from ...output import print_error, print_json, print_note, print_table

if TYPE_CHECKING:
    from .....protocol.results.admin import DaemonConfig, RuleSettings


def configure_config(parser: Parser) -> None:
    add_session(parser, help="show this session's settings, or a new one's under this key", nargs="?")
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
    if options.session is None:
        result = _daemon_config()
    elif changes:
        result = _configure_session(options.session, changes)
    else:
        result = _session_config(options.session)
    if options.json:
        print_json(result)
    else:
        rows = [(setting["name"], _format_value(setting["value"]), setting["source"]) for setting in result["settings"]]
        if options.session is None:
            rows += _rule_rows(result["rules"])
        print_table(("SETTING", "VALUE", "FROM"), rows)
        print_note(f"The file is {result['path']}")
    if result["error"]:
        print_error(result["error"])


def _rule_rows(rules: list[RuleSettings]) -> list[tuple[str, str, str]]:
    return [(name, _format_value(value), rule["name"]) for rule in rules for name, value in rule["settings"].items()]


def _configure_session(name: str, changes: dict[str, Any]) -> DaemonConfig:
    """Change a session's own settings, and return all as it then has them."""
    daemon = connect()
    session_id = resolve_id(daemon, name)
    daemon.call("session.configure", session=session_id, settings=changes)
    return daemon.call("daemon.config", session=session_id)


def _session_config(name: str) -> DaemonConfig:
    """Return a session's settings, or those that a new one under that key would have."""
    daemon = connect()
    try:
        session_id = resolve_id(daemon, name)
    except NotFound as miss:
        result = daemon.call("daemon.config", session=name)
        print_note(f"These are the settings of a new session under that key, since {miss}")
        return result
    return daemon.call("daemon.config", session=session_id)


def _daemon_config() -> DaemonConfig:
    """Return the running daemon's settings, or else those that one started from here would have."""
    locations = locate()
    try:
        return connect_to_current(locations).call("daemon.config")
    except NoDaemon:
        policy = config.load(locations.config, os.environ)
        return {
            "path": str(locations.config),
            "error": None,
            "settings": config.describe(policy.base),
            "rules": config.describe_rules(policy.rules),
        }


def _format_value(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
