"""Editing JSON that may have comments, so that every character outside an edit stays as it is."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Self

from ...protocol.errors import Invalid

BOM = "\ufeff"
COMMENT = r"(?P<comment>//[^\r\n]*|/\*.*?(?:(?P<closed>\*/)|\Z))"
_SPACE = re.compile(r"[ \t\r\n]*")
_FIRST_INDENT = re.compile(r"\n([ \t]+)\S")
_DEFAULT_INDENT = "  "
_DECODER = json.JSONDecoder()


@dataclass
class Node:
    """A value and its place in the text. A member of an object begins at `key_start`; any other there has `start`."""

    value: Any
    key: str | None
    key_start: int
    start: int
    end: int
    children: list["Node"] = field(default_factory=list["Node"])

    def member(self, key: str) -> "Node | None":
        """The member with this key. Of several, the last counts."""
        return next((child for child in reversed(self.children) if child.key == key), None)


class JsonDocument:
    """A text that holds one JSON object. Each edit returns a new text."""

    string_or_comment = re.compile(rf'"(?:[^"\\\n]|\\.)*+"?|{COMMENT}', re.DOTALL)

    def __init__(self, text: str) -> None:
        """Raises `Invalid` if the text, without its comments, is not a JSON object."""
        self.text = text
        # As long as the text, with spaces for its comments.
        self._bare = self.without_comments(text)
        self.has_comments = self._bare.strip() != text.removeprefix(BOM).strip()
        self._newline = "\r\n" if "\r\n" in text else "\n"
        try:
            json.loads(self._as_json())
            self.root = self._node_at(self._skip_space(0))
        except json.JSONDecodeError as error:
            raise Invalid(f"it is not JSON at line {error.lineno}, column {error.colno}: {_cause(error)}") from None
        except (RecursionError, ValueError):
            raise Invalid("it is nested too deeply, or has too long a number") from None
        if not isinstance(self.root.value, dict):
            raise Invalid("it is not a JSON object")

    @classmethod
    def of_settings(cls, text: str) -> Self:
        """Read a settings file. One that is empty, or only comments, has no settings."""
        if cls.without_comments(text).strip():
            return cls(text)
        ends_line = text.endswith("\n") or not text.removeprefix(BOM)
        return cls(text + ("" if ends_line else "\n") + "{}\n")

    @classmethod
    def without_comments(cls, text: str) -> str:
        """The text with spaces in place of its comments and its byte order mark. Lines and columns stay."""

        def blank(match: re.Match[str]) -> str:
            is_comment = match["comment"] and (match["closed"] or match[0].startswith("//"))
            return re.sub(r"[^\r\n]", " ", match[0]) if is_comment else match[0]

        return cls.string_or_comment.sub(blank, " " + text[1:] if text.startswith(BOM) else text)

    def _as_json(self) -> str:
        return self._bare

    def _scalar_at(self, start: int) -> tuple[Any, int]:
        """A key, or a value that is no object or array, and where it ends."""
        return _DECODER.raw_decode(self._bare, start)

    def _skip_space(self, position: int) -> int:
        space = _SPACE.match(self._bare, position)
        return space.end() if space else position

    def _node_at(self, start: int) -> Node:
        opening = self._bare[start]
        if opening not in "{[":
            value, end = self._scalar_at(start)
            return Node(value, None, start, start, end)
        children: list[Node] = []
        position = self._skip_space(start + 1)
        while self._bare[position] not in "}]":
            child = self._member_at(position) if opening == "{" else self._node_at(position)
            children.append(child)
            position = self._skip_space(child.end)
            if self._bare[position] == ",":
                position = self._skip_space(position + 1)
        value = {child.key: child.value for child in children} if opening == "{" else [one.value for one in children]
        return Node(value, None, start, start, position + 1, children)

    def _member_at(self, key_start: int) -> Node:
        key, key_end = self._scalar_at(key_start)
        colon = self._skip_space(key_end)
        node = self._node_at(self._skip_space(colon + 1))
        node.key = key
        node.key_start = key_start
        return node

    def has_comments_in(self, node: Node) -> bool:
        return self.text[node.key_start : node.end] != self._bare[node.key_start : node.end]

    def replaced(self, node: Node, value: Any) -> str:
        return self.text[: node.start] + json.dumps(value, ensure_ascii=False) + self.text[node.end :]

    def appended(self, container: Node, key: str | None, value: Any) -> str:
        """Add a last member to an object, or with no key a last item to an array, laid out as its neighbours are."""
        closing = container.end - 1
        # After any comments, which belong to what is before them.
        position = len(self.text[:closing].rstrip(" \t\r\n"))
        label = "" if key is None else f"{json.dumps(key)}: "
        is_one_line = "\n" not in self.text[container.start : closing]
        closing_line = ""
        if is_one_line and (container.children or "\n" not in self.text.strip()) and self.root.children:
            added = (" " if container.children else "") + label + json.dumps(value, ensure_ascii=False)
        else:
            added = self._as_lines(container, label, value)
            if "\n" not in self.text[position:closing]:
                closing_line = self._newline + self._indent_at(container.start)
        comma_at = container.children[-1].end if container.children else position
        if has_last_comma := "," in self._bare[comma_at:position]:
            added += ","
        comma = "," if container.children and not has_last_comma else ""
        return self.text[:comma_at] + comma + self.text[comma_at:position] + added + closing_line + self.text[position:]

    def _as_lines(self, container: Node, label: str, value: Any) -> str:
        first_indent = _FIRST_INDENT.search(self._bare)
        step = first_indent[1] if first_indent else _DEFAULT_INDENT
        if container.children:
            indent = self._indent_at(container.children[-1].key_start)
        else:
            indent = self._indent_at(container.start) + step
        lines = (label + json.dumps(value, ensure_ascii=False, indent=step)).split("\n")
        return "".join(self._newline + indent + line for line in lines)

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def removed(self, container: Node, child: Node) -> str:
        """Take a child out, with its comma and the space before it. The comments around it stay."""
        start = len(self.text[: child.key_start].rstrip(" \t\r\n"))
        end = child.end
        after = self._skip_space(end)
        has_comma_after = self._bare[after] == ","
        if has_comma_after and after == end:
            end += 1
        follows_comment = self._bare[start - 1] == " "
        if follows_comment and not self.text.startswith(("\n", "\r\n"), end):
            # The rest of its line would become part of the comment.
            start = child.key_start
        head, tail = self.text[:start], self.text[end:]
        if has_comma_after and after >= end:
            tail = self.text[end:after] + self.text[after + 1 :]
        elif not has_comma_after and len(container.children) > 1:
            comma = self._skip_space(container.children[-2].end)
            head = head[:comma] + head[comma + 1 :]
        return head + tail


def _cause(error: json.JSONDecodeError) -> str:
    is_at_closing = error.doc[error.pos : error.pos + 1] in ("}", "]")
    if is_at_closing and error.doc[: error.pos].rstrip().endswith(","):
        return "a comma before a closing bracket"
    return error.msg.lower()
