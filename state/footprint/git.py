"""What git's commands and their output say of commits."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .shell import Command, Script

# Any script with a command that makes a commit or shows its hash has this.
MAY_BEAR_ON_COMMITS = re.compile(r"\b(?:commit|cherry-pick|revert|log|show|rev-parse)\b")

_COMMITTING = ("commit", "cherry-pick", "revert")
_SHOWING = ("log", "show", "rev-parse")
_OPTIONS_WITH_VALUES = ("-C", "-c", "--git-dir", "--work-tree")
_BEFORE_A_MESSAGE = re.compile(r"-[A-Za-z]*m|--message")
_QUIET = re.compile(r"-[asnS]*q[A-Za-z]*|--quiet")
_SUBJECT_CHARACTERS = 200
_MOST_SHOWN = 50

_HASH = r"(?P<hash>[0-9a-f]{7,64})"
_SUBJECT = r"(?P<subject>[^\r\n]*)"
# A tool may put a label before the first line of the output.
_LINE_START = r"(?m)^(?:Output: |Stdout: )?"
_NEW_COMMIT = re.compile(rf"{_LINE_START}\[(?P<branch>[^\]\n]{{1,300}}?) (?:\([^)\n]{{1,40}}\) )?{_HASH}\] {_SUBJECT}")
_ONE_LINE_LOG = re.compile(rf"{_LINE_START}[*| ]{{0,20}}{_HASH} (?:\(HEAD[^)\n]*\) )?{_SUBJECT}")
_FULL_LOG = re.compile(rf"{_LINE_START}commit {_HASH}\b.*\n(?:\w+: .*\n){{1,6}}\r?\n    {_SUBJECT}")
_BARE_HASH = re.compile(rf"{_LINE_START}{_HASH}\r?$")


class Commit(NamedTuple):
    """A commit, with as much of it as was said. The hash is as long as it was shown."""

    hash: str | None
    subject: str
    branch: str | None = None


class Intent(NamedTuple):
    """A command's try to make a commit."""

    subject: str
    # Whether git was told to say nothing if it succeeds.
    is_quiet: bool


def as_git_command(command: Command) -> Command | None:
    """A command of git's, with its subcommand in the place of the program."""
    if command.program != "git":
        return None
    words = iter(command.arguments)
    for word in words:
        if word == "-C":
            command = command._replace(folder=command.path_of(next(words, "")))
        elif word in _OPTIONS_WITH_VALUES:
            next(words, None)
        elif not word.startswith("-"):
            return command._replace(program=word, arguments=list(words))
    return None


def intents_of(script: Script) -> list[Intent]:
    """The commits that it tries to make. One in a repository that it makes somewhere else is only an experiment."""
    commands = list(_git_commands(script))
    if any(command.program == "init" and _is_elsewhere(command) for command in commands):
        return []
    committing = [each for each in commands if each.program in _COMMITTING and "--dry-run" not in each.arguments]
    return [
        Intent(_subject_of(command, script), is_quiet=any(map(_QUIET.fullmatch, command.arguments)))
        for command in committing
    ]


def shows_commits(script: Script) -> bool:
    return any(command.program in _SHOWING for command in _git_commands(script))


def shows_head(script: Script) -> bool:
    """Whether a hash that stands alone in its output is that of the commit which is checked out."""
    showing = [command for command in _git_commands(script) if command.program in _SHOWING]
    return bool(showing) and all(map(_is_about_head, showing))


def new_commits(output: str) -> list[Commit]:
    """The commits that git has announced."""
    return [
        Commit(found["hash"], _short(found["subject"]), None if " " in found["branch"] else found["branch"])
        for found in _NEW_COMMIT.finditer(output)
    ]


def shown_commits(output: str) -> list[Commit]:
    """The first of the commits that a log lists."""
    listed = [*_FULL_LOG.finditer(output), *_ONE_LINE_LOG.finditer(output)]
    return [Commit(found["hash"], _short(found["subject"])) for found in listed[:_MOST_SHOWN]]


def last_bare_hash(output: str) -> str | None:
    hashes = _BARE_HASH.findall(output)
    return hashes[-1] if hashes else None


def _git_commands(script: Script) -> Iterator[Command]:
    return filter(None, map(as_git_command, script.commands))


def _is_elsewhere(init: Command) -> bool:
    return init.folder is None or init.folder.startswith(("/tmp", "/private/", "/var/")) or _names_a_folder(init)


def _names_a_folder(init: Command) -> bool:
    return any(word.startswith(("/", "$")) for word in init.arguments)


def _is_about_head(command: Command) -> bool:
    revisions = {word for word in command.arguments if not word.startswith("-") and not word.isdecimal()}
    if command.program == "rev-parse":
        return revisions == {"HEAD"}
    is_of_one = command.program == "show" or bool({"-1", "-n1", "1"}.intersection(command.arguments))
    return is_of_one and revisions <= {"HEAD"}


def _subject_of(command: Command, script: Script) -> str:
    message = ""
    for option, value in zip(command.arguments, [*command.arguments[1:], ""], strict=False):
        if _BEFORE_A_MESSAGE.fullmatch(option) or option.startswith("--message="):
            message = option.partition("=")[2] or value
            break
    is_here_document = "<<" in message or "-" in command.arguments
    if is_here_document:
        message = script.first_lines[-1] if script.first_lines else ""
    return _short(message.strip().partition("\n")[0])


def _short(subject: str) -> str:
    return subject[:_SUBJECT_CHARACTERS].strip()
