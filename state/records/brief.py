"""Writing a brief: what someone who continues a session needs to know, within a budget."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...protocol.errors import TooLarge
from ...protocol.jsontext import Object, dumps
from ...protocol.times import format_time
from ..compaction import parts
from ..compaction.summary import Limit, cited_seqs
from ..context.tags import tagged
from ..log.messages import Message
from ..sessions.history import History, open_items_in
from ..sessions.titles import one_line, shorten
from ..tokens.counter import ESTIMATE
from . import open_items

_RECENT_HEADING = "## Recent events"
_MAX_RECENT_EVENTS = 16
_RECENT_WIDTH = 300
# How many lines are searched for recent events.
_LOOKBACK = 200
# Each is a share of the room that the parts before it leave. The summary gets the rest.
_CHECKPOINT_SHARE = 0.25
_OPEN_ITEMS_SHARE = 0.7
_RECENT_SHARE = 0.2
_MIN_CHECKPOINT_TOKENS = 60
# The estimates of several texts need not add up to that of all together.
_MARGIN_TOKENS = 8


class Brief(NamedTuple):
    """A finished brief. `summary` is the part of its text that a summarizer wrote."""

    text: str
    summary: str
    # Of the lines that it quotes.
    seqs: list[int]


class _RecentEvent(NamedTuple):
    """An observation or a finished task, for the list of recent events."""

    seq: int
    label: str
    text: str


def as_message(brief: Brief, session_id: str, standing: list[Object]) -> Message:
    """Return the message with which another session begins from the brief of `session_id`.

    `standing` are the user's rules and facts, for that session's summaries and its own brief.
    """
    metadata: Object = {"brief_of": session_id, "standing": standing}
    return {"role": "user", "content": brief.text, "origin": "injected", "_sd": metadata}


def without_room() -> Brief:
    """Return what stands for a brief if even its heading is too large."""
    return Brief(_join("This goes on from an earlier session."), summary="", seqs=[])


def write(history: History, budget: int, logs: Sequence[parts.Part]) -> Brief:
    """Write a session's brief in at most `budget` tokens. Raises `TooLarge` if even its heading takes more.

    `logs` are those of any sessions that it was moved from, and then its own.
    """

    def room_after(*texts: str) -> int:
        return max(0, budget - ESTIMATE.text(_join(*texts)) - _MARGIN_TOKENS)

    heading = _heading(history)
    min_tokens = ESTIMATE.text(_join(heading))
    if min_tokens > budget:
        raise TooLarge(f"budget: a brief of {history.session.id} takes at least {min_tokens} tokens")

    room = room_after(heading)
    checkpoint_tokens = max(min(_MIN_CHECKPOINT_TOKENS, room), int(room * _CHECKPOINT_SHARE))
    checkpoint = _shorten_to_tokens(_checkpoint(history), checkpoint_tokens)

    room = room_after(heading, checkpoint)
    items_limit = Limit(int(room * _OPEN_ITEMS_SHARE), "tokens")
    items = open_items.write(open_items_in(history, open_items.SECTIONS), items_limit)

    room = room_after(heading, checkpoint, items.text)
    recent, recent_seqs = _recent_section(history, int(room * _RECENT_SHARE))

    room = room_after(heading, checkpoint, items.text, recent)
    # Escaping a tag in the quoted text takes room too, so the whole may be too large at first.
    while True:
        summary = parts.write(logs, Limit(room, "tokens"))
        text = _join(heading, checkpoint, items.text, recent, summary)
        excess = ESTIMATE.text(text) - budget
        if excess <= 0:
            break
        if not summary:
            return Brief(_join(heading), summary="", seqs=[])
        room = max(0, min(room - excess, room * 9 // 10))

    seqs = [*items.seqs, *recent_seqs, *cited_seqs(parts.last_part_of(summary, logs))]
    if checkpoint:
        seqs.append(history.session.checkpoint_seq)
    return Brief(text, summary, sorted(set(seqs)))


def _join(*texts: str) -> str:
    return tagged("session_brief", "\n\n".join(filter(None, texts)))


def _shorten_to_tokens(text: str, tokens: int) -> str:
    """Shorten a text until it fits. The result is empty if too little would be left to say anything."""
    while text:
        size = ESTIMATE.text(text)
        if size <= tokens:
            break
        width = len(text) * tokens // size - 2
        text = shorten(text, width) if width > 20 else ""
    return text


def _heading(history: History) -> str:
    session = history.session
    ending = history.raw_line(session.ended_seq)
    if ending:
        state = f"It was {ending['outcome']} at {ending['timestamp'][:16]}Z"
        if ending.get("note"):
            state += ": " + shorten(one_line(ending["note"]), 200).rstrip(".")
    else:
        state = f"It is {session.status}"
    title = f' "{shorten(session.title, 80)}"' if session.title else ""
    return (
        f"A record of the session {session.id}{title}, not a request. [n] is a seq of its log.\n"
        f"{state}. Its last message was at {format_time(session.last_message_at)[:16]}Z."
    )


def _checkpoint(history: History) -> str:
    line = history.raw_line(history.session.checkpoint_seq)
    if not line:
        return ""
    state = None if line.get("state") is None else dumps(line["state"]).decode()
    fields = {"Task": line.get("task"), "Last tool": line.get("last_tool"), "State": state}
    bullets = [f"- {name}: {one_line(value[:20_000])}" for name, value in fields.items() if value]
    return "\n".join([f"## Last checkpoint, [{line['seq']}] at {line['timestamp'][:16]}Z", *bullets])


def _recent_records(history: History) -> Iterator[_RecentEvent]:
    """Yield the records that no other part of a brief has: observations, and tasks that were done."""
    for line in history.raw_lines(max(history.session.reset_seq, history.session.last_seq - _LOOKBACK)):
        if line.get("type") == "record" and line["kind"] == "log":
            yield _RecentEvent(line["seq"], "observed", line["content"])
        elif line.get("type") == "record_status" and line["kind"] == "task" and line["status"] == "done":
            task_line = history.raw_line(line["of"]) or {}
            task = shorten(one_line(task_line.get("content", "")), _RECENT_WIDTH // 3)
            text = " → ".join(filter(None, (task, line.get("note"))))
            yield _RecentEvent(line["seq"], f"{line['id']} done", text)


def _recent_section(history: History, tokens: int) -> tuple[str, list[int]]:
    """List the latest events that fit, oldest first. Returns the text and their seqs."""
    newest_first = sorted(_recent_records(history), reverse=True)
    remaining = tokens - ESTIMATE.text(_RECENT_HEADING)
    lines: list[str] = []
    seqs: list[int] = []
    for event in newest_first[:_MAX_RECENT_EVENTS]:
        line = f"- [{event.seq}] {one_line(event.label)}: {shorten(one_line(event.text), _RECENT_WIDTH)}"
        remaining -= ESTIMATE.text(line)
        if remaining < 0:
            break
        lines.insert(0, line)
        seqs.insert(0, event.seq)
    if not lines:
        return "", []
    return "\n".join([_RECENT_HEADING, *lines]), seqs
