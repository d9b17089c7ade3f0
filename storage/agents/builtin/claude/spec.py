"""The spec of Claude Code."""

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object, is_object
from .....state.context.images import for_anthropic
from .....state.log.messages import Message
from ....imports.source import Source
from ...fields import as_text
from ...paths import JSONL_FILE
from ...spec import AgentSpec
from . import writer
from .reader import ClaudeReader
from .record_types import KNOWN_TYPES


class ClaudeSpec(AgentSpec):
    """Claude Code, which keeps a folder for each project, with its sub-agents' transcripts in folders below."""

    info = AGENTS["claude"]
    reader = ClaudeReader
    reader_version = 3
    writer = writer
    pattern = rf"[^/]+/(?:.+/agent-)?{JSONL_FILE}"
    # Its files have no header, so one record that fits is enough. Agents whose files have one are asked first.
    detection_order = 30

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        return any(_is_claude_record(record) for record in sample)

    def acceptable(self, messages: list[Message]) -> list[Message]:
        # Claude Code sends its transcript on unchanged.
        return for_anthropic(messages)


def _is_claude_record(record: Object) -> bool:
    if "role" in record:
        return False
    kind = as_text(record.get("type"))
    if kind in ("user", "assistant"):
        return is_object(record.get("message")) and ("uuid" in record or "sessionId" in record)
    return kind in KNOWN_TYPES and any(record.get(field) for field in ("sessionId", "leafUuid", "snapshot"))


SPEC = ClaudeSpec()
