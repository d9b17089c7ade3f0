"""Adding the hook to the `hooks` of a settings file, and taking it out.

Claude Code, Codex and Gemini CLI share the shape:

{"hooks": {EVENT: [{"matcher": …, "hooks": [{"type": "command", "command": …, "timeout": …}]}]}}
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...protocol.errors import Invalid
from .command import HookCommand, from_shell
from .json_document import JsonDocument, Node


class Handler(NamedTuple):
    """One of sessiond's hooks in a settings file."""

    event: str
    command: HookCommand
    # Each inside the one before: the root, `hooks`, the event's list, the group, the group's `hooks`, and the handler.
    path: tuple[Node, ...]
    # Of the group in its event, and of the handler in its group.
    indexes: tuple[int, int]


def our_handlers(document: JsonDocument) -> Iterator[Handler]:
    hooks = document.root.member("hooks")
    if hooks is None:
        return
    for event in hooks.children:
        if event.key is None or hooks.member(event.key) is not event:
            continue
        for group_index, group in enumerate(event.children):
            handlers = group.member("hooks")
            if handlers is None:
                continue
            for index, handler in enumerate(handlers.children):
                line = handler.member("command")
                if line and isinstance(line.value, str) and (command := from_shell(line.value)):
                    path = (document.root, hooks, event, group, handlers, handler)
                    yield Handler(event.key, command, path, (group_index, index))


def with_hook(text: str, events: Sequence[str], handler: dict[str, Any]) -> str:
    """Give each event this handler. One of sessiond's that is there keeps its place, and gets the new command."""
    for event in events:
        text = _with_handler(JsonDocument.of_settings(text), event, handler)
    return text


def _with_handler(document: JsonDocument, event: str, handler: dict[str, Any]) -> str:
    present = next((one for one in our_handlers(document) if one.event == event), None)
    if present and (line := present.path[-1].member("command")):
        return document.text if line.value == handler["command"] else document.replaced(line, handler["command"])

    # At the end, since Codex knows the hooks that it trusts by their positions.
    group = {"hooks": [handler]}
    hooks = document.root.member("hooks")
    if hooks is None:
        return document.appended(document.root, "hooks", {event: [group]})
    if not isinstance(hooks.value, dict):
        raise Invalid('its "hooks" is not an object')
    groups = hooks.member(event)
    if groups is None:
        return document.appended(hooks, event, [group])
    if not isinstance(groups.value, list):
        raise Invalid(f'its "hooks.{event}" is not an array')
    return document.appended(groups, None, group)


def without_hook(text: str) -> str:
    """Take out each of sessiond's handlers, and what held nothing else."""
    document = JsonDocument.of_settings(text)
    while handlers := list(our_handlers(document)):
        text = _without_handler(document, handlers[-1])
        document = JsonDocument.of_settings(text)
    return text


def _without_handler(document: JsonDocument, handler: Handler) -> str:
    root, hooks, event, group, handlers, own = handler.path
    container, child = handlers, own
    # A group goes with its last handler, whatever its matcher.
    for outer_container, outer_child in ((event, group), (hooks, event), (root, hooks)):
        has_namesake = sum(other.key == outer_child.key for other in outer_container.children if other.key) > 1
        if len(container.children) > 1 or document.has_comments_in(outer_child) or has_namesake:
            break
        container, child = outer_container, outer_child
    return document.removed(container, child)
