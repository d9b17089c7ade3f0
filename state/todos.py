"""An agent's own to-do list, as its tool calls write it."""

import re
from typing import Any, NamedTuple

from msgspec import Struct, field

from ..protocol.jsontext import Object, is_array, is_object
from .sessions.titles import one_line, shorten

_MOST_TODOS = 100
_WIDTH = 300
# The arguments of Claude Code's TodoWrite, Codex's update_plan, Gemini CLI's write_todos and opencode's todowrite.
_LIST_ARGUMENTS = ("todos", "plan")
# Claude Code's newer tools, which each change one entry.
ENTRY_TOOLS = ("TaskCreate", "TaskUpdate")
# Copilot CLI's, whose list is a Markdown checklist.
_CHECKLIST_TOOL = "update_todo"
_CHECKLIST_CHARACTERS = 100_000
_CHECKLIST_ENTRY = re.compile(r"(?m)^[ \t]*+(?:(?:[-*+]|\d++[.)])[ \t]++)?\[(.)\][ \t]++(.+)")
_CHECKLIST_STATUSES = {"x": "completed", "X": "completed", "-": "in_progress", "~": "in_progress", ">": "in_progress"}
_TEXT_FIELDS = ("content", "step", "subject", "description")
_NEW_TASK_ID = re.compile(r"#(\w+)")
_CLOSED = ("completed", "done", "cancelled")


class Todo(NamedTuple):
    """One entry of the list."""

    text: str
    status: str

    @property
    def is_open(self) -> bool:
        return self.status not in _CLOSED


class TodoList(Struct):
    """The latest list, with its entries by their ids."""

    # Of its last change.
    seq: int = 0
    todos: dict[str, Todo] = field(default_factory=dict[str, Todo])

    def take(self, seq: int, tool: str, arguments: Object, result: str) -> None:
        """Apply a call that has succeeded."""
        if (entries := _whole_list(tool, arguments)) is not None:
            self.todos = {str(number): _todo(entry) for number, entry in enumerate(entries[:_MOST_TODOS], 1)}
        elif tool == "TaskCreate" and (new_id := _NEW_TASK_ID.search(result[:100])):
            self._add(new_id[1], _todo(arguments))
        elif tool == "TaskUpdate" and str(arguments.get("taskId")) in self.todos:
            self._update(str(arguments["taskId"]), arguments)
        else:
            return
        self.seq = seq

    def _add(self, task_id: str, todo: Todo) -> None:
        if not any(earlier.is_open for earlier in self.todos.values()):
            self.todos = {}
        if len(self.todos) < _MOST_TODOS:
            self.todos[task_id] = todo

    def _update(self, task_id: str, arguments: Object) -> None:
        before = self.todos[task_id]
        after = _todo({"subject": before.text, "status": before.status} | arguments)
        if after.status == "deleted":
            del self.todos[task_id]
        else:
            self.todos[task_id] = after


def changes_list(tool: str, arguments: Object) -> bool:
    """Whether a call writes the list, or one entry of it."""
    return tool in ENTRY_TOOLS or _whole_list(tool, arguments) is not None


def essentials(tool: str, arguments: Object) -> Object:
    """What `TodoList.take` needs of a call's arguments, at a bounded size."""
    if (entries := _whole_list(tool, arguments)) is not None:
        return {"todos": [_entry_essentials(entry) for entry in entries[:_MOST_TODOS]]}
    return _entry_essentials(arguments)


def _entry_essentials(entry: Object) -> Object:
    names = (*_TEXT_FIELDS, "status", "taskId")
    return {name: str(entry[name])[: 2 * _WIDTH] for name in names if entry.get(name) is not None}


def _whole_list(tool: str, arguments: Object) -> list[Any] | None:
    if tool == _CHECKLIST_TOOL and isinstance(checklist := arguments.get("todos"), str):
        entries = _CHECKLIST_ENTRY.findall(checklist[:_CHECKLIST_CHARACTERS])
        return [{"content": text, "status": _CHECKLIST_STATUSES.get(mark, "pending")} for mark, text in entries]
    for name in _LIST_ARGUMENTS:
        entries = arguments.get(name)
        if is_array(entries) and all(is_object(entry) and "status" in entry for entry in entries[:_MOST_TODOS]):
            return entries
    return None


def _todo(entry: Object) -> Todo:
    text = next((entry[name] for name in _TEXT_FIELDS if entry.get(name)), "")
    return Todo(shorten(one_line(text), _WIDTH), one_line(entry.get("status", "pending"))[:20])
