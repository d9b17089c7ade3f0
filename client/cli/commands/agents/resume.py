"""`sessions resume`."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from typing import TYPE_CHECKING, get_args

from .....protocol.agents import AGENTS, Agent, Target, agent_named, folder_variables
from .....protocol.errors import NotFound, Unavailable
from .... import steps
from ....display.phrases import abbreviate_home, ago, counted, session_label
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, add_session, count, set_handler
from ...lookup import resolve
from ...output import print_json, print_line, print_note
from ...picker import pick
from ...progress import progress
from ...transcript import print_message

if TYPE_CHECKING:
    from .....protocol.results.agents import Resumable
    from .....protocol.results.sessions import Entry

_TARGETS = get_args(Target)
_LAST_MESSAGES = 4


def configure_resume(parser: Parser) -> None:
    add_session(parser, help="with none, a picker opens", nargs="?")
    parser.add_argument(
        "--in", dest="agent", type=_target_agent, metavar="|".join(_TARGETS), help="move it to this agent"
    )
    parser.add_argument(
        "--budget",
        type=count,
        metavar="TOKENS",
        help="for a file that is written; the default is half of context_window",
    )
    parser.add_argument("--cwd", metavar="FOLDER", help="work there, in place of the session's folder")
    parser.add_argument("--print", action="store_true", help="print the command, and do not start the agent")
    parser.epilog = "A session that is no agent's, with no --in, is woken and its last messages are printed."
    set_handler(parser, run_resume)


def _target_agent(text: str) -> str:
    agent = agent_named(text)
    if agent is None or agent.name not in _TARGETS:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(_TARGETS)}, not {text!r}")
    return agent.name


def run_resume(options: Options) -> None:
    starts_agent = not (options.print or options.json)
    if starts_agent and options.agent:
        # Before anything is written for an agent that is not there.
        _find_program(AGENTS[options.agent])
    daemon = connect()
    entry = pick(daemon) if options.session is None else resolve(daemon, options.session)
    with progress("Getting it ready"):
        resumable: Resumable = daemon.call(
            "session.resume",
            session=entry["id"],
            agent=options.agent,
            budget=options.budget,
            cwd=os.path.abspath(options.cwd) if options.cwd else options.cwd,
            fallback_cwd=os.getcwd(),
            environment=folder_variables(os.environ),
        )
    if options.json:
        print_json(resumable)
        return
    commands = resumable["commands"]
    if commands is None or resumable["agent"] is None:
        _print_last_messages(daemon, resumable["session"])
        return
    own_cwd = daemon.call("session.describe", session=entry["id"])["cwd"]
    daemon.close()
    cwd = resumable["cwd"]
    assert cwd is not None
    _explain_written_file(entry, resumable, cwd, expected_cwd=None if options.cwd else own_cwd)
    if starts_agent:
        _exec_commands(AGENTS[resumable["agent"]], commands, cwd)
    else:
        _print_commands(commands, cwd)


def _explain_written_file(entry: Entry, resumable: Resumable, cwd: str, expected_cwd: str | None) -> None:
    """Say what was written for the agent, if anything was."""
    written = resumable["written"]
    if not (written and resumable["agent"]):
        return
    agent = AGENTS[resumable["agent"]]
    amount = f"{counted(written['messages'], 'message')}, about {counted(written['tokens'], 'token')}"
    if written["summarized"]:
        amount += ", the earlier ones summarized"
    if stale_path := written.get("in_place_of"):
        print_note(f"{abbreviate_home(stale_path)} lacks some of the session's messages, and is left as it is.")
    if resumable["session"]["id"] == entry["id"] and entry["host"]:
        print_note(
            f"{session_label(entry)} is from {entry['host']}, so it is written for {agent.label} here: {amount}."
        )
    elif resumable["session"]["id"] == entry["id"]:
        print_note(f"{agent.label} no longer had {session_label(entry)}, so it is written back: {amount}.")
    else:
        print_note(f"Moved {session_label(entry)} to {agent.label}, as {resumable['session']['id']}: {amount}.")
    if expected_cwd and expected_cwd != cwd and not os.path.isdir(expected_cwd):
        absence = "is not on this machine" if entry["host"] else "is gone"
        print_note(f"Its folder {abbreviate_home(expected_cwd)} {absence}, so it goes on in {abbreviate_home(cwd)}.")
    if not resumable["followed"]:
        print_note(f"`sessions follow {agent.name}` keeps what is said there.")


def _find_program(agent: Agent) -> str:
    """Return the absolute path of an agent's program."""
    path = shutil.which(agent.program)
    if not path:
        raise NotFound(f"{agent.program} is not on PATH; install {agent.label}, or add --print to get the command")
    return os.path.abspath(path)


def _missing_folder_message(cwd: str) -> str:
    return f"folder {cwd} is gone; make it again, or choose another with --cwd"


def _print_commands(commands: list[list[str]], cwd: str) -> None:
    # A shell drops the newlines at the end of what `printf` gives it.
    folder = f"{cwd}/" if cwd.endswith("\n") else cwd
    shell_commands = [" ".join(map(_shell_quote, command)) for command in [["cd", folder], *commands]]
    print_line(" && ".join(shell_commands))
    if not os.path.isdir(cwd):
        print_note(f"Its {_missing_folder_message(cwd)}.")


def _exec_commands(agent: Agent, commands: list[list[str]], cwd: str) -> None:
    """Run an agent's commands in `cwd`. The last one replaces this process."""
    *setup_commands, command = commands
    # Found before the change of folder, in case PATH has a relative one.
    program = _find_program(agent)
    if not os.path.isdir(cwd):
        raise NotFound(f"its {_missing_folder_message(cwd)}")
    os.chdir(cwd)
    sys.stderr.flush()
    for setup_command in setup_commands:
        if subprocess.run(setup_command, executable=program, check=False).returncode:
            raise Unavailable(f"`{shlex.join(setup_command)}` failed")
    os.execve(program, command, os.environ | {"PWD": cwd})


def _shell_quote(word: str) -> str:
    """Quote a word for a shell, with nothing in it that could act on a terminal."""
    if word.isprintable():
        return shlex.quote(word)
    octal_escapes = "".join(f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"\"$(printf '{octal_escapes}')\""


def _print_last_messages(daemon: Connection, entry: Entry) -> None:
    amount = counted(entry["messageCount"], "message")
    print_line(f"Resumed {session_label(entry)}: {amount}, the last {ago(entry['lastMessageAt'])}")
    print_line()
    for message in steps.iterate(steps.messages(entry["id"], _LAST_MESSAGES), daemon.call):
        print_message(message, full=False)
    print_note(f"Append to it to go on, or move it to an agent with --in {'|'.join(_TARGETS)}.")
