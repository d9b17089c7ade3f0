"""What a model wrote when its agent compacted, without the instructions that the agent put around it."""

import re

from ....context.tags import without_quotations
from ..passages import LONGEST, ends_of

# The lines of Claude Code's frame and of Codex's. They ask things of the model of that moment.
_FRAME_LINE = re.compile(
    r"(?m)^(?:This session is being continued from|If you need specific details from before"
    r"|(?:Please c|C)ontinue the conversation from where|Another language model started to solve).*$"
)
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)


def own_words(summary: str) -> str:
    """The summary itself. It is empty if it is one that we wrote for the agent."""
    text = ends_of(without_quotations(summary), LONGEST)
    return _FRAME_LINE.sub("", _REMINDER.sub("", text)).strip()
