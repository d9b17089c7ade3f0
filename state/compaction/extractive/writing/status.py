"""The end of a summary: the to-do list, what tools changed, what failed, and what comes next."""

import posixpath
from itertools import chain

from ....sessions.titles import QUESTION_MARKS
from ..passages import Passage
from ..reading.notes import Edits, Notes, Outcome
from .room import Room

# A failure that the agent has worked on past for this many messages is taken as dealt with.
_FAILURE_LIFE = 30
_MOST_EDITED, _MOST_DEFINITIONS = 8, 4
_MOST_COMMITS = 6
_STATUS_WORDS = {"completed": "done", "in_progress": "begun", "pending": "to do"}
_MOST_FILES = 25
# Where fewer files than this fit with their folders, only the names of the last are given.
_FEWEST_WITH_FOLDERS = 6
_MOST_NAMES = 2


def next_step(notes: Notes, request: Passage | None) -> str:
    """A sentence or two on whose turn it is."""
    said = [passage for passage in notes.passages if passage.kind != "summary"]
    if not said:
        return ""
    last = said[-1]
    if notes.is_answered:
        asks = last.text.rstrip("* \n").endswith(QUESTION_MARKS)
        if asks:
            return f"Next: the user's answer to the question in [{last.seq}]."
        return "Next: the user's turn. The agent has replied."
    if last.seq == notes.latest_seq and last.kind == "prompt":
        return f"Next: reply to [{last.seq}], which has no answer yet."
    if last.seq == notes.latest_seq and last.kind == "correction":
        return f"Next: go on as the user said in [{last.seq}]."
    asked_at = [passage.seq for passage in notes.passages if passage.opens_turn]
    unfinished = f"Next: finish the work on [{asked_at[-1]}]" if asked_at else "Next: finish the work in hand"
    open_todos = [todo for todo in notes.todo_list.todos.values() if todo.is_open]
    if open_todos and notes.todo_list.seq > (request.seq if request else 0):
        begun = [todo for todo in open_todos if todo.status == "in_progress"]
        return f"{unfinished}, at this step: {(begun or open_todos)[0].text}"
    return f"{unfinished}, which is under way."


def todo_lines(notes: Notes, request: Passage | None, room: Room, share: float) -> list[str]:
    """The agent's list in its order, with the open entries first in line for room. An old, finished one is left out."""
    todos = list(notes.todo_list.todos.values())
    is_current = notes.todo_list.seq > (request.seq if request else 0) and not notes.is_answered
    if not (is_current or any(todo.is_open for todo in todos)):
        return []
    heading = f"To-do list, as of [{notes.todo_list.seq}]:"
    lines = [f"- ({_STATUS_WORDS.get(todo.status, todo.status)}) {todo.text}" for todo in todos]
    open_first = sorted(range(len(todos)), key=lambda number: not todos[number].is_open)
    taken = room.fitting(heading, (lines[number] for number in open_first), share)
    return [heading, *(line for line in lines if line in taken)] if taken else []


def step_lines(notes: Notes, request: Passage | None, room: Room, share: float) -> list[str]:
    """The failures that still stand and, if that is the very last thing, a command that succeeded."""
    since = request.seq if request else 0
    last_change = max(notes.changed.values(), default=0)
    standing = [failure for failure in notes.failures if failure.seq > since and _still_matters(failure, notes)]
    # By worth: each line, with its seq.
    lines = {_failure_line(failure, last_change): failure.seq for failure in reversed(standing)}
    command = notes.last_command
    if command and not command.error and command.seq == notes.latest_seq and not command.action.target.endswith("…"):
        lines[f"- [{command.seq}] Ran `{command.action.target}`"] = command.seq
    heading = "Last steps:"
    taken = room.fitting(heading, lines, share)
    return [heading, *sorted(taken, key=lines.__getitem__)] if taken else []


def _still_matters(failure: Outcome, notes: Notes) -> bool:
    """Whether it is recent, or is of the last command in a turn that may still be busy mending it."""
    is_being_mended = failure == notes.last_command and not notes.is_answered
    return is_being_mended or notes.position - failure.position < _FAILURE_LIFE


def _failure_line(failure: Outcome, last_change: int) -> str:
    action = failure.action
    deed = f"Changing {posixpath.basename(action.target)}" if action.kind == "change" else f"`{action.target}`"
    is_outdated = action.kind != "change" and last_change > failure.seq
    when = ", before the last change" if is_outdated else ""
    return f"- [{failure.seq}] {deed} failed{when}: {failure.error}"


def edit_lines(notes: Notes, room: Room, share: float) -> list[str]:
    """What the edits since the agent's last report added and took out, since nothing else tells of them."""
    latest_first = list(reversed(notes.unreported.items()))[:_MOST_EDITED]
    heading = "Edited, and not yet reported:"
    taken = room.fitting(heading, (_edit_line(path, edits) for path, edits in latest_first), share)
    return [heading, *reversed(taken)] if taken else []


def _edit_line(path: str, edits: Edits) -> str:
    deeds: list[str] = []
    for verb, wanted in (("added", True), ("removed", False)):
        names = [name for name, is_added in edits.definitions.items() if is_added == wanted]
        if names:
            deeds.append(f"{verb} {_some_of(names[:_MOST_DEFINITIONS], len(names))}")
    return f"- [{edits.seq}] {posixpath.basename(path)}: {'; '.join(deeds)}"


def _some_of(names: list[str], total: int) -> str:
    others = f" and {total - len(names)} more" if total > len(names) else ""
    return ", ".join(names) + others


def commit_lines(notes: Notes, room: Room, share: float) -> list[str]:
    heading = "Commits:"
    latest_first = [f"- [{seq}] {commit}" for seq, commit in reversed(notes.commits[-_MOST_COMMITS:])]
    taken = room.fitting(heading, latest_first, share)
    return [heading, *reversed(taken)] if taken else []


def file_lines(notes: Notes, room: Room, share: float, request: Passage | None = None) -> list[str]:
    """The files that were changed last, as many as fit. Those of a request that is under way are marked."""
    latest_first = list(reversed(notes.changed))
    is_under_way = request is not None and not notes.is_answered
    starred = {path for path, seq in notes.changed.items() if request and is_under_way and seq > request.seq}
    floor = room.floor(share)
    total = len(latest_first)
    fewest = max(1, min(total, _FEWEST_WITH_FOLDERS))
    counts = range(min(total, _MOST_FILES), fewest - 1, -1)
    with_folders = (_files(latest_first[:count], total, starred) for count in counts)
    names_only = ([_names(latest_first[:count], total)] for count in range(min(total, _MOST_NAMES), 0, -1))
    for lines in chain(with_folders, names_only):
        if room.spend("\n\n" + "\n".join(lines), floor):
            return lines
    return []


def _names(paths: list[str], total: int) -> str:
    return f"Files changed: {_some_of([posixpath.basename(path) for path in paths], total)}"


def _files(paths: list[str], total: int, starred: set[str]) -> list[str]:
    """A heading that names the folder which they all share, and a line for each folder in that."""
    root = posixpath.commonprefix([path.rpartition("/")[0] + "/" for path in paths]).rpartition("/")[0]
    has_both_kinds = bool(starred) and not starred.issuperset(paths)
    names_by_folder: dict[str, list[str]] = {}
    for path in paths:
        folder, slash, name = path.removeprefix(f"{root}/" if root else "").rpartition("/")
        star = "*" if has_both_kinds and path in starred else ""
        names_by_folder.setdefault(folder + slash, []).append(name + star)

    heading = "Files changed"
    if starred:
        heading += " (* for this request)" if has_both_kinds else " for this request"
    if root:
        heading += f", in {root}"
    lines = [f"{heading}:"]
    for folder, names in names_by_folder.items():
        separator = ": " if folder and len(names) > 1 else ""
        lines.append(f"- {folder}{separator}{', '.join(names)}")
    if total > len(paths):
        lines.append(f"- and {total - len(paths)} more")
    return lines
