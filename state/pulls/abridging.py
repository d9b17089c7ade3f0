"""Leaving out of an export what the store that pulls it has, and putting that back there.

What is put back is a later export like any other, but that it lacks the events which an earlier pull has dealt with.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter

from ...protocol.jsontext import Object
from ...protocol.limits import LIST_ITEMS
from ...protocol.pulls import Abridgement
from ..imports.later_events import identity
from ..sessions.history import History, fingerprint
from .digests import MessageDigest, first_versions
from .layout import count_messages, layout_of, message_seqs

# By type of event: the field with the seq of an earlier event.
_POINTERS = {"record_status": "of", "binding": "since"}
# Events that can name any number of records.
_CITING_TYPES = ("compaction", "assembly")


class Mismatch(Exception):
    """The messages that an export leaves out are not those that the log begins with."""


def abridge(history: History, message_count: int, after: int, tip: str) -> Abridgement:
    """What to leave out for a store that has so many messages, and the events up to the line `after`."""
    whole = _leaving_nothing_out(history)
    digest = MessageDigest()
    omitted_seqs: list[int] = []
    messages = first_versions(history)
    for message in islice(messages, message_count):
        digest.add(message)
        omitted_seqs.append(message["seq"])

    first_sent = next(messages, None)
    was_rewritten = after > history.session.last_seq or fingerprint(history, after) != tip
    has_lost_messages = first_sent is not None and first_sent["seq"] <= after
    if was_rewritten or has_lost_messages:
        after = 0
    if _is_corrected_after(history, after):
        # The withdrawn lines are needed to tell what has become of each.
        return whole

    layout = layout_of(omitted_seqs)
    needed_events = _earlier_events_needed(history, after) if after else []
    if max(len(layout), len(needed_events)) > LIST_ITEMS:
        return whole
    return {**whole, "layout": layout, "digest": digest.text, "after": after, "events": needed_events}


def _leaving_nothing_out(history: History) -> Abridgement:
    through = history.session.last_seq
    return {
        "layout": [],
        "digest": MessageDigest().text,
        "after": 0,
        "events": [],
        "through": through,
        "tip": fingerprint(history, through),
        "ancestors": [],
    }


def _is_corrected_after(history: History, after: int) -> bool:
    if not history.session.superseded:
        return False
    return any(line.get("type") == "reread" and line.get("superseded") for line in history.raw_lines(after))


def _earlier_events_needed(history: History, after: int) -> list[int]:
    """The seqs of the events up to `after` without which a later one would be misread."""
    pointed_at: set[int] = set()
    new_types: set[str] = set()
    new_source_records: set[bytes] = set()
    for event in _events(history.lines(after)):
        new_types.add(event["type"])
        if field := _POINTERS.get(event["type"]):
            pointed_at.add(event[field])
        elif event["type"] == "source_record":
            new_source_records.add(identity(event))

    def is_needed(event: Object) -> bool:
        match event["type"]:
            case _ if event["seq"] in pointed_at:
                return True
            case "rewind":
                # Both are read against what was taken back before them.
                return not new_types.isdisjoint(("rewind", "compaction"))
            case "record":
                return not new_types.isdisjoint(_CITING_TYPES)
            case "source_record":
                # One that comes again can be told from its first time only by counting.
                return bool(new_source_records) and identity(event) in new_source_records
            case _:
                return False

    return [event["seq"] for event in _events(history.lines(1, after)) if is_needed(event)]


def _events(lines: Iterable[Object]) -> Iterator[Object]:
    return (line for line in lines if "role" not in line)


def is_whole(abridgement: Abridgement) -> bool:
    return not (abridgement["layout"] or abridgement["after"])


def filled_in(lines: Iterable[Object], abridgement: Abridgement, history: History) -> Iterator[Object]:
    """An abridged export, with a log's own messages in place of those left out. It raises `Mismatch` on the way."""
    return heapq.merge(lines, _omitted_messages(abridgement, history), key=itemgetter("seq"))


def _omitted_messages(abridgement: Abridgement, history: History) -> Iterator[Object]:
    digest = MessageDigest()
    count = 0
    for their_seq, message in zip(message_seqs(abridgement["layout"]), first_versions(history), strict=False):
        digest.add(message)
        count += 1
        yield message | {"seq": their_seq}
    if count != count_messages(abridgement["layout"]) or digest.text != abridgement["digest"]:
        raise Mismatch
