"""`Session`: the state that a log's lines add up to.

`Session.apply` is the only code that derives state from a line, both as it is written and when a log is replayed.
"""

from collections.abc import Callable
from typing import cast

from ...protocol.jsontext import Object
from ...protocol.limits import NAME_CHARACTERS
from ...protocol.times import SECOND, parse_time
from ..log import events
from ..log.lines import effective_time
from ..log.messages import Message, is_heartbeat, is_quiet, is_reread, seq_of
from ..log.spans import merge_overlapping
from ..records import open_items
from ..tokens.counter import ROUGH
from ..tokens.usage import Usage
from .anchors import Anchor, with_system_message
from .headlines.choice import Headlines, Rank
from .headlines.deferral import DeferredHeadlines
from .labels import short_name, short_source, short_title, usable_folder, usable_key
from .plugin_turns import TURN_STATES
from .session_state import Binding, Compaction, SessionState
from .system_prompts import fingerprint_of
from .token_samples import with_sample
from .turns import wait_after

# One conversation can be in several files at once, such as a migrated one and its original.
_FILES_KEPT = 4
_UNKNOWN_TYPES_KEPT = 100
# A clock that goes back by more than this was wrong before. By less, it must not bring the same `reset_at` again.
_MOST_SET_BACK = 24 * 60 * 60 * SECOND


class Session(SessionState):
    """A session's state, and how each line of its log changes that."""

    def apply(self, line: Object) -> None:
        """Update the state with the log's next line."""
        self.last_seq = line["seq"]
        if "role" in line:
            self._apply_message(cast("Message", line))
        elif event := events.event_in(line):
            self._apply_event(event, effective_time(line))

    def _apply_message(self, message: Message) -> None:
        self.last_turn_seq = seq_of(message)
        self.message_count += 1

        if message["role"] == "assistant":
            if "usage" in message:
                self.calibration = self.calibration.after(message["usage"], self.conversation_tokens)
            self._add_usage_and_model(message)
            self.has_reply = True
        at = effective_time(message)
        tokens = ROUGH.message(message)
        self.total_tokens += tokens
        self.context_tokens += tokens
        if message.get("pinned"):
            self.anchors = self.anchors.plus(Anchor(seq_of(message), tokens))
        elif message["role"] == "system":
            self._add_system_anchor(message, tokens)
        self.in_heartbeat = is_heartbeat(message, self.in_heartbeat)
        if message["role"] != "system":
            self.last_said_seq = seq_of(message)
            self._note_turn(message, at)
        if at < self.day_counts_from - _MOST_SET_BACK:
            self.day_counts_from = at
        self.token_samples = with_sample(self.token_samples, self.last_seq, self.context_tokens)

        if self.in_heartbeat:
            return
        if not is_quiet(message):
            self.last_message_at = at
            if not is_reread(message):
                self._note_activity(self.last_message_at)
        self.deferred_headlines = self.deferred_headlines.after(message)

    def _note_turn(self, message: Message, at: int) -> None:
        """Note until when more of the turn is expected. A quiet message is an aside, which opens and ends none."""
        if not is_quiet(message):
            wait = wait_after(message, self.has_reply, self.in_heartbeat)
            self.turn_open_until = at + wait if wait else 0

    def _add_usage_and_model(self, reply: Message) -> None:
        self.usage = self.usage.plus(reply.get("usage"))
        model = reply.get("model")
        if isinstance(model, str):
            self.model = short_name(model)

    def _add_system_anchor(self, message: Message, tokens: int) -> None:
        new = Anchor(seq_of(message), tokens)
        self.anchors, outdated_tokens = with_system_message(
            self.anchors, new, fingerprint_of(message), self.last_said_seq, self.is_abandoned
        )
        self._add_outdated(outdated_tokens)

    def _add_outdated(self, tokens: int) -> None:
        self.outdated_tokens += tokens
        self.context_tokens = max(0, self.context_tokens - tokens)

    def _note_activity(self, at: int) -> None:
        """Restart the idle timer and drop the outcome. A compaction that is running will end in "active"."""
        self.active_at = at
        self.future_times = None
        self.outcome = None
        self.ended_seq = 0
        if self.status == "compacting":
            self.underlying_status = self.status_before_compaction = "active"
            self.archive_requested = None

    def _change_headlines(self, change: Callable[[Headlines], Headlines]) -> None:
        """Make the same change to the headlines, and to what they were before the last message."""
        applied = self.apply_deferred()
        self.deferred_headlines = DeferredHeadlines(
            change(applied.current), applied.earlier and change(applied.earlier)
        )

    def _set_title(self, title: str | None, rank: int | None) -> None:
        self._change_headlines(lambda headlines: headlines.with_title(short_title(title), rank))

    def _set_summary(self, summary: str) -> None:
        applied = self.apply_deferred()
        current = applied.current.with_summary(short_title(summary) or "")
        self.deferred_headlines = DeferredHeadlines(current, applied.earlier)

    def _apply_event(self, event: events.Event, at: int) -> None:
        match event:
            # The session itself.
            case events.Header():
                self._apply_header(event, at)
            case events.StateChanged():
                self._apply_transition(event, at)
            case events.ArchiveRequested():
                self.archive_requested = event.reason
            case events.Restored():
                self._note_activity(at)
            case events.Retimed():
                self._apply_retiming(event, at)
            case events.Keyed():
                self._apply_key(event, at)
            case events.Succeeded():
                self.has_successor = True
            case events.Titled():
                self._set_title(event.title, Rank.GIVEN)
            case events.Summarized():
                self._set_summary(event.summary)
            case events.Pinned():
                self.pinned = event.pinned
            case events.Configured():
                self.settings = event.settings

            # The conversation and its context.
            case events.MessagePinned():
                self._apply_message_pin(event)
            case events.Compacted():
                self._apply_compaction(event)
            case events.CompactionFailed():
                self.tokens_after_attempt = self.context_tokens
                self.compaction_error = event.error
            case events.Rewound():
                self._apply_rewind(event)
            case events.Amended():
                self._apply_amendment(event)

            case _:
                self._apply_work_event(event, at)

    def _apply_work_event(self, event: events.Event, at: int) -> None:
        """Apply an event about records, the outcome, memory or actions, and pass any other on."""
        match event:
            case events.Recorded() | events.Delegated() | events.StatusSet():
                items = open_items.apply_event(self.open_items, event, self.last_seq)
                if items != self.open_items:
                    self.open_items = items
                    self.open_items_seq = self.last_seq
                if isinstance(event, events.StatusSet) and event.kind == "record":
                    self.withdrawn = self.withdrawn | {event.of: event.status}
            case events.Checkpointed():
                self.checkpoint_seq = self.last_seq
                self.has_plugin |= self.agent == "openclaw" and event.state in TURN_STATES.values()
            case events.Ended():
                self._apply_outcome(event, at)
            case events.LearningDue():
                self.learning_for = event.scope
                self.is_learning_backlog = event.is_backlog
            case events.Learned():
                self.learning_for = None
                self.learned_through = event.through
            case events.ActionDue():
                self.owed_action_seq = self.last_seq
            case events.ActionsSettled() if event.through >= self.owed_action_seq:
                self.owed_action_seq = 0
            case _:
                self._apply_source_event(event, at)

    def _apply_source_event(self, event: events.Event, at: int) -> None:
        """Apply an event about an import, an agent's transcript or a binding. Any other changes no state."""
        match event:
            case events.Imported():
                self._apply_import(event)
            case events.Pulled():
                self.host = short_name(event.host)
            case events.Sourced():
                self.source = short_source(event)
                self.agent = self.source.agent
                self.cwd = self.source.cwd
                self.repository = self.source.repository
                self.parent_id = self.source.parent_id
                self.relation = event.relation
                if self.last_key is None:
                    self.former_key = self.source.key
            case events.Cursor():
                self._apply_cursor(event)
            case events.WrittenOut():
                self.awaits_written_file = True
            case events.Reread():
                self._apply_reread(event)
            case events.SourceRecord(unknown=str(record_type)):
                name = record_type[:NAME_CHARACTERS]
                if name not in self.unknown and len(self.unknown) >= _UNKNOWN_TYPES_KEPT:
                    name = "(other)"
                self.unknown = self.unknown | {name: self.unknown.get(name, 0) + 1}
            case events.RewoundEarlier():
                self.rewound_earlier = event.since
            case events.AgentCompacted(summary="") if self.agent == "openclaw":
                self._apply_reset()
            case events.AgentCompacted() | events.SourceRecord():
                self.usage = self.usage.plus(event.usage)
            case events.Bound():
                ordered_at = at if event.at is None else parse_time(event.at)
                self.binding = Binding(event.space, event.name, event.group, ordered_at, event.since, self.last_seq)
            case events.Unbound():
                self.binding = None
            case _:
                pass

    def _apply_header(self, event: events.Header, at: int) -> None:
        self.started_at = self.last_message_at = self.active_at = self.day_counts_from = at
        self.key_since = at if event.key_since is None else parse_time(event.key_since)
        self.previous_id = short_name(event.previous)
        self.left_behind = tuple(filter(None, map(short_name, event.left_behind)))
        self.agent = short_name(event.agent)
        self.cwd = usable_folder(event.cwd)
        self.repository = usable_folder(event.repository)
        self.parent_id = short_name(event.parent_id)
        self.relation = event.relation
        self.parent_seq = event.parent_seq
        # A log that was copied to another name leaves the key with its original.
        self.key = usable_key(event.key) if event.id == self.id else None

    def _apply_transition(self, event: events.StateChanged, at: int) -> None:
        # The timers go on through a compaction, so coming back from one restarts neither.
        if event.source != "compacting":
            if event.to == "active":
                self._note_activity(at)
            elif event.to == "idle":
                self.idle_at = at
        self.future_times = None
        self.status_before_compaction = event.source[:NAME_CHARACTERS] if event.to == "compacting" else None
        self.status = event.to
        self.since = at
        self.reason = event.reason[:NAME_CHARACTERS]
        self.archive_requested = None
        if event.to != "compacting":
            self.underlying_status = event.to

    def _apply_retiming(self, event: events.Retimed, at: int) -> None:
        times = (self.last_message_at, self.active_at, self.idle_at)
        if event.undone:
            self.last_message_at, self.active_at, self.idle_at = self.future_times or times
            self.future_times = None
        else:
            self.doubted_use = max(self.doubted_use, self.last_message_at, self.active_at)
            self.last_message_at, self.active_at, self.idle_at = (min(time, at) for time in times)
            self.future_times = self.future_times or times

    def _apply_key(self, event: events.Keyed, at: int) -> None:
        if event.key:
            self.former_key = None
            self.has_successor = False
            self.day_counts_from = at
        elif self.key:
            self.former_key = self.key
        self.key = usable_key(event.key)
        self.key_since = max(at, self.key_since)
        self.cleared_by = event.reason

    def _apply_message_pin(self, event: events.MessagePinned) -> None:
        anchor = self.anchors.at(event.message)
        # A system message, or one that is compacted, is in the context only while it is an anchor.
        if anchor and anchor.is_system and not event.pinned:
            self._add_outdated(event.tokens)
        elif self.compaction and event.message < self.compaction.kept_from:
            if anchor:
                self.context_tokens -= event.tokens
            if event.pinned:
                self.context_tokens += event.tokens
        if anchor:
            self.anchors = self.anchors.minus(anchor)
        if event.pinned:
            self.anchors = self.anchors.plus(Anchor(event.message, event.tokens))

    def _apply_compaction(self, event: events.Compacted) -> None:
        self.compaction = Compaction(
            seq=self.last_seq,
            kept_from=event.kept_from,
            through=event.through,
            clip=event.clip,
            summary_limit=event.summary_limit,
            total_tokens=self.conversation_tokens,
            scale=self.calibration.scale,
        )
        self.context_tokens = self.tokens_after_attempt = event.tokens_after
        self.compaction_error = None

    def _apply_reset(self) -> None:
        """OpenClaw's reader gives a reset as a compaction that keeps nothing."""
        self.reset_seq = self.last_seq
        self.compaction = None
        self.context_tokens = self.tokens_after_attempt = 0

    def _apply_rewind(self, event: events.Rewound) -> None:
        summarized_through = self.compaction.through if self.compaction else 0
        abandoned_when_summarized = self.abandoned_through(summarized_through)

        self.abandoned = event.applied_to(self.abandoned)
        if self.superseded:
            self.abandoned = merge_overlapping(self.abandoned + self.superseded)
        self.last_turn_seq = self.last_seq
        self.message_count = event.messages
        if not event.messages:
            self.last_said_seq = 0
        tokens_before = self.conversation_tokens
        # The event does not say how much of what remains is outdated. Versions come with turns, so the share holds.
        self.outdated_tokens = self.outdated_tokens * event.tokens // max(1, self.total_tokens)
        self.total_tokens = event.tokens
        self.context_tokens += self.conversation_tokens - tokens_before

        if not self.compaction or self.abandoned_through(summarized_through) != abandoned_when_summarized:
            # The summary may mention what was taken back, so the context starts again from the whole log.
            self.compaction = None
            self.tokens_after_attempt = 0
            self.context_tokens = self.conversation_tokens
        self._replace_rewound_headlines(event)

    def _replace_rewound_headlines(self, event: events.Rewound) -> None:
        title, summary = (event.title, event.summary) if event.messages else ("", "")
        if summary is not None:
            self._set_summary(summary)
        if title is not None and self.title_source != "given":
            self._set_title(title, event.title_rank)
        # The event's writer may have quoted other messages, and so have seen nothing to replace.
        applied = self.apply_deferred()
        current = applied.current.without(self.is_abandoned, applied.earlier or Headlines())
        self.deferred_headlines = DeferredHeadlines(current)

    def _apply_amendment(self, event: events.Amended) -> None:
        message = cast("Message", event.message)
        self.amended = self.amended | {event.of: self.last_seq}
        self.usage = self.usage.plus(event.usage, times=-1)
        if message["role"] == "assistant":
            self._add_usage_and_model(message)
        if self.is_abandoned(event.of):
            return
        added_tokens = ROUGH.message(message) - event.tokens
        self.total_tokens += added_tokens
        if not self.compaction or event.of >= self.compaction.kept_from:
            self.context_tokens += added_tokens
        new_version: Message = {**message, "seq": event.of}
        if event.of == self.last_turn_seq and not self.in_heartbeat:
            applied = self.apply_deferred()
            self.deferred_headlines = DeferredHeadlines(applied.earlier or applied.current).after(new_version)
        else:
            self._change_headlines(lambda headlines: headlines.amended(new_version))

    def _apply_cursor(self, event: events.Cursor) -> None:
        if event.host is None:
            self._note_place(event)
        elif self.has_own_turns:
            self.has_pulled_turns = True
        self.awaits_written_file = False
        self.synced_seq = self.last_seq
        self.reader_version = max(self.reader_version, event.reader)

    def _note_place(self, cursor: events.Cursor) -> None:
        others = tuple(other for other in self.cursors if other.place != cursor.place)
        self.cursors = others if cursor.disowned else (*others, cursor)[-_FILES_KEPT:]
        if self.awaits_written_file and cursor.place not in self.written_files:
            self.written_files += (cursor.place,)
        self.has_pulled_turns = False

    def _apply_reread(self, event: events.Reread) -> None:
        self.kept_reader_version = event.reader
        if not event.from_log:
            self.reader_version = event.reader
        self.superseded = merge_overlapping(self.superseded + event.superseded)
        remainder = event.remainder
        if remainder is None:
            return
        self._set_title(remainder.title, Rank.GIVEN if remainder.title_source == "given" else remainder.title_rank)
        self._set_summary(remainder.summary)
        self.model = short_name(remainder.model)
        self.usage = Usage(*remainder.usage)
        self.unknown = remainder.unknown
        self.last_message_at = parse_time(remainder.last_message_at)

    def _apply_outcome(self, event: events.Ended, at: int) -> None:
        self.outcome = event.outcome
        self.ended_seq = self.last_seq
        status_after = "idle" if event.outcome == "interrupted" else "archived"
        if self.status == "compacting" and self.underlying_status == "active":
            self.underlying_status = "idle"
            self.idle_at = at
        elif self.status == status_after:
            # No transition will follow to give the reason.
            self.reason = event.outcome

    def _apply_import(self, event: events.Imported) -> None:
        self.sources = tuple(dict.fromkeys(self.sources + event.sources))
        if event.file and event.file not in self.imported_from:
            self.imported_from = (*self.imported_from, event.file)[-_FILES_KEPT:]
