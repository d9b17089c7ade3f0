"""The spec of Parrot."""

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from ....imports.source import Source
from ...spec import AgentSpec
from . import writer
from .reader import ParrotReader


class ParrotSpec(AgentSpec):
    """Parrot, which keeps each conversation in one JSONL file."""

    info = AGENTS["parrot"]
    reader = ParrotReader
    writer = writer

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        return bool(sample) and "parrot_id" in sample[0]


SPEC = ParrotSpec()
