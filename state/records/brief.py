"""A brief: what someone who goes on with a session needs to know, within a budget."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ...protocol.errors import TooLarge
from ...protocol.jsontext import dumps
from ...protocol.times import format_time
from ..compaction.summary import Limit, tagged
from ..log.messages import Message, all_text, seq_of
from ..sessions.history import History, open_items_in
from ..sessions.titles import one_line, shorten
from ..tokens.counter import ESTIMATE
from . import open_items

_TAG = "session_brief"
_RECENT, _RECENT_WIDTH, _REACH = 8, 300, 200
# Each is of the room that the parts before it leave. The summary gets the rest.
_CHECKPOINT_SHARE, _OPEN_ITEMS_SHARE, _RECENT_SHARE = 0.25, 0.7, 0.35


class Brief(NamedTuple):
    text: str
    summary: str
    # Of the lines that it quotes.
    seqs: list[int]


def as_message(brief: Brief, session_id: str) -> Message:
    return {"role": "user", "content": brief.text, "origin": "injected", "_sd": {"brief_of": session_id}}


def _cut(text: str, tokens: int) -> str:
    while text and (size := ESTIMATE.text(text)) > tokens:
        text = shorten(text, width) if (width := len(text) * tokens // size - 2) > 20 else ""
    return text


def _heading(history: History) -> str:
    session = history.session
    ending = history.raw_line(session.ended_seq) or {}
    how = f"It was {ending['outcome']} at {ending['timestamp'][:16]}Z" if ending else f"It is {session.status}"
    note = f": {shorten(one_line(ending['note']), 200).rstrip('.')}." if ending.get("note") else "."
    return (
        f'A record of the session {session.id} "{shorten(session.title or "", 80)}", not a request.'
        " [n] is a seq of its log.\n"
        f"{how}{note} Its last message was at {format_time(session.last_message_at)[:16]}Z."
    )


def _checkpoint(history: History) -> str:
    if not (line := history.raw_line(history.session.checkpoint_seq)):
        return ""
    state = None if line.get("state") is None else dumps(line["state"]).decode()
    facts = {"Task": line.get("task"), "Last tool": line.get("last_tool"), "State": state}
    lines = (f"- {name}: {one_line(value[:20_000])}" for name, value in facts.items() if value)
    return "\n".join([f"## Last checkpoint, [{line['seq']}] at {line['timestamp'][:16]}Z", *lines])


def _happenings(history: History) -> Iterator[tuple[int, str, str]]:
    """The latest messages, and what no other part of a brief has: observations, and tasks that were done."""
    said = (one for one in islice(history.backward(), _REACH) if one["role"] != "system" and "origin" not in one)
    for message in islice(said, _RECENT):
        yield seq_of(message), message.get("agent") or message["role"], all_text(message)[:2000]
    for line in history.raw_lines(max(0, history.session.last_seq - _REACH)):
        if line.get("type") == "record" and line["kind"] == "log":
            yield line["seq"], "observed", line["content"]
        elif line.get("type") == "record_status" and line["kind"] == "task" and line["status"] == "done":
            about = shorten(one_line((history.raw_line(line["of"]) or {}).get("content", "")), _RECENT_WIDTH // 3)
            yield line["seq"], f"{line['id']} {line['status']}", " → ".join(filter(None, (about, line.get("note"))))


def _recent(history: History, tokens: int) -> tuple[str, list[int]]:
    shown: list[tuple[int, str]] = []
    for seq, who, text in sorted(_happenings(history), reverse=True)[: 2 * _RECENT]:
        line = f"- [{seq}] {one_line(who)}: {shorten(one_line(text), _RECENT_WIDTH)}"
        if (tokens := tokens - ESTIMATE.text(line)) < ESTIMATE.text("## Recent events"):
            break
        shown.insert(0, (seq, line))
    return "\n".join(["## Recent events", *(line for _, line in shown)]) if shown else "", [seq for seq, _ in shown]


def write(history: History, budget: int, summarize: Callable[[Limit], str]) -> Brief:
    def whole(*parts: str) -> str:
        return tagged(_TAG, "\n\n".join(filter(None, parts)))

    def left(*parts: str) -> int:
        # With a little over, since the estimates of texts need not add up to that of all.
        return max(0, budget - ESTIMATE.text(whole(*parts)) - 8)

    heading = _heading(history)
    if (least := ESTIMATE.text(whole(heading))) > budget:
        raise TooLarge(f"budget: a brief of {history.session.id} takes at least {least} tokens")
    checkpoint = _cut(_checkpoint(history), max(min(60, left(heading)), int(left(heading) * _CHECKPOINT_SHARE)))
    stands, seqs = open_items.write(
        open_items_in(history, open_items.KINDS), Limit(int(left(heading, checkpoint) * _OPEN_ITEMS_SHARE), "tokens")
    )
    recent, recent_seqs = _recent(history, int(left(heading, checkpoint, stands) * _RECENT_SHARE))
    summary = summarize(Limit(left(heading, checkpoint, stands, recent), "tokens"))
    while ESTIMATE.text(text := whole(heading, checkpoint, stands, summary, recent)) > budget:
        # The escape of a tag in what it quotes takes room too.
        if summary:
            summary = summary.rpartition("\n")[0]
        else:
            checkpoint, stands, recent, seqs, recent_seqs = "", "", "", [], []
    return Brief(text, summary, sorted([*seqs, *recent_seqs, *[history.session.checkpoint_seq] * bool(checkpoint)]))
