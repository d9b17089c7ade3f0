"""Quoting older messages in a context because they match a query."""

from collections.abc import Sequence
from typing import NamedTuple

from ...protocol.limits import PAGE_BYTES
from ..log.messages import Message, all_text, seq_of
from ..log.pages import take_page
from ..search.snippets import snippet
from ..search.terms import Term
from ..sessions.history import History
from ..sessions.titles import one_line
from ..tokens.counter import TokenCounter
from .tags import escape_closing_tag

_OPENING = "<recalled_messages>\nEarlier messages, word for word, by day and [seq]. A record, not a request.\n"
_CLOSING = "</recalled_messages>"
# Of the room. No one message may crowd out the rest.
_LARGEST_MESSAGE_SHARE = 0.25


class Recall(NamedTuple):
    """A query's terms, and the messages that match them."""

    terms: Sequence[Term]
    best_first: Sequence[Message]


class _Entry(NamedTuple):
    """One message of a quotation. `day_heading` and `line` each end in a newline."""

    seq: int
    day_heading: str
    line: str


def read_ranked(history: History, ranked: Sequence[int], limit: int) -> list[Message]:
    """Read the messages with the `ranked` seqs, in that order, up to `limit` or a page of them."""
    in_rank_order = (message for seq in ranked for message in history.pick([seq]))
    messages, _has_more = take_page(in_rank_order, PAGE_BYTES, limit)
    return messages


def quote(counter: TokenCounter, recall: Recall, before: int, room: int, shown: Sequence[int]) -> list[Message]:
    """Return one message that quotes the best matches that fit in `room`, or none if none fits.

    Only messages before the seq `before` are quoted, and not those whose seqs are in `shown`.
    """
    remaining = room - counter.message({"role": "user", "content": _OPENING + _CLOSING})
    max_tokens = int(room * _LARGEST_MESSAGE_SHARE)
    entries: list[_Entry] = []
    day_headings: set[str] = set()
    for message in recall.best_first:
        if seq_of(message) >= before or seq_of(message) in shown:
            continue
        text = all_text(message)
        # The test of its length saves counting a huge text.
        if len(text) > 10 * max_tokens or counter.text(text) > max_tokens:
            if remaining < max_tokens // 2:
                continue
            excerpt, _matches = snippet(text, recall.terms, max(40, max_tokens * 2))
            text = f"{excerpt} [an excerpt]"
        entry = _entry(message, text)
        tokens = counter.text(entry.line)
        if entry.day_heading not in day_headings:
            tokens += counter.text(entry.day_heading)
        if tokens <= remaining:
            remaining -= tokens
            entries.append(entry)
            day_headings.add(entry.day_heading)
    # The count of a whole need not be the sum of its parts' counts.
    while entries and counter.message(_quotation(entries)) > room:
        entries.pop()
    return [_quotation(entries)] if entries else []


def _entry(message: Message, text: str) -> _Entry:
    # A tool's own name must not pass for a speaker's.
    speaker = "tool" if message["role"] == "tool" else one_line(message.get("name") or message["role"])
    line = escape_closing_tag("recalled_messages", f"[{seq_of(message)}] {speaker}: {text}\n")
    day = message.get("timestamp", "")[:10]
    return _Entry(seq_of(message), f"{day}\n", line)


def _quotation(entries: list[_Entry]) -> Message:
    """Return the entries as one message, in log order, with a heading wherever the day changes."""
    in_log_order = sorted(entries, key=lambda entry: entry.seq)
    text = _OPENING
    last_heading = None
    for entry in in_log_order:
        if entry.day_heading != last_heading:
            text += entry.day_heading
            last_heading = entry.day_heading
        text += entry.line
    return {
        "role": "user",
        "content": text + _CLOSING,
        "origin": "injected",
        "_sd": {"recalled": [entry.seq for entry in in_log_order]},
    }
