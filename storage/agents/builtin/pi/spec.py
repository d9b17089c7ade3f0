"""The spec of pi."""

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from ....imports.source import Source
from ...spec import AgentSpec
from . import writer
from .reader import PiReader, is_message_entry


class PiSpec(AgentSpec):
    """pi, which keeps each conversation in one JSONL file."""

    info = AGENTS["pi"]
    reader = PiReader
    reader_version = 3
    writer = writer
    # OpenClaw writes this format too, so it is asked first.
    detection_order = 50
    has_shared_format = True

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        has_header = bool(sample) and sample[0].get("type") == "session" and "cwd" in sample[0]
        return has_header or any(is_message_entry(record) and "role" in record["message"] for record in sample)


SPEC = PiSpec()
