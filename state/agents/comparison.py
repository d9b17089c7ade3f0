"""Working out what a log should hold, when a later reader has read its transcript again.

An *item* is a message or an event of the new reading. A stored line that the reading lacks is given up only if the
reading accounts for it. Any other stays, since the log may have the only copy.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, cast

from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ..log import events
from ..log.messages import Message, inherited, is_earlier_stage, is_message, text_of
from ..log.spans import covers
from ..sessions.session import Session
from .digests import content_digest, digest_of, match_key
from .sync import Reading

# What tells apart the messages that come from one record, and what tells apart the uses of one id.
_PART_SUFFIX = re.compile(r"#[^~]*")
_ANY_SUFFIX = re.compile(r"[#~].*")

# It reads a run of the log's unknown records with the present reader, and gives the items that they make.
KeptReader = Callable[[list[Object]], list[Object]]


class Slot(NamedTuple):
    """One message or event of the conversation as it should be."""

    # The stored line, or 0 if the log lacks it.
    seq: int
    # Its new version, or None if the stored one is right.
    item: Object | None
    # None for an event.
    role: str | None
    # None while it is yet to be told from its neighbours.
    is_abandoned: bool | None


@dataclass
class Findings:
    """What the present reader has found in a session's transcripts. By default, they are gone."""

    reading: Reading | None = None
    items: Iterable[Object] = ()
    # The ids and the digests of the records that the reader has seen, whatever it made of them.
    record_ids: Collection[str] = ()
    record_digests: Collection[bytes] = ()
    # The ids of the messages that the session's parent has.
    parents: Collection[str] = ()
    # Whether the transcript is as it was when it was last read. Any other may have been cut, or had text taken out.
    is_unchanged: bool = False
    # Whether what follows the last stored line is to be taken in too.
    takes_rest: bool = True
    # The `mark_of` each item of the files that have turned out to hold other conversations.
    foreign_marks: set[bytes] = field(default_factory=set[bytes])
    # What was taken back before the first of those files was read.
    abandoned_before_merge: events.Spans | None = None


class _Stored(NamedTuple):
    """What a comparison needs of a stored message or event."""

    seq: int
    role: str | None
    # None for an event.
    id: str | None
    time: int
    digest: bytes
    # What it is matched by if its id does not do.
    key: bytes
    mark: bytes
    # The whole line, if it keeps a record of an unknown type.
    kept: Object | None
    # Whether it has an output that the agent saved in a file of its own.
    has_saved_output: bool
    # Whether it is an event for tokens that a reader could give to no reply.
    is_loose_usage: bool


class _Pair(NamedTuple):
    """An item, and what the log has of it."""

    stored: _Stored | None
    # None if it is the same as the stored line.
    item: Object | None
    is_abandoned: bool


def mark_of(line: Object) -> bytes:
    """Hash which record a line or an item comes from, in a way that outlasts a change of the reader."""
    if "record" in line and not is_message(line):
        return digest_of(line["record"])
    return digest_of([_ANY_SUFFIX.sub("", str(line.get("id"))), line.get("timestamp")])


def _key_of(line: Object) -> bytes:
    return match_key(line) if is_message(line) else content_digest(line)


def _has_time(item: Object, time: int) -> bool:
    return "timestamp" not in item or parse_time(item["timestamp"]) == time


def _record_id(message_id: str) -> str:
    return _PART_SUFFIX.sub("", message_id)


def _has_saved_output(line: Object) -> bool:
    return bool(line.get("_sd", {}).get("saved_output"))


def _summary_of(line: Object) -> _Stored:
    is_record = "role" not in line and line["type"] == "source_record"
    return _Stored(
        seq=line["seq"],
        role=line.get("role"),
        has_saved_output=_has_saved_output(line),
        id=str(line.get("id")) if "role" in line else None,
        time=parse_time(line["timestamp"]),
        digest=content_digest(line),
        key=_key_of(line),
        mark=mark_of(line),
        kept=line if is_record and "unknown" in line else None,
        is_loose_usage=is_record and "usage" in line,
    )


class Comparison:
    """One comparison of a new reading with a whole log."""

    def __init__(
        self, session: Session, lines: Iterable[Object], fetch: Callable[[int], Object | None], findings: Findings
    ) -> None:
        self._session = session
        self._fetch = fetch
        self._findings = findings
        self._reading = findings.reading or Reading(set(), set(), set(), None, 0)
        # By seq, in order: the stored lines that no item has matched yet.
        self._unmatched: dict[int, _Stored] = {}
        self._seq_by_id: dict[str, int] = {}
        self._seqs_by_key: defaultdict[bytes, deque[int]] = defaultdict(deque)
        # By id, for the messages that we wrote into the transcript ourselves: the seq of the original, or 0.
        self._written: dict[str, int] = {}
        # The records that the log has as events. A copy of the file that ends with one can show it as a prompt.
        self._compaction_ids: set[str] = set()
        # What the reading has: the ids of its records, the marks of its events, and the ids and keys of its items.
        self._seen_records = set(findings.record_ids)
        self._event_marks: set[bytes] = set()
        self._taken: set[str | bytes] = set()
        # What was taken back when the transcript was last read. Any difference since is the user's doing.
        self._abandoned_when_synced: events.Spans = ()
        self._last_matched_seq = 0
        # Whether the transcript ends before the log does, as an older copy would.
        self.is_stale = False
        for line in lines:
            self._index(line)

    def _index(self, line: Object) -> None:
        kind = None if "role" in line else line["type"]
        if kind is None or kind in events.TRANSCRIPT_EVENTS:
            stored = _summary_of(line)
            self._unmatched[stored.seq] = stored
            if stored.id in self._reading.ids:
                self._seq_by_id[stored.id] = stored.seq
            else:
                self._seqs_by_key[stored.key].append(stored.seq)
        if kind == "agent_compaction":
            self._compaction_ids.add(line["id"])
        elif kind == "written":
            self._written |= line["messages"]
        elif kind == "rewind" and line["seq"] <= self._session.synced_seq:
            rewound = cast("events.Rewound", events.event_in(line))
            self._abandoned_when_synced = rewound.applied_to(self._abandoned_when_synced)

    def slots(self, read_kept: KeptReader) -> list[Slot]:
        """The conversation as it should be, in order. The stored lines that are in no slot are to be superseded."""
        pairs = self._pairs()
        only_in_log = [stored for stored in self._unmatched.values() if not self._is_accounted_for(stored)]
        if self._findings.reading and not self._has_agents_message(only_in_log):
            # The reading has all the replies, and so has counted every request.
            only_in_log = [stored for stored in only_in_log if not stored.is_loose_usage]
        self.is_stale = self._has_agents_message(only_in_log, after=self._last_matched_seq)
        slots: list[Slot] = []
        is_overruled = False
        for is_kept, run in groupby(_interleaved(pairs, only_in_log, self._session.synced_seq), _is_kept_record):
            if is_kept:
                slots += self._slots_of_kept([cast("_Stored", entry) for entry in run], read_kept)
                continue
            for entry in run:
                stored = entry if isinstance(entry, _Stored) else entry.stored
                if stored and stored.role:
                    is_overruled = self._has_user_rewound(stored.seq)
                slots.append(self._slot_of(entry, is_overruled))
        return _with_branches_told(slots)

    def _has_agents_message(self, lines: list[_Stored], after: int = 0) -> bool:
        """Whether any of the lines after that seq is a message that came from the transcript."""
        return any(stored.role and after < stored.seq <= self._session.synced_seq for stored in lines)

    # Matching

    def _pairs(self) -> list[_Pair]:
        pairs: list[_Pair] = []
        # For each pair, what tells a kept record's message that the reading has it already.
        names: list[tuple[str | bytes, ...]] = []
        matched_count = 0
        for item in self._findings.items:
            pair = self._pair_message(item) if "role" in item else self._pair_event(item)
            if pair is None:
                continue
            pairs.append(pair)
            names.append((item["id"], _key_of(item)) if "role" in item else (_key_of(item),))
            if pair.stored:
                matched_count = len(pairs)
                self._last_matched_seq = max(self._last_matched_seq, pair.stored.seq)
        if not self._findings.takes_rest:
            del pairs[matched_count:]
        self._taken = {name for item_names in names[: len(pairs)] for name in item_names}
        return pairs

    def _pair_event(self, item: Object) -> _Pair:
        self._event_marks.add(mark_of(item))
        stored = self._take_by_key(item)
        return _Pair(stored, None if stored else item, is_abandoned=False)

    def _pair_message(self, item: Object) -> _Pair | None:
        """None for a message that the log is not to have."""
        message_id = item["id"]
        is_abandoned = message_id in (self._reading.abandoned or ())
        if message_id in self._written:
            # It is a rendering, which must not replace its original.
            original = self._unmatched.pop(self._written[message_id], None)
            return _Pair(original, None, is_abandoned) if original else None
        self._seen_records.add(_record_id(message_id))
        if message_id in self._reading.echoes or message_id in self._compaction_ids:
            return None
        if message_id in self._findings.parents:
            item = dict(inherited(cast("Message", item)))
        stored = self._unmatched.pop(self._seq_by_id.get(message_id, 0), None) or self._take_by_key(item)
        is_same = stored is not None and stored.digest == content_digest(item) and _has_time(item, stored.time)
        return _Pair(stored, None if is_same else item, is_abandoned)

    def _take_by_key(self, item: Object) -> _Stored | None:
        seqs = self._seqs_by_key.get(_key_of(item))
        while seqs:
            if stored := self._unmatched.pop(seqs.popleft(), None):
                return stored
        return None

    def _is_accounted_for(self, stored: _Stored) -> bool:
        """Whether the reader has seen what an unmatched line was made from, and has made something else of it."""
        if stored.mark in self._findings.foreign_marks:
            return True
        if stored.seq > self._last_matched_seq and not self._findings.takes_rest:
            return False
        if stored.id is None:
            return stored.mark in self._findings.record_digests or stored.mark in self._event_marks
        record_id = _record_id(stored.id)
        return record_id in self._seen_records and record_id not in self._written

    # Deciding

    def _has_user_rewound(self, seq: int) -> bool:
        """Whether the message was taken back or restored here, and not by its agent."""
        return covers(self._abandoned_when_synced, seq) != self._session.is_abandoned(seq)

    def _slot_of(self, entry: _Stored | _Pair, is_overruled: bool) -> Slot:
        """`is_overruled` says that the user has rewound this message, or the stored one before it."""
        if isinstance(entry, _Stored):
            return Slot(entry.seq, None, entry.role, self._branch_without_reading(entry.seq, is_overruled))
        stored, item, is_abandoned = entry
        if stored is None:
            role = item.get("role") if item else None
            if is_overruled:
                return Slot(0, item, role, is_abandoned=True)
            return Slot(0, item, role, None if self.is_stale else is_abandoned)

        was_abandoned = self._session.is_abandoned(stored.seq)
        if is_overruled or self.is_stale:
            is_abandoned = was_abandoned
        elif not self._findings.takes_rest:
            # A new rewind belongs to the rest.
            is_abandoned = is_abandoned and was_abandoned
        if item and self._has_lost_text(item, stored):
            item = None
        return Slot(stored.seq, item, item["role"] if item else stored.role, is_abandoned)

    def _branch_without_reading(self, seq: int, is_overruled: bool) -> bool:
        before_merge = self._findings.abandoned_before_merge
        if before_merge is None or self._findings.reading or is_overruled:
            return self._session.is_abandoned(seq)
        return covers(before_merge, seq)

    def _has_lost_text(self, item: Object, stored: _Stored) -> bool:
        """Whether the file has less of a reply or a result than the log, by no doing of the reader's.

        It may be an older copy, its agent may have masked an output, or the file of a saved output may be gone.
        """
        has_changed = not self._findings.is_unchanged
        may_lack_some = has_changed or self.is_stale or stored.seq == self._last_matched_seq or stored.has_saved_output
        if item["role"] == "user" or not may_lack_some:
            return False
        new = cast("Message", item)
        old = cast("Message", self._fetch(stored.seq))
        if has_changed and item["role"] == "tool" and not _has_saved_output(item):
            return text_of(old) not in text_of(new)
        return is_earlier_stage(new, old)

    def _slots_of_kept(self, run: list[_Stored], read_kept: KeptReader) -> list[Slot]:
        """Read unknown records that only the log has."""
        items = read_kept([stored.kept for stored in run if stored.kept])
        if [content_digest(item) for item in items] == [stored.digest for stored in run]:
            return [Slot(stored.seq, None, None, is_abandoned=False) for stored in run]
        new_items = [item for item in items if item.get("id") not in self._taken and _key_of(item) not in self._taken]
        return [Slot(0, item, item.get("role"), is_abandoned=None) for item in new_items]


def _is_kept_record(entry: _Stored | _Pair) -> bool:
    return isinstance(entry, _Stored) and entry.kept is not None


def _interleaved(pairs: list[_Pair], only_in_log: list[_Stored], synced_seq: int) -> Iterator[_Stored | _Pair]:
    """Put the lines that only the log has among the pairs: by seq, and beside new items by time."""
    waiting = deque(only_in_log)
    new_pairs: deque[_Pair] = deque()

    def up_to(seq: float) -> Iterator[_Stored | _Pair]:
        while waiting and waiting[0].seq < seq:
            stored = waiting.popleft()
            is_own_turn = stored.seq > synced_seq
            while new_pairs and (is_own_turn or _time_of(new_pairs[0]) < stored.time):
                yield new_pairs.popleft()
            yield stored
        yield from new_pairs
        new_pairs.clear()

    for pair in pairs:
        if pair.stored is None:
            new_pairs.append(pair)
        else:
            yield from up_to(pair.stored.seq)
            yield pair
    yield from up_to(float("inf"))


def _time_of(pair: _Pair) -> int:
    return parse_time(pair.item["timestamp"]) if pair.item and "timestamp" in pair.item else 0


def _with_branches_told(slots: list[Slot]) -> list[Slot]:
    """Put each message whose branch is not known on that of the one before, or a prompt on that of its reply."""
    message_indexes = [index for index, slot in enumerate(slots) if slot.role]
    is_abandoned = False
    for index, next_index in zip(message_indexes, [*message_indexes[1:], None], strict=False):
        slot = slots[index]
        following = None if next_index is None else slots[next_index]
        if slot.is_abandoned is not None:
            is_abandoned = slot.is_abandoned
        elif slot.role == "user" and following and following.role == "assistant" and following.seq:
            is_abandoned = bool(following.is_abandoned)
        slots[index] = slot._replace(is_abandoned=is_abandoned)
    return slots
