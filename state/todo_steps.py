"""The steps by which an agent writes its todo list, and the tasks that they come to.

The steps are kept apart from the list, so that it can be worked out again when a rewind takes some of them back.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from msgspec import Struct

from ..protocol.jsontext import Object, is_object
from ..protocol.results.records import TaskStatus
from ..protocol.times import parse_time
from . import todos
from .log.messages import Message, text_of

ID_PREFIX = "todo-"
# Claude Code's, Codex's, Gemini CLI's, opencode's and Copilot CLI's.
_TOOLS = frozenset(("TodoWrite", "TaskCreate", "TaskUpdate", "update_plan", "write_todos", "todowrite", "update_todo"))
# Any other is `todo`.
_TASK_STATUSES: dict[str, TaskStatus] = {
    "in_progress": "in_progress",
    "blocked": "blocked",
    "completed": "done",
    "done": "done",
}
_NAME_CHARACTERS = 200
# Enough for the number that a new entry was given.
_RESULT_CHARACTERS = 100


class Call(Struct, tag=True):
    """A call that writes the list, or one entry of it."""

    seq: int
    call_id: str
    at: int
    agent: str | None
    tool: str
    arguments: Object


class Result(Struct, tag=True):
    """How a call ended."""

    seq: int
    call_id: str
    has_failed: bool
    text: str


Step = Call | Result


class Reading(NamedTuple):
    """What some lines of a log may do to its list. `steps` has the results of all other tools too."""

    steps: list[Step]
    # The earlier messages that have new versions. Those are in `steps`.
    amended_seqs: list[int]
    has_rewind: bool


class Task(NamedTuple):
    """An entry of the list, in the terms of a task."""

    id: str
    text: str
    status: TaskStatus
    # Of the list as a whole.
    last_change: Call


def read(lines: Iterable[Object]) -> Reading:
    steps_by_seq: dict[int, list[Step]] = {}
    amended_seqs: list[int] = []
    has_rewind = False
    for line in lines:
        if "role" in line:
            steps_by_seq[line["seq"]] = list(_steps_in(line["seq"], line))
        elif line["type"] == "amend":
            amended_seqs.append(line["of"])
            steps_by_seq[line["of"]] = list(_steps_in(line["of"], {"timestamp": line["timestamp"]} | line["message"]))
        elif line["type"] in ("rewind", "reread"):
            has_rewind = True
    return Reading([step for steps in steps_by_seq.values() for step in steps], amended_seqs, has_rewind)


def _steps_in(seq: int, line: Object) -> Iterator[Step]:
    message = cast("Message", line)
    if call_id := message.get("tool_call_id"):
        text = text_of(message)[:_RESULT_CHARACTERS]
        yield Result(seq, call_id[:_NAME_CHARACTERS], bool(message.get("is_error")), text)
    for call in message.get("tool_calls", ()):
        tool, arguments = call["name"], call["arguments"]
        if tool in _TOOLS and is_object(arguments) and todos.changes_list(tool, arguments):
            at = parse_time(line["timestamp"])
            agent = message.get("agent", "")[:_NAME_CHARACTERS] or None
            yield Call(seq, call["id"][:_NAME_CHARACTERS], at, agent, tool, todos.essentials(tool, arguments))


def tasks_after(session_id: str, latest_first: Iterable[Step]) -> list[Task]:
    """The list that a session's live steps come to, without what was cancelled."""
    calls = list(_calls_that_count(latest_first))
    todo_list = todos.TodoList()
    for call, result_text in reversed(calls):
        todo_list.take(call.seq, call.tool, call.arguments, result_text)
    last_change = next((call for call, _ in calls if call.seq == todo_list.seq), None)
    tasks: list[Task] = []
    times_seen = Counter[str]()
    for todo in todo_list.todos.values():
        if last_change and todo.text and todo.status != "cancelled":
            times_seen[todo.text] += 1
            task_id = _task_id(session_id, todo.text, times_seen[todo.text])
            tasks.append(Task(task_id, todo.text, _TASK_STATUSES.get(todo.status, "todo"), last_change))
    return tasks


def _calls_that_count(latest_first: Iterable[Step]) -> Iterator[tuple[Call, str]]:
    """Yield the calls that have not failed, each with its result's text, back to one that wrote the whole list."""
    results: dict[str, Result] = {}
    for step in latest_first:
        if isinstance(step, Result):
            results[step.call_id] = step
            continue
        result = results.pop(step.call_id, None)
        if not (result and result.has_failed):
            yield step, result.text if result else ""
            if step.tool not in todos.ENTRY_TOOLS:
                return


def _task_id(session_id: str, text: str, occurrence: int) -> str:
    """It goes by the text, so it stays the same each time that the agent writes its list anew."""
    return ID_PREFIX + hashlib.blake2b(repr((session_id, text, occurrence)).encode(), digest_size=6).hexdigest()
