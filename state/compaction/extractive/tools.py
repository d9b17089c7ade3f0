"""What a tool call did, as far as its name and arguments tell, whichever agent made it."""

import re
from typing import Literal, NamedTuple

from ....protocol.jsontext import is_array, is_object
from ....protocol.slices import slices_at_breaks
from ...log.messages import Message, ToolCall, strings_in, text_of
from ...sessions.titles import one_line, shorten

_CHANGES = re.compile(
    r"edit|write|creat|patch|replace|insert|append|delete|remove|rename|move|save|update", re.IGNORECASE
)
_READS = re.compile(r"read|view|open|cat\b|get_?file", re.IGNORECASE)
_PATH_ARGUMENT = re.compile(r"(?:(?:file|notebook|absolute|target)_?)?(?:path|file)(?:_?name)?", re.IGNORECASE)
_PATCHED = re.compile(r"(?m)^(?:\*\*\* (?:Update|Add|Delete) File: |\+\+\+ b/)(.+)$")
# These only look, so they are no step of the work, and when one finds nothing that is no error.
_LOOKS = re.compile(r"(?:ls|cat|head|tail|grep|rg|find|wc|pwd|echo|which|tree|sed -n|git (?:diff|log|show|status))\b")
_CHANGE_OF_FOLDER = re.compile(r"^\s*cd \S+\s*(?:&&|;)\s*")
_RUNNER = re.compile(r"^(?:(?:\w+=\S*|sudo|env|time|timeout \S+|npx|uvx|\S+ (?:run|exec)|\S*python[\d.]* -m) )+")
_EXIT_STATUS = re.compile(r"(?i)(?:exit(?:ed with)? (?:code|status):?) *[1-9]")
_COMPLAINT = re.compile(r"(?im)^.*(?:error|fail|exception|fatal|panic|denied|not found|cannot|undefined).*$")


class Action(NamedTuple):
    """One thing that a tool call did."""

    kind: Literal["change", "read", "command", "look"]
    # A path or a command line.
    target: str


def actions(call: ToolCall) -> list[Action]:
    arguments = call["arguments"] if is_object(call["arguments"]) else {}
    command = arguments.get("command", arguments.get("cmd"))
    if is_array(command):
        command = " ".join(map(str, command))
    paths = [value for name, value in arguments.items() if isinstance(value, str) and _PATH_ARGUMENT.fullmatch(name)]
    if paths and len(paths[0]) < 500:
        # An editor tool may take what to do as its `command`.
        verb = command if isinstance(command, str) and command.isidentifier() else call["name"]
        if _CHANGES.search(verb) or _READS.search(verb):
            return [Action("change" if _CHANGES.search(verb) else "read", one_line(paths[0]))]
    if "patch" in f"{call['name']} {str(command)[:40]}":
        parts = (part for text in strings_in(call["arguments"]) for part in slices_at_breaks(text))
        return [Action("change", path.strip()) for part in parts for path in _PATCHED.findall(part)]
    if isinstance(command, str) and command.strip():
        line = shorten(one_line(_CHANGE_OF_FOLDER.sub("", command[:2000])), 110)
        return [Action("look" if _LOOKS.match(line) else "command", line)]
    return [Action("look", call["name"])]


def subject(action: Action) -> str:
    """What must succeed later for a failure to be over: the same file, or the same program and subcommand."""
    if action.kind != "command":
        return action.target
    words = _RUNNER.sub("", action.target).split()[:2]
    return " ".join(words[:1] + [word for word in words[1:] if re.fullmatch(r"[A-Za-z][\w./:-]*", word)])


def failure(result: Message) -> str | None:
    """The line that says best what went wrong, if anything did."""
    text = text_of(result)
    ends = text if len(text) < 6000 else f"{text[:3000]}\n{text[-3000:]}"
    if not result.get("is_error", bool(_EXIT_STATUS.search(text[:100] + text[-100:]))):
        return None
    complaints = _COMPLAINT.findall(ends)
    # A traceback ends with its cause, where a compiler begins with it.
    line = complaints[-1 if "Traceback" in ends else 0] if complaints else ends
    return shorten(one_line(line[:1000]), 160) or "no output"
