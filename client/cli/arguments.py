"""Arguments that several commands share, and the types that parse them."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import closing
from typing import Any

from ...protocol.errors import SessiondError
from ...protocol.escapes import escape_controls
from ..transport.address import Server, find_address
from ..transport.autostart import connect_to_current
from ..transport.connection import connect_to_running
from ..transport.timeouts import Timeout, parse_timeout

Parser = argparse.ArgumentParser
# The parsed arguments. Besides those, `usage_error(message)` prints the usage and exits with status 2.
Options = argparse.Namespace

_COMPLETED_SESSIONS = 200
_COMPLETION_SECONDS = 2


def set_handler(parser: Parser, handler: Callable[[Options], int | None], json: bool = True) -> None:
    """Set the function that runs the command, and add `--json`. It returns the exit status, or None for 0."""
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handler=handler)


def add_session(parser: Parser, name: str = "session", help: str = "", **settings: Any) -> None:
    """Add an argument that names a session, and that a shell can complete."""
    help = help or "an id, a key, the start of an id, or a title"
    action = parser.add_argument(name, metavar="SESSION", help=help, **settings)
    action.completer = _complete_session  # pyright: ignore[reportAttributeAccessIssue] - argcomplete's hook


def add_session_or_latest(parser: Parser) -> None:
    add_session(parser, help="the default is the most recently active", nargs="?")


def _complete_session(**_: Any) -> dict[str, str]:
    """Return the latest sessions' titles, by their names. Pressing Tab starts no daemon, and waits only a moment."""
    try:
        address = find_address()
        deadline = Timeout(address, _COMPLETION_SECONDS).start()
        is_remote = isinstance(address, Server)
        daemon = connect_to_current(address, deadline) if is_remote else connect_to_running(address, deadline)
        with closing(daemon):
            entries = daemon.request("session.list", {"limit": _COMPLETED_SESSIONS}, deadline)["sessions"]
    except SessiondError:
        return {}
    titles: dict[str, str] = {}
    for entry in entries:
        name = entry["key"] or entry["id"]
        if name.isprintable():
            titles[name] = escape_controls(entry["title"] or "")
    return titles


def add_limit(parser: Parser) -> None:
    parser.add_argument("-n", "--limit", type=count, default=0, metavar="N", help="only the latest N")


def add_period(parser: Parser, subject: str) -> None:
    """Add `--since` and `--before`. `subject` begins their help."""
    when = "an age such as 7d, a day such as monday, or a date"
    parser.add_argument("--since", "--newer-than", type=moment, metavar="WHEN", help=f"{subject} since {when}")
    parser.add_argument("--before", "--older-than", type=moment, metavar="WHEN", help=f"{subject} before {when}")


def add_agent(parser: Parser) -> None:
    parser.add_argument("--agent", type=_agent_name, metavar="NAME", help="only this agent's, such as claude")


def add_text(parser: Parser, name: str, help: str) -> None:
    """Add an argument of several words, or `-`. `read_text` turns it into text."""
    parser.add_argument(name, nargs="+", metavar=name.upper(), help=f"{help}; - reads standard input")


def read_text(words: list[str]) -> str:
    """Join the words, or read standard input if they are only `-`."""
    if words != ["-"]:
        return " ".join(words)
    from .standard_input import read_all

    return read_all().strip()


def _agent_name(text: str) -> str:
    """Parse an agent's name. A known agent may be given by any of its names."""
    from ...protocol.agents import agent_named

    agent = agent_named(not_blank(text))
    return agent.name if agent else text


def not_blank(text: str) -> str:
    """Refuse what an unset variable of the shell leaves, so that it cannot pass for a choice."""
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty; is a variable not set?")
    return text


def count(text: str) -> int:
    """Parse a whole number."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def moment(text: str) -> str:
    """Parse an age, a day or a date into a timestamp."""
    from ...protocol import days, times

    try:
        return times.format_time(days.parse_moment(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def day(text: str) -> tuple[str, str]:
    """Parse a day's name or a date into the timestamps of its start and its end."""
    from ...protocol import days, times

    try:
        since, before = map(times.format_time, days.parse_day(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return since, before


def timeout(text: str) -> str:
    """Check a timeout, and leave it as text."""
    try:
        parse_timeout(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def assignment(text: str) -> tuple[str, str]:
    """Parse `NAME=VALUE`."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as idle_after=2h, not {text!r}")
    return name.strip(), value
