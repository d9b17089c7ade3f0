"""The spec of GitHub Copilot CLI."""

from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object, is_object
from ....imports.report import Unreadable
from ....imports.source import Source
from ...feeds import Feed, open_regular
from ...paths import JSONL_FILE, OPTIONAL_COMPRESSION
from ...spec import AgentSpec
from . import subagents, writer
from .reader import CopilotReader
from .record_types import is_copilot_record
from .workspace import EVENTS_FILE

_HEAD_BYTES = 4096


class CopilotSpec(AgentSpec):
    """Copilot CLI, which keeps a conversation and all its sub-agents in one JSONL file."""

    info = AGENTS["copilot-cli"]
    reader = CopilotReader
    writer = writer
    pattern = rf"[^/]+/events\.jsonl{OPTIONAL_COMPRESSION}|{JSONL_FILE}"
    detection_order = 5

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        return any(map(is_copilot_record, sample))

    def resume_commands(self, conversation_id: str, transcript: Path | None) -> list[list[str]]:
        return [[self.info.program, f"--resume={conversation_id}"]]

    def subagent_feeds(self, source: Source) -> list[Feed]:
        if not _may_be_transcript(source.path):
            return []
        try:
            sample = [value for value in source.sample() if is_object(value)]
            return subagents.feeds_in(source) if self.recognizes(source, sample) else []
        except Unreadable:
            # Reading the file's own feed meets the same fault, and reports it.
            return []


def _may_be_transcript(path: Path) -> bool:
    """A quick look, which spares the other agents' files a sample each time that they grow."""
    if path.name == EVENTS_FILE:
        return True
    with open_regular(path) as file:
        head = file.read(_HEAD_BYTES)
    is_plain_json = head.startswith(b'{"')
    return b'"session.start"' in head or (not is_plain_json and ".jsonl" in path.name)


SPEC = CopilotSpec()
