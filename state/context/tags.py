"""The tags that wrap a summary, and all other text that we put into a context."""

import re

from ...protocol.slices import SLICE_CHARACTERS, find
from ..log.messages import Message, seq_of, text_of

REMINDER_TAG_NAME = "session_reminder"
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
    REMINDER_TAG_NAME,
    "recent_sessions",
)
# How the messages that we put into a context, or into an agent's transcript, begin.
OUR_TAGS = tuple(f"<{name}>" for name in _TAG_NAMES)
SUMMARY_TAG = "<session_summary>"
_OPENING = re.compile(rf"<({'|'.join(_TAG_NAMES)})>\n")
_LONGEST_OPENING = max(map(len, OUR_TAGS)) + 1


def tagged(name: str, text: str) -> str:
    """Wrap text in a tag, escaping whatever in the text could close that tag."""
    return f"<{name}>\n{escape_closing_tag(name, text)}\n</{name}>"


def escape_closing_tag(name: str, text: str) -> str:
    """Escape whatever a model could take for the end of a tag, in any case and with any spaces."""
    return re.sub(rf"(?i)<\s*+/(?=\s*+{name})", r"<\\", text)


def is_one_quotation(text: str) -> bool:
    """Return whether the whole text is inside one of our tags."""
    opening = _OPENING.match(text)
    return opening is not None and not text.partition(f"</{opening[1]}>")[2].strip()


def has_quotation(text: str) -> bool:
    """Return whether the text has one of our tags both opened and closed, as it is or escaped inside JSON."""
    return any(re.search(rf"<{name}>(?:\n|\\+n)", text) and f"</{name}>" in text for name in _TAG_NAMES)


def without_quotations(text: str) -> str:
    """Remove our tags and all that is in them.

    A program may send back what we gave it with no mark of its origin, and that is not part of the conversation.
    """
    kept: list[str] = []
    kept_from = 0
    position = 0
    while position < len(text):
        opening = _OPENING.search(text, position, position + SLICE_CHARACTERS + _LONGEST_OPENING)
        if opening is None:
            position += SLICE_CHARACTERS
            continue
        kept.append(text[kept_from : opening.start()])
        closing = f"\n</{opening[1]}>"
        closed_at = find(text, closing, opening.end())
        kept_from = position = len(text) if closed_at < 0 else closed_at + len(closing)
    return "".join([*kept, text[kept_from:]])


def is_summary(message: Message) -> bool:
    """Return whether a message of a context is the summary that we put there."""
    return not seq_of(message) and text_of(message).startswith(SUMMARY_TAG)
