"""The `sessions` command. Only the module of the command that is asked for is imported."""

import argparse
import io
import os
import sys
from importlib import import_module
from typing import cast

from ...protocol import VERSION
from ...protocol.errors import SessiondError, suggestion
from .arguments import Action
from .output import complain

# By task: each command's module and its line of help. The module has a function `<command>_parser`, or a dictionary
# `<COMMAND>` of actions, whose first is the default.
GROUPS = {
    "Look": {
        "list": ("listing", "List recent sessions, this folder's first"),
        "show": ("showing", "Show a session's state, history and conversation"),
        "search": ("searching", "Find messages in all sessions, archived too"),
        "tail": ("showing", "Print a session's last messages, and with -f follow it"),
        "provenance": ("provenance", "Show each turn's client, model and settings, and who wrote each summary"),
    },
    "Work with coding agents": {
        "follow": ("following", "Keep the conversations of Claude Code, Codex, Gemini CLI, pi and OpenClaw"),
        "unfollow": ("following", "Stop following; the sessions stay"),
        "resume": ("resuming", "Reopen a conversation in its agent, or move it to another"),
        "mcp": ("serving", "Serve past sessions to an agent, as an MCP server on standard input and output"),
    },
    "Write": {
        "append": ("appending", "Add a message, or JSON lines from standard input"),
        "fork": ("resuming", "Copy a session, whole or up to a message"),
        "title": ("managing", "Give a session a title"),
    },
    "Pick up where work stopped": {
        "brief": ("working", "Print what was decided, what is open and what was being done"),
        "record": ("records", "Decisions, observations, flags, tasks and threads"),
        "flag": ("records", "List and review what needs a person"),
        "work": ("working", "Checkpoints, interruptions, delegations and recorded contexts"),
        "memory": ("remembering", "What is kept across sessions"),
    },
    "Bound what a model sees": {
        "context": ("contexts", "Print what a model would be sent now"),
        "compact": ("contexts", "Summarize all but the recent messages; the log keeps everything"),
    },
    "Put away and bring back": {
        "archive": ("managing", "Archive sessions and compress their logs"),
        "restore": ("managing", "Make sessions active again"),
        "clear": ("managing", "Archive a session and free its key for a new one"),
        "pin": ("managing", "Keep a session from being archived, or a message in every context"),
        "unpin": ("managing", "Undo pin"),
    },
    "Delete": {
        "delete": ("deleting", "Move sessions to the trash, or erase them"),
        "undelete": ("deleting", "Bring sessions back from the trash"),
        "trash": ("deleting", "List the sessions in the trash"),
        "cleanup": ("deleting", "Apply retention by age and by disk budget"),
    },
    "Move in and out": {
        "import": ("importing", "Take in exports, chat messages and agents' transcripts"),
        "export": ("exporting", "Write sessions as JSON, JSON Lines or Markdown"),
        "backup": ("upkeep", "Copy the whole store, while it is in use"),
        "migrate": ("upkeep", "Keep the logs in one SQLite file, or as files again"),
    },
    "Run the daemon": {
        "status": ("running", "Show the daemon, its sessions by state, and any problems"),
        "doctor": ("upkeep", "Check the logs, index, cache, permissions, settings and units"),
        "config": ("running", "Show each setting and where it came from, or set one on a session"),
        "reindex": ("running", "Take in logs that were copied into the store"),
        "stop": ("running", "Stop the daemon"),
        "service": ("service", "Install, remove or check the systemd user service"),
        "completion": ("completion", "Print the script that completes commands and sessions in a shell"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}


def overview() -> str:
    lines = [
        "usage: sessions [--profile NAME] COMMAND [ARGUMENTS]",
        "",
        "Keep, age and compact AI agents' conversations.",
    ]
    for task, commands in GROUPS.items():
        lines += ["", f"{task}:", *(f"  {name:<12}{summary}" for name, (_, summary) in commands.items())]
    naming = "A SESSION is an id, a key, a unique start of an id, or a unique title."
    return "\n".join([*lines, "", naming, "`sessions COMMAND --help` says more."])


def actions_of(name: str) -> dict[str, Action]:
    """A plain command has one, with no name."""
    module, summary = import_module(f".{COMMANDS[name][0]}", __package__), COMMANDS[name][1]
    return getattr(module, name.upper(), None) or {"": (getattr(module, f"{name}_parser"), summary)}


def parser_for(name: str, action: str = "") -> argparse.ArgumentParser:
    add_arguments, summary = actions_of(name)[action]
    prog = f"sessions {name} {action}".strip()
    parser = argparse.ArgumentParser(prog=prog, description=f"{summary}.", allow_abbrev=False)
    add_arguments(parser)
    parser.add_argument("--profile", help=argparse.SUPPRESS)
    return parser


def _overview_of(name: str) -> str:
    actions = actions_of(name)
    return "\n".join([
        f"usage: sessions {name} [ACTION] [ARGUMENTS]\n\n{COMMANDS[name][1]}.\n",
        *(f"  {action:<13}{summary}" for action, (_, summary) in actions.items()),
        f"\nThe default is `{next(iter(actions))}`. `sessions {name} ACTION --help` says more.",
    ])  # fmt: skip


def _complete() -> None:
    import argcomplete

    parser = argparse.ArgumentParser(prog="sessions")
    parser.add_argument("--profile")
    commands = parser.add_subparsers()
    for name, (_, summary) in COMMANDS.items():
        command, actions = commands.add_parser(name, help=summary), actions_of(name)
        below = None if "" in actions else command.add_subparsers()
        for action, (add_arguments, said) in actions.items():
            add_arguments(below.add_parser(action, help=said) if below else command)
    argcomplete.autocomplete(parser, always_complete_options=False)  # pyright: ignore[reportUnknownMemberType]


def _after_profile(arguments: list[str]) -> list[str]:
    match arguments:
        case ["--profile", name, *rest]:
            os.environ["SESSIOND_PROFILE"] = name
        case [first, *rest] if first.startswith("--profile="):
            os.environ["SESSIOND_PROFILE"] = first.partition("=")[2]
        case _:
            return arguments
    return rest


def _run(arguments: list[str]) -> int:
    name, *rest = (arguments := _after_profile(arguments)) or ["list"]
    if name == "help" and rest:
        name, rest = rest[0], [*rest[1:], "--help"]
    if name in ("-h", "--help", "help", "--version"):
        print(f"sessions {VERSION}" if name == "--version" else overview())
        return 0
    if name.startswith("-"):
        name, rest = "list", arguments
    if name not in COMMANDS:
        complain(f'there is no command "{name}"{suggestion(name, list(COMMANDS)) or "; see `sessions --help`"}')
        return 2
    actions = list(actions_of(name))
    if (action := actions[0]) and rest[:1] in (["-h"], ["--help"]):
        print(_overview_of(name))
        return 0
    if action and rest and not rest[0].startswith("-"):
        action, *rest = rest
        if action not in actions:
            complain(
                f'`{name}` has no action "{action}"{suggestion(action, actions) or "; it has " + ", ".join(actions)}'
            )
            return 2
    parser = parser_for(name, action)
    # Before Python 3.12, the intermixed parser loses `--`, and the plain one a positional after an option.
    options = parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)
    options.refuse, options.is_bare = parser.error, not arguments
    if options.profile is not None:
        os.environ["SESSIOND_PROFILE"] = options.profile
    return options.run(options) or 0


def main() -> int:
    if "_ARGCOMPLETE" in os.environ:
        _complete()
    # What goes to a file or a pipe is UTF-8, as JSON must be, whatever the locale.
    cast("io.TextIOWrapper", sys.stdout).reconfigure(
        encoding=None if sys.stdout.isatty() else "utf-8", errors="replace"
    )
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wanted. Python must not try to flush again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (SessiondError, OSError) as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return status
