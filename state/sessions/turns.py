"""Whether a turn is still under way, so that a fresh start does not split it."""

from ...protocol.times import SECOND
from ..log.messages import Message, is_prompt

# A turn may have been given up, and nothing says so. It counts as under way for this long after its last message.
_REPLY_WAIT = 60 * SECOND
_TOOL_WAIT = 30 * 60 * SECOND
# The types of part, and the fields of one, by which providers put a tool's result in a user's message.
# Anthropic's and OpenAI's are not here: they are `tool` messages once they are normalized.
_RESULT_NAMES = frozenset(("functionResponse", "function_response", "toolResult", "tool-result", "toolResponse"))


def opens_turn(message: Message) -> bool:
    """Whether a person typed the message, and it is no tool's result in the shape of theirs."""
    if not is_prompt(message) or "tool_call_id" in message:
        return False
    content = message["content"]
    parts = [] if isinstance(content, str) else content
    return all(_RESULT_NAMES.isdisjoint((str(part.get("type")), *part)) for part in parts)


def wait_after(message: Message, stores_replies: bool, in_heartbeat: bool) -> int:
    """For how long after this message more of its turn is expected. Some programs store only what the user says."""
    if message.get("tool_calls"):
        return _TOOL_WAIT
    if message["role"] == "tool":
        # Heartbeats often end with no reply. Were each to hold a turn open until the next, no reset would ever come.
        return _REPLY_WAIT if in_heartbeat else _TOOL_WAIT
    if message["role"] == "user" and stores_replies:
        return _REPLY_WAIT
    return 0
