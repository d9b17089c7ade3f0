"""Writing a conversation as a transcript that an agent resumes. Each agent's writer is one module."""

from . import claude, codex, gemini, pi
from .conversation import Writer

WRITERS: dict[str, Writer] = {"claude": claude, "codex": codex, "gemini": gemini, "pi": pi}
