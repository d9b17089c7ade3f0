"""`sessions follow` and `sessions unfollow`."""

import os
import shutil
import sys
from typing import Any

from .....protocol.agents import AGENTS, Agent, agent_named, folder_variables
from .....protocol.errors import NotFound, suggestion
from ....display.phrases import counted, listed, shown_path
from ....transport.autostart import connect
from ...arguments import Options, Parser, runs
from ...output import complain, print_json, print_table, progress, remark, say

_NAMES = ", ".join(AGENTS)


def installed() -> list[Agent]:
    return [agent for agent in AGENTS.values() if agent.is_installed(os.environ) or shutil.which(agent.name)]


def follow_parser(parser: Parser) -> None:
    parser.add_argument("what", nargs="*", metavar="AGENT|PATH", help=f"{_NAMES}, or a folder or file of transcripts")
    parser.add_argument("--all", action="store_true", help="every agent, also those that are installed later")
    parser.add_argument("--list", action="store_true", help="list what is followed, as with no arguments")
    parser.epilog = "It returns when it has taken in what is there. The agents' files are only read."
    runs(parser, _follow)


def unfollow_parser(parser: Parser) -> None:
    parser.add_argument("what", nargs="*", metavar="AGENT|PATH", help="as it was given to follow")
    parser.add_argument("--all", action="store_true", help="all that is followed")
    runs(parser, _unfollow)


def _sorted_out(given: list[str], must_exist: bool) -> dict[str, list[str]]:
    """A path that is yet to be made is told from a misspelt agent by its slash."""
    agents: list[str] = []
    paths: list[str] = []
    for word in given:
        if agent := agent_named(word):
            agents.append(agent.name)
        elif "/" in word or os.path.exists(word) or not (must_exist or suggestion(word, list(AGENTS))):
            paths.append(os.path.abspath(word))
        else:
            raise NotFound(
                f'"{word}" is no agent and no path{suggestion(word, list(AGENTS)) or f"; the agents are {_NAMES}"}'
            )
    return {"agents": agents, "paths": paths}


def _follow(options: Options) -> None:
    if options.list and (options.what or options.all):
        options.refuse("--list takes nothing else")
    if not (options.what or options.all):
        _list(options)
        return
    wanted = _sorted_out([*options.what, *(AGENTS if options.all else ())], must_exist=True)
    daemon = connect()
    with progress("Taking in transcripts") as advance:
        daemon.on_notification = lambda _method, params: advance(params["done"], params["total"])
        done = daemon.call(
            "follow.add", **wanted, environment=folder_variables(os.environ), progress=sys.stderr.isatty()
        )
    if options.json:
        print_json(done)
        return
    present, absent = _grouped(done["followed"])
    for group in present:
        say(f"Following {_label(group)}: {counted(sum(one['sessions'] for one in group), 'session')}")
    _print_rest(absent, done["problems"])
    if any(one["sessions"] for one in done["followed"]):
        remark("`sessions` lists them, and `sessions resume` picks one up.")


def _grouped(roots: list[Any]) -> tuple[list[list[Any]], list[list[Any]]]:
    """An agent's folders together: those that are there or have given sessions, and the rest."""
    groups: dict[str, list[Any]] = {}
    for root in roots:
        groups.setdefault(root["agent"] or root["path"], []).append(root)
    found = [([one for one in group if one["exists"] or one["sessions"]], group) for group in groups.values()]
    return [there for there, _ in found if there], [group for there, group in found if not there]


def _label(group: list[Any]) -> str:
    paths = listed([shown_path(root["path"]) for root in group])
    return f"{AGENTS[group[0]['agent']].label} in {paths}" if group[0]["agent"] else paths


def _print_rest(absent: list[list[Any]], problems: list[str]) -> None:
    if absent:
        names = listed([AGENTS[group[0]["agent"]].label if group[0]["agent"] else _label(group) for group in absent])
        remark(f"Waiting for {names}: no transcripts are there yet.")
    for problem in problems:
        complain(problem)


def _list(options: Options) -> None:
    followed = connect().call("follow.list")
    if options.json:
        print_json(followed)
        return
    present, absent = _grouped(followed["followed"])
    if roots := [root for group in present for root in group]:
        rows = [(root["agent"] or "-", str(root["sessions"]), shown_path(root["path"])) for root in roots]
        print_table(("AGENT", "SESSIONS", "PATH"), rows)
    elif not absent:
        remark("Nothing is followed. `sessions follow --all` follows every agent.")
    _print_rest(absent, followed["problems"])


def _unfollow(options: Options) -> None:
    if bool(options.what) == options.all:
        options.refuse("name an agent or a path, or give --all")
    daemon = connect()
    everything = [root["path"] for root in daemon.call("follow.list")["followed"]] if options.all else []
    done = daemon.call("follow.remove", **_sorted_out(options.what or everything, must_exist=False))
    if options.json:
        print_json(done)
        return
    present, absent = _grouped(done["unfollowed"])
    for group in present or absent:
        say(f"No longer following {_label(group)}")
    remark("The sessions stay in the store." if present or absent else "Nothing was followed.")
