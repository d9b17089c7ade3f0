"""The files that a shell's command changes, for the few programs that agents change files with."""

import posixpath
import re
from collections.abc import Iterator

from .git import as_git_command
from .shell import Command

# Any script that `changed_by` finds something in has this.
MAY_CHANGE = re.compile(r"(?<![2-9&=-])>(?!&| ?/dev/)|\b(?:tee|sed +(?:-\S+ +)*-\S*i|perl +-|rm|mv|cp|touch)")

_RECURSIVE = re.compile(r"-\w*[rRa]\w*|--recursive|--archive")
_IN_PLACE = re.compile(r"-[Enrswlp0-9]*i.*|--in-place.*", re.DOTALL)
_BEFORE_A_SCRIPT = re.compile(r"-[A-Za-z]*e|-f|--expression|--file")


def changed_by(command: Command) -> Iterator[str]:
    """The paths that it writes, moves or removes, from where its script began."""
    outputs = [command.path_of(word) for word in command.outputs if not word.startswith("/dev/")]
    git_command = as_git_command(command)
    if git_command and git_command.program in ("mv", "rm"):
        command = git_command
    operands = [command.path_of(word) for word in _changed_operands(command)]
    return filter(None, [*outputs, *operands])


def _changed_operands(command: Command) -> list[str]:
    options = [word for word in command.arguments if word.startswith("-")]
    operands = [word for word in command.arguments if not word.startswith("-")]
    match command.program:
        case "tee" | "touch":
            return operands
        case "sed" | "perl" if any(map(_IN_PLACE.fullmatch, options)):
            return _edited_in_place(command.arguments)
        # What is done to a whole folder names no file.
        case "rm" | "cp" if any(map(_RECURSIVE.fullmatch, options)) or "--cached" in options:
            return []
        case "rm":
            return operands
        case "cp":
            return _destinations(operands)
        case "mv":
            return operands[:-1] + _destinations(operands)
        case _:
            return []


def _edited_in_place(arguments: list[str]) -> list[str]:
    """Those that are no option and no script. The script is the first of them, unless an option has named it."""
    operands: list[str] = []
    has_named_script = False
    words = iter(arguments)
    for word in words:
        if _BEFORE_A_SCRIPT.fullmatch(word):
            has_named_script = True
            next(words, None)
        elif word and not word.startswith("-"):
            operands.append(word)
    return operands if has_named_script else operands[1:]


def _destinations(operands: list[str]) -> list[str]:
    if len(operands) < 2:
        return []
    *sources, target = operands
    is_folder = len(sources) > 1 or posixpath.basename(target) in ("", ".", "..")
    return [posixpath.join(target, posixpath.basename(source)) for source in sources] if is_folder else [target]
