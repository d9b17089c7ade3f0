"""Storing an agent's conversation as a session, and keeping that in step with it, whether imported or followed."""

import asyncio
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ...protocol import times
from ...protocol.errors import Unavailable
from ...protocol.limits import KEY_CHARACTERS
from ...state.agents.coverage import Coverage
from ...state.agents.sync import Reconciler, record_source
from ...state.log import events
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.agents.feeds import Feed, NeedsFullRead, place_of
from ...storage.agents.new_log import NewLog, Origin, record_cursor
from ...storage.agents.prebuilt import Plan, PrebuiltLog
from ...storage.agents.registry import SPECS, spec_of_feed
from ...storage.agents.spec import AgentSpec
from ...storage.agents.staged import Outline, StagedTranscript
from ...storage.imports.detection import NotATranscript
from ...storage.imports.report import Unreadable
from ...storage.imports.source import Source
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged, StoreUnreachable
from ...storage.sessions.catalog import Catalog
from ..log.system_table import Row
from ..retention.tombstones import Tombstones
from ..retention.trash import Trash
from ..runtime.config import LiveConfig
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .corrector import Corrector, is_outdated
from .parents import ParentDetector
from .places import Places, growing_source, log_feed
from .prebuilder import Prebuild

DELETED = "skipped: its session was deleted; importing this file by itself brings it back"
PARENT_DELETED = "skipped: it is a sub-agent of a session that was deleted; importing this file by itself takes it in"
# The second is built to the plan that the first should have had.
_PREBUILD_ATTEMPTS = 2


class Outcome(NamedTuple):
    """What taking in one conversation has done."""

    session: Session
    kind: Literal["created", "extended", "unchanged"]
    # How many messages were added.
    added: int


class _Diverged(Exception):
    """The session has messages that were appended or pulled, so its agent's cannot follow them."""


class TranscriptSync:
    """The path from an agent's transcript to its session. The comparing itself is in `state/agents/sync.py`."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        config: LiveConfig,
        trash: Trash,
        tombstones: Tombstones,
        scratch: Path,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._config = config
        self._trash = trash
        self._tombstones = tombstones
        self._scratch = scratch
        self._parents = ParentDetector(catalog)
        self.corrector = Corrector(catalog, reader, writer, scratch, self._store_apart)
        # Two readings of one new conversation would each find it new.
        self.creation_lock = writer.locks.shared("new conversation")

    def growing_source(self, path: Path) -> Source:
        """A file that its agent may be writing."""
        return growing_source(path, self._scratch)

    def places(self) -> Places:
        """An opener of the feeds that cursors name."""
        return Places(self._scratch)

    async def follow(self, feed: Feed, prebuild: Prebuild | None = None) -> Outcome | None:
        """Take in what is new, reading as little as will do. None if it has no messages yet."""
        outcome = prebuild and await self.store_prebuilt(prebuild, feed.source)
        if outcome and outcome.session.cursors[-1].stamp == feed.stamp:
            return outcome
        for session in await self._catalog.sources.with_cursor(feed.place):
            spec = SPECS.get(session.source.agent) if session.source else None
            with suppress(_Diverged):
                if spec and (outcome := await self._take_rest(session, feed, spec)):
                    return outcome
        return await self.take(feed, is_followed=True)

    async def take(
        self, feed: Feed, spec: AgentSpec | None = None, is_followed: bool = False, is_named: bool = False
    ) -> Outcome | None:
        """Compare all of a feed with its log. Unless it is followed, a transcript with nothing new leaves no trace.

        A session that was deleted comes back only if the user has named its file.
        """
        spec = spec or await asyncio.to_thread(spec_of_feed, feed)
        if spec is None:
            raise NotATranscript("it is no transcript of an agent that sessiond knows")
        with closing(await asyncio.to_thread(StagedTranscript, spec, feed)) as staged:
            await self._correct_outdated(await self._catalog.sources.with_cursor(feed.place), feed)
            await self._correct_outdated(await self._catalog.sources.with_source(staged.source_ids[0]), feed)
            return await self._store(staged, is_followed, is_named)

    async def store_prebuilt(self, prebuild: Prebuild, source: Source, is_named: bool = False) -> Outcome | None:
        """Store a transcript that is simply new. None if it is not, and so is left to `take`."""
        # On a disk that is nearly full, `take` needs the room that the build has.
        with closing(prebuild):
            return await self._store_prebuilt(prebuild, source, is_named)

    async def _store_prebuilt(self, prebuild: Prebuild, source: Source, is_named: bool) -> Outcome | None:
        for _ in range(_PREBUILD_ATTEMPTS):
            built = await prebuild.result()
            async with self.creation_lock:
                if built is None or not await self._is_simply_new(built.outline, source):
                    return None
                plan = await self._plan(built.outline, built.plan.session_id)
                outcome = await self._create_prebuilt(prebuild, built) if plan == built.plan else None
            if outcome:
                source.report.add_all(built.report)
                return await self._link(outcome, built.outline, is_named)
            prebuild.start_again(plan)
        return None

    async def _is_simply_new(self, outline: Outline, source: Source) -> bool:
        """Whether no session has the conversation or its file, and no deletion bears on it."""
        sources = self._catalog.sources
        former_id = outline.metadata.former_id
        return not (
            await sources.with_source(outline.source_ids[0])
            or await sources.with_cursor(place_of(source.path))
            or await self._tombstones.find(outline.source_ids[0])
            or (former_id and await self._tombstones.find(outline.spec.source_id(former_id)))
            or await self._tombstone_of_parent(outline)
        )

    async def _store(self, staged: StagedTranscript, is_followed: bool, is_named: bool) -> Outcome | None:
        if outcome := await self._extend_existing(staged, is_followed):
            return outcome
        if not staged.is_worth_storing or not await self._undelete_if_allowed(staged, is_named):
            return None
        # One that has just come back from the trash can be outdated.
        await self._correct_outdated(await self._catalog.sources.with_source(staged.source_ids[0]), staged.feed)
        async with self.creation_lock:
            outcome = await self._extend_existing(staged, is_followed) or await self._create(staged)
        return await self._link(outcome, staged.outline, is_named)

    async def _link(self, outcome: Outcome, outline: Outline, is_named: bool) -> Outcome | None:
        """See to the relatives of a new session. None if it has followed its parent, which was deleted meanwhile."""
        if not is_named and (row := await self._tombstone_of_parent(outline)) and row.event.cause == "asked":
            await self._trash.send_after_parent(outcome.session)
            return None
        await self._reread_forks(outcome.session, outline.message_ids, is_new=True)
        return outcome

    async def _store_apart(self, staged: StagedTranscript) -> None:
        """Store a conversation that an earlier reader has put into the session of another."""
        sessions = await self._catalog.sources.with_source(staged.source_ids[0])
        # An outdated one gets these messages by its own correction.
        if not any(map(is_outdated, sessions)):
            await self._store(staged, is_followed=False, is_named=False)

    async def _correct_outdated(self, sessions: list[Session], feed: Feed) -> None:
        """Correct the sessions first, or else what an earlier reader has missed would be added at their ends."""
        for cataloged in filter(is_outdated, sessions):
            session = await self._reader.get(cataloged.id)
            if is_outdated(session):
                async with Places(self._scratch) as places:
                    await self.corrector.correct(session, places, will_read_on=True, also=feed)

    async def take_in_stored_records(self, session_id: str, spec: AgentSpec) -> None:
        """Make messages of the agent's records that a bound session's own log has."""
        session = await self._reader.get(session_id)
        binding = session.binding
        if binding is None:
            return
        feed = log_feed(self._reader.history(session), binding.since, binding.seq, self._scratch)
        await self._correct_outdated([session], feed)
        with suppress(_Diverged):
            if await self._take_rest(session, feed, spec):
                return
            with closing(await asyncio.to_thread(StagedTranscript, spec, feed)) as staged:
                await self._extend(session_id, staged, after=0, is_followed=True)

    async def refresh(self, session: Session, whole: bool = False) -> None:
        """Read a session's transcripts once more, where they are still there."""
        for cursor in session.cursors:
            try:
                await self._refresh_place(cursor, whole)
            except StoreUnreachable:
                raise
            except (Unreadable, OSError):
                continue

    async def _refresh_place(self, cursor: events.Cursor, whole: bool) -> None:
        async with Places(self._scratch) as places:
            feed = await places.feed_at(cursor.place)
            if feed and whole:
                await self.take(feed)
            elif feed and feed.stamp != cursor.stamp:
                await self.follow(feed)

    async def _take_rest(self, session: Session, feed: Feed, spec: AgentSpec) -> Outcome | None:
        """Read on from a session's bookmark. None if that will not do."""
        for cursor in session.cursors:
            # An earlier reader's bookmark has a state that the present one may misread.
            bookmark = cursor.bookmark if cursor.reader == spec.reader_version else None
            if cursor.place == feed.place and bookmark and feed.has_only_grown(cursor):
                read_rest = partial(StagedTranscript, spec, feed, bookmark)
                with suppress(NeedsFullRead), closing(await asyncio.to_thread(read_rest)) as staged:
                    return await self._extend(session.id, staged, bookmark.after, is_followed=True)
        return None

    async def _undelete_if_allowed(self, staged: StagedTranscript, is_named: bool) -> bool:
        """False if its session was deleted, and stays so. What only retention took comes back when it goes on."""
        if not is_named and (of_parent := await self._tombstone_of_parent(staged.outline)):
            if not _outlives(staged, of_parent):
                await self._tombstones.pass_on(staged.source_ids[0], of_parent.event)
                staged.feed.source.note(None, PARENT_DELETED)
                return False
            await self._trash.undelete_with_parents(of_parent.event)
        tombstone = await self._tombstones.find(staged.source_ids[0])
        former_id = staged.metadata.former_id
        if tombstone is None and former_id and not is_named:
            tombstone = await self._tombstones.find(staged.spec.source_id(former_id))
        if tombstone is None:
            return True
        if not is_named and not _outlives(staged, tombstone):
            staged.feed.source.note(None, DELETED)
            return False
        await self._trash.undelete_under(tombstone.event)
        return True

    async def _tombstone_of_parent(self, outline: Outline) -> Row[events.Tombstone] | None:
        """The tombstone of the conversation whose sub-agent this is, if that is deleted."""
        metadata = outline.metadata
        if metadata.relation != "subagent" or not metadata.parent:
            return None
        source_id = outline.spec.source_id(metadata.parent)
        tombstone = await self._tombstones.find_for_subagents(source_id)
        return None if tombstone is None or await self._catalog.sources.with_source(source_id) else tombstone

    async def _reread_forks(self, parent: Session, added_ids: list[str], is_new: bool) -> None:
        for fork in await self._parents.forks_that_ran_ahead(parent, added_ids, is_new):
            await self.refresh(fork, whole=True)

    async def _extend_existing(self, staged: StagedTranscript, is_followed: bool) -> Outcome | None:
        candidates = await self._catalog.sources.with_source(staged.source_ids[0])
        for session in sorted(candidates, key=lambda session: session.has_own_turns):
            with suppress(_Diverged):
                return await self._extend(session.id, staged, 0, is_followed)
        if candidates:
            staged.feed.source.note(None, f"it goes another way than {candidates[0].id}, so it is a session of its own")
        return None

    async def _extend(self, session_id: str, staged: StagedTranscript, after: int, is_followed: bool) -> Outcome:
        """Compare a reading with the log's lines after that seq, and store the differences."""
        stored = await self._reader.get(session_id)
        origin = await self._parents.origin_of(staged.outline, stored)
        if after:
            seqs = await self._parents.seqs_of(session_id, staged.message_ids)
            if any(seq <= after for seq in seqs.values()):
                raise NeedsFullRead

        async def rule(change: Change) -> tuple[list[str], bool]:
            history = self._reader.history(change.before)
            added_ids = await asyncio.to_thread(_reconcile, change, history, staged, origin, after, is_followed)
            change.is_import = bool(change.lines) and not is_followed
            return added_ids, bool(change.lines)

        try:
            session, (added_ids, has_changed) = await self._writer.update(session_id, rule)
        except Damaged as damage:
            await self._catalog.invalidate(session_id)
            raise Unavailable(f"the log of {session_id} must be repaired first ({damage}); try again") from None
        session = await self._give_key(session, stored.source)
        await self._reread_forks(session, added_ids, is_new=False)
        return Outcome(session, "extended" if has_changed else "unchanged", len(added_ids))

    async def _plan(self, outline: Outline, wanted_id: str | None = None) -> Plan:
        """How a new conversation is to be stored, by default under its agent's id. The caller holds `creation_lock`."""
        origin = await self._parents.origin_of(outline, None)
        session_id = await self._writer.free_id(wanted_id or outline.metadata.session_id or origin.source.id)
        return Plan(session_id, origin, self._config.policy)

    async def _create(self, staged: StagedTranscript) -> Outcome:
        plan = await self._plan(staged.outline)
        change = Change(Session(plan.session_id), times.now())
        log = NewLog(change, staged, plan.origin, plan.policy)
        await self._writer.create(change, log)
        return Outcome(await self._give_key(change.session, None), "created", log.added)

    async def _create_prebuilt(self, prebuild: Prebuild, built: PrebuiltLog) -> Outcome:
        change = Change(built.session, times.now())
        await self._writer.create_encoded(change, prebuild.lines(), built.entries)
        return Outcome(await self._give_key(change.session, None), "created", built.added)

    async def _give_key(self, session: Session, source_before: events.Sourced | None) -> Session:
        """An agent can hand a key on from one conversation to the next. A key of the user's own is never taken."""
        key = session.source.key if session.source else None
        if not key or len(key) > KEY_CHARACTERS or (source_before and source_before.key == key):
            return session

        def give_up(change: Change) -> bool:
            holder = change.session
            is_predecessor = bool(holder.source and holder.source.key == key and holder.started_at < session.started_at)
            if is_predecessor:
                change.record(events.Keyed(None))
                if holder.host:
                    # On its own machine, it may be the agent's current conversation still.
                    change.keep_last_line_here()
            return is_predecessor

        async with self._writer.locks.key(key):
            holder_id = await self._catalog.holder(key)
            if holder_id and not (await self._writer.update(holder_id, give_up)).result:
                return session
            return await self._writer.record(session.id, events.Keyed(key))


def _outlives(staged: StagedTranscript, tombstone: Row[events.Tombstone]) -> bool:
    """Whether only retention has made the tombstone, and the conversation has gone on since."""
    last_time = staged.last_message_time
    has_gone_on = last_time is not None and times.parse_time(last_time) > times.parse_time(tombstone.timestamp)
    return tombstone.event.cause == "retention" and has_gone_on


def _reconcile(
    change: Change, history: StoredHistory, staged: StagedTranscript, origin: Origin, after: int, is_followed: bool
) -> list[str]:
    """Add what a reading has and the log lacks, and give the ids of the new messages. It blocks."""
    before = change.before
    latest_cursor = before.cursors[-1] if before.cursors else None
    has_grown = bool(
        latest_cursor and latest_cursor.place == staged.feed.place and staged.feed.has_only_grown(latest_cursor)
    )
    reconciler = Reconciler(staged.reading, history.lines(after), history.line, has_grown)

    if before.has_own_turns or _lacks_pulled_turns(staged, history):
        # Nothing of the agent's is added to it. The trial only shows whether there would be any.
        trial = Change(before, change.now)
        for _ in reconciler.reconcile(trial, staged.items(), origin.inherited_ids):
            if reconciler.added:
                raise _Diverged
        return reconciler.added

    for _ in reconciler.reconcile(change, staged.items(), origin.inherited_ids):
        pass
    source = origin.source
    if reconciler.is_stale and staged.is_full_read and before.source:
        # An older copy of the transcript must not bring its older title, branch or folder back.
        known = before.source
        source = replace(source, title=known.title, branches=known.branches)
        if known.cwd:
            source = replace(source, cwd=known.cwd, repository=known.repository, worktree=known.worktree)
    record_source(change, source, staged.source_ids)
    if change.lines or is_followed:
        record_cursor(change, staged, reconciler)
    return reconciler.added


def _lacks_pulled_turns(staged: StagedTranscript, history: StoredHistory) -> bool:
    """Whether the conversation has gone on, on another machine, past what this transcript has."""
    return history.session.has_pulled_turns and Coverage(staged.feed.place, staged.items()).is_behind(history)
