"""The spec of Codex."""

from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object, is_object
from ....imports.source import Source
from ...spec import AgentSpec
from . import writer
from .reader import CodexReader, is_bare_header


class CodexSpec(AgentSpec):
    """Codex, which calls a conversation a thread, and a transcript a rollout."""

    info = AGENTS["codex"]
    reader = CodexReader
    reader_version = 3
    writer = writer
    detection_order = 10

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        if sample and is_bare_header(sample[0]):
            return True
        return any(
            record.get("type") in ("session_meta", "response_item") and is_object(record.get("payload"))
            for record in sample
        )

    def resume_commands(self, conversation_id: str, transcript: Path | None) -> list[list[str]]:
        commands = super().resume_commands(conversation_id, transcript)
        # Codex refuses to resume what it has archived. A rollout can lie in folders for its year, month and day.
        if transcript is not None and "archived_sessions" in transcript.parts[-5:]:
            commands.insert(0, [self.info.name, "unarchive", conversation_id])
        return commands


SPEC = CodexSpec()
