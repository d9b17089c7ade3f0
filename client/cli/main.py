"""The `sessions` command. Only the module of the command that is asked for is imported."""

import argparse
import gc
import io
import os
import sys
from importlib import import_module
from typing import cast

from ...protocol import VERSION
from ...protocol.errors import SessiondError, suggestion
from .arguments import Action
from .command_table import COMMANDS, hint, overview
from .output import complain


def actions_of(name: str) -> dict[str, Action]:
    """A plain command has one, with no name."""
    module, summary = import_module(f".commands.{COMMANDS[name][0]}", __package__), COMMANDS[name][1]
    return getattr(module, name.upper(), None) or {"": (getattr(module, f"{name}_parser"), summary)}


class _Formatter(argparse.HelpFormatter):
    """argparse makes one for each argument, and would import `shutil` for it: a twentieth of a command's time."""

    def __init__(self, prog: str) -> None:
        columns = os.environ.get("COLUMNS", "")
        found = int(columns) if columns.isdecimal() else os.isatty(1) and os.get_terminal_size(1).columns
        super().__init__(prog, width=(found or 80) - 2)


def parser_for(name: str, action: str = "") -> argparse.ArgumentParser:
    add_arguments, summary = actions_of(name)[action]
    prog = f"sessions {name} {action}".strip()
    parser = argparse.ArgumentParser(
        prog=prog, description=f"{summary}.", formatter_class=_Formatter, allow_abbrev=False
    )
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
    if name == "help" and rest not in ([], ["all"]):
        name, rest = rest[0], [*rest[1:], "--help"]
    if name in ("-h", "--help", "help", "--version"):
        print(f"sessions {VERSION}" if name == "--version" else overview(in_full=rest == ["all"]))
        return 0
    if name.startswith("-"):
        name, rest = "list", arguments
    if name not in COMMANDS:
        complain(f'there is no command "{name}"{hint(name)}')
        return 2
    actions = list(actions_of(name))
    if (action := actions[0]) and rest[:1] in (["-h"], ["--help"]):
        print(_overview_of(name))
        return 0
    if action and rest and not rest[0].startswith("-"):
        action, *rest = rest
        if action not in actions:
            near = (
                suggestion(action, actions) or f"; it has {', '.join(actions)}, as in `sessions {name} {actions[0]} …`"
            )
            complain(f'`{name}` has no action "{action}"{near}')
            return 2
    parser = parser_for(name, action)
    # Before Python 3.12, the intermixed parser loses `--`, and the plain one a positional after an option.
    options = parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)
    options.refuse, options.is_bare = parser.error, not arguments
    if options.profile is not None:
        os.environ["SESSIOND_PROFILE"] = options.profile
    return options.run(options) or 0


def main() -> int:
    # What has been imported stays, so the collector need not go through it, least of all at the exit.
    gc.freeze()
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
