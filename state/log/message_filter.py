"""Reading only some of a conversation: certain roles, or all but its tools."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from .messages import Message, is_text


class MessageFilter(NamedTuple):
    """Which messages a reader wants. With no `roles`, any will do."""

    roles: Collection[str] = ()
    with_tools: bool = True

    def apply(self, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            if self.roles and message["role"] not in self.roles:
                continue
            if self.with_tools:
                yield message
            elif not _is_only_about_tools(message):
                yield _without_calls(message)


def _is_only_about_tools(message: Message) -> bool:
    """Whether it is a tool's result, or makes calls and says nothing."""
    if message["role"] == "tool":
        return True
    content = message["content"]
    texts = [content] if isinstance(content, str) else [part["text"] for part in content if is_text(part)]
    return bool(message.get("tool_calls")) and not any(text and not text.isspace() for text in texts)


def _without_calls(message: Message) -> Message:
    copy = message.copy()
    copy.pop("tool_calls", None)
    return copy
