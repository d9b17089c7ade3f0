"""Bringing the events of a later export into a log, with the seqs that they point at translated."""

from collections import defaultdict, deque
from collections.abc import Generator
from contextlib import contextmanager
from hashlib import blake2b
from typing import NamedTuple, cast

from msgspec.structs import replace

from ...protocol.jsontext import Object, dumps
from ..log import events
from ..log.lines import amended, effective_time
from ..log.messages import Message, is_earlier_stage
from ..sessions import lifecycle
from ..sessions.change import Change
from ..sessions.history import History
from .items import add_event
from .seq_map import SeqMap
from .sizes import MessageSizes

# By type: the fields that are not the same in every log that has the event. Most hold seqs, or sizes.
_LOCAL_FIELDS = {
    "state": ("from", "after", "set_by", "fired_at"),
    "pin_message": ("message", "tokens"),
    "compaction": ("summary", "kept_from", "through", "tokens_after"),
    "rewind": ("spans", "messages", "tokens", "since", "title", "summary", "title_rank"),
    "amend": ("of", "tokens", "usage"),
    "cursor": ("bookmark", "host"),
    "reread": ("superseded", "remainder"),
    "written": ("messages",),
    "binding": ("since",),
    "record_status": ("of", "previous"),
    "checkpoint": ("previous",),
    "assembly": ("seqs", "recalled"),
    "source_record": ("timestamp",),
    "import": ("timestamp",),
}
# These tell of the other store's copy, and not of the session. This store's memory has yet to learn for itself.
_LEFT_BEHIND = (
    "session",
    "pulled",
    "gap",
    "superseded",
    "retimed",
    "learning_due",
    "learned",
    "action_due",
    "actions_settled",
)
# Each of these replaces the one before.
_SETTERS = ("key", "title", "summary", "pin", "settings", "source", "rewind_earlier")


class FreeNames(NamedTuple):
    """The names that an export ends with, and that no other session of this store has."""

    key: str | None = None
    # A namespace, and a name in it.
    binding: tuple[str, str] | None = None


def identity(event: Object) -> bytes:
    """Hash what an event has in every log."""
    ignored = ("seq", "_sd", *_LOCAL_FIELDS.get(event["type"], ()))
    fields = sorted((name, value) for name, value in event.items() if name not in ignored)
    return blake2b(dumps(fields), digest_size=16).digest()


def _stays_behind(event: Object) -> bool:
    """Whether the event tells of the other store's copy: that it is a copy, say, or that its key was taken there."""
    is_note_of_copying = event["type"] == "import" and event["format"] == "sessiond"
    return event["type"] in _LEFT_BEHIND or is_note_of_copying or "local" in (event.get("_sd") or {})


def _subject(event: Object) -> tuple[str, object] | None:
    """What the event sets, if it is one that replaces earlier ones. Its seqs must be ours."""
    kind = event["type"]
    if kind in _SETTERS:
        return kind, None
    if kind in ("binding", "unbound"):
        return "binding", None
    if kind == "pin_message":
        return kind, event["message"]
    if kind == "record_status":
        return kind, event["id"]
    return None


@contextmanager
def _backdated(change: Change, at: int) -> Generator[None]:
    """Give this time to what the block records."""
    now = change.now
    change.now = min(at, now)
    try:
        yield
    finally:
        change.now = now


class LaterEvents:
    """The events that a log has, and the adding of those that it lacks. Where both set one thing, the later wins."""

    def __init__(self, history: History, sizes: MessageSizes, seqs: SeqMap, free_names: FreeNames) -> None:
        self._history = history
        self._sizes = sizes
        self._seqs = seqs
        self._free_names = free_names
        # By `identity`: the seqs of the log's events that none of the export's has matched yet.
        self._unmatched: defaultdict[bytes, deque[int]] = defaultdict(deque)
        # By `_subject`: when the log last set it.
        self._set_at: dict[tuple[str, object], int] = {}
        # By an item's id: the line with its latest status.
        self._status_seqs: dict[str, int] = {}
        # By seq: the latest versions of the messages that the history does not have yet.
        self._versions: dict[int, Message] = {}
        # The spans that the export has taken back so far, in its own seqs.
        self._their_rewind: events.Spans = ()

    def note_stored(self, line: Object) -> None:
        """Take note of the log's next event."""
        self._unmatched[identity(line)].append(line["seq"])
        if subject := _subject(line):
            self._set_at[subject] = effective_time(line)
        if line["type"] == "record_status":
            self._status_seqs[line["id"]] = line["seq"]

    def note_version(self, message: Message) -> None:
        self._versions[message.get("seq", 0)] = message

    def amend(self, change: Change, old: Message, new: Message, at: int | None = None) -> None:
        self._sizes.amend(change, old, new, at)
        self.note_version(cast("Message", amended(dict(old), {"message": new})))

    def bring(self, change: Change, item: Object) -> int:
        """Add the export's next event, unless the log has it. Returns its seq there, or 0 if it has no line."""
        if _stays_behind(item):
            return 0
        event = events.event_in(item)
        matches = self._unmatched.get(identity(item))
        seq = matches.popleft() if matches else self._add(change, item, event)
        if isinstance(event, events.Rewound):
            self._their_rewind = event.applied_to(self._their_rewind)
        return seq

    def _add(self, change: Change, item: Object, event: events.Event | None) -> int:
        at = effective_time(item)
        if isinstance(event, events.StateChanged | events.Restored | events.ArchiveRequested | events.Ended):
            with _backdated(change, at):
                _repeat_request(change, event)
            return 0
        if isinstance(event, events.Amended):
            self._add_amendment(change, event, at)
            return 0
        line = item
        if event:
            translated = self._translated(change, event)
            if translated is None:
                return 0
            local_fields = _LOCAL_FIELDS.get(item["type"], ())
            kept = {name: value for name, value in item.items() if name == "timestamp" or name not in local_fields}
            line = kept | events.fields_of(translated)
        subject = _subject(line)
        if subject and self._set_at.get(subject, at) > at:
            return 0
        add_event(change, line)
        if isinstance(event, events.StatusSet):
            self._status_seqs[event.id] = change.session.last_seq
        return change.session.last_seq

    def _add_amendment(self, change: Change, event: events.Amended, at: int) -> None:
        seq = self._seqs.line(event.of)
        if seq not in self._sizes.tokens:
            return
        current = self._versions.get(seq) or cast("Message", self._history.line(seq))
        new = cast("Message", event.message)
        is_same = amended(dict(current), {"message": new}) == current
        if not (is_same or is_earlier_stage(new, current)) or seq > change.before.last_seq:
            self.amend(change, current, new, at)

    def _translated(self, change: Change, event: events.Event) -> events.Event | None:
        """The event as our log must have it. None if it cannot hold there."""
        seqs = self._seqs
        match event:
            case events.Keyed():
                return event if event.key in (None, self._free_names.key) else None
            case events.Bound():
                is_free = (event.space, event.name) == self._free_names.binding
                return replace(event, since=seqs.line_up_to(event.since)) if is_free else None
            case events.MessagePinned():
                seq = seqs.line(event.message)
                return (
                    replace(event, message=seq, tokens=self._sizes.tokens[seq]) if seq in self._sizes.tokens else None
                )
            case events.Rewound():
                return self._translated_rewind(change, event)
            case events.Compacted():
                return self._translated_compaction(change, event)
            case events.StatusSet():
                of = seqs.line(event.of)
                return replace(event, of=of, previous=self._status_seqs.get(event.id, of)) if of else None
            case events.Checkpointed():
                return replace(event, previous=change.session.checkpoint_seq)
            case events.Assembled():
                recalled = tuple(seq for seq in map(self._seqs.line, event.recalled) if seq)
                return replace(event, seqs=seqs.spans(event.seqs), recalled=recalled)
            case events.WrittenOut():
                return replace(event, messages={name: seqs.line(seq) for name, seq in event.messages.items()})
            case events.Reread():
                # What it withdrew has been taken back already.
                return replace(event, superseded=(), remainder=None)
            case events.Cursor():
                # It says that all messages so far are the agent's. With no bookmark, the next reading is a full one.
                has_only_theirs = len(seqs.messages) == len(seqs.our_messages)
                return replace(event, bookmark=None) if has_only_theirs else None
            case _:
                return event

    def _translated_rewind(self, change: Change, event: events.Rewound) -> events.Rewound:
        """Take back and restore what the export's rewind did, and leave what was rewound only here."""
        before = self._seqs.messages_in(self._their_rewind)
        after = self._seqs.messages_in(event.applied_to(self._their_rewind))
        abandoned = (self._sizes.abandoned(change) - (before - after)) | (after - before)
        translated = self._sizes.rewind(change, abandoned)
        if translated.messages != event.messages:
            return translated
        return replace(translated, title=event.title, summary=event.summary, title_rank=event.title_rank)

    def _translated_compaction(self, change: Change, event: events.Compacted) -> events.Compacted | None:
        """None if our log has a summary that reaches further, or has other messages live than were summarized."""
        session = change.session
        our_seqs = self._seqs.our_messages
        through = self._seqs.message_up_to(event.through)
        abandoned = self._sizes.abandoned(change)
        differences = abandoned ^ self._seqs.messages_in(self._their_rewind)
        if any(seq <= through for seq in differences):
            return None
        summarized_count = self._seqs.messages_before(event.kept_from)
        kept_from = our_seqs[summarized_count] if summarized_count < len(our_seqs) else through + 1
        if session.compaction and session.compaction.kept_from > kept_from:
            return None
        later_seqs = our_seqs[len(self._seqs.messages) :]
        later_tokens = sum(self._sizes.tokens[seq] for seq in later_seqs if seq not in abandoned)
        return replace(
            event,
            summary=self._seqs.citations(event.summary),
            kept_from=kept_from,
            through=through,
            tokens_after=event.tokens_after + later_tokens,
        )


def _repeat_request(change: Change, event: events.Event) -> None:
    """Do here what a user asked of the lifecycle there, unless the session has gone on since.

    The transitions of timers, messages and compactions are not repeated, since each store makes its own.
    """
    session = change.session
    if session.status == "new" or change.now < session.active_at:
        return
    match event:
        case events.Ended(outcome="completed"):
            lifecycle.complete(change, event.note)
        case events.Ended():
            lifecycle.interrupt(change, event.note)
            if not session.outcome:
                # A timer has archived it here.
                change.record(event)
        case events.Restored() | events.StateChanged(reason="restore"):
            was_archived_later = session.reason not in lifecycle.TIMED_SETTINGS and session.since > change.now
            if change.now > session.active_at and not was_archived_later:
                lifecycle.restore(change)
        case events.ArchiveRequested():
            lifecycle.archive(change, event.reason)
        case events.StateChanged(to="archived") if event.source != "compacting":
            if event.reason not in lifecycle.TIMED_SETTINGS:
                lifecycle.archive(change, event.reason)
        case _:
            pass
