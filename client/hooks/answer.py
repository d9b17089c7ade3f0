"""Answering one event of an agent's. It is on the hook's fast path, so it imports nothing heavy."""

import json
import os
from contextlib import suppress
from typing import Any

from ...protocol.limits import REQUEST_BYTES
from ...protocol.locations import locate
from ..transport.autostart import connect
from .command import sessions_command
from .unanswered import Unanswered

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
# Claude Code and Codex send it with each prompt. It only makes up for a hook that gave up.
_RETRY_EVENT = "UserPromptSubmit"
_AGENTS_THAT_RETRY = ("claude", "codex")


def answer(agent: str) -> bytes:
    """Read the event on standard input, and return what to print."""
    event = _read_event()
    text = _text_for(agent, event)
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


def _text_for(agent: str, event: dict[str, Any]) -> str | None:
    name = event["hook_event_name"]
    # A sub-agent's event names its parent's transcript, whose open work is not the sub-agent's.
    if not event.get("transcript_path") or event.get("agent_id"):
        return None
    transcript = os.path.abspath(event["transcript_path"])
    if name == _SUMMARY_EVENT:
        return _call("hook.summary", transcript=transcript, first_kept=event.get("first_kept"))

    def ask(occasion: str) -> str | None:
        about = {"agent": agent, "conversation": event.get("session_id") or "", "cwd": event.get("cwd")}
        return _call("hook.context", transcript=transcript, occasion=occasion, **about)

    unanswered = Unanswered(transcript)
    if name == _RETRY_EVENT and "start" in unanswered:
        # A recap is of no use after the first prompt, so this is the last try.
        unanswered.discard("start")
        return ask("start")
    if name == _RETRY_EVENT:
        occasion = "compacted" if "compacted" in unanswered else None
    else:
        occasion = _OCCASIONS.get((name, event.get("source")))
    if occasion is None:
        return None
    if agent in _AGENTS_THAT_RETRY and occasion in ("start", "compacted"):
        unanswered.add(occasion)
    text = ask(occasion)
    unanswered.discard(occasion)
    return text


def _call(method: str, **params: Any) -> str | None:
    # The transcript is on this machine, whatever SESSIOND_URL says in the agent's environment.
    return connect(locate()).call(method, command=sessions_command(os.environ), **params)["text"]
