"""What a log comes to. `Session.apply` is the only reader of its lines, live and in replay."""

import re
import zlib
from bisect import bisect_right
from typing import Any, Literal, NamedTuple, cast

from msgspec import Struct, field

from ...protocol.jsontext import Object, dumps
from ...protocol.results.sessions import Entry, Status
from ...protocol.times import format_time, parse_time
from ..log import events
from ..log.messages import Message, is_heartbeat, is_prompt, seq_of, text_of
from ..records import open_items
from ..records.open_items import Item as StandingItem
from ..tokens.calibration import Calibration
from ..tokens.counter import ESTIMATE
from ..tokens.usage import Usage
from .titles import SUMMARY_WIDTH, TITLE_WIDTH, headline
from .token_samples import Growth, sampled

OUR_ID = re.compile(r"session-[0-9a-f]{24}")
ANY_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")
# A shorter answer, such as "Done.", tells nothing by itself. Bytes are fairer than characters across scripts.
_TELLING_BYTES = 20
# One conversation can be in several files at once, such as a migrated one and its original.
_CURSORS_KEPT = 4


class Anchor(NamedTuple):
    """A system or pinned message, which is in every context."""

    seq: int
    tokens: int
    # A system message's checksum, by which one that is sent again with every turn counts once.
    mark: int | None = None


class Compaction(NamedTuple):
    """Where the latest compaction's event is, and what it points at."""

    seq: int
    kept_from: int
    through: int
    clip: int | None
    summary_limit: str
    # The conversation's size and the calibration then, so that the contexts after it can all begin alike.
    total_tokens: int
    scale: float


class Binding(NamedTuple):
    """`seq` is that of the event with its value."""

    space: str
    name: str
    group: str | None
    at: int
    since: int
    seq: int


class Session(Struct, omit_defaults=True):
    """Fields are replaced and never changed in place, so a shallow copy is a snapshot."""

    id: str
    started_at: int = 0
    key: str | None = None
    key_since: int = 0
    former_key: str | None = None
    title: str | None = None
    # Where the title is from. None while it is only borrowed from text that no person typed.
    titled: Literal["prompt", "given"] | None = None
    summary: str = ""
    agent: str | None = None
    parent_id: str | None = None
    relation: events.Relation | None = None
    parent_seq: int | None = None
    rewound_earlier: tuple[str, int] | None = None
    cwd: str | None = None
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    sources: tuple[str, ...] = ()
    imported_from: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict[str, Any])
    pinned: bool = False
    binding: Binding | None = None

    status: str = "new"
    since: int = 0
    reason: str = ""
    # The status, or during a compaction the one to return to.
    resting: str = "new"
    archive_requested: str | None = None
    active_at: int = 0
    idle_at: int = 0
    in_heartbeat: bool = False

    last_seq: int = 0
    # The last message or rewind, which `expected_seq` is held against.
    last_turn_seq: int = 0
    last_message_at: int = 0
    message_count: int = 0
    abandoned: tuple[tuple[int, int], ...] = ()
    # By a message's seq: that of the event with its latest version.
    amended: dict[int, int] = field(default_factory=dict[int, int])

    open_items: tuple[StandingItem, ...] = ()
    # The last line that changed those.
    open_items_seq: int = 0
    checkpoint_seq: int = 0
    # How it ended and the line that says so, until it goes on.
    outcome: str | None = None
    ended_seq: int = 0
    # The scope that awaits its learnings.
    learning_for: str | None = None
    learned_through: int = 0

    source: events.Sourced | None = None
    cursors: tuple[events.Cursor, ...] = ()
    # The last line that came from the agent's transcript.
    synced_seq: int = 0
    # By type: how many of the transcript's records were not understood.
    unknown: dict[str, int] = field(default_factory=dict[str, int])

    total_tokens: int = 0
    context_tokens: int = 0
    growth: Growth = ()
    calibration: Calibration = field(default_factory=Calibration)
    anchors: tuple[Anchor, ...] = ()
    compaction: Compaction | None = None
    # What the context came to after the last attempt to compact, and why that failed if it did.
    tokens_after_attempt: int = 0
    compaction_error: str | None = None

    def entry(self) -> Entry:
        """The session as lists and replies show it."""
        return {
            "id": self.id,
            "startedAt": format_time(self.started_at),
            "lastMessageAt": format_time(self.last_message_at),
            "status": cast("Status", self.status),
            "messageCount": self.message_count,
            "summary": self.summary,
            "key": self.key,
            "title": self.title,
            "agent": self.agent,
            "parentId": self.parent_id,
        }

    @property
    def is_archived(self) -> bool:
        """Whether its log belongs in the archive."""
        return self.resting == "archived"

    @property
    def has_own_turns(self) -> bool:
        """Whether it holds messages that its agent's transcript does not, because they were appended here."""
        return self.last_turn_seq > self.synced_seq

    def abandoned_through(self, seq: int) -> tuple[tuple[int, int], ...]:
        """What was derived from the log up to there holds while this is as it was."""
        return tuple((first, min(last, seq)) for first, last in self.abandoned if first <= seq)

    def revision(self, through: int) -> int:
        """A number that changes when a message up to that `seq` is amended."""
        return max((line for seq, line in self.amended.items() if seq <= through), default=0)

    @property
    def live_anchors(self) -> list[Anchor]:
        return [anchor for anchor in self.anchors if not self.is_abandoned(anchor.seq)]

    @property
    def anchor_tokens(self) -> int:
        return sum(anchor.tokens for anchor in self.live_anchors)

    def calibrated(self, estimated_tokens: int) -> int:
        return round(estimated_tokens * self.calibration.scale)

    def is_abandoned(self, seq: int) -> bool:
        after = bisect_right(self.abandoned, seq, key=lambda span: span[0])
        return after > 0 and seq <= self.abandoned[after - 1][1]

    def apply(self, line: Object) -> None:
        self.last_seq = line["seq"]
        if "role" in line:
            self._apply_message(cast("Message", line))
        elif event := events.event_in(line):
            self._apply_event(event, events.counts_from(line))

    def _apply_message(self, message: Message) -> None:
        self.last_turn_seq = seq_of(message)
        self.message_count += 1
        tokens = ESTIMATE.message(message)
        if message["role"] == "assistant" and "usage" in message:
            self.calibration = self.calibration.after(message["usage"], self.total_tokens)
        self._take_costs(message)
        self.total_tokens += tokens
        self.context_tokens += tokens
        self.growth = sampled(self.growth, self.last_seq, self.context_tokens)
        if message.get("pinned"):
            self.anchors += (Anchor(seq_of(message), tokens),)
        elif message["role"] == "system":
            self._anchor_system(Anchor(seq_of(message), tokens, zlib.crc32(dumps(message["content"]))))
        self.in_heartbeat = is_heartbeat(message, self.in_heartbeat)
        if not self.in_heartbeat:
            self.last_message_at = events.counts_from(message)
            self._stir(self.last_message_at)
            self._take_headlines(message)

    def _take_costs(self, message: Message) -> None:
        if message["role"] == "assistant":
            self.usage = self.usage.plus(message.get("usage"))
            if isinstance(model := message.get("model"), str):
                self.model = model

    def _anchor_system(self, new: Anchor) -> None:
        """One that is sent again stays where it was, unless another has come between: the latest must come last."""
        latest = next((anchor for anchor in reversed(self.live_anchors) if anchor.mark is not None), None)
        if latest is None or latest[1:] != new[1:]:
            self.anchors = (*(anchor for anchor in self.anchors if anchor[1:] != new[1:]), new)

    def _stir(self, at: int) -> None:
        self.active_at, self.outcome, self.ended_seq = at, None, 0
        if self.status == "compacting":
            self.resting, self.archive_requested = "active", None

    def _take_headlines(self, message: Message) -> None:
        prompt = is_prompt(message)
        if (
            message["role"] not in ("user", "assistant")
            or "origin" in message
            or not (text := text_of(message).strip())
        ):
            return
        if not self.titled and (prompt or self.title is None):
            self.title, self.titled = headline(text, TITLE_WIDTH), "prompt" if prompt else None
        # The latest answer says where things stand. What is said beside a call is only a step on the way.
        is_answer = not (prompt or message.get("tool_calls")) and len(text[:100].encode()) >= _TELLING_BYTES
        if is_answer or not self.summary:
            self.summary = headline(text, SUMMARY_WIDTH)

    def _apply_event(self, event: events.Event, at: int) -> None:
        match event:
            case events.Header():
                self.started_at = self.last_message_at = self.active_at = self.key_since = at
                self.agent, self.parent_id, self.cwd = event.agent, event.parent_id, event.cwd
                self.relation, self.parent_seq = event.relation, event.parent_seq
                # A log that was copied to another name leaves the key with its original.
                self.key = event.key if event.id == self.id else None
            case events.StateChanged():
                self._apply_state(event, at)
            case events.ArchiveRequested():
                self.archive_requested = event.reason
            case events.Restored():
                self._stir(at)
            case events.Keyed():
                self.former_key = None if event.key else self.key or self.former_key
                self.key, self.key_since = event.key, at
            case events.Titled():
                self.title, self.titled = event.title, "given"
            case events.Summarized():
                self.summary = event.summary
            case events.Pinned():
                self.pinned = event.pinned
            case events.MessagePinned():
                self._apply_pin(event)
            case events.Configured():
                self.settings = event.settings
            case events.Compacted():
                self.compaction = Compaction(
                    self.last_seq,
                    event.kept_from,
                    event.through,
                    event.clip,
                    event.summary_limit,
                    self.total_tokens,
                    self.calibration.scale,
                )
                self.context_tokens = self.tokens_after_attempt = event.tokens_after
                self.compaction_error = None
            case events.CompactionFailed():
                self.tokens_after_attempt, self.compaction_error = self.context_tokens, event.error
            case events.Rewound():
                self._apply_rewind(event)
            case events.Imported():
                self.sources = tuple(dict.fromkeys(self.sources + event.sources))
                self.imported_from = tuple(dict.fromkeys(filter(None, (*self.imported_from, event.file))))[
                    -_CURSORS_KEPT:
                ]
            case events.Bound():
                order = at if event.at is None else parse_time(event.at)
                self.binding = Binding(event.space, event.name, event.group, order, event.since, self.last_seq)
            case events.Unbound():
                self.binding = None
            case events.Amended():
                self._apply_amendment(event)
            case _:
                self._apply_of_work(event, at)

    def _apply_of_work(self, event: events.Event, at: int) -> None:
        match event:
            case events.Recorded() | events.Delegated() | events.StatusSet():
                if (items := open_items.after(self.open_items, event, self.last_seq)) != self.open_items:
                    self.open_items, self.open_items_seq = items, self.last_seq
            case events.Checkpointed():
                self.checkpoint_seq = self.last_seq
            case events.Ended():
                self.outcome, self.ended_seq = event.outcome, self.last_seq
                if self.status == "compacting" and self.resting == "active":
                    self.resting, self.idle_at = "idle", at
                elif self.status == ("idle" if event.outcome == "interrupted" else "archived"):
                    self.reason = event.outcome
            case events.LearningDue():
                self.learning_for = event.scope
            case events.Learned():
                self.learning_for, self.learned_through = None, event.through
            case _:
                self._apply_from_source(event)

    def _apply_from_source(self, event: events.Event) -> None:
        match event:
            case events.Sourced():
                self.source, self.agent, self.cwd = event, event.agent, event.cwd
                self.parent_id, self.relation = event.parent_id, event.relation
            case events.Cursor():
                others = (cursor for cursor in self.cursors if cursor.place != event.place)
                self.cursors, self.synced_seq = (*others, event)[-_CURSORS_KEPT:], self.last_seq
            case events.SourceRecord(unknown=str(kind)):
                self.unknown = self.unknown | {kind: self.unknown.get(kind, 0) + 1}
            case events.RewoundEarlier():
                self.rewound_earlier = event.since
            case events.AgentCompacted():
                self.usage = self.usage.plus(event.usage)
            case _:
                pass

    def _apply_amendment(self, event: events.Amended) -> None:
        message = cast("Message", event.message)
        self.amended = self.amended | {event.of: self.last_seq}
        self.usage = self.usage.plus(event.usage, -1)
        self._take_costs(message)
        if self.is_abandoned(event.of):
            return
        growth = ESTIMATE.message(message) - event.tokens
        self.total_tokens += growth
        if not self.compaction or event.of >= self.compaction.kept_from:
            self.context_tokens += growth
        if event.of == self.last_turn_seq and not self.in_heartbeat:
            self._take_headlines(message)

    def _apply_state(self, event: events.StateChanged, at: int) -> None:
        # The clocks go on through a compaction, so coming back from one restarts neither.
        if event.source != "compacting":
            if event.to == "active":
                self.active_at, self.outcome, self.ended_seq = at, None, 0
            elif event.to == "idle":
                self.idle_at = at
        self.status, self.since, self.reason = event.to, at, event.reason
        self.archive_requested = None
        if event.to != "compacting":
            self.resting = event.to

    def _apply_pin(self, event: events.MessagePinned) -> None:
        others = [anchor for anchor in self.anchors if anchor.seq != event.message]
        if self.compaction and event.message < self.compaction.kept_from:
            self.context_tokens += event.tokens * (event.pinned - (len(others) < len(self.anchors)))
        self.anchors = tuple(sorted([*others, Anchor(event.message, event.tokens)] if event.pinned else others))

    def _apply_rewind(self, event: events.Rewound) -> None:
        through = self.compaction.through if self.compaction else 0
        summarized = self.abandoned_through(through)
        self.abandoned = tuple(sorted(event.spans))
        self.last_turn_seq = self.last_seq
        self.message_count = event.messages
        self.context_tokens += event.tokens - self.total_tokens
        self.total_tokens = event.tokens
        if not self.compaction or self.abandoned_through(through) != summarized:
            # The summary may tell of what was taken back, so the context starts again from the whole log.
            self.compaction, self.tokens_after_attempt, self.context_tokens = None, 0, event.tokens
        if not event.messages:
            self.summary, self.titled = "", self.titled if self.titled == "given" else None
