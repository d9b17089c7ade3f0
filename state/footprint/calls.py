"""Reading a footprint from a log: what each tool call tries to do, and what its result says came of it."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import PATH_CHARACTERS
from ..compaction.extractive.reading import tool_speech, tools
from ..log.messages import Message, ToolCall, is_message
from . import git, shell, shell_files

# These give the output of a command that an earlier call has started.
_WAITING_TOOLS = ("write_stdin", "TaskOutput", "BashOutput", "read_bash")
_SHELLS = ("bash", "sh", "zsh")
_MOST_FILES_OF_A_CALL = 1000


class Attempt(NamedTuple):
    """A tool call that bears on the footprint. Its paths may be relative to the session's folder."""

    call_id: str
    edited_files: tuple[str, ...] = ()
    # Those that a shell's command changes. It can do so and then fail.
    shell_files: tuple[str, ...] = ()
    commits: tuple[git.Intent, ...] = ()
    shows_head: bool = False


class Outcome(NamedTuple):
    """What the result of a tool call says."""

    call_id: str
    seq: int
    has_failed: bool
    was_refused: bool
    new_commits: list[git.Commit]
    shown_commits: list[git.Commit]
    bare_hash: str | None


class Reading(NamedTuple):
    """All that some lines of a log say of its footprint. A result can come in later lines than its call."""

    steps: list[Attempt | Outcome]
    # Those that its agent has named. None if no line says where the session works.
    branches: list[str] | None


def read(lines: Iterable[Object]) -> Reading:
    steps: list[Attempt | Outcome] = []
    branches: list[str] | None = None
    # By the ids of the calls among these lines.
    attempts: dict[str, Attempt | None] = {}
    for line in lines:
        if line.get("type") == "source":
            branches = [*(branches or ()), *line.get("branches", ())]
        message = line["message"] if line.get("type") == "amend" else line
        if not is_message(message):
            continue
        for call in message.get("tool_calls", ()):
            attempt = attempts[call["id"]] = attempt_of(call)
            if attempt:
                steps.append(attempt)
        if (call_id := message.get("tool_call_id")) is not None:
            # A call in earlier lines may be any.
            attempt = attempts.get(call_id, Attempt(call_id))
            if attempt:
                steps.append(_outcome_of(message, attempt, line["seq"]))
    return Reading(steps, branches)


def attempt_of(call: ToolCall) -> Attempt | None:
    if call["name"] in _WAITING_TOOLS:
        return Attempt(call["id"])
    if edited_files := _usable(tools.changed_files(call)):
        return Attempt(call["id"], edited_files)
    text, folder = _script_of(call)
    if not (shell_files.MAY_CHANGE.search(text) or ("git" in text and git.MAY_BEAR_ON_COMMITS.search(text))):
        return None
    script = shell.parse(text, folder)
    files = _usable(path for command in script.commands for path in shell_files.changed_by(command))
    commits = tuple(git.intents_of(script))
    if not (files or commits or git.shows_commits(script)):
        return None
    return Attempt(call["id"], (), files, commits, git.shows_head(script))


def _script_of(call: ToolCall) -> tuple[str, str]:
    """The command line that a call runs, or nothing, and the folder that it names for that."""
    arguments = call["arguments"] if is_object(call["arguments"]) else {}
    command = arguments.get("command", arguments.get("cmd"))
    if is_array(command):
        words = [str(word) for word in command]
        is_for_a_shell = len(words) == 3 and words[0].rpartition("/")[2] in _SHELLS
        command = words[2] if is_for_a_shell else shlex.join(words)
    folder = arguments.get("workdir") or arguments.get("dir_path") or arguments.get("cwd")
    return command[: shell.LONGEST_SCRIPT] if isinstance(command, str) else "", folder if isinstance(
        folder, str
    ) else ""


def _usable(paths: Iterable[str]) -> tuple[str, ...]:
    usable = dict.fromkeys(path for path in paths if 0 < len(path) <= PATH_CHARACTERS)
    return tuple(usable)[:_MOST_FILES_OF_A_CALL]


def _outcome_of(result: Message, attempt: Attempt, seq: int) -> Outcome:
    output = "" if attempt.edited_files else tools.ends_of(result)
    return Outcome(
        attempt.call_id,
        seq,
        has_failed=tools.has_failed([], result),
        was_refused=tool_speech.refusal("", result) is not None,
        new_commits=git.new_commits(output),
        shown_commits=git.shown_commits(output),
        bare_hash=git.last_bare_hash(output),
    )
