"""The built-in summary: the user's own words, then the latest answers, each with its `seq`."""

from collections import deque
from collections.abc import Iterable

from .headlines import headline, one_line, shorten
from .messages import Message, is_prompt, seq_of, text_of
from .summary import Limit

_LINES = 400


def summarize(messages: Iterable[Message], limit: Limit) -> str:
    first: list[str] = []
    prompts: deque[str] = deque(maxlen=_LINES)
    answers: deque[str] = deque(maxlen=_LINES)
    for message in messages:
        text = text_of(message)[:2000].strip()
        if text and is_prompt(message):
            (prompts if first else first).append(f"- [{seq_of(message)}] {shorten(one_line(text), 300)}\n")
        elif text and message["role"] == "assistant":
            answers.append(f"- [{seq_of(message)}] {headline(text, 200)}\n")
    summary = ""
    for heading, lines, share in (
        ("It began with", first, 0.3),
        ("The user said", prompts, 0.7),
        ("Answers", answers, 1),
    ):
        section, room = "", limit.amount * share - limit.size(f"{summary}## {heading}\n")
        for line in reversed(lines):
            if (room := room - limit.size(line)) < 0:
                break
            section = line + section
        summary += f"## {heading}\n{section}" if section else ""
    return summary.rstrip()
