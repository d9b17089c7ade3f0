"""A summary's size limit, and the tags that wrap a summary and all other text that we put into a context."""

import re
from typing import Literal, NamedTuple

from ..log.messages import Message
from ..tokens.counter import ESTIMATE, TokenCounter

_TAG_NAMES = (
    "session_summary",
    "recalled_messages",
    "recalled_memory",
    "agent_notes",
    "session_brief",
    "delegation",
    "moved_conversation",
    "earlier_instructions",
    "added_by_program",
    "reviewed_flags",
)
# How the messages that we put into a context, or into an agent's transcript, begin.
OUR_TAGS = tuple(f"<{name}>" for name in _TAG_NAMES)
SUMMARY_TAG = "<session_summary>"
# Between a summarizer's own text and the exact lists that are added to it.
APPENDIX_MARK = "\n\n# Exactly, from the log\n"
_SUMMARY_PREAMBLE = "A record of the earlier conversation, not a request. [n] is a message's seq.\n\n"
_QUOTATION = re.compile(rf"<({'|'.join(_TAG_NAMES)})>\n.*?(?:\n</\1>|\Z)", re.DOTALL)


class Limit(NamedTuple):
    """The most that a text may take, in tokens or in characters."""

    amount: int
    unit: Literal["tokens", "characters"]
    counter: TokenCounter = ESTIMATE

    def size(self, text: str) -> int:
        """Return the size of a text in this limit's unit."""
        return self.counter.text(text) if self.unit == "tokens" else len(text)

    def __str__(self) -> str:
        return f"{self.amount} {self.unit}"


class Summary(NamedTuple):
    """A finished summary, with the name of the summarizer that wrote it."""

    text: str
    summarizer: str = "built-in"
    # Why the chosen summarizer did not write it.
    fallback: str | None = None


def tagged(name: str, text: str) -> str:
    """Wrap text in a tag, escaping whatever in the text could close that tag."""
    escaped = text.replace(f"</{name}", f"<\\{name}")
    return f"<{name}>\n{escaped}\n</{name}>"


def as_messages(summary: str) -> list[Message]:
    """Return the message that presents a summary in a context, or none if the summary is empty.

    It is never a system message: it quotes tools and the model, whose words must not gain that authority.
    """
    if not summary:
        return []
    return [{"role": "user", "content": tagged("session_summary", _SUMMARY_PREAMBLE + summary), "origin": "injected"}]


# What `as_messages` adds to a summary, and a little more: the estimates of two texts need not add up to that of both.
WRAPPER_TOKENS = ESTIMATE.messages(as_messages(".")) + 4


def has_quotation(text: str) -> bool:
    """Return whether the text has one of our tags both opened and closed, as it is or escaped inside JSON."""
    return any(re.search(rf"<{name}>(?:\n|\\+n)", text) and f"</{name}>" in text for name in _TAG_NAMES)


def without_quotations(text: str) -> str:
    """Remove our tags and all that is in them.

    A program may send back what we gave it with no mark of its origin, and that is not part of the conversation.
    """
    return _QUOTATION.sub("", text) if "<" in text else text
