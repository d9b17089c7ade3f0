"""A session's open items: its decisions, open flags and tasks, and delegations. A list of them heads every summary."""

import re
from collections.abc import Callable, Container, Iterable
from itertools import zip_longest
from typing import NamedTuple

from ..compaction.summary import Limit
from ..log import events
from ..sessions.titles import one_line, shorten


class Section(NamedTuple):
    """The part of the list that holds one kind of item."""

    heading: str
    # How many of the latest a session's state keeps track of. No summary has room for more.
    max_items: int


# By kind, in the order in which they are listed.
SECTIONS = {
    "flag": Section("Open flags, for a person", 200),
    "verdict": Section("Flags that a person has reviewed", 10),
    "task": Section("Open tasks", 200),
    "record": Section("Decisions on record", 200),
    "delegation": Section("Delegations", 20),
}
FIRST_STATUS = {"flag": "open", "task": "todo", "delegation": "pending"}
IN_SUMMARIES = ("flag", "task", "record", "delegation")
# Each item's text is shortened to the first of these at which the list fits.
_WIDTHS = (2000, 600, 300, 160)
_ANY_HEADING = "|".join(section.heading for section in SECTIONS.values())
_LEADING_SECTIONS = re.compile(rf"\A(?:## (?:{_ANY_HEADING})\n(?:- .*\n?)*\n*)*")
_DECISIONS = re.compile(rf"^(## {SECTIONS['record'].heading}\n)((?:- .*\n?)*)(\n*)", re.MULTILINE)
_LISTED_DECISION = re.compile(r"- \[(?P<seq>\d+)\] (?:\(confidence [^)]*\) )?(?P<text>.*)")


class Item(NamedTuple):
    """An open item as a session's state holds it, without its text."""

    # Of the line that added it.
    seq: int
    kind: str
    id: str
    status: str | None
    # The seq of the line with its status.
    latest: int


class ListedItem(NamedTuple):
    """An open item as a list shows it."""

    seq: int
    kind: str
    # Its id, status and confidence, as far as it has them.
    label: str
    text: str


class Decision(NamedTuple):
    """A decision on record. `carried_from` is a session's id, if this is a copy of that session's."""

    seq: int
    content: str
    carried_from: str | None


class Listing(NamedTuple):
    """A list of open items in Markdown, and the seqs of the items that it shows."""

    text: str
    seqs: list[int]


def apply_event(
    items: tuple[Item, ...], event: events.Recorded | events.Delegated | events.StatusSet, seq: int
) -> tuple[Item, ...]:
    """Return the open items as they are after the event at `seq`."""
    new = _item_from(event, seq)
    if new.kind not in SECTIONS:
        return items
    others = [item for item in items if item.id != new.id]
    other_kinds = [item for item in others if item.kind != new.kind]
    same_kind = [item for item in others if item.kind == new.kind]
    is_done = new.kind == "task" and new.status == "done"
    is_withdrawn = new.kind == "record" and new.status is not None
    if not (is_done or is_withdrawn):
        same_kind.append(new)
        same_kind = same_kind[-SECTIONS[new.kind].max_items :]
    return (*other_kinds, *same_kind)


def _item_from(event: events.Recorded | events.Delegated | events.StatusSet, seq: int) -> Item:
    if isinstance(event, events.StatusSet):
        kind = "verdict" if event.status == "reviewed" else event.kind
        return Item(event.of, kind, event.id, event.status, latest=seq)
    kind = event.kind if isinstance(event, events.Recorded) else "delegation"
    return Item(seq, kind, event.id, FIRST_STATUS.get(kind), latest=seq)


def listed_item(item: Item, added: dict[str, object], latest: dict[str, object]) -> ListedItem:
    """Return an item as a list shows it, given the line that `added` it and the `latest` line with its status."""
    text = str(added.get("content") or f"agent {added.get('by')} to {added.get('to')}: {added.get('task')}")
    if item.latest != item.seq and latest.get("note"):
        text += f" → {latest['note']}"
    labels: list[str] = []
    if item.status:
        labels.append(item.id)
        # A flag's heading already gives its status.
        if item.kind not in ("flag", "verdict"):
            labels.append(item.status)
    if "confidence" in added:
        labels.append(f"confidence {added['confidence']}")
    label = ", ".join(filter(None, labels))
    return ListedItem(item.seq, item.kind, label, one_line(text)[: 2 * _WIDTHS[0]])


def write(items: Iterable[ListedItem], limit: Limit) -> Listing:
    """List the items within a limit: all of them, shortened as far as needed, or else the latest of each kind."""
    newest_first = sorted(items, reverse=True)
    for width in _WIDTHS:
        listing = _listing(newest_first, width, newest_first)
        if limit.size(listing.text) <= limit.amount:
            return listing
    # A binary search for how many fit.
    by_priority = _interleave_kinds(newest_first)
    fitting = 0
    too_many = len(by_priority)
    while too_many - fitting > 1:
        middle = (fitting + too_many) // 2
        listing = _listing(by_priority[:middle], _WIDTHS[-1], newest_first)
        if limit.size(listing.text) <= limit.amount:
            fitting = middle
        else:
            too_many = middle
    return _listing(by_priority[:fitting], _WIDTHS[-1], newest_first)


def _interleave_kinds(items: list[ListedItem]) -> list[ListedItem]:
    """Return the first item of each kind, then the second of each, and so on."""
    by_kind = [[item for item in items if item.kind == kind] for kind in SECTIONS]
    return [item for row in zip_longest(*by_kind) for item in row if item is not None]


def _listing(shown: list[ListedItem], width: int, all_items: list[ListedItem]) -> Listing:
    in_log_order = sorted(shown)
    sections: list[str] = []
    for kind, section in SECTIONS.items():
        lines = [_line(item, width) for item in in_log_order if item.kind == kind]
        if not lines:
            continue
        if len(lines) < sum(item.kind == kind for item in all_items):
            lines.insert(0, "- (earlier ones are left out)")
        sections.append("\n".join([f"## {section.heading}", *lines]))
    return Listing("\n\n".join(sections), [item.seq for item in shown])


def _line(item: ListedItem, width: int) -> str:
    label = f"({item.label}) " if item.label else ""
    return f"- [{item.seq}] {label}{shorten(item.text, width)}"


def without_open_items(summary: str) -> str:
    """Remove the list of open items from the head of a summary."""
    return _LEADING_SECTIONS.sub("", summary)


def without_decisions_at(summary: str, seqs: Container[int]) -> str:
    """Remove the decisions with these seqs from the list at the head of a summary."""
    rest = without_open_items(summary)
    listing = summary.removesuffix(rest)
    return _without_decisions(listing, lambda listed: int(listed["seq"]) in seqs) + rest


def without_decision_text(brief: str, content: str) -> str:
    """Remove a decision from a brief's list. It goes by the text, since the seqs there are of another log."""
    as_listed = {shorten(one_line(content)[: 2 * _WIDTHS[0]], width) for width in _WIDTHS}
    return _without_decisions(brief, lambda listed: listed["text"] in as_listed)


def _without_decisions(text: str, is_meant: Callable[[re.Match[str]], bool]) -> str:
    def is_kept(line: str) -> bool:
        listed = _LISTED_DECISION.match(line)
        return not (listed and is_meant(listed))

    def rewritten(section: re.Match[str]) -> str:
        heading, lines, blank_lines = section.groups()
        kept = "".join(filter(is_kept, lines.splitlines(keepends=True)))
        return heading + kept + blank_lines if kept else ""

    return _DECISIONS.sub(rewritten, text, count=1)
