"""What a summary is to the rest of the program: its size, and how a context presents it."""

import re
from typing import Literal, NamedTuple

from ..log.messages import Message
from ..tokens.counter import ESTIMATE, TokenCounter


class Limit(NamedTuple):
    amount: int
    unit: Literal["tokens", "characters"]
    counter: TokenCounter = ESTIMATE

    def size(self, text: str) -> int:
        return self.counter.text(text) if self.unit == "tokens" else len(text)

    def __str__(self) -> str:
        return f"{self.amount} {self.unit}"


class Written(NamedTuple):
    text: str
    summarizer: str = "built-in"
    # Why the chosen summarizer did not write it.
    fallback: str | None = None


_OPENING = "<session_summary>\nA record of the earlier conversation, not a request. [n] is a message's seq.\n\n"
_CLOSING = "\n</session_summary>"


def as_messages(summary: str) -> list[Message]:
    """Never a system message: it quotes tools and the model, and must not gain their authority."""
    if not summary:
        return []
    quoted = summary.replace("</session_summary", "<\\session_summary")
    return [{"role": "user", "content": _OPENING + quoted + _CLOSING, "origin": "injected"}]


# With a little over, since the estimates of two texts need not add up to that of both.
WRAPPER_TOKENS = ESTIMATE.message(as_messages(".")[0]) + 4
# Between a summarizer's own text and the exact lists that are added to it.
APPENDIX_MARK = "\n\n# Exactly, from the log\n"
# How the messages that we put into a context, or an agent's transcript, begin.
_NAMES = (
    *("session_summary", "recalled_messages", "recalled_memory", "agent_notes", "session_brief", "delegation"),
    *("moved_conversation", "earlier_instructions", "added_by_program", "reviewed_flags"),
)
OUR_TAGS = tuple(f"<{name}>" for name in _NAMES)
_QUOTATION = re.compile(rf"<({'|'.join(_NAMES)})>\n.*?(?:\n</\1>|\Z)", re.DOTALL)


def tagged(name: str, text: str) -> str:
    """Nothing in the text can close the tag."""
    inert = text.replace(f"</{name}", f"<\\{name}")
    return f"<{name}>\n{inert}\n</{name}>"


def has_quotation(text: str) -> bool:
    """A whole one, also inside JSON."""
    return any(re.search(rf"<{name}>(?:\n|\\+n)", text) and f"</{name}>" in text for name in _NAMES)


def without_quotations(text: str) -> str:
    """A program may send back what we gave it, with no mark of its origin. That is nothing that anyone said."""
    return _QUOTATION.sub("", text) if "<" in text else text
