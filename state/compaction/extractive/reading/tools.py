"""What a tool call did, as far as its name and arguments tell, whichever agent made it."""

import re
from typing import Literal, NamedTuple

from .....protocol.jsontext import is_array, is_object
from .....protocol.slices import slices_at_breaks
from ....log.messages import Message, ToolCall, strings_in, text_of
from ....sessions.titles import one_line, shorten

_CHANGES = re.compile(
    r"edit|write|creat|patch|replace|insert|append|delete|remove|rename|move|save|update", re.IGNORECASE
)
_READS = re.compile(r"read|view|open|cat\b|get_?file", re.IGNORECASE)
_PATH_ARGUMENT = re.compile(r"(?:(?:file|notebook|absolute|target)_?)?(?:path|file)(?:_?name)?", re.IGNORECASE)
_PATCHED = re.compile(r"(?m)^(?:\*\*\* (?:(?:Update|Add|Delete) File|Move to): |\+\+\+ b/)(.+)$")
_APPLIES_A_PATCH = re.compile(r"(?:\S*sh -l?c )?(?:cd \S+ && )?(?:apply_?patch|patch)\b")
# These only look, so they are no step of the work, and when one finds nothing that is no error.
_LOOKS = re.compile(
    r"(?:ls|cat|head|tail|grep|rg|find|wc|pwd|echo|which|tree|sed -n|jq"
    r"|git (?:diff|log|show|status|blame|grep|ls-\w+|cat-file|rev-\w+"
    r"|branch(?= *$| -(?:[arv]|-contains|-show|-list))))\b"
)
_CHANGE_OF_FOLDER = re.compile(r"^\s*cd \S+\s*(?:&&|;)\s*")
_RUNNER = re.compile(r"^(?:(?:\w+=\S*|sudo|env|time|timeout \S+|npx|uvx|\S+ (?:run|exec)|\S*python[\d.]* -m) )+")
_EXIT_STATUS = re.compile(r"(?i)(?:exit(?:ed with)? (?:code|status):?) *[1-9]")
_COMPLAINT = re.compile(r"(?i)error|fail|exception|fatal|panic|denied|not found|cannot|undefined")
# A complaint that names a test, a place in a file or a kind of exception says more than "task failed".
_SPECIFIC = re.compile(r"(?:FAIL(?:ED)?|✗|×|●):? +\S*[a-z]|\.\w+[:(]\d+|\w+(?:Error|Exception)\b|panic:|fatal:")
_EXPECTATION = re.compile(r"(?i)\b(?:want|expected|assert)\b")
_OUTPUT_PIPE = re.compile(r"2>&1 ?\| ?(?:head|tail|tee|grep)\b|\| ?(?:head|tail)\b")
# How test runners and compilers begin a line only when they fail.
_SURE_FAILURE = re.compile(
    r"(?m)^(?:(?:--- )?FAIL(?:ED)?\b|error(?:\[\w+\])?: |\S{1,300}(?:\.go:\d+:\d+: |\d\)?: error\b))"
)
_COMPLAINTS_SHOWN = 2
_COMMITS = re.compile(r"\bgit\b[^\n|;&]*\b(?:commit|cherry-pick|revert)\b")
# What git prints for a new commit.
_COMMIT_LINE = re.compile(r"(?m)^\[(?P<branch>[^\]\n]+?) (?:\([^)]*\) )?(?P<hash>[0-9a-f]{7,40})\] (?P<subject>.+)$")
_READ_OF_AN_END = 10_000


class Action(NamedTuple):
    """One thing that a tool call did."""

    kind: Literal["change", "read", "command", "commit", "look"]
    # A path or a command line.
    target: str


def actions(call: ToolCall) -> list[Action]:
    command = _command_of(call)
    on_files = _actions_on_files(call, command)
    if on_files is not None:
        return [action._replace(target=one_line(action.target)) for action in on_files]
    if isinstance(command, str) and command.strip():
        line = shorten(one_line(_CHANGE_OF_FOLDER.sub("", command[:2000])), 110)
        # One in a repository that the same command makes is only an experiment.
        if _COMMITS.search(command[:2000]) and "git init" not in command[:2000]:
            return [Action("commit", line)]
        return [Action("look" if all(map(_LOOKS.match, line.split(" && "))) else "command", line)]
    return [Action("look", call["name"])]


def changed_files(call: ToolCall) -> list[str]:
    """The paths that a call of an editing tool names."""
    return [path for kind, path in _actions_on_files(call, _command_of(call)) or () if kind == "change"]


def _command_of(call: ToolCall) -> object:
    arguments = call["arguments"] if is_object(call["arguments"]) else {}
    command = arguments.get("command", arguments.get("cmd"))
    return " ".join(map(str, command)) if is_array(command) else command


def _actions_on_files(call: ToolCall, command: object) -> list[Action] | None:
    """None if it is no call of a tool for files."""
    arguments = call["arguments"] if is_object(call["arguments"]) else {}
    paths = [value for name, value in arguments.items() if isinstance(value, str) and _PATH_ARGUMENT.fullmatch(name)]
    if paths and len(paths[0]) < 500:
        # An editor tool may take what to do as its `command`.
        verb = command if isinstance(command, str) and command.isidentifier() else call["name"]
        if _CHANGES.search(verb) or _READS.search(verb):
            return [Action("change" if _CHANGES.search(verb) else "read", paths[0])]
    if "patch" in call["name"] or (isinstance(command, str) and _APPLIES_A_PATCH.match(command)):
        parts = (part for text in strings_in(call["arguments"]) for part in slices_at_breaks(text))
        return [Action("change", path.strip()) for part in parts for path in _PATCHED.findall(part)]
    return None


def subjects(action: Action) -> set[str]:
    """What a later success must share with a failure to end it: the file, or a program with its subcommand."""
    if action.kind == "commit":
        return {"git commit"}
    if action.kind != "command":
        return {action.target}
    commands = (command.strip() for command in re.split(r"&&|;", action.target))
    return {_program(command) for command in commands if command and not _LOOKS.match(command)}


def _program(command: str) -> str:
    words = _RUNNER.sub("", command).split()[:2]
    return " ".join(words[:1] + [word for word in words[1:] if re.fullmatch(r"[A-Za-z][\w./:-]*", word)])


def has_failed(done: list[Action], result: Message) -> bool:
    """Whether a call failed. A pipe, as in `make | head`, hides a command's status, so then its output tells."""
    is_piped = any(action.kind == "command" and _OUTPUT_PIPE.search(action.target) for action in done)
    if is_piped and _SURE_FAILURE.search(ends_of(result)):
        return True
    if "is_error" in result:
        return result["is_error"]
    text = text_of(result)
    return bool(_EXIT_STATUS.search(text[:100] + text[-100:]))


def complaint(result: Message) -> str:
    """The lines of a failed call's result that say best what went wrong."""
    ends = ends_of(result)
    lines = [one_line(line[:1000]) for line in ends.splitlines()]
    complaints = [line for line in lines if _COMPLAINT.search(line) or _SURE_FAILURE.match(line)]
    specific = [line for line in complaints if _SPECIFIC.search(line)]
    if len(specific) < _COMPLAINTS_SHOWN and "Traceback" not in ends:
        specific[:0] = [line for line in lines if _EXPECTATION.search(line)][-1:]
    if "Traceback" in ends:
        # A traceback ends with its cause, where a compiler begins with it.
        best = (specific or complaints)[-1:]
    else:
        best = list(dict.fromkeys(specific))[:_COMPLAINTS_SHOWN] or complaints[:1]
    return " … ".join(shorten(line, 160) for line in best or [one_line(ends[:1000])]) or "no output"


def commits(result: Message) -> list[str]:
    """The commits that a command made, each as its hash, its branch and its subject."""
    found = _COMMIT_LINE.finditer(ends_of(result))
    return [shorten(one_line(f"{one['hash']} on {one['branch']}: {one['subject']}"), 160) for one in found]


def ends_of(result: Message) -> str:
    """A result's text, without the middle of a long one."""
    text = text_of(result)
    if len(text) <= 2 * _READ_OF_AN_END:
        return text
    return f"{text[:_READ_OF_AN_END]}\n{text[-_READ_OF_AN_END:]}"
