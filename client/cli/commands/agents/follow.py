"""`sessions follow` and `sessions unfollow`."""

from __future__ import annotations

import os
import shutil
from typing import TYPE_CHECKING

from .....protocol.agents import AGENTS, Agent, agent_named, folder_variables
from .....protocol.errors import NotFound, suggestion
from ....display.phrases import abbreviate_home, counted, join_words
from ....transport.autostart import connect
from ...arguments import Options, Parser, set_handler
from ...output import print_error, print_json, print_line, print_note, print_table
from ...progress import call_with_progress
from ..admin.service import warn_if_following_ends

if TYPE_CHECKING:
    from .....protocol.results.agents import Followed, Place, Unfollowed

_AGENT_NAMES = ", ".join(AGENTS)


def installed_agents() -> list[Agent]:
    return [agent for agent in AGENTS.values() if agent.is_installed(os.environ) or shutil.which(agent.program)]


def configure_follow(parser: Parser) -> None:
    parser.add_argument(
        "targets", nargs="*", metavar="AGENT|PATH", help=f"{_AGENT_NAMES}, or a folder or file of transcripts"
    )
    parser.add_argument("--all", action="store_true", help="every agent, also those that are installed later")
    parser.add_argument("--list", action="store_true", help="list what is followed, as with no arguments")
    parser.epilog = "It returns when it has taken in what is there. The agents' files are only read."
    set_handler(parser, run_follow)


def run_follow(options: Options) -> None:
    targets: list[str] = [*options.targets, *AGENTS] if options.all else options.targets
    if options.list and targets:
        options.usage_error("--list takes nothing else")
    if targets:
        _follow(targets, options.json)
    else:
        _list_followed(options.json)


def _follow(targets: list[str], as_json: bool) -> None:
    agents, paths = _split_targets(targets, must_exist=True)
    environment = folder_variables(os.environ)
    result: Followed = call_with_progress(
        connect(), "Taking in transcripts", "follow.add", agents=agents, paths=paths, environment=environment
    )
    if as_json:
        print_json(result)
    else:
        _print_newly_followed(result)
    warn_if_following_ends(may_offer=not as_json)


def _print_newly_followed(result: Followed) -> None:
    present, absent = _group_by_agent(result["followed"])
    for group in present:
        sessions = sum(place["sessions"] for place in group)
        print_line(f"Following {_label(group)}: {counted(sessions, 'session')}")
    _print_absent_and_problems(absent, result["problems"])
    if any(place["sessions"] for place in result["followed"]):
        print_note("`sessions` lists them, and `sessions resume` picks one up.")


def _list_followed(as_json: bool) -> None:
    result: Followed = connect().call("follow.list")
    if as_json:
        print_json(result)
    else:
        _print_followed(result)
    if result["followed"]:
        warn_if_following_ends(may_offer=False)


def _print_followed(result: Followed) -> None:
    present, absent = _group_by_agent(result["followed"])
    if present:
        places = [place for group in present for place in group]
        rows = [(place["agent"] or "-", str(place["sessions"]), abbreviate_home(place["path"])) for place in places]
        print_table(("AGENT", "SESSIONS", "PATH"), rows)
    elif not absent:
        print_note("Nothing is followed. `sessions follow --all` follows every agent.")
    _print_absent_and_problems(absent, result["problems"])


def configure_unfollow(parser: Parser) -> None:
    parser.add_argument("targets", nargs="*", metavar="AGENT|PATH", help="as it was given to follow")
    parser.add_argument("--all", action="store_true", help="all that is followed")
    set_handler(parser, run_unfollow)


def run_unfollow(options: Options) -> None:
    if bool(options.targets) == options.all:
        options.usage_error("name an agent or a path, or give --all")
    daemon = connect()
    targets = options.targets or [place["path"] for place in daemon.call("follow.list")["followed"]]
    agents, paths = _split_targets(targets, must_exist=False)
    result: Unfollowed = daemon.call("follow.remove", agents=agents, paths=paths)
    if options.json:
        print_json(result)
        return
    present, absent = _group_by_agent(result["unfollowed"])
    for group in present or absent:
        print_line(f"No longer following {_label(group)}")
    print_note("The sessions stay in the store." if result["unfollowed"] else "Nothing was followed.")


def _split_targets(targets: list[str], must_exist: bool) -> tuple[list[str], list[str]]:
    """Split arguments into agents' names and absolute paths.

    A path that is yet to be made is told from a misspelt agent by its slash. Unless `must_exist`, a word that is like
    no agent's name is a path too.
    """
    agents: list[str] = []
    paths: list[str] = []
    for target in targets:
        if agent := agent_named(target):
            agents.append(agent.name)
            continue
        if "/" not in target and not os.path.exists(target):
            near_agent = suggestion(target, list(AGENTS))
            if near_agent or must_exist:
                advice = near_agent or f"; the agents are {_AGENT_NAMES}"
                raise NotFound(f'"{target}" is no agent and no path{advice}')
        paths.append(os.path.abspath(target))
    return agents, paths


def _group_by_agent(places: list[Place]) -> tuple[list[list[Place]], list[list[Place]]]:
    """Group each agent's folders, and return the present groups and the absent ones.

    A present group has only the folders that exist or have given sessions. An absent one has no such folder.
    """
    groups: dict[str, list[Place]] = {}
    for place in places:
        groups.setdefault(place["agent"] or place["path"], []).append(place)
    present: list[list[Place]] = []
    absent: list[list[Place]] = []
    for group in groups.values():
        in_use = [place for place in group if place["exists"] or place["sessions"]]
        if in_use:
            present.append(in_use)
        else:
            absent.append(group)
    return present, absent


def _agent_label(group: list[Place]) -> str | None:
    agent = group[0]["agent"]
    return AGENTS[agent].label if agent else None


def _label(group: list[Place]) -> str:
    paths = join_words([abbreviate_home(place["path"]) for place in group])
    agent = _agent_label(group)
    return f"{agent} in {paths}" if agent else paths


def _print_absent_and_problems(absent: list[list[Place]], problems: list[str]) -> None:
    if absent:
        names = join_words([_agent_label(group) or _label(group) for group in absent])
        print_note(f"Waiting for {names}: no transcripts are there yet.")
    for problem in problems:
        print_error(problem)
