"""A conversation on the screen."""

from typing import Any

from ..display.phrases import counted, local
from ..display.text import content_text, json_text
from .output import STATUS_STYLES, Span, say

_ROLE_STYLES = {"system": "magenta", "user": "green", "assistant": "blue", "tool": "yellow", "record": "cyan"}
_FOLDED_LINES, _FOLDED_CHARACTERS = 8, 800


def print_message(message: Any, full: bool) -> None:
    """Unless `full`, tool output and arguments are folded."""
    marks = [
        message.get("agent"),
        message.get("name"),
        message.get("origin"),
        message.get("pinned") and "pinned",
        message.get("is_error") and "error",
    ]
    heading: list[Span] = [(f"[{message['seq']}] ", "dim")] if "seq" in message else []
    heading.append((message["role"], _ROLE_STYLES[message["role"]]))
    heading += [f" ({' '.join(', '.join(filter(None, marks)).split())})"] if any(marks) else []
    heading += [(f"  {local(message['timestamp'])}", "dim")] if "timestamp" in message else []
    say(*heading)
    if text := content_text(message["content"]).strip("\n"):
        _print_body(text, full or message["role"] != "tool", "dim" if message["role"] == "tool" else "")
    for call in message.get("tool_calls", ()):
        _print_body(f"→ {call['name']} {json_text(call['arguments'])}", full, "cyan")
    say()


def _print_body(text: str, full: bool, style: str) -> None:
    shown = text if full else "\n".join(text[:_FOLDED_CHARACTERS].split("\n")[:_FOLDED_LINES])
    # Indented, so that no stored text can pass for the heading of another message.
    say(("  " + shown.replace("\n", "\n  "), style))
    if len(shown) < len(text):
        say((f"  … {counted(len(text) - len(shown), 'more character')}; --full shows them", "dim"))


def print_transition(event: Any) -> None:
    to = (f"{event['to']:<10}", STATUS_STYLES[event["to"]])
    say((f"  {local(event['timestamp'])}  ", "dim"), to, (f"  {event['reason']}", "dim"))
