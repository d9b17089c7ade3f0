"""Withdrawn decisions, which were retracted or superseded, and taking them out of what quotes them."""

from collections.abc import Iterable
from itertools import islice

from ..log import events
from ..log.messages import seq_of, text_of
from ..sessions.change import Change
from ..sessions.history import History
from ..tokens.counter import ROUGH
from . import open_items

# A brief opens its session, and only system messages can come before it.
_OPENING_MESSAGES = 50


def withdrawn_decisions(history: History) -> list[open_items.Decision]:
    """The session's decisions that no longer stand."""
    return _decisions_at(history, history.session.withdrawn)


def standing_decisions(history: History) -> list[open_items.Decision]:
    """The decisions among the session's open items, oldest first."""
    return _decisions_at(history, (item.seq for item in history.session.open_items if item.kind == "record"))


def _decisions_at(history: History, seqs: Iterable[int]) -> list[open_items.Decision]:
    lines = filter(None, map(history.raw_line, seqs))
    return [
        open_items.Decision(line["seq"], line["content"], line.get("carried_from"))
        for line in lines
        if line.get("type") == "record"
    ]


def strike_from_brief(change: Change, content: str, history: History) -> None:
    """Amend the brief that a session began with, if it has one, so that it no longer lists this decision."""
    for message in islice(history.forward(), _OPENING_MESSAGES):
        if "brief_of" not in message.get("_sd", {}):
            continue
        text = open_items.without_decision_text(text_of(message), content)
        if text != text_of(message):
            fields = {name: value for name, value in message.items() if name not in ("seq", "timestamp")}
            change.record(events.Amended(seq_of(message), fields | {"content": text}, ROUGH.message(message)))
