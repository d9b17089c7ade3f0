"""Claude.ai's export. A conversation lists its `chat_messages`, which in newer exports name their parents."""

from collections.abc import Iterator
from typing import Any

from ....protocol.jsontext import Object, dumps, is_array, is_object
from ....state.imports.metadata import SessionMetadata, Shape
from ...agents.fields import as_list, as_objects, as_text
from ...agents.parts import is_blank, parts_in, text_part
from ..source import Source, Transcript
from ..spellings import read_program_time
from .conversation import (
    Node,
    attached_text,
    attachment_part,
    conversations_in,
    holds_conversations,
    injected,
    message,
    other_fields,
    placed,
    reasoning_part,
    title_of,
    unknown_record,
    walk,
)

FORMAT = "claude.ai"
# How the parent of a first prompt begins. It is no message's id.
_ROOT = "00000000-0000-4000-8000-"
# Blocks that hold nothing that was said.
_EMPTY_TYPES = ("token_budget",)


def recognizes(sample: list[Any]) -> bool:
    return holds_conversations(sample, _is_conversation)


def read(source: Source) -> Iterator[Transcript]:
    for line, conversation in conversations_in(source, _is_conversation):
        metadata = SessionMetadata(
            FORMAT,
            Shape.TREE,
            id=as_text(conversation.get("uuid")) or None,
            title=title_of(conversation.get("name")),
            agent=FORMAT,
            started_at=read_program_time(conversation.get("created_at"), source, line),
            updated_at=read_program_time(conversation.get("updated_at"), source, line),
        )
        yield Transcript(metadata, _items(conversation, source, line))


def _is_conversation(value: Any) -> bool:
    return is_object(value) and is_array(value.get("chat_messages"))


def _items(conversation: Object, source: Source, line: int) -> Iterator[Object]:
    nodes = _nodes(conversation["chat_messages"], source, line)
    for node, is_live in walk(nodes, conversation.get("current_leaf_message_uuid")):
        sender = node.message.get("sender")
        if sender in ("human", "user"):
            items = _prompt(node.message, source)
        elif sender == "assistant":
            items = _Reply(node, source).items()
        else:
            items = [unknown_record(node.message, f"sender:{sender}", source)]
        yield from placed(items, node, is_live, FORMAT)
    yield other_fields(conversation, "chat_messages", "current_leaf_message_uuid", "name", "updated_at")


def _nodes(values: list[Any], source: Source, line: int) -> list[Node]:
    """List the messages. One whose parent is not known follows the one before it."""
    messages = as_objects(values)
    if len(messages) < len(values):
        source.problem(line, "not imported: a conversation has a message that is no object")
    ids = {as_text(fields.get("uuid")) for fields in messages} - {""}
    has_tree = any(as_text(fields.get("parent_message_uuid")) in ids for fields in messages)
    nodes: dict[str, Node] = {}
    previous: str | None = None
    for number, fields in enumerate(messages, 1):
        parent: str | None = as_text(fields.get("parent_message_uuid"))
        if parent not in ids:
            parent = None if has_tree and parent.startswith(_ROOT) else previous
        node_id = as_text(fields.get("uuid"))
        if not node_id or node_id in nodes:
            node_id += f"~{number}"
        nodes[node_id] = Node(node_id, parent, read_program_time(fields.get("created_at"), source, line), fields)
        previous = node_id
    return list(nodes.values())


def _blocks(fields: Object) -> list[Object]:
    """A message's blocks. Its `text` repeats them, with placeholders, so counts only if they have no text at all."""
    blocks = [block for block in parts_in(fields.get("content")) if not is_blank(block)]
    return blocks or [text_part(as_text(fields.get("text")))]


def _file_parts(fields: Object) -> list[Object]:
    """Name the files of a message. The export has no pictures, and of documents only the text."""
    with_text = {as_text(one.get("file_name")) for one in as_objects(fields.get("attachments")) if _text_of(one)}
    files = [file for name in ("attachments", "files", "files_v2") for file in as_objects(fields.get(name))]
    names = dict.fromkeys(as_text(file.get("file_name")) for file in files)
    return [attachment_part(name) for name in names if name not in with_text]


def _text_of(attachment: Object) -> str:
    return as_text(attachment.get("extracted_content"))


def _attachments(fields: Object) -> list[Object]:
    """Make a message of the text of each attachment."""
    return [
        injected(attached_text(as_text(attachment.get("file_name")), _text_of(attachment)), f"file{number}")
        for number, attachment in enumerate(as_objects(fields.get("attachments")), 1)
        if _text_of(attachment)
    ]


def _prompt(fields: Object, source: Source) -> list[Object]:
    """Read what a person sent, after what came with it."""
    items: list[Object] = []
    typed: list[Object] = []
    for block in _blocks(fields):
        kind = block.get("type")
        if kind == "injected_prompt_block":
            if text := as_text(block.get("prompt")):
                items.append(injected(text, f"added{len(items) + 1}"))
            continue
        if kind not in ("text", "voice_note", *_EMPTY_TYPES):
            items.append(unknown_record(block, kind, source))
        if text := as_text(block.get("text")):
            typed.append(text_part(text))
    if not typed and (text := as_text(fields.get("text"))):
        typed.append(text_part(text))

    attachments = _attachments(fields)
    if attachments and not typed:
        # A long text that is pasted becomes an attachment, and may be the whole prompt.
        typed.append(text_part(attachments.pop()["content"]))
    parts = typed + _file_parts(fields)
    return [*items, *attachments, *([message("user", parts)] if parts else [])]


class _Reply:
    """One of Claude's messages. It holds its tools' results too, so it becomes a message for each step."""

    def __init__(self, node: Node, source: Source) -> None:
        self._node = node
        self._source = source
        self._messages: list[Object] = []
        self._unknown: list[Object] = []
        # Of the step that is being read.
        self._parts: list[Object] = []
        self._calls: list[Object] = []
        self._citations: list[Any] = []
        # The calls that have no result yet.
        self._open_calls: list[Object] = []

    def items(self) -> list[Object]:
        fields = self._node.message
        for number, block in enumerate(_blocks(fields), 1):
            self._read_block(number, block)
        self._parts += _file_parts(fields)
        self._end_step()
        for number, step in enumerate(self._messages[1:], 2):
            step["id"] = number
        return self._messages + _attachments(fields) + self._unknown

    def _read_block(self, number: int, block: Object) -> None:
        kind = block.get("type")
        if kind == "thinking":
            if thought := as_text(block.get("thinking")):
                self._parts.append(reasoning_part(thought))
        elif kind == "tool_use":
            # Older exports give a call no id.
            call_id = as_text(block.get("id")) or f"{self._node.id}-{number}"
            call: Object = {"id": call_id, "name": as_text(block.get("name")), "arguments": block.get("input") or {}}
            self._calls.append(call)
            self._open_calls.append(call)
        elif kind == "tool_result":
            self._end_step()
            self._messages.append(self._result(block))
        elif kind not in _EMPTY_TYPES:
            if kind not in ("text", "voice_note"):
                self._unknown.append(unknown_record(block, kind, self._source))
            if text := as_text(block.get("text")):
                self._parts.append(text_part(text))
            self._citations += as_list(block.get("citations"))

    def _end_step(self) -> None:
        if self._parts or self._calls:
            self._messages.append(message("assistant", self._parts, tool_calls=self._calls, citations=self._citations))
        self._parts = []
        self._calls = []
        self._citations = []

    def _result(self, block: Object) -> Object:
        name = as_text(block.get("name"))
        call_id = as_text(block.get("tool_use_id"))
        if not call_id:
            call_id = next((call["id"] for call in self._open_calls if name in ("", call["name"])), "")
        self._open_calls = [call for call in self._open_calls if call["id"] != call_id]
        parts = [_result_part(part) for part in parts_in(block.get("content"))]
        return message("tool", parts, tool_call_id=call_id, name=name, is_error=block.get("is_error") is True)


def _result_part(part: Object) -> Object:
    """Make text of a part of a tool's result, such as a page that a search found. A picture stays one."""
    if part.get("type") == "image" and is_object(part.get("source")):
        return part
    texts = [text for name in ("title", "url", "text") if (text := as_text(part.get(name)))]
    if texts or part.get("type") == "text":
        return text_part("\n".join(texts))
    return text_part(dumps(part).decode())
