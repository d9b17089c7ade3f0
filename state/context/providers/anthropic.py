"""The format `anthropic`: turns of the Messages API, and `system` beside them."""

from collections.abc import Iterator

from ....protocol.jsontext import Object, is_array, is_object
from ...log.messages import Message, ToolCall, as_given, is_text
from ...sessions.history import History
from ..images import for_anthropic, is_image, with_failure_note
from .anthropic_cache import limit_cache_marks
from .anthropic_references import is_server_block, without_broken_references
from .anthropic_thinking import without_stale_thinking
from .calls import with_valid_ids
from .parts import parts_of, picked, stand_in, text_part, with_words_as_content
from .request_fields import for_request

_ID_LENGTH = 64
_NAME_LENGTH = 128
# The blocks that each role may have, beside text, pictures, calls and results, and what a server's tools make.
_BLOCK_TYPES = {
    "system": (),
    "user": ("document", "search_result", "container_upload"),
    "tool": ("document", "search_result", "tool_reference", "browser_state"),
    "assistant": ("redacted_thinking", "container_upload", "compaction", "fallback", "mcp_tool_listing"),
}
_RESULT_STATUSES = ("running", "completed", "failed")


def prepare(message: Message) -> Message:
    """Put text in place of each part that the API does not take. The parts keep their positions, for `_blocks`."""
    message = with_words_as_content(message)
    content = message["content"]
    if not isinstance(content, str):
        message = {**message, "content": [part if _supports(message, part) else stand_in(part) for part in content]}
    return with_failure_note(message)


def _supports(message: Message, part: Object) -> bool:
    role = message["role"]
    if is_text(part) or part.get("type") in _BLOCK_TYPES[role]:
        return True
    if role == "assistant":
        # The API accepts reasoning only with the signature that it gave it.
        return is_server_block(part) or (part.get("type") == "reasoning" and bool(part.get("signature")))
    return role != "system" and is_image(part)


def reconcile(context: list[Message], history: History) -> list[Message]:
    # Thinking comes last, since any other change can make it stale.
    return without_stale_thinking(without_broken_references(for_anthropic(context), history), history)


def render(context: list[Message]) -> Object:
    turns: list[Object] = []
    # By their text. A prompt that is sent with every turn appears once, where it was last sent.
    system_blocks: dict[str, Object] = {}
    for message in with_valid_ids(context, _ID_LENGTH, _NAME_LENGTH):
        if message["role"] == "system":
            for block in _blocks(message):
                system_blocks.pop(block["text"], None)
                system_blocks[block["text"]] = block
        elif message["role"] == "tool":
            _add_to_turns(turns, "user", [_tool_result(message)])
        else:
            _add_to_turns(turns, message["role"], list(_blocks(message)))
    if turns and turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": [text_part("[The conversation goes on.]")]})
    _trim_prefill(turns)

    system = list(system_blocks.values())
    # The form of `system` does not depend on which marks are kept, or it could change between requests.
    has_marked_system = any("cache_control" in block for block in system)
    limit_cache_marks(system, turns)
    rendered: Object = {"messages": turns}
    if system:
        rendered["system"] = system if has_marked_system else "\n\n".join(system_blocks)
    return rendered


def _blocks(message: Message) -> Iterator[Object]:
    """Yield a message's parts and calls as new blocks, in the order in which they were given."""
    parts = parts_of(message)
    calls = message.get("tool_calls", [])
    # For each call, how many parts precede it.
    positions: list[int] = as_given(message).get("call_positions", [])
    if isinstance(message["content"], str) or len(positions) != len(calls):
        positions = [len(parts)] * len(calls)
    keeps_spaces = _is_claudes_answer(parts)
    start = 0
    for call, position in zip(calls, positions, strict=True):
        yield from _content_blocks(parts[start:position], keeps_spaces)
        yield _tool_use(call)
        start = position
    yield from _content_blocks(parts[start:], keeps_spaces)


def _is_claudes_answer(parts: list[Object]) -> bool:
    """Whether these are the parts of a reply of Claude's own, which may have a block of white space between others."""
    is_claudes = any(part.get("signature") or (is_text(part) and part.get("citations")) for part in parts)
    return is_claudes and any(is_text(part) and part["text"].strip() for part in parts)


def _content_blocks(parts: list[Object], keeps_spaces: bool = False) -> Iterator[Object]:
    for part in parts:
        if part.get("type") == "reasoning":
            yield {"type": "thinking", "thinking": part.get("text", ""), "signature": part["signature"]}
        elif not is_text(part):
            yield for_request(part)
        elif part["text"].strip() or (keeps_spaces and part["text"]):
            yield _text_block(part)


def _text_block(part: Object) -> Object:
    block = picked(part, ("type", "text", "cache_control"))
    citations = part.get("citations")
    # Other providers, and callers, have citations of their own.
    if is_array(citations) and all(is_object(citation) and "cited_text" in citation for citation in citations):
        block["citations"] = citations
    return for_request(block)


def _tool_use(call: ToolCall) -> Object:
    arguments = call["arguments"] if is_object(call["arguments"]) else {"input": call["arguments"]}
    block: Object = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments}
    if is_object(call.get("caller")):
        block["caller"] = call.get("caller")
    return block | picked(call, ("toolset_name", "cache_control"))


def _tool_result(message: Message) -> Object:
    content = message["content"]
    if is_array(content):
        content = list(_content_blocks(content)) or ""
    elif not str(content).strip():
        content = ""
    block: Object = {"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": content}
    block |= picked(message, ("is_error", "toolset_name", "cache_control"))
    if message.get("status") in _RESULT_STATUSES:
        block["status"] = message.get("status")
    return block


def _add_to_turns(turns: list[Object], role: str, blocks: list[Object]) -> None:
    """Add blocks to the last turn if it has this role, since roles must alternate, or else as a new turn."""
    if turns and turns[-1]["role"] == role:
        turns[-1]["content"] += blocks
    elif blocks:
        turns.append({"role": role, "content": blocks})


def _trim_prefill(turns: list[Object]) -> None:
    """Make a last assistant turn a valid prefill, which may not end in white space or in reasoning."""
    while turns and turns[-1]["role"] == "assistant":
        blocks = turns[-1]["content"]
        last = blocks[-1]
        if last["type"] == "text":
            last["text"] = last["text"].rstrip()
        if last["type"] not in ("thinking", "redacted_thinking") and last.get("text") != "":
            return
        blocks.pop()
        if not blocks:
            turns.pop()
