"""What stands in a session: its decisions, open flags and tasks, and delegations. It heads every summary."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..compaction.summary import Limit
from ..log import events
from ..sessions.titles import one_line, shorten

# By kind: its heading, and how many of the latest a session's state keeps track of. No summary has room for more.
KINDS = {
    "flag": ("Open flags, for a person", 200),
    "verdict": ("Flags that a person has reviewed", 10),
    "task": ("Open tasks", 200),
    "record": ("Decisions on record", 200),
    "delegation": ("Delegations", 20),
}
FIRST_STATUS = {"flag": "open", "task": "todo", "delegation": "pending"}
IN_SUMMARIES = ("flag", "task", "record", "delegation")
_WIDTHS = (2000, 600, 300, 160)
_SECTIONS = re.compile(rf"\A(?:## (?:{'|'.join(heading for heading, _ in KINDS.values())})\n(?:- .*\n?)*\n*)*")


class Item(NamedTuple):
    """`seq` is of the line that added it, and `latest` of the one with its status."""

    seq: int
    kind: str
    id: str
    status: str | None
    latest: int


def after(
    items: tuple[Item, ...], event: events.Recorded | events.Delegated | events.StatusSet, seq: int
) -> tuple[Item, ...]:
    if isinstance(event, events.StatusSet):
        new = Item(event.of, "verdict" if event.status == "reviewed" else event.kind, event.id, event.status, seq)
    else:
        kind = event.kind if isinstance(event, events.Recorded) else "delegation"
        new = Item(seq, kind, event.id, FIRST_STATUS.get(kind), seq)
    if new.kind not in KINDS:
        return items
    others = [item for item in items if item.id != new.id]
    alike = [item for item in others if item.kind == new.kind]
    if (new.kind, new.status) != ("task", "done"):
        alike = [*alike, new][-KINDS[new.kind][1] :]
    return (*(item for item in others if item.kind != new.kind), *alike)


class Told(NamedTuple):
    seq: int
    kind: str
    label: str
    text: str


def told(item: Item, added: dict[str, object], latest: dict[str, object]) -> Told:
    """`added` and `latest` are its two lines."""
    text = added.get("content") or f"{added.get('by')} to {added.get('to')}: {added.get('task')}"
    note = latest.get("note") if item.latest != item.seq else None
    doubt = f"confidence {added['confidence']}" if "confidence" in added else None
    label = ", ".join(
        filter(None, (item.status and item.id, None if item.kind in ("flag", "verdict") else item.status, doubt))
    )
    return Told(item.seq, item.kind, label, one_line(f"{text} → {note}" if note else str(text))[: 2 * _WIDTHS[0]])


def _text(shown: list[Told], width: int, everything: list[Told]) -> str:
    sections: list[str] = []
    for kind, (heading, _) in KINDS.items():
        lines = [
            f"- [{one.seq}] {f'({one.label}) ' * bool(one.label)}{shorten(one.text, width)}"
            for one in sorted(shown)
            if one.kind == kind
        ]
        if 0 < len(lines) < sum(one.kind == kind for one in everything):
            lines.insert(0, "- (earlier ones are left out)")
        sections += ["\n".join([f"## {heading}", *lines])] * bool(lines)
    return "\n\n".join(sections)


def write(given: Iterable[Told], limit: Limit) -> tuple[str, list[int]]:
    """All of them, cut shorter as far as that helps; failing that, the latest of each kind by turns. And their seqs."""
    everything = sorted(given, reverse=True)
    for width in _WIDTHS:
        if limit.size(text := _text(everything, width, everything)) <= limit.amount:
            return text, [one.seq for one in everything]
    by_kind = [[one for one in everything if one.kind == kind] for kind in KINDS]
    in_turn = [alike[n] for n in range(len(everything)) for alike in by_kind if n < len(alike)]
    fitting, too_many = 0, len(in_turn)
    while too_many - fitting > 1:
        middle = (fitting + too_many) // 2
        fits = limit.size(_text(in_turn[:middle], _WIDTHS[-1], everything)) <= limit.amount
        fitting, too_many = (middle, too_many) if fits else (fitting, middle)
    return _text(in_turn[:fitting], _WIDTHS[-1], everything), [one.seq for one in in_turn[:fitting]]


def without_open_items(summary: str) -> str:
    return _SECTIONS.sub("", summary)
