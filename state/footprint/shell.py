"""Taking a shell's command line apart, as far as that can be done without running it."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_SCRIPT = 1_000_000
# Of what is left without the here-documents.
_MOST_READ = 10_000

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-? ?['\"\\]?([A-Za-z_]\w*)")
# `shlex` would not say whether a `>` stood in quotes, and is too slow for every command of a year.
_TOKEN = re.compile(
    r"""
    (?P<comment>\#[^\n]*)
    | (?P<arithmetic>\(\([^()\n]*\)\)|\[\[[^]\n]*\]\])
    | (?P<from_file>\d?<{1,3}-?|\d?>&)
    | (?P<to_file>[\d&]?>[>|]?)
    | (?P<end>[;&|()\n])
    | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[^\s'"\\;&|()<>])++)
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*+)"|\\(.)""", re.DOTALL)
_ESCAPED_IN_DOUBLE_QUOTES = re.compile(r'\\([$`"\\])')
# What can stand before a program's name.
_PREFIX = re.compile(r"\w+=.*|sudo|env|time|command|if|then|else|do|!|\{", re.DOTALL)
_EXPANSION = re.compile(r"[$`*?{]|^~")


class Command(NamedTuple):
    """One program with its arguments."""

    program: str
    arguments: list[str]
    # The files that its output goes to.
    outputs: list[str]
    # Where `cd` has led before it, from the folder that the script began in. None if only running it would tell.
    folder: str | None

    def path_of(self, word: str) -> str | None:
        """The path that one of its words names, from where the script began. None if only running it would tell."""
        if not word or _EXPANSION.search(word):
            return None
        if posixpath.isabs(word):
            return word
        return None if self.folder is None else posixpath.join(self.folder, word)


class Script(NamedTuple):
    """The commands of a command line, and the first line of each of its here-documents."""

    commands: list[Command]
    first_lines: list[str]


def parse(text: str, folder: str = "") -> Script:
    code, first_lines = _without_here_documents(text)
    return Script(list(_commands_in(code[:_MOST_READ].replace("\\\n", " "), folder)), first_lines)


def _without_here_documents(text: str) -> tuple[str, list[str]]:
    code: list[str] = []
    first_lines: list[str] = []
    lines = iter(text.split("\n"))
    for line in lines:
        code.append(line)
        if start := _HERE_DOCUMENT.search(line):
            first_line = ""
            for quoted in lines:
                if quoted.strip() == start[1]:
                    break
                first_line = first_line or quoted.strip()
            first_lines.append(first_line)
    return "\n".join(code), first_lines


def _commands_in(code: str, first_folder: str) -> Iterator[Command]:
    # The last is that of the innermost subshell.
    folders: list[str | None] = [first_folder]
    words: list[str] = []
    outputs: list[str] = []
    previous_kind = None
    for token in _TOKEN.finditer(code + "\n"):
        kind = token.lastgroup
        if kind == "word" and previous_kind == "to_file":
            outputs.append(_unquoted(token[0]))
        elif kind == "word" and previous_kind != "from_file":
            if words or not _PREFIX.fullmatch(token[0]):
                words.append(_unquoted(token[0]))
        elif kind == "end":
            command = Command(posixpath.basename(words[0]) if words else "", words[1:], outputs, folders[-1])
            if command.program in ("cd", "pushd", "popd"):
                folders[-1] = _folder_after(command)
            elif words or outputs:
                yield command
            if token[0] == "(":
                folders.append(folders[-1])
            elif token[0] == ")" and len(folders) > 1:
                folders.pop()
            words, outputs = [], []
        previous_kind = kind


def _folder_after(change: Command) -> str | None:
    is_named = change.arguments and change.arguments[-1] != "-"
    return change.path_of(change.arguments[-1]) if is_named else None


def _unquoted(word: str) -> str:
    return _QUOTED.sub(_inside, word)


def _inside(quoted: re.Match[str]) -> str:
    single, double, escaped = quoted.groups("")
    return single + _ESCAPED_IN_DOUBLE_QUOTES.sub(r"\1", double) + escaped
