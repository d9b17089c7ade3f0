"""The tags that wrap a summary, and all other text that we put into a context."""

import re

from ..log.messages import Message, seq_of, text_of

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
_QUOTATION = re.compile(rf"<({'|'.join(_TAG_NAMES)})>\n.*?(?:\n</\1>|\Z)", re.DOTALL)


def tagged(name: str, text: str) -> str:
    """Wrap text in a tag, escaping whatever in the text could close that tag."""
    escaped = text.replace(f"</{name}", f"<\\{name}")
    return f"<{name}>\n{escaped}\n</{name}>"


def has_quotation(text: str) -> bool:
    """Return whether the text has one of our tags both opened and closed, as it is or escaped inside JSON."""
    return any(re.search(rf"<{name}>(?:\n|\\+n)", text) and f"</{name}>" in text for name in _TAG_NAMES)


def without_quotations(text: str) -> str:
    """Remove our tags and all that is in them.

    A program may send back what we gave it with no mark of its origin, and that is not part of the conversation.
    """
    return _QUOTATION.sub("", text) if "<" in text else text


def is_summary(message: Message) -> bool:
    """Return whether a message of a context is the summary that we put there."""
    return not seq_of(message) and text_of(message).startswith(SUMMARY_TAG)
