"""Bringing a log into line with an agent's transcript: adding what is new, amending what changed, losing nothing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from hashlib import blake2b
from typing import Any, NamedTuple, cast

from ...protocol.jsontext import Object, dumps
from ...protocol.times import format_time
from ..log import events
from ..log.messages import Message, inherited, is_earlier_stage, is_message, seq_of, text_of
from ..sessions import lifecycle
from ..sessions.change import Change
from ..sessions.session import Session
from ..tokens.counter import ESTIMATE

# The events that come from a transcript. Having no ids, they are known by what they say.
_FROM_SOURCE = ("source_record", "agent_compaction")


class Reading(NamedTuple):
    """What is known of a stretch of a transcript once it has been read. The stretch runs to the transcript's end."""

    # Of its messages.
    ids: set[str]
    # Those that only repeat earlier turns. One matters only if it was stored before that could be told.
    echoes: set[str]
    # Those that a fork has from its parent's file, which come before all its own.
    borrowed: set[str]
    # The messages that a rewind took back. None if the stretch does not begin where the transcript does.
    abandoned: set[str] | None
    # The items from this one on will be read again next time, since the agent may add to them.
    settled: int


class _Stored(NamedTuple):
    # 0 for a message that we wrote into the transcript ourselves, and that this log does not have.
    seq: int
    # The line to read from to know of it.
    known_at: int
    # None for a message that we wrote, which is a rendering and must not replace its original.
    digest: bytes | None


def _hash(value: Any) -> bytes:
    return blake2b(dumps(value), digest_size=12).digest()


def _digest(line: Object | Message) -> bytes:
    ours = {name: value for name, value in line.get("_sd", {}).items() if name != "at"}
    return _hash([ours, *sorted(pair for pair in line.items() if pair[0] not in ("seq", "timestamp", "id", "_sd"))])


def _likeness(message: Message) -> bytes:
    """For when a rewrite has changed the ids. It matches one to one and has the time, so repetitions stay."""
    return _hash([message["role"], message.get("timestamp"), text_of(message), message.get("tool_call_id")])


class Reconciler:
    def __init__(
        self, reading: Reading, lines: Iterable[Object], fetch: Callable[[int], Object | None], has_grown: bool = False
    ) -> None:
        """`lines` are the log's, from before the first that the stretch could repeat. `fetch` gives one by `seq`.

        A transcript that `has_grown` since it was last read is the agent's latest word, whatever it lacks.
        """
        self._reading, self._fetch, self._has_grown = reading, fetch, has_grown
        self._by_id: dict[str, _Stored] = {}
        self._unclaimed: defaultdict[bytes, list[_Stored]] = defaultdict(list)
        self._seqs: list[int] = []
        # By seq, for those whose standing changes: whether it is now taken back, and its tokens.
        self._flipped: dict[int, tuple[bool, int]] = {}
        self._earlier: dict[str, tuple[str, int]] = {}
        self._lacks_some = False
        self.added: list[str] = []
        self._history_came_late = False
        # The line after which the next reading is to be compared.
        self.compare_after: int | None = None
        for line in lines:
            self._know(line)
        self._is_old_copy = self.is_stale and reading.ids - reading.echoes <= self._by_id.keys()

    def _know(self, line: Object) -> None:
        if is_message(line):
            self._seqs.append(seq := seq_of(line))
            stored = _Stored(seq, seq, _digest(line))
            if (name := str(line.get("id"))) in self._reading.ids:
                self._by_id[name] = stored
            else:
                self._unclaimed[_likeness(line)].append(stored)
                self._lacks_some = True
        elif line["type"] in _FROM_SOURCE:
            self._unclaimed[_digest(line)].append(_Stored(0, line["seq"], None))
            if "id" in line:
                # Where a copy of the file ends with this summary, it can look like a prompt.
                self._by_id.setdefault(str(line["id"]), _Stored(0, line["seq"], None))
        elif line["type"] == "written":
            written = cast("events.WrittenOut", events.event_in(line))
            self._by_id |= {name: _Stored(seq, line["seq"], None) for name, seq in written.messages.items()}
            self._earlier = written.earlier

    @property
    def is_stale(self) -> bool:
        """Whether the transcript has less than the log and nothing new, and so has no say in how things stand."""
        return self._lacks_some and not (self.added or self._has_grown)

    def take(self, change: Change, items: Iterable[Object], parents: Collection[str]) -> Iterator[None]:
        """Yields after each item, so that a new log's lines can be handed on. `parents` are ids that its parent has."""
        for n, item in enumerate(items):
            before = change.session.last_seq
            stored = self._message(change, item, parents) if "role" in item else self._event(change, item)
            if n >= self._reading.settled:
                after = stored.known_at - 1 if stored else before
                self.compare_after = after if self.compare_after is None else min(after, self.compare_after)
            yield
        if self._flipped and not self.is_stale:
            self._rewind(change)
        abandoned = self._reading.abandoned
        if abandoned is not None and not self._reading.ids.isdisjoint(self._earlier):
            since = next((origin for name, origin in self._earlier.items() if name in abandoned), None)
            if since != change.session.rewound_earlier:
                change.record(events.RewoundEarlier(since))

    def _claim(self, session: Session, key: bytes) -> _Stored | None:
        if not (alike := self._unclaimed.get(key)):
            return None
        return alike.pop(next((n for n, one in enumerate(alike) if not session.is_abandoned(one.seq)), 0))

    def _event(self, change: Change, item: Object) -> _Stored | None:
        if not (stored := self._claim(change.session, _digest(item))):
            change.write({"timestamp": format_time(change.session.last_message_at), **item})
        return stored

    def _message(self, change: Change, item: Object, parents: Collection[str]) -> _Stored | None:
        is_echo = item["id"] in self._reading.echoes
        message = cast("Message", item)
        if item["id"] in parents:
            message = inherited(message)
        if is_echo and item["id"] not in self._by_id:
            return None
        stored = self._by_id.get(item["id"]) or self._claim(change.session, _likeness(message))
        self._history_came_late |= stored is None and item["id"] in self._reading.borrowed
        if stored and stored.digest and self._history_came_late:
            self._displace(change, stored.seq)
            stored = None
        seq = stored.seq if stored else self._add(change, message)
        if stored and stored.digest not in (None, _digest(message)):
            message = self._amend(change, seq, message)
        elif stored and stored.digest is None and seq:
            message = cast("Message", self._fetch(seq))
        if seq and self._reading.abandoned is not None:
            is_abandoned = is_echo or item["id"] in self._reading.abandoned
            if is_abandoned != change.session.is_abandoned(seq):
                self._flipped[seq] = is_abandoned, ESTIMATE.message(message)
        return stored

    def _add(self, change: Change, message: Message) -> int:
        session = change.session
        at = events.counts_from(message) if "timestamp" in message else session.last_message_at
        # Timestamps can run backwards, and the timers go by the latest.
        lifecycle.admit(change, message, min(max(at, session.last_message_at), change.now))
        self.added.append(str(message.get("id")))
        self._seqs.append(session.last_seq)
        return session.last_seq

    def _displace(self, change: Change, seq: int) -> None:
        """A log only grows, so a message that must come later is taken back, to be added again."""
        old = cast("Message", self._fetch(seq))
        if "usage" in old:
            change.record(events.Amended(seq, dict(inherited(old)), ESTIMATE.message(old), old["usage"]))
        if not change.session.is_abandoned(seq):
            self._flipped[seq] = True, ESTIMATE.message(old)

    def _amend(self, change: Change, seq: int, new: Message) -> Message:
        old = cast("Message", self._fetch(seq))
        if self._is_old_copy or is_earlier_stage(new, old):
            self._lacks_some = True
            return old
        change.record(events.Amended(seq, dict(new), ESTIMATE.message(old), old.get("usage")))
        return new

    def _rewind(self, change: Change) -> None:
        session = change.session
        spans: list[tuple[int, int]] = []
        follows_one = False
        for seq in self._seqs:
            if is_abandoned := self._flipped[seq][0] if seq in self._flipped else session.is_abandoned(seq):
                spans.append((spans.pop()[0] if follows_one else seq, seq))
            follows_one = is_abandoned
        signed = [(-1, -tokens) if is_abandoned else (1, tokens) for is_abandoned, tokens in self._flipped.values()]
        messages, tokens = (sum(column) for column in zip(*signed, strict=True))
        change.record(
            events.Rewound(
                tuple(spans), max(0, session.message_count + messages), max(0, session.total_tokens + tokens)
            )
        )


def describe(change: Change, source: events.Sourced, marks: tuple[str, ...]) -> None:
    """Record what the transcript says of itself, where that is new."""
    session = change.session
    if new_marks := tuple(mark for mark in marks if mark not in session.sources):
        change.record(events.Imported(source.agent, new_marks))
    before = session.source.title if session.source else None
    # A title that the user gave it here outlasts the agent's.
    if source.title and source.title != before and (session.titled != "given" or session.title == before):
        change.record(events.Titled(source.title))
    if source != session.source:
        change.record(source)
