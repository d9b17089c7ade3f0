"""Bringing a log into line with an agent's transcript: adding what is new, amending what changed, losing nothing.

An *item* is a message or an event read from the transcript. A *line* is one that the log has.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, cast

from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ..log import events
from ..log.lines import effective_time
from ..log.messages import Message, inherited, is_earlier_stage, is_message, seq_of
from ..log.spans import SpanBuilder
from ..sessions import lifecycle
from ..sessions.change import Change
from ..sessions.labels import short_source
from ..sessions.rewind import LiveHeadlines, is_listed, is_title, rewind_event
from ..sessions.session import Session
from ..tokens.counter import ROUGH
from .digests import content_digest, match_key
from .removals import Removals


class Reading(NamedTuple):
    """What reading a part of a transcript found out. The part always runs to the transcript's end."""

    # The ids of its messages. The other sets hold ids too.
    ids: set[str]
    # The messages that only repeat earlier turns. One matters only if it was stored before that was known.
    echoes: set[str]
    # The messages that a fork has from its parent's file, which come before all its own.
    borrowed: set[str]
    # The messages that a rewind took back. None if the part does not begin where the transcript does.
    abandoned: set[str] | None
    # The items from this index on will be read again next time, since the agent may add to them.
    settled: int
    # An earlier message that the transcript lacks was taken back. None if the agent's rewinds remove nothing.
    removed_before: str | None = None


class _Stored(NamedTuple):
    """What the log has of one item of the transcript."""

    # 0 for an event, and for a message that we wrote into the transcript ourselves and that this log does not have.
    seq: int
    # The seq of the line that a comparison must read to know of the item.
    known_at: int
    # None for an event, and for a message that we wrote, which is a rendering and must not replace its original.
    digest: bytes | None


class _Flip(NamedTuple):
    """A message that is to be taken back, or else restored, with its size."""

    is_abandoned: bool
    tokens: int


class Reconciler:
    """One comparison of a transcript with a log, which records the differences in a `Change`."""

    def __init__(
        self, reading: Reading, lines: Iterable[Object], fetch: Callable[[int], Object | None], has_grown: bool = False
    ) -> None:
        """Index the log's `lines`, which must begin before the first that the reading could repeat.

        `fetch` returns a line by its seq. A transcript that `has_grown` since it was last read is the agent's
        current one, whatever it lacks.
        """
        self._reading = reading
        self._fetch = fetch
        self._has_grown = has_grown
        self._by_id: dict[str, _Stored] = {}
        # Messages whose ids the transcript lacks, by `match_key`, and events, by `content_digest`.
        self._unmatched: defaultdict[bytes, list[_Stored]] = defaultdict(list)
        self._message_seqs: list[int] = []
        self._flips: dict[int, _Flip] = {}
        # What lists would show of the transcript's live messages, and whether they now show one that is taken back.
        self._headlines = LiveHeadlines()
        self._is_headline_taken_back = False
        self._is_title_taken_back = False
        # By id, for the messages that we wrote from sessions before a move: that session, and the seq there.
        self._earlier_origins: dict[str, tuple[str, int]] = {}
        self._removals = Removals(reading.ids, reading.removed_before)
        self._log_has_more = False
        self._parent_history_came_late = False
        # The ids of the messages that were added to the log.
        self.added: list[str] = []
        # The seq after which the next reading is to be compared. None if every item is settled.
        self.compare_after: int | None = None
        for line in lines:
            self._index(line)
        self._is_old_copy = self.is_stale and (reading.ids - reading.echoes) <= self._by_id.keys()

    def _index(self, line: Object) -> None:
        if is_message(line):
            seq = seq_of(line)
            self._message_seqs.append(seq)
            stored = _Stored(seq, seq, content_digest(line))
            message_id = str(line.get("id"))
            if message_id in self._reading.ids:
                self._by_id[message_id] = stored
            else:
                self._unmatched[match_key(line)].append(stored)
                self._removals.note_lacking(seq, line)
                self._log_has_more |= seq not in self._removals.seqs
        elif line["type"] in events.TRANSCRIPT_EVENTS:
            stored = _Stored(seq=0, known_at=line["seq"], digest=None)
            self._unmatched[content_digest(line)].append(stored)
            if "id" in line:
                # Where a copy of the file ends with this summary, it can look like a prompt.
                self._by_id.setdefault(str(line["id"]), stored)
        elif line["type"] == "written":
            written = cast("events.WrittenOut", events.event_in(line))
            for message_id, seq in written.messages.items():
                self._by_id[message_id] = _Stored(seq, known_at=line["seq"], digest=None)
            self._earlier_origins = written.earlier
            self._log_has_more |= bool(self._removals.seqs)
            self._removals.start_again(line, written)

    @property
    def is_stale(self) -> bool:
        """Whether the transcript has less than the log and nothing new, and so may not rewind or restore anything."""
        return self._log_has_more and not (self.added or self._has_grown)

    def awaits_next_prompt(self, session: Session) -> bool:
        """Whether the transcript has lost its last messages, and only its next prompt will show if that is a rewind."""
        return not all(map(session.is_abandoned, self._removals.undecided_seqs))

    def reconcile(self, change: Change, items: Iterable[Object], parents: Collection[str]) -> Iterator[None]:
        """Record in `change` what the items add, amend, take back and restore.

        It yields after each item, so that a new log's lines can be written as they are made. `parents` are the ids
        of the messages that the session's parent has.
        """
        for index, item in enumerate(items):
            seq_before = change.session.last_seq
            stored = self._sync_message(change, item, parents) if "role" in item else self._sync_event(change, item)
            if index >= self._reading.settled:
                self._compare_again_after(stored.known_at - 1 if stored else seq_before)
            yield
        self._take_back_removed(change.session)
        if self._flips and not self.is_stale:
            self._record_rewind(change)
        self._record_rewind_behind_move(change)

    def _compare_again_after(self, seq: int) -> None:
        if self.compare_after is None or seq < self.compare_after:
            self.compare_after = seq

    def _pop_unmatched(self, session: Session, key: bytes) -> _Stored | None:
        """Remove and return the first unmatched line with this key, preferring one that is not taken back."""
        candidates = self._unmatched.get(key)
        if not candidates:
            return None
        for index, candidate in enumerate(candidates):
            if not session.is_abandoned(candidate.seq):
                return candidates.pop(index)
        return candidates.pop(0)

    def _sync_event(self, change: Change, item: Object) -> _Stored | None:
        """Add an event unless the log has it. Returns what the log had."""
        stored = self._pop_unmatched(change.session, content_digest(item))
        if stored is None:
            change.write({"timestamp": format_time(change.session.last_message_at), **item})
        return stored

    def _sync_message(self, change: Change, item: Object, parents: Collection[str]) -> _Stored | None:
        """Add or amend a message, and note whether it is to be taken back or restored. Returns what the log had."""
        message_id = item["id"]
        is_echo = message_id in self._reading.echoes
        if is_echo and message_id not in self._by_id:
            return None
        message = cast("Message", item)
        if message_id in parents:
            message = inherited(message)

        stored = self._by_id.get(message_id)
        if stored is None and self._unmatched:
            stored = self._pop_unmatched(change.session, match_key(message))
        if stored is None and message_id in self._reading.borrowed:
            self._parent_history_came_late = True
        if stored and stored.digest and self._parent_history_came_late:
            self._displace(change, stored.seq)
            stored = None

        if stored is None:
            seq = self._add(change, message)
        elif stored.seq:
            seq = stored.seq
            self._removals.note_present(seq)
            message = self._update(change, stored, message)
        else:
            # The log has no message to amend or to take back.
            return stored

        if self._reading.abandoned is not None:
            self._note_branch(change.session, seq, message, is_echo or message_id in self._reading.abandoned)
        return stored

    def _note_branch(self, session: Session, seq: int, message: Message, is_abandoned: bool) -> None:
        """Note whether the transcript has taken a message back, and what follows from that."""
        if is_abandoned != session.is_abandoned(seq):
            self._flips[seq] = _Flip(is_abandoned, ROUGH.message(message))
        if not is_abandoned:
            self._headlines.add(message)
        elif seq in self._flips and is_listed(message, session):
            self._is_headline_taken_back = True
            self._is_title_taken_back |= is_title(message, session)

    def _take_back_removed(self, session: Session) -> None:
        for seq in self._removals.seqs:
            if not session.is_abandoned(seq):
                self._note_branch(session, seq, self._stored_message(seq), is_abandoned=True)
                # It knows of a rewind that the log does not, so it is no old copy.
                self._has_grown = True

    def _stored_message(self, seq: int) -> Message:
        return cast("Message", self._fetch(seq))

    def _add(self, change: Change, message: Message) -> int:
        """Add a message to the log, and return its seq."""
        session = change.session
        at = session.last_message_at
        if "timestamp" in message:
            # Timestamps can run backwards, and the timers go by the latest.
            at = max(at, effective_time(message))
        lifecycle.admit(change, message, min(at, change.now))
        self.added.append(str(message.get("id")))
        self._message_seqs.append(session.last_seq)
        return session.last_seq

    def _update(self, change: Change, stored: _Stored, new: Message) -> Message:
        """Amend a stored message if the transcript has a later version. Returns the version that the log then has."""
        if stored.digest is None:
            return self._stored_message(stored.seq)
        if stored.digest == content_digest(new):
            return new
        old = self._stored_message(stored.seq)
        if self._is_old_copy or is_earlier_stage(new, old):
            self._log_has_more = True
            return old
        change.record(events.Amended(stored.seq, dict(new), ROUGH.message(old), old.get("usage")))
        return new

    def _displace(self, change: Change, seq: int) -> None:
        """Take back a message that must come later, so that it can be added again: a log only grows."""
        old = self._stored_message(seq)
        if "usage" in old:
            # The new copy brings the usage, which must not count twice.
            change.record(events.Amended(seq, dict(inherited(old)), ROUGH.message(old), old["usage"]))
        if not change.session.is_abandoned(seq):
            self._flips[seq] = _Flip(is_abandoned=True, tokens=ROUGH.message(old))

    def _record_rewind(self, change: Change) -> None:
        """Record all the flips as one `rewind` event."""
        session = change.session
        abandoned = SpanBuilder()
        for seq in self._message_seqs:
            flip = self._flips.get(seq)
            is_abandoned = flip.is_abandoned if flip else session.is_abandoned(seq)
            if is_abandoned:
                abandoned.add(seq)
            else:
                abandoned.end_run()
        message_count = session.message_count
        total_tokens = session.total_tokens
        for flip in self._flips.values():
            sign = -1 if flip.is_abandoned else 1
            message_count += sign
            total_tokens += sign * flip.tokens
        event = rewind_event(session, abandoned.spans, message_count, total_tokens)
        # Where the log has messages that the transcript lacks, headlines that quote those must stay.
        knows_all = not self._log_has_more or session.title is None
        if knows_all or self._is_headline_taken_back:
            event = self._headlines.added_to(event, session, with_title=knows_all or self._is_title_taken_back)
        change.record(event)

    def _record_rewind_behind_move(self, change: Change) -> None:
        """Record how far a rewind reaches into the sessions before a move, if that has changed."""
        abandoned = self._reading.abandoned
        removed = self._removals.written_ids
        if abandoned is None or (not removed and self._reading.ids.isdisjoint(self._earlier_origins)):
            return
        abandoned = abandoned | removed
        taken_back = (origin for message_id, origin in self._earlier_origins.items() if message_id in abandoned)
        since = next(taken_back, None)
        if since != change.session.rewound_earlier:
            change.record(events.RewoundEarlier(since))


def record_source(change: Change, source: events.Sourced, marks: tuple[str, ...]) -> None:
    """Record what a transcript says of itself, where that is new. `marks` identify it if it is imported again."""
    session = change.session
    new_marks = tuple(mark for mark in marks if mark not in session.sources)
    if new_marks:
        change.record(events.Imported(source.agent, new_marks))
    previous_title = session.source.title if session.source else None
    # A title that the user gave it here outlasts the agent's.
    has_users_title = session.title_source == "given" and session.title != previous_title
    shortened = short_source(source)
    if shortened.title and shortened.title != previous_title and not has_users_title:
        change.record(events.Titled(shortened.title))
    if shortened != session.source:
        change.record(source)
