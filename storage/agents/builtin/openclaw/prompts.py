"""Telling what a person wrote to OpenClaw from what it wraps around that, and from what it sends by itself."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .....protocol import slices
from .....protocol.jsontext import Object
from ...parts import UserInput, split_injected, text_in, text_part

_HEARTBEAT_PREFIXES = ("[OpenClaw heartbeat poll]", "Read HEARTBEAT.md if it exists")
_BRIEFING_TAG = "[Subagent Context]"
# How the prompts that it sends by itself begin.
_OWN_PROMPT = re.compile(
    r"\[OpenClaw [^\]\n]*\](?:\n|\Z)"
    r"|\[cron:[^\]\n]+\]"
    r"|\[(?:System Message|Inter-session message|Internal task completion event)\]"
    r"|OpenClaw runtime context \(internal\):"
    r"|A new session was started via /new or /reset"
    r"|A scheduled reminder has been triggered\."
    r"|An async command (?:you ran earlier|the user already approved) has completed\."
    r"|Pre-compaction memory flush\."
)
_CONTEXT_HEADING = r"^[^\n]{0,80}(?:\(untrusted[^\n)]{0,80}\):|⟦openclaw:ctx⟧)\n"
# What it adds to a message. Where the match ends with a named group, the span goes on to that group's closing.
_INJECTED_SPANS = re.compile(
    r"(?P<internal><<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>)"
    rf"|(?P<json>{_CONTEXT_HEADING}```json\n)"
    r"|^(?:Context:|Untrusted context \([^\n]{0,80}\):)\n(?P<memory><active_memory_plugin>)"
    # What the channel says of itself comes last.
    r"|^(?:Context: ⟦openclaw:ctx⟧|Untrusted context \(metadata, [^\n]{0,80}\):)\n.*"
    r"|^(?P<paragraph>[^\n]{0,80}⟦openclaw:ctx⟧\n|\[Bootstrap truncation warning\]\n)"
    r"|\A(?:System(?: \(untrusted\))?: \[[^\n]{0,20}\d\d:\d\d[^\n]*\n?(?:System(?: \(untrusted\))?:[^\n]*\n?)*)"
    r"|\A\[Queued messages while agent was busy\]\n+---\nQueued #1[^\n]*"
    r"|^\[media attached[^\n]*\]$"
    r"|^To send an image back, [^\n]*"
    r"|^\[message_id: [^\]\n]+\]$",
    re.DOTALL | re.MULTILINE,
)
_CLOSINGS = {
    "internal": "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
    "json": "\n```",
    "memory": "</active_memory_plugin>",
    "paragraph": "\n\n",
}
# The time of a message, after a weekday or after its channel and sender. A log line that is pasted has neither.
_ENVELOPE = re.compile(
    r"\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun"
    r"|(?:WebChat|WhatsApp|Telegram|Signal|Slack|Discord|Google Chat|iMessage|Teams|Matrix|Zalo|BlueBubbles)[^\]\n]*?)"
    r" \d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]*\] *"
)
_TASK_START = re.compile(r"^\[Subagent Task\]:?\s*", re.MULTILINE)
_TASK_END = "Begin. Execute the assigned task to completion."


class Inbound(NamedTuple):
    """A user's message, taken apart."""

    parts: UserInput
    # The bracket with the time that stood before the first typed part.
    envelope: str
    # The first text, without what was added to it.
    opening: str

    @property
    def is_heartbeat(self) -> bool:
        return self.opening.startswith(_HEARTBEAT_PREFIXES)

    @property
    def is_briefing(self) -> bool:
        """Whether it is the first message that a sub-agent gets."""
        return self.opening.startswith(_BRIEFING_TAG)

    @property
    def is_own_prompt(self) -> bool:
        return _OWN_PROMPT.match(self.opening) is not None


def inbound_of(parts: list[Object]) -> Inbound:
    envelope, parts = _without_envelope(parts)
    typed, injected = split_injected(parts, (), _injected_spans)
    if not envelope:
        # It can also stand after the added blocks.
        envelope, typed = _without_envelope(typed)
    opening = text_in(typed[0]).lstrip() if typed else ""
    return Inbound(UserInput(typed, injected), envelope, opening)


def _injected_spans(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    while match := slices.search(_INJECTED_SPANS, text, end):
        end = match.end()
        if match.lastgroup:
            closing = _CLOSINGS[match.lastgroup]
            found = slices.find(text, closing, end)
            end = found + len(closing) if found >= 0 else len(text)
        yield match.start(), end


def _without_envelope(parts: list[Object]) -> tuple[str, list[Object]]:
    text = text_in(parts[0]) if parts else ""
    envelope = _ENVELOPE.match(text)
    if envelope is None or envelope.end() == len(text):
        return "", parts
    return envelope[0].strip(), [text_part(text[envelope.end() :]), *parts[1:]]


def task_in(briefing: str) -> str | None:
    """A sub-agent's task, if its briefing has it."""
    found = slices.search(_TASK_START, briefing)
    return briefing[found.end() :].removesuffix(_TASK_END).strip() if found else None
