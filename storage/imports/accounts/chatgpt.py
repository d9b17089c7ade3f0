"""ChatGPT's export. A conversation has its nodes in `mapping`, and its live branch ends at `current_node`."""

from collections.abc import Iterator
from typing import Any

from ....protocol.jsontext import Object, is_object
from ....state.imports.metadata import SessionMetadata, Shape
from ....state.log.normalization import parsed_arguments
from ...agents.fields import as_list, as_object, as_objects, as_text
from ...agents.parts import is_blank, text_in, text_part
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
from .uploads import Uploads, file_id_in

FORMAT = "chatgpt"
# By `content_type`: the fields that hold its text.
_TEXT_FIELDS = {
    "code": ("text",),
    "execution_output": ("text",),
    "system_error": ("name", "text"),
    "tether_quote": ("title", "url", "text"),
    "tether_browsing_display": ("summary", "result"),
    "sonic_webpage": ("title", "url", "text"),
    "user_editable_context": ("user_profile", "user_instructions"),
    "model_editable_context": ("model_set_context", "repo_summary"),
}
# Custom instructions and memories.
_CONTEXT_TYPES = ("user_editable_context", "model_editable_context")
_RECORDING_TYPES = (
    "audio_asset_pointer",
    "video_container_asset_pointer",
    "real_time_user_audio_video_asset_pointer",
)


def recognizes(sample: list[Any]) -> bool:
    return holds_conversations(sample, _is_conversation)


def read(source: Source) -> Iterator[Transcript]:
    uploads = Uploads(source)
    for line, conversation in conversations_in(source, _is_conversation):
        metadata = SessionMetadata(
            FORMAT,
            Shape.TREE,
            id=as_text(conversation.get("conversation_id")) or as_text(conversation.get("id")) or None,
            title=title_of(conversation.get("title")),
            agent=FORMAT,
            started_at=read_program_time(conversation.get("create_time"), source, line),
            updated_at=read_program_time(conversation.get("update_time"), source, line),
            archived=conversation.get("is_archived") is True,
        )
        yield Transcript(metadata, _ConversationReader(source, line, uploads).items(conversation))


def _is_conversation(value: Any) -> bool:
    if not (is_object(value) and is_object(value.get("mapping"))):
        return False
    return "current_node" in value or any("message" in as_object(node) for node in value["mapping"].values())


class _ConversationReader:
    """One read of one conversation."""

    def __init__(self, source: Source, line: int, uploads: Uploads) -> None:
        self._source = source
        self._line = line
        self._uploads = uploads
        # By a node's id: the tool call that is still waiting for its result there.
        self._open_calls: dict[str | None, str | None] = {}
        # The events for what is not understood of the message that is being read.
        self._unknown: list[Object] = []

    def items(self, conversation: Object) -> Iterator[Object]:
        for node, is_live in walk(self._nodes(conversation["mapping"]), conversation.get("current_node")):
            self._uploads.begin_message()
            self._open_calls[node.id] = self._open_calls.get(node.parent)
            self._unknown = []
            messages = self._messages(node) if node.message else []
            yield from placed(messages + self._unknown, node, is_live, FORMAT)
        yield other_fields(conversation, "mapping", "current_node", "title", "update_time")

    def _nodes(self, mapping: Object) -> list[Node]:
        """List the nodes. One whose parent is missing from the export follows the node before it."""
        listed_under = {
            child: parent
            for parent, node in mapping.items()
            for child in as_list(as_object(node).get("children"))
            if isinstance(child, str)
        }
        nodes: list[Node] = []
        for node_id, value in mapping.items():
            node = as_object(value)
            parent = as_text(node.get("parent")) or None
            if parent not in mapping:
                parent = listed_under.get(node_id) or (nodes[-1].id if parent and nodes else None)
            fields = as_object(node.get("message"))
            # Some messages have 0 for no time.
            time = read_program_time(fields.get("create_time") or None, self._source, self._line)
            nodes.append(Node(node_id, parent, time, fields))
        return nodes

    def _messages(self, node: Node) -> list[Object]:
        fields = node.message
        metadata = as_object(fields.get("metadata"))
        content = as_object(fields.get("content"))
        role = as_object(fields.get("author")).get("role")
        if role not in ("system", "user", "assistant", "tool"):
            return [unknown_record(fields, f"author:{role}", self._source)]

        parts = [part for part in self._parts(fields) if not is_blank(part)]
        attached = self._attachments(metadata, content, parts)
        if not parts:
            return attached
        if role == "tool":
            return [*attached, self._result(node, parts)]
        self._open_calls[node.id] = None
        if role == "system" or content.get("content_type") in _CONTEXT_TYPES:
            return [*attached, message("user", parts, origin="injected")]
        is_hidden = metadata.get("is_visually_hidden_from_conversation") or metadata.get("is_user_system_message")
        origin = "injected" if is_hidden else None
        if role == "user":
            return [*attached, message("user", parts, origin=origin)]
        model = as_text(metadata.get("model_slug"))
        recipient = as_text(fields.get("recipient"))
        if recipient not in ("", "all"):
            return [*attached, self._call(node, recipient, parts, model)]
        citations = as_list(metadata.get("content_references")) or as_list(metadata.get("citations"))
        return [*attached, message("assistant", parts, origin=origin, model=model, citations=citations)]

    def _call(self, node: Node, tool: str, parts: list[Object], model: str) -> Object:
        """Make a tool call of a message that is addressed to a tool. Its text is the code or the arguments."""
        text = "\n".join(text_in(part) for part in parts if part["type"] == "text")
        other_parts = [part for part in parts if part["type"] != "text"]
        self._open_calls[node.id] = node.id
        call = {"id": node.id, "name": tool, "arguments": parsed_arguments(text)}
        return message("assistant", other_parts, tool_calls=[call], model=model)

    def _result(self, node: Node, parts: list[Object]) -> Object:
        call_id = self._open_calls[node.id]
        self._open_calls[node.id] = None
        name = as_text(as_object(node.message.get("author")).get("name"))
        is_error = as_object(node.message.get("content")).get("content_type") == "system_error"
        return message("tool", parts, tool_call_id=call_id, name=name, is_error=is_error)

    def _parts(self, fields: Object) -> list[Object]:
        content = fields.get("content")
        if not is_object(content):
            return [text_part(as_text(content))]
        kind = as_text(content.get("content_type"))
        if kind in ("text", "multimodal_text"):
            return [self._part(part) for part in as_list(content.get("parts"))]
        if kind == "thoughts":
            thoughts = (_joined(thought, ("summary", "content")) for thought in as_objects(content.get("thoughts")))
            return [reasoning_part(thought) for thought in thoughts if thought]
        if kind == "reasoning_recap":
            return [reasoning_part(recap)] if (recap := as_text(content.get("content"))) else []
        if kind in _TEXT_FIELDS:
            return [text_part(_joined(content, _TEXT_FIELDS[kind])), *self._plots(fields)]
        self._unknown.append(unknown_record(fields, kind, self._source))
        texts = [content.get("text"), *as_list(content.get("parts"))]
        return [text_part(as_text(text)) for text in texts]

    def _part(self, part: Any) -> Object:
        if part is None or isinstance(part, str):
            return text_part(part or "")
        fields = as_object(part)
        kind = fields.get("content_type")
        pointer = as_text(fields.get("asset_pointer"))
        if kind == "image_asset_pointer":
            return self._picture(pointer)
        if kind in _RECORDING_TYPES:
            return attachment_part(pointer or kind)
        if kind != "audio_transcription":
            self._unknown.append(unknown_record(part, kind, self._source))
        return text_part(as_text(fields.get("text")))

    def _picture(self, pointer: str) -> Object:
        return self._uploads.picture(pointer) or attachment_part(pointer)

    def _plots(self, fields: Object) -> list[Object]:
        """The pictures that running some code has made."""
        result = as_object(as_object(fields.get("metadata")).get("aggregate_result"))
        pointers = (as_text(output.get("image_url")) for output in as_objects(result.get("messages")))
        return [self._picture(pointer) for pointer in pointers if pointer]

    def _attachments(self, metadata: Object, content: Object, parts: list[Object]) -> list[Object]:
        """Make a message of each attached text. For any other file that `parts` lack, add one to them."""
        pointers = (as_text(part.get("asset_pointer")) for part in as_objects(content.get("parts")))
        shown_ids = set(map(file_id_in, pointers))
        messages: list[Object] = []
        for number, attachment in enumerate(as_objects(metadata.get("attachments")), 1):
            file_id = as_text(attachment.get("id"))
            name = as_text(attachment.get("name"))
            media_type = as_text(attachment.get("mime_type") or attachment.get("mimeType"))
            if file_id in shown_ids:
                continue
            picture = self._uploads.picture(file_id) if media_type.startswith("image/") else None
            parts.append(picture or attachment_part(name))
            is_text = media_type.startswith("text/") or media_type.endswith(("json", "xml", "yaml"))
            if is_text and (text := self._uploads.text(file_id)):
                messages.append(injected(attached_text(name, text), f"file{number}"))
        return messages


def _joined(fields: Object, names: tuple[str, ...]) -> str:
    return "\n".join(text for name in names if (text := as_text(fields.get(name))))
