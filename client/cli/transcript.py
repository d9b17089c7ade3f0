"""A conversation on the screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...protocol import times
from ...protocol.escapes import escape_controls
from ..display.phrases import counted, local_time, transition_cause
from ..display.text import content_text, json_text
from .output import STATUS_STYLES, Span, print_line, print_text

if TYPE_CHECKING:
    from ...protocol.results.sessions import Line

FULL_HELP = "do not fold tool output and arguments"
_ROLE_STYLES = {"system": "magenta", "user": "green", "assistant": "blue", "tool": "yellow", "record": "cyan"}
_FOLDED_LINES = 8
_FOLDED_CHARACTERS = 800


def print_message(message: Line, full: bool) -> None:
    """Print a message. Unless `full`, tool output and arguments are folded."""
    print_line(*_heading(message))
    if text := content_text(message["content"]).strip("\n"):
        if message["role"] == "tool":
            _print_body(text, full, style="dim")
        else:
            _print_body(text, full=True, style="")
    for call in message.get("tool_calls", ()):
        _print_body(f"→ {escape_controls(call['name'])} {json_text(call['arguments'])}", full, style="cyan")
    print_line()


def _heading(message: Line) -> list[Span]:
    labels = [message[field] for field in ("agent", "name", "origin") if message.get(field)]
    labels += [mark for mark in ("pinned", "abandoned") if message.get(mark)]
    if message.get("is_error"):
        labels.append("error")

    spans: list[Span] = []
    if "seq" in message:
        spans.append((f"[{message['seq']}] ", "dim"))
    spans.append((message["role"], _ROLE_STYLES[message["role"]]))
    if labels:
        spans.append(f" ({', '.join(labels)})")
    if "timestamp" in message:
        spans.append((f"  {local_time(message['timestamp'])}", "dim"))
    return spans


def _fold(text: str) -> str:
    lines = text[:_FOLDED_CHARACTERS].split("\n")
    return "\n".join(lines[:_FOLDED_LINES])


def _print_body(text: str, full: bool, style: str) -> None:
    shown = text if full else _fold(text)
    print_text(shown, style)
    if len(shown) < len(text):
        print_line((f"  … {counted(len(text) - len(shown), 'more character')}; --full shows them", "dim"))


def print_transition(event: Line) -> None:
    """Print a `state` event."""
    cause = transition_cause(event)
    fired_at = event.get("fired_at")
    if fired_at and times.parse_time(fired_at) - times.parse_time(event["timestamp"]) >= times.SECOND:
        cause += f"; fired at {local_time(fired_at)}"
    _print_event(event, (f"{event['to']:<10}", STATUS_STYLES[event["to"]]), cause)


def print_key_change(event: Line) -> None:
    """Print a `key` event."""
    if event["key"] is None:
        _print_event(event, f"{'cleared':<10}", event.get("reason") or "its key is free")
    else:
        _print_event(event, f"{'keyed':<10}", f"its key is {event['key']}")


def _print_event(event: Line, what: Span, detail: str) -> None:
    print_line((f"  {local_time(event['timestamp'])}  ", "dim"), what, (f"  {detail}", "dim"))
