"""Making a log say what a new reading says, although a log only grows.

Lines stay where they are, amended if need be, up to the first that is missing or out of place. The stored lines from
there on are superseded, and written again in their right order. None of this is activity: the status and timers stay.
"""

from collections.abc import Iterable
from typing import cast

from msgspec.structs import replace

from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ..log import events
from ..log.lines import amended, effective_time
from ..log.messages import Message, is_message
from ..log.spans import SpanBuilder
from ..sessions.change import Change
from ..sessions.rewind import LiveHeadlines, rewind_event
from ..sessions.session import Session
from ..tokens.counter import ROUGH
from .comparison import Slot


class Correction:
    """The lines that turn a log into a list of slots."""

    def __init__(self, change: Change, slots: list[Slot], drops_title: bool) -> None:
        """With `drops_title`, the title that the agent gave the session makes way for its first prompt."""
        self._change = change
        self._drops_title = drops_title
        self._slots = slots
        self._index_by_seq = {slot.seq: index for index, slot in enumerate(slots) if slot.seq}
        # How many of the slots keep their places.
        self._staying_count = _count_in_order(slots)
        # What those add up to.
        self._remainder = Session(change.session.id, last_message_at=change.session.started_at)
        self._amendments: list[events.Amended] = []
        self._superseded = SpanBuilder()
        # By seq: the stored lines that are to be written again, and then the seqs that they have got.
        self._moving: dict[int, Object] = {}
        self._new_seqs: dict[int, int] = {}
        self._written_events: list[events.WrittenOut] = []
        self._last_compaction: events.Compacted | None = None
        # Of the messages that have their places so far.
        self._abandoned = SpanBuilder()
        self._headlines = LiveHeadlines()
        self._live_count = 0
        self._live_tokens = 0
        self._has_changed_branch = False

    def record(self, lines: Iterable[Object], reread: events.Reread) -> None:
        """Add the lines to the change. `lines` is the whole log."""
        for line in lines:
            if "role" in line or line["type"] in events.TRANSCRIPT_EVENTS:
                self._sort(line)
            elif line["type"] == "compaction":
                self._last_compaction = cast("events.Compacted", events.event_in(line))
            elif line["type"] == "written":
                self._written_events.append(cast("events.WrittenOut", events.event_in(line)))
        rest = self._slots[self._staying_count :]
        has_changed_lines = rest or self._amendments or self._superseded.spans
        if not (has_changed_lines or self._has_changed_branch or self._drops_title):
            if not reread.from_log or self._change.before.kept_reader_version < reread.reader:
                self._change.record(reread)
            return

        for amendment in self._amendments:
            self._change.record(amendment)
        self._change.record(replace(reread, superseded=self._superseded.spans, remainder=self._describe_remainder()))
        self._record_rewind()
        for slot in rest:
            self._write(slot)
        if any(slot.role and slot.is_abandoned for slot in rest):
            self._record_rewind()
        self._carry_over_pins()
        self._carry_over_written_ids()
        self._carry_over_compaction()

    # The stored lines

    def _sort(self, line: Object) -> None:
        """Decide whether a stored line stays, moves or goes."""
        index = self._index_by_seq.get(line["seq"])
        if index is None:
            self._superseded.add(line["seq"])
            return
        slot = self._slots[index]
        if slot.item and not _can_amend(line, slot.item):
            self._staying_count = min(self._staying_count, index)
        if index < self._staying_count:
            self._superseded.end_run()
            self._keep(line, slot)
        else:
            self._superseded.add(slot.seq)
            self._moving[slot.seq] = line

    def _keep(self, line: Object, slot: Slot) -> None:
        if slot.item:
            tokens = ROUGH.message(cast("Message", line))
            self._amendments.append(events.Amended(slot.seq, slot.item, tokens, line.get("usage")))
            line = amended(line, {"message": slot.item})
        self._remainder.apply(line)
        if is_message(line):
            self._count(line, slot.seq, bool(slot.is_abandoned))
            if slot.is_abandoned != self._change.before.is_abandoned(slot.seq):
                self._has_changed_branch = True

    def _count(self, message: Message, seq: int, is_abandoned: bool) -> None:
        if is_abandoned:
            self._abandoned.add(seq)
        else:
            self._abandoned.end_run()
            self._headlines.add(message)
            self._live_count += 1
            self._live_tokens += ROUGH.message(message)

    # The new lines

    def _describe_remainder(self) -> events.Remainder:
        remainder = self._remainder
        before = self._change.before
        titled = before if before.title_source == "given" and not self._drops_title else remainder
        return events.Remainder(
            title=titled.title,
            title_source=titled.title_source,
            title_rank=titled.headlines.rank.value,
            summary=remainder.summary,
            model=remainder.model,
            usage=(remainder.usage.input, remainder.usage.output),
            unknown=remainder.unknown,
            last_message_at=format_time(remainder.last_message_at),
        )

    def _record_rewind(self) -> None:
        # The superseded spans are named too, for a program that knows only this event.
        session = self._change.session
        event = rewind_event(session, self._abandoned.spans, self._live_count, self._live_tokens)
        if self._abandoned.spans:
            event = self._headlines.added_to(event, session)
        self._change.record(event)

    def _write(self, slot: Slot) -> None:
        """Add a slot's line at the end of the log."""
        change = self._change
        line = self._moving.pop(slot.seq, {})
        former_seqs = line.get("_sd", {}).get("former_seqs", ())
        if slot.item:
            line = amended(line, {"message": slot.item}) if line and _has_same_time(line, slot.item) else slot.item
        if not is_message(line):
            change.write({"timestamp": format_time(change.session.last_message_at), **line})
            return
        metadata: Object = {**line.get("_sd", {}), "reread": True}
        if slot.seq:
            metadata["former_seqs"] = [*former_seqs, slot.seq]
        message: Message = {**line, "_sd": metadata}
        change.add(message, self._time_of(message))
        self._count(message, change.session.last_seq, bool(slot.is_abandoned))
        self._new_seqs[slot.seq] = change.session.last_seq

    def _time_of(self, message: Message) -> int:
        """The time that a message counts from. It is never before that of the last, nor the time of the correction."""
        previous = self._change.session.last_message_at
        if "timestamp" not in message:
            return previous
        own = effective_time(message)
        return previous if own > self._change.now else max(previous, own)

    def _carry_over_pins(self) -> None:
        change = self._change
        were_pinned = {anchor.seq: anchor for anchor in change.before.anchors if not anchor.is_system}
        are_pinned = {anchor.seq: anchor for anchor in change.session.anchors if not anchor.is_system}
        for old_seq, new_seq in self._new_seqs.items():
            if not old_seq:
                continue
            if old_seq in were_pinned and new_seq not in are_pinned:
                change.record(events.MessagePinned(new_seq, True, were_pinned[old_seq].tokens))
            elif old_seq not in were_pinned and new_seq in are_pinned:
                change.record(events.MessagePinned(new_seq, False, are_pinned[new_seq].tokens))

    def _carry_over_compaction(self) -> None:
        """Record the compaction again, if the session has lost it only because its messages have moved."""
        change = self._change
        compaction = self._last_compaction
        if compaction is None or change.before.compaction is None or change.session.compaction:
            return
        stored_messages = [slot for slot in self._slots if slot.seq and slot.role]
        if any(slot.is_abandoned != change.before.is_abandoned(slot.seq) for slot in stored_messages):
            return
        kept_seqs = [slot.seq for slot in stored_messages if slot.seq >= compaction.kept_from]
        after_all = change.session.last_seq + 1
        kept_from = min((self._new_seqs.get(seq, seq) for seq in kept_seqs), default=after_all)
        tokens = change.before.context_tokens
        change.record(replace(compaction, kept_from=kept_from, through=change.session.last_seq, tokens_after=tokens))

    def _carry_over_written_ids(self) -> None:
        """Say anew which messages a transcript of ours was written from, if they have moved."""
        messages = {name: seq for event in self._written_events for name, seq in event.messages.items()}
        moved = {name: self._new_seqs[seq] for name, seq in messages.items() if seq and seq in self._new_seqs}
        if moved:
            self._change.record(replace(self._written_events[-1], messages=moved))


def _count_in_order(slots: list[Slot]) -> int:
    """How many of the first slots the log has, in that order."""
    previous_seq = 0
    for index, slot in enumerate(slots):
        if slot.seq <= previous_seq:
            return index
        previous_seq = slot.seq
    return len(slots)


def _has_same_time(line: Object, item: Object) -> bool:
    return item.get("timestamp", line["timestamp"]) == line["timestamp"]


def _can_amend(line: Object, item: Object) -> bool:
    """Whether an amendment will do. It keeps the time, and what passed for injected text would not be searched."""
    return line["role"] == item["role"] and line.get("origin") == item.get("origin") and _has_same_time(line, item)
