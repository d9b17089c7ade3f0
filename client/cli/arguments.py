"""Arguments that several commands share."""

import argparse
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any

from ...protocol.errors import NotFound, SessiondError
from ...protocol.locations import locate
from ..display.text import harmless
from ..transport.connection import Connection, reach

Parser = argparse.ArgumentParser
Options = argparse.Namespace
Command = Callable[[Options], int | None]
# What adds its arguments, and its line of help.
Action = tuple[Callable[[Parser], None], str]


def runs(parser: Parser, command: Command, json: bool = True) -> None:
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=command)


def add_session(parser: Parser, name: str = "session", help: str = "", **how: Any) -> None:
    action = parser.add_argument(
        name, metavar="SESSION", help=help or "an id, a key, the start of an id, or a title", **how
    )
    action.completer = _session_names  # pyright: ignore[reportAttributeAccessIssue] - argcomplete's hook


def add_session_or_latest(parser: Parser) -> None:
    add_session(parser, help="the default is the most recently active", nargs="?")


def add_limit(parser: Parser) -> None:
    parser.add_argument("-n", "--limit", type=count, default=0, metavar="N", help="only the latest N")


def add_period(parser: Parser, what: str) -> None:
    for flags in (("--since", "--newer-than"), ("--before", "--older-than")):
        help = f"{what} {flags[0][2:]} an age such as 7d, or a date"
        parser.add_argument(*flags, type=moment, metavar="WHEN", help=help)


def add_agent(parser: Parser) -> None:
    parser.add_argument("--agent", type=_agent_name, metavar="NAME", help="only this agent's, such as claude")


def _agent_name(spelling: str) -> str:
    from ...protocol.agents import agent_named

    return agent.name if (agent := agent_named(spelling)) else spelling


def add_text(parser: Parser, name: str, help: str) -> None:
    """`text_in` gives it."""
    parser.add_argument(name, nargs="+", metavar=name.upper(), help=f"{help}; - reads standard input")


def text_in(words: list[str]) -> str:
    if words != ["-"]:
        return " ".join(words)
    from ...protocol.text import decode

    return decode(sys.stdin.buffer.read()).strip()


def _session_names(**_: Any) -> dict[str, str]:
    """Pressing Tab starts no daemon."""
    try:
        with closing(reach(locate())) as daemon:
            entries = daemon.call("session.list", limit=200)["sessions"]
    except SessiondError:
        return {}
    names = ((entry["key"] or entry["id"], entry["title"] or "") for entry in entries)
    return {name: harmless(title) for name, title in names if name.isprintable()}


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def moment(text: str) -> str:
    from ...protocol import times

    try:
        return times.format_time(times.parse_moment(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as idle_after=2h, not {text!r}")
    return name.strip(), value


def resolve(daemon: Connection, name: str | None, archived_too: bool = True) -> Any:
    """The entry of the session that is meant. With no name, that is the most recently active."""
    if name is not None:
        return daemon.call("session.resolve", name=name)
    statuses = None if archived_too else ["active", "compacting", "idle"]
    if latest := daemon.call("session.list", limit=1, status=statuses)["sessions"]:
        return latest[0]
    raise NotFound("there are no sessions yet" if archived_too else "no session is active or idle; name one")


def id_or_none(daemon: Connection, name: str | None) -> str | None:
    return None if name is None else resolve(daemon, name)["id"]
