"""The `sessions` command. Only the module of the command that is asked for is imported."""

from __future__ import annotations

import argparse
import gc
import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn, cast

from ...protocol import VERSION
from ...protocol.errors import SessiondError
from ...protocol.escapes import escape_controls
from ..transport.address import refuse_if_remote
from ..transport.timeouts import TIMEOUT_VARIABLE, Timeout
from . import usage
from .arguments import timeout
from .command_table import COMMANDS, Command, Group
from .output import PAGER_VARIABLE, print_error

_EXIT_FAILED = 1
_EXIT_USAGE = 2
_EXIT_INTERRUPTED = 130
_HELP_FLAGS = ("-h", "--help")
# The options that every command has, also before its name, and the variables that they set.
_COMMON_OPTIONS = {"--profile": "SESSIOND_PROFILE", "--timeout": TIMEOUT_VARIABLE}
_NO_PAGER = "--no-pager"


def _terminal_width() -> int:
    columns = os.environ.get("COLUMNS", "")
    if columns.isdecimal():
        return int(columns) or 80
    if os.isatty(1):
        return os.get_terminal_size(1).columns or 80
    return 80


class _Formatter(argparse.HelpFormatter):
    """A help formatter that finds the terminal's width itself.

    argparse makes one for each argument, and would import `shutil` for it: a twentieth of a command's time.
    """

    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=_terminal_width() - 2)


class _Parser(argparse.ArgumentParser):
    """A parser whose errors cannot act on a terminal. They quote arguments, which may be the names of files."""

    def error(self, message: str) -> NoReturn:
        super().error(escape_controls(message))


def make_parser(name: str, command: Command) -> argparse.ArgumentParser:
    """Make a command's parser. `name` is as it is typed, such as `list` or `memory forget`."""
    parser = _Parser(
        prog=f"sessions {name}", description=f"{command.summary}.", formatter_class=_Formatter, allow_abbrev=False
    )
    command.configure(parser)
    parser.set_defaults(is_local=command.local, is_paged=command.paged)
    parser.add_argument("--profile", help=argparse.SUPPRESS)
    parser.add_argument("--timeout", type=timeout, help=argparse.SUPPRESS)
    parser.add_argument(_NO_PAGER, action="store_true", help=argparse.SUPPRESS)
    return parser


def _complete() -> None:
    """Answer a shell's Tab, and exit. Only this needs a parser of all the commands."""
    import argcomplete

    parser = argparse.ArgumentParser(prog="sessions")
    for option in _COMMON_OPTIONS:
        parser.add_argument(option)
    parser.add_argument(_NO_PAGER, action="store_true")
    command_parsers = parser.add_subparsers()
    for name, command in COMMANDS.items():
        command_parser = command_parsers.add_parser(name, help=command.summary)
        if isinstance(command, Group):
            action_parsers = command_parser.add_subparsers()
            for action_name, action in command.actions.items():
                action.configure(action_parsers.add_parser(action_name, help=action.summary))
        else:
            command.configure(command_parser)
    argcomplete.autocomplete(parser, always_complete_options=False)  # pyright: ignore[reportUnknownMemberType]


def _take_common_options(arguments: list[str]) -> list[str]:
    """Put a leading `--profile`, `--timeout` and `--no-pager` into the environment, and return the other arguments."""
    match arguments:
        case [option, *rest] if option == _NO_PAGER:
            os.environ[PAGER_VARIABLE] = ""
            return _take_common_options(rest)
        case [option, value, *rest] if option in _COMMON_OPTIONS:
            pass
        case [first, *rest] if "=" in first and first.partition("=")[0] in _COMMON_OPTIONS:
            option, _, value = first.partition("=")
        case _:
            return arguments
    if option == "--timeout":
        parser = argparse.ArgumentParser(prog="sessions", usage=argparse.SUPPRESS, formatter_class=_Formatter)
        parser.add_argument(option, type=timeout)
        parser.parse_args([f"{option}={value}"])
    else:
        refuse_if_remote(option)
    os.environ[_COMMON_OPTIONS[option]] = value
    return _take_common_options(rest)


def _dispatch(arguments: list[str]) -> int:
    """Run what the arguments ask for, and return the exit status. With no command, that is `list`."""
    is_bare = not arguments
    name, *rest = arguments or ["list"]
    if name == "help" and rest not in ([], ["all"]):
        name, *rest = [*rest, "--help"]
    if name == "--version":
        print(f"sessions {VERSION}")
        return 0
    if name == "help" or name in _HELP_FLAGS:
        with _pager_if(rest == ["all"]):
            print(usage.full_overview() if rest == ["all"] else usage.short_overview())
        return 0
    if name.startswith("-"):
        name = "list"
        rest = arguments
    command = COMMANDS.get(name)
    if command is None:
        print_error(usage.unknown_command_message(name))
        return _EXIT_USAGE
    if isinstance(command, Group):
        return _dispatch_action(name, command, rest)
    return _run(make_parser(name, command), rest, is_bare)


def _dispatch_action(name: str, group: Group, arguments: list[str]) -> int:
    """Run the group's action that the first argument names, or else its default."""
    if arguments and arguments[0] in _HELP_FLAGS:
        print(usage.group_overview(name, group))
        return 0
    action = group.default_action
    if arguments and not arguments[0].startswith("-"):
        action, *arguments = arguments
    if action not in group.actions:
        print_error(usage.unknown_action_message(name, group, action))
        return _EXIT_USAGE
    return _run(make_parser(f"{name} {action}", group.actions[action]), arguments)


def _run(parser: argparse.ArgumentParser, arguments: list[str], is_bare: bool = False) -> int:
    """Parse a command's arguments and call its handler. `is_bare` means that `sessions` was typed alone."""
    # Before Python 3.12, the intermixed parser loses `--`, and the plain one a positional after an option.
    options = parser.parse_args(arguments) if "--" in arguments else parser.parse_intermixed_args(arguments)
    options.usage_error = parser.error
    options.is_bare = is_bare
    if options.is_local:
        refuse_if_remote(f"`{parser.prog}`")
    if options.profile is not None:
        refuse_if_remote("--profile")
        os.environ["SESSIOND_PROFILE"] = options.profile
    if options.timeout is not None:
        os.environ[TIMEOUT_VARIABLE] = options.timeout
    if sys.stderr and sys.stderr.isatty():
        from .rebuild_notes import RebuildNotes

        Timeout.on_rebuild = RebuildNotes().show
    with _pager_if(options.is_paged and not options.no_pager):
        return options.handler(options) or 0
    # The reader has quit the pager.
    return 0


def _pager_if(is_wanted: bool) -> AbstractContextManager[None, bool | None]:
    """Make the context in which output is paged. A pipe does not need the pager's module."""
    if not (is_wanted and sys.stdout.isatty()):
        return nullcontext()
    from .pager import paged

    return paged()


def _untranslated(text: str) -> str:
    return text


def main() -> int:
    # What has been imported stays, so the collector need not go through it, least of all at the exit.
    gc.freeze()
    # argparse passes its texts through gettext, which imports `locale` to look for translations. There are none.
    argparse._ = _untranslated  # pyright: ignore[reportAttributeAccessIssue]
    if "_ARGCOMPLETE" in os.environ:
        _complete()
    # What goes to a file or a pipe is UTF-8, as JSON must be, whatever the locale.
    encoding = None if sys.stdout.isatty() else "utf-8"
    cast("io.TextIOWrapper", sys.stdout).reconfigure(encoding=encoding, errors="replace")
    try:
        status = _dispatch(_take_common_options(sys.argv[1:]))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it needs. Python must not try to flush again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (SessiondError, OSError) as error:
        print_error(str(error))
        return _EXIT_FAILED
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return status
