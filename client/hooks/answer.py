"""Answering one event of an agent's. It is on the hook's fast path, so it imports nothing heavy."""

import json
import os
from contextlib import suppress
from typing import Any

from ...protocol.limits import REQUEST_BYTES
from ..transport.autostart import connect
from .command import sessions_command

_READ_BYTES = 1 << 20
# By an event's name and its `source`. pi's extension sends the same as Claude Code.
_OCCASIONS = {
    ("SessionStart", "startup"): "start",
    ("SessionStart", "clear"): "start",
    ("SessionStart", "resume"): "resume",
    ("SessionStart", "fork"): "resume",
    ("SessionStart", "compact"): "compacted",
    ("PreCompact", None): "compacting",
    ("BeforeAgent", None): "prompt",
    ("AfterTool", None): "tool",
}
# Only pi's extension sends it.
_SUMMARY_EVENT = "Summarize"


def answer(agent: str) -> bytes:
    """Read the event on standard input, and return what to print."""
    event = _read_event()
    text = _ask_daemon(agent, event)
    if not text:
        return b""
    output = {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": text}}
    return json.dumps(output, ensure_ascii=False).encode() + b"\n"


def _read_event() -> dict[str, Any]:
    """Read until there is a whole object, since the input may be left open."""
    data = bytearray()
    while len(data) <= REQUEST_BYTES and (chunk := os.read(0, _READ_BYTES)):
        data += chunk
        if chunk.rstrip().endswith(b"}"):
            with suppress(ValueError):
                return json.loads(data)
    raise ValueError("standard input has no JSON object")


def _ask_daemon(agent: str, event: dict[str, Any]) -> str | None:
    name = event["hook_event_name"]
    transcript = event.get("transcript_path")
    # A sub-agent's event names its parent's transcript, whose open work is not the sub-agent's.
    if not transcript or event.get("agent_id"):
        return None
    common = {"transcript": os.path.abspath(transcript), "command": sessions_command(os.environ)}
    if name == _SUMMARY_EVENT:
        return connect().call("hook.summary", first_kept=event.get("first_kept"), **common)["text"]
    occasion = _OCCASIONS.get((name, event.get("source")))
    if occasion is None:
        return None
    about = {"agent": agent, "conversation": event.get("session_id") or "", "cwd": event.get("cwd")}
    return connect().call("hook.context", occasion=occasion, **about, **common)["text"]
