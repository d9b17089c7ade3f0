"""`SessionState`: the fields of a session, and what follows from them. `Session` folds a log's lines into them."""

from bisect import bisect_right
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from ...protocol.rules import Traits
from ..log import events
from ..log.spans import covers
from ..records.open_items import Item
from ..tokens.calibration import Calibration
from ..tokens.usage import Usage
from .anchors import Anchor, Anchors
from .headlines.choice import Headlines, Rank
from .headlines.deferral import DeferredHeadlines
from .token_samples import TokenSamples


class Compaction(NamedTuple):
    """The latest compaction. Its summary stays in the log, in the `Compacted` event at `seq`."""

    seq: int
    # These four are the event's.
    kept_from: int
    through: int
    clip: int | None
    summary_limit: str
    # `Session.conversation_tokens` and the calibration then, so that the contexts after it can all begin alike.
    total_tokens: int
    scale: float


class Binding(NamedTuple):
    """The name under which a framework keeps its conversation in this session. See `events.Bound`."""

    space: str
    name: str
    group: str | None
    # The time to order it by.
    at: int
    # The `seq` at which the binding began, and that of the latest event, which has its value.
    since: int
    seq: int


class SessionState(Struct, omit_defaults=True):
    """The state of one session: all that is known of it without reading its log again.

    Fields are replaced and never changed in place, so a shallow copy is a snapshot. The catalog caches them by name,
    so a change to them needs a new version of the catalog. A `seq` of 0 means that there is no such line.
    """

    # What it is called, and where it came from.

    id: str
    started_at: int = 0
    key: str | None = None
    # When the key was last set or freed.
    key_since: int = 0
    # The key that it had until that was freed, or has only in its agent. A restore can give it back.
    former_key: str | None = None
    # The setting that freed it, if one did, and whether the next session under it has begun.
    cleared_by: events.FreshStartSetting | None = None
    has_successor: bool = False
    # See `events.Header`.
    previous_id: str | None = None
    left_behind: tuple[str, ...] = ()
    # Its title, and one line on where things stand, which is not a compaction's summary.
    deferred_headlines: DeferredHeadlines = DeferredHeadlines()
    agent: str | None = None
    # The machine that it came from. None if it began in this store.
    host: str | None = None
    parent_id: str | None = None
    relation: events.Relation | None = None
    # The last line of the parent's log that it continues from.
    parent_seq: int | None = None
    # After a rewind that reached back past a move: the earlier session, and the `seq` from which all is taken back.
    rewound_earlier: tuple[str, int] | None = None
    cwd: str | None = None
    # The main folder of the git repository that `cwd` is in.
    repository: str | None = None
    # The model of the latest reply that named one, and the total of what the replies reported.
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    # The ids by which an import knows this conversation again, and the latest files that it was imported from.
    sources: tuple[str, ...] = ()
    imported_from: tuple[str, ...] = ()
    # Its own settings, which override the daemon's.
    settings: dict[str, Any] = field(default_factory=dict[str, Any])
    pinned: bool = False
    binding: Binding | None = None

    # Its lifecycle.

    # The status, and when and why it got that.
    status: str = "new"
    since: int = 0
    reason: str = ""
    # The same as the status, except during a compaction: then it is the status to return to.
    underlying_status: str = "new"
    # During a compaction: the status that it began in, or "active" if the session has been used since.
    status_before_compaction: str | None = None
    # The reason of a request to archive that waits for the compaction to end.
    archive_requested: str | None = None
    # What the timers count from: its latest activity, and when it last became idle.
    active_at: int = 0
    idle_at: int = 0
    # What `last_message_at`, `active_at` and `idle_at` were until they were found to lie in the future.
    future_times: tuple[int, int, int] | None = None
    # The latest use that was ever found to lie in the future. Retention minds it, since the clock may have been wrong.
    doubted_use: int = 0
    # Whether the latest message is part of a heartbeat turn.
    in_heartbeat: bool = False
    # The latest `ActionDue`, until that is settled. Actions are settled in order, and the catalog lists them all.
    owed_action_seq: int = 0
    # What `reset_at` counts from: when it got its key.
    day_counts_from: int = 0
    # Until when more of the latest turn is expected, and whether any reply has been stored. See turns.py.
    turn_open_until: int = 0
    has_reply: bool = False

    # Its log.

    last_seq: int = 0
    # The last message or rewind, which `expected_seq` is compared with.
    last_turn_seq: int = 0
    # The last message that is no system message.
    last_said_seq: int = 0
    # The time of the last message that was neither a heartbeat nor quiet.
    last_message_at: int = 0
    # How many messages are live, which is to say not taken back by a rewind.
    message_count: int = 0
    # The spans that are taken back, in order, each as its first and last `seq`.
    abandoned: tuple[tuple[int, int], ...] = ()
    # The spans that a new reading of its transcript has withdrawn. They are in `abandoned` too, for good.
    superseded: tuple[tuple[int, int], ...] = ()
    # By a message's `seq`: that of the event with its latest version.
    amended: dict[int, int] = field(default_factory=dict[int, int])

    # Its work.

    # Its decisions, open flags and tasks, and delegations, and the last line that changed those.
    open_items: tuple[Item, ...] = ()
    open_items_seq: int = 0
    # By the `seq` of a decision that no longer stands: its status.
    withdrawn: dict[int, str] = field(default_factory=dict[int, str])
    # The latest checkpoint.
    checkpoint_seq: int = 0
    # How the work ended, and the line that says so. Both are reset when the session continues.
    outcome: str | None = None
    ended_seq: int = 0
    # The scope of memory that has yet to learn from it, and the `seq` up to which memory has learned.
    learning_for: str | None = None
    learned_through: int = 0
    # See `events.LearningDue`.
    is_learning_backlog: bool = False

    # The agent's transcript that it is read from, if any.

    source: events.Sourced | None = None
    # How far each of its latest files on this machine has been read, the latest last.
    cursors: tuple[events.Cursor, ...] = ()
    # The transcripts that were written for its agent to resume. Each is named by the first cursor after its event.
    written_files: tuple[str, ...] = ()
    awaits_written_file: bool = False
    # The last line that came from the transcript.
    synced_seq: int = 0
    # Whether it has gone on in a transcript on another machine, since one on this machine was last read.
    has_pulled_turns: bool = False
    # The latest versions of its agent's reader that have read the transcript, and the unknown records in the log.
    reader_version: int = 0
    kept_reader_version: int = 0
    # By type: how many of the transcript's records were not understood.
    unknown: dict[str, int] = field(default_factory=dict[str, int])

    # Its size, by the `ROUGH` count and not calibrated.

    # All live messages.
    total_tokens: int = 0
    # The system messages among those that no context has, because they were replaced, repeated or let go.
    outdated_tokens: int = 0
    # The context, in which a summary replaces the messages that are compacted.
    context_tokens: int = 0
    # Samples of `context_tokens` along the log.
    token_samples: TokenSamples = ()
    calibration: Calibration = field(default_factory=Calibration)
    # Including those that are taken back.
    anchors: Anchors = Anchors()
    compaction: Compaction | None = None
    # The context's size after the last attempt to compact, and why that failed if it did.
    tokens_after_attempt: int = 0
    compaction_error: str | None = None
    # The line at which its user last began anew. See resets.py.
    reset_seq: int = 0
    # Whether OpenClaw's plugin has stored a turn of it.
    has_plugin: bool = False

    @property
    def last_key(self) -> str | None:
        """Its key, or the one that it had until it was cleared. Rules and filters go by this."""
        return self.key or self.former_key

    @property
    def project(self) -> str | None:
        """Its repository's main folder, or outside a repository its own folder."""
        return self.repository or self.cwd

    @property
    def branch(self) -> str | None:
        """The git branch that its agent named last."""
        return self.source.branches[-1] if self.source and self.source.branches else None

    @property
    def traits(self) -> Traits:
        return Traits(self.last_key, self.agent, self.project)

    @property
    def headlines(self) -> Headlines:
        return self.apply_deferred().current

    def apply_deferred(self) -> DeferredHeadlines:
        """Choose the summary now. That changes nothing but when the work is done, so it may be done to a snapshot."""
        applied = self.deferred_headlines = self.deferred_headlines.applied()
        return applied

    @property
    def title(self) -> str | None:
        return self.deferred_headlines.current.title

    @property
    def summary(self) -> str:
        return self.headlines.summary

    @property
    def title_source(self) -> Literal["prompt", "given"] | None:
        """Where the title is from. None while a better prompt may still replace it."""
        if self.deferred_headlines.current.rank == Rank.GIVEN:
            return "given"
        return "prompt" if self.deferred_headlines.current.rank == Rank.REQUEST else None

    @property
    def settled_title(self) -> str | None:
        """The title, if it is good enough to be handed on to a fork or to another agent."""
        return self.title if self.title_source else None

    @property
    def is_archived(self) -> bool:
        """Whether its log belongs in the archive."""
        return self.underlying_status == "archived"

    @property
    def has_own_turns(self) -> bool:
        """Whether it holds messages that its agent's transcript does not, because they were appended here."""
        return self.last_turn_seq > self.synced_seq

    def abandoned_through(self, seq: int) -> tuple[tuple[int, int], ...]:
        """The abandoned spans up to this `seq`. What was derived from the log up to there holds until they change."""
        begun = self.abandoned[: bisect_right(self.abandoned, seq, key=itemgetter(0))]
        if begun and begun[-1][1] > seq:
            return (*begun[:-1], (begun[-1][0], seq))
        return begun

    def revision(self, through: int) -> int:
        """A number that changes when a message up to that `seq` is amended."""
        amendment_seqs = (amendment_seq for seq, amendment_seq in self.amended.items() if seq <= through)
        return max(amendment_seqs, default=0)

    @property
    def live_anchors(self) -> list[Anchor]:
        return [anchor for anchor in self.anchors if not self.is_abandoned(anchor.seq)]

    @property
    def anchor_tokens(self) -> int:
        return sum(anchor.tokens for anchor in self.live_anchors)

    @property
    def conversation_tokens(self) -> int:
        """The size of a context that has the whole conversation."""
        return max(0, self.total_tokens - self.outdated_tokens)

    def calibrated(self, estimated_tokens: int) -> int:
        """What the session's provider would count for this estimate."""
        return round(estimated_tokens * self.calibration.scale)

    def is_abandoned(self, seq: int) -> bool:
        """Whether a rewind has taken back the message with this `seq`."""
        return bool(self.abandoned) and covers(self.abandoned, seq)
