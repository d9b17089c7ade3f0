"""The spec of Gemini CLI."""

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from ....imports.source import Source
from ...paths import OPTIONAL_COMPRESSION
from ...spec import AgentSpec
from . import writer
from .reader import GeminiReader


class GeminiSpec(AgentSpec):
    """Gemini CLI, which keeps each project's conversations in a folder `chats`, as JSONL or JSON."""

    info = AGENTS["gemini"]
    reader = GeminiReader
    reader_version = 3
    writer = writer
    pattern = rf"[^/]+/chats/.+\.jsonl?{OPTIONAL_COMPRESSION}"
    extra_file_names = (r"session-[^/]+\.json",)
    detection_order = 20
    answer_tool = "complete_task"

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        return any("sessionId" in record and "projectHash" in record for record in sample[:2])


SPEC = GeminiSpec()
