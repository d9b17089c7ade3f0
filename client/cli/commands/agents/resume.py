"""`sessions resume` and `sessions fork`."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from typing import Any, get_args

from .....protocol.agents import AGENTS, Target, agent_named, folder_variables
from .....protocol.errors import NotFound, Unavailable
from .... import steps
from ....display.phrases import ago, counted, named, shown_path
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, add_session, count, resolve, runs
from ...output import print_json, progress, remark, say
from ...picker import pick
from ...transcript import print_message

_TARGETS = get_args(Target)
_LAST_MESSAGES = 4


def _target(spelling: str) -> str:
    if not (agent := agent_named(spelling)) or agent.name not in _TARGETS:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(_TARGETS)}, not {spelling!r}")
    return agent.name


def resume_parser(parser: Parser) -> None:
    add_session(parser, help="with none, a picker opens", nargs="?")
    parser.add_argument("--in", dest="agent", type=_target, metavar="|".join(_TARGETS), help="move it to this agent")
    parser.add_argument(
        "--budget",
        type=count,
        metavar="TOKENS",
        help="for a file that is written; the default is half of context_window",
    )
    parser.add_argument("--cwd", metavar="FOLDER", help="work there, in place of the session's folder")
    parser.add_argument("--print", action="store_true", help="print the command, and do not start the agent")
    parser.epilog = "A session that is no agent's, with no --in, is woken and its last messages are printed."
    runs(parser, _resume)


def _require(program: str) -> None:
    if not shutil.which(program):
        raise NotFound(f"{program} is not on PATH; install {AGENTS[program].label}, or add --print to get the command")


def _resume(options: Options) -> None:
    starts = not (options.print or options.json)
    if starts and options.agent:
        _require(options.agent)
    daemon = connect()
    entry = pick(daemon) if options.session is None else resolve(daemon, options.session)
    with progress("Getting it ready"):
        ready = daemon.call(
            "session.resume",
            session=entry["id"],
            agent=options.agent,
            budget=options.budget,
            cwd=options.cwd and os.path.abspath(options.cwd),
            fallback_cwd=os.getcwd(),
            environment=folder_variables(os.environ),
        )
    if options.json:
        print_json(ready)
    elif ready["commands"] is None:
        _print_where_it_left_off(daemon, ready["session"])
    else:
        _explain(entry, ready, daemon.call("session.describe", session=entry["id"])["cwd"], options.cwd)
        daemon.close()
        _start(ready["commands"], ready["cwd"], starts)


def _explain(entry: Any, ready: Any, own_cwd: str | None, given_cwd: str | None) -> None:
    if not (written := ready["written"]):
        return
    agent = AGENTS[ready["agent"]]
    size = f"{counted(written['messages'], 'message')}, about {counted(written['tokens'], 'token')}"
    size += ", the earlier ones summarized" * written["summarized"]
    if ready["session"]["id"] == entry["id"]:
        remark(f"{agent.label} no longer had {named(entry)}, so it is written back: {size}.")
    else:
        remark(f"Moved {named(entry)} to {agent.label}, as {ready['session']['id']}: {size}.")
    if own_cwd and not given_cwd and not os.path.isdir(own_cwd) and own_cwd != ready["cwd"]:
        remark(f"Its folder {shown_path(own_cwd)} is gone, so it goes on in {shown_path(ready['cwd'])}.")
    if not ready["followed"]:
        remark(f"`sessions follow {agent.name}` keeps what is said there.")


def _start(commands: list[list[str]], cwd: str, starts: bool) -> None:
    gone = f"its folder {cwd} is gone; make it again, or choose another with --cwd"
    if not starts:
        say(" && ".join([f"cd {_quoted(cwd)}", *(" ".join(map(_quoted, command)) for command in commands)]))
        if not os.path.isdir(cwd):
            remark(gone[0].upper() + gone[1:] + ".")
        return
    *before, command = commands
    _require(command[0])
    if not os.path.isdir(cwd):
        raise NotFound(gone)
    # Found before the change of folder, in case PATH has a relative one.
    program = os.path.abspath(shutil.which(command[0]) or command[0])
    os.chdir(cwd)
    sys.stderr.flush()
    for step in before:
        if subprocess.run(step, executable=program, check=False).returncode:
            raise Unavailable(f"`{shlex.join(step)}` failed")
    os.execve(program, command, os.environ | {"PWD": cwd})


def _quoted(word: str) -> str:
    """For a shell, with nothing in it that could act on a terminal."""
    if word.isprintable():
        return shlex.quote(word)
    return "\"$(printf '" + "".join(f"\\{byte:03o}" for byte in os.fsencode(word)) + "')\""


def _print_where_it_left_off(daemon: Connection, entry: Any) -> None:
    say(
        f"Resumed {named(entry)}: {counted(entry['messageCount'], 'message')}, the last {ago(entry['lastMessageAt'])}\n"
    )
    for message in steps.iterate(steps.messages(entry["id"], _LAST_MESSAGES), daemon.call):
        print_message(message, full=False)
    remark(f"Append to it to go on, or move it to an agent with --in {'|'.join(_TARGETS)}.")


def fork_parser(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("--at", type=count, metavar="SEQ", help="copy only up to this message")
    parser.add_argument("--key", metavar="KEY", help="a key for the copy")
    runs(parser, _fork)


def _fork(options: Options) -> None:
    daemon = connect()
    parent = resolve(daemon, options.session)
    with progress("Copying"):
        entry = daemon.call("session.fork", session=parent["id"], at=options.at, key=options.key)
    if options.json:
        print_json(entry)
    else:
        say(f"Forked into {named(entry)}: {counted(entry['messageCount'], 'message')}")
