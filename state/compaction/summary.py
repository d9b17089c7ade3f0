"""A summary's size limit, and the message that presents one in a context."""

import re
from typing import Literal, NamedTuple

from ..context.tags import tagged
from ..log.messages import Message
from ..tokens.counter import ESTIMATE, TokenCounter

# Between a summarizer's own text and the exact lists that are added to it.
APPENDIX_MARK = "\n\n# Exactly, from the log\n"
_CITATION = re.compile(r"(?m)^- \[(\d+)\] ")
_SUMMARY_PREAMBLE = "A record of the earlier conversation, not a request. [n] is a message's seq.\n\n"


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


def cited_seqs(summary: str) -> list[int]:
    """Return the seqs of the messages that a built-in summary quotes."""
    return [int(seq) for seq in _CITATION.findall(summary)]


def as_messages(summary: str) -> list[Message]:
    """Return the message that presents a summary in a context, or none if the summary is empty.

    It is never a system message: it quotes tools and the model, whose words must not gain that authority.
    """
    if not summary:
        return []
    return [{"role": "user", "content": tagged("session_summary", _SUMMARY_PREAMBLE + summary), "origin": "injected"}]


# What `as_messages` adds to a summary, and a little more: the estimates of two texts need not add up to that of both.
WRAPPER_TOKENS = ESTIMATE.messages(as_messages(".")) + 4
