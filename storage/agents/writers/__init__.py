"""Writing a conversation as a transcript that an agent resumes. Each agent's writer is one module."""

from ..builtin.claude import writer as claude
from ..builtin.codex import writer as codex
from ..builtin.gemini import writer as gemini
from ..builtin.pi import writer as pi
from ..writer import Writer

WRITERS: dict[str, Writer] = {"claude": claude, "codex": codex, "gemini": gemini, "pi": pi}
