"""Storing an agent's conversation as the session that mirrors it, whether it is imported or followed."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...protocol import times
from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object
from ...protocol.limits import KEY_CHARACTERS
from ...protocol.locations import make_private_folder
from ...state.agents.sync import Reconciler, describe
from ...state.log import events
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.agents.feeds import Feed, LogFeed, NeedsFullRead
from ...storage.agents.registry import SPECS, open_feeds, spec_of_feed
from ...storage.agents.spec import AgentSpec
from ...storage.agents.staged import StagedTranscript
from ...storage.imports.detection import NotATranscript
from ...storage.imports.source import Report, Source, Unreadable
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged
from ..retention.tombstones import one_of
from ..retention.trash import Trash
from ..runtime.threads import entered
from ..sessions.loader import Sessions
from .parents import ParentDetector

DELETED = "skipped: its session was deleted; importing this file by itself brings it back"


class Outcome(NamedTuple):
    session: Session
    # `created`, `extended` or `unchanged`.
    kind: str
    added: int


class _Diverged(Exception):
    """The session has messages that were appended here, so its agent's cannot follow them."""


class TranscriptSync:
    def __init__(self, sessions: Sessions, trash: Trash, scratch: Path) -> None:
        self._sessions, self.trash, self._scratch = sessions, trash, scratch
        self._parents = ParentDetector(sessions)
        # Two readings of one new conversation would each find it new.
        self.creating = asyncio.Lock()

    def source(self, path: Path) -> Source:
        """Of a file that its agent may be writing."""
        make_private_folder(self._scratch)
        return Source(path, Report(), self._scratch, is_growing=True)

    async def follow(self, feed: Feed) -> Outcome | None:
        """Take in what is new, reading as little as will do. None if it has no messages yet."""
        for session in (await self._sessions.ready()).with_cursor(feed.place):
            spec = SPECS.get(session.source.agent) if session.source else None
            with suppress(_Diverged):
                if spec and (outcome := await self._take_rest(session, feed, spec)):
                    return outcome
        return await self.take(feed, is_followed=True)

    async def _take_rest(self, session: Session, feed: Feed, spec: AgentSpec) -> Outcome | None:
        """From its bookmark, if that will do."""
        for cursor in session.cursors:
            if cursor.place == feed.place and cursor.bookmark and feed.has_only_grown(cursor):
                read_tail = partial(StagedTranscript, spec, feed, cursor.bookmark)
                with suppress(NeedsFullRead), closing(await asyncio.to_thread(read_tail)) as staged:
                    return await self._extend(session.id, staged, cursor.bookmark.after, is_followed=True)
        return None

    async def take_records(self, session_id: str, agent: str) -> None:
        """Make messages of the agent's records that a bound session's own log has."""
        session = await self._sessions.get(session_id)
        if not (binding := session.binding):
            return
        # There is no file, and so none beside it.
        source = self.source(Path(os.devnull, f"{session.source.id if session.source else session_id}.jsonl"))
        feed = LogFeed(source, StoredHistory(self._sessions.store, session), binding.since, binding.seq)
        with suppress(_Diverged):
            if not await self._take_rest(session, feed, SPECS[agent]):
                with closing(await asyncio.to_thread(StagedTranscript, SPECS[agent], feed)) as staged:
                    await self._extend(session_id, staged, 0, is_followed=True)

    async def take(
        self, feed: Feed, spec: AgentSpec | None = None, is_followed: bool = False, is_named: bool = False
    ) -> Outcome | None:
        """Compare all of it with the log. Unless it is followed, a transcript with nothing new leaves no trace.

        A session that was deleted comes back only if the user has named its file.
        """
        if not (spec := spec or await asyncio.to_thread(spec_of_feed, feed)):
            raise NotATranscript("it is no transcript of an agent that sessiond knows")
        with closing(await asyncio.to_thread(StagedTranscript, spec, feed)) as staged:
            if outcome := await self._into_existing(staged, is_followed):
                return outcome
            if not staged.message_ids or await self._stays_deleted(staged, is_named):
                return None
            async with self.creating:
                outcome = await self._into_existing(staged, is_followed) or await self._create(staged)
        await self._mend_forks(outcome.session, staged.message_ids, is_new=True)
        return outcome

    async def _stays_deleted(self, staged: StagedTranscript, is_named: bool) -> bool:
        """What only retention took also comes back when its conversation goes on."""
        if not (found := await self.trash.tombstones.find(staged.source_ids[0])):
            return False
        tombstone, at = found
        goes_on = (
            tombstone.cause == "retention"
            and staged.last_message_time
            and times.parse_time(staged.last_message_time) > at
        )
        if not (is_named or goes_on):
            staged.feed.source.note(None, DELETED)
            return True
        if session_id := one_of(tombstone, await asyncio.to_thread(self.trash.store.stamps)):
            await self.trash.undelete(session_id)
        return False

    async def _mend_forks(self, parent: Session, added: list[str], is_new: bool = False) -> None:
        for fork in await self._parents.forks_that_ran_ahead(parent, added, is_new):
            await self.refresh(fork, whole=True)

    async def refresh(self, session: Session, whole: bool = False) -> None:
        """Read its transcripts once more, where they are still there."""
        for cursor in session.cursors:
            path = Path(cursor.place if os.path.isfile(cursor.place) else cursor.place.rpartition("#")[0])
            with suppress(Unreadable, OSError):
                async with entered(open_feeds(self.source(path))) as feeds:
                    for feed in (feed for feed in feeds if feed.place == cursor.place):
                        if whole or feed.stamp != cursor.stamp:
                            await (self.take(feed) if whole else self.follow(feed))

    async def _into_existing(self, staged: StagedTranscript, is_followed: bool) -> Outcome | None:
        candidates = (await self._sessions.ready()).with_source(staged.source_ids[0])
        for session in sorted(candidates, key=lambda session: session.has_own_turns):
            with suppress(_Diverged):
                return await self._extend(session.id, staged, 0, is_followed)
        if candidates:
            staged.feed.source.note(None, f"it goes another way than {candidates[0].id}, so it is a session of its own")
        return None

    async def _extend(self, session_id: str, staged: StagedTranscript, after: int, is_followed: bool) -> Outcome:
        known = await self._sessions.get(session_id)
        source, parents = await self._parents.source_of(staged, known)
        if after and any(seq <= after for seq in (await self._parents.seqs(session_id, staged.message_ids)).values()):
            raise NeedsFullRead

        def compare(change: Change) -> list[str]:
            history, before = StoredHistory(self._sessions.store, change.before), change.before
            has_grown = any(
                one.place == staged.feed.place and staged.feed.has_only_grown(one) for one in before.cursors[-1:]
            )
            reconciler = Reconciler(staged.reading, history.lines(after), history.line, has_grown)
            trial = Change(before, change.now) if before.has_own_turns else change
            for _ in reconciler.take(trial, staged.items(), parents):
                if reconciler.added and trial is not change:
                    raise _Diverged
            if trial is change:
                is_old = reconciler.is_stale and staged.is_full_read and before.source
                describe(change, replace(source, title=is_old.title) if is_old else source, staged.source_ids)
                if change.lines or is_followed:
                    _mark_place(change, staged, reconciler)
            return reconciler.added

        try:
            async with self._sessions.changing(session_id) as change:
                added = await asyncio.to_thread(compare, change)
        except Damaged as damage:
            self._sessions.catalog.invalidate(session_id)
            raise Unavailable(f"the log of {session_id} must be repaired first ({damage}); try again") from None
        session = await self._give_key(change.session, known.source)
        await self._mend_forks(session, added)
        return Outcome(session, "extended" if change.lines else "unchanged", len(added))

    async def _create(self, staged: StagedTranscript) -> Outcome:
        source, parents = await self._parents.source_of(staged, None)
        session_id = await self._sessions.free_id(staged.metadata.session_id or source.id)
        change, reconciler = Change(Session(session_id), times.now()), Reconciler(staged.reading, (), lambda _: None)
        defaults, began = self._sessions.defaults(), staged.first_message_time or source.created

        def lines() -> Iterator[Object]:
            header = events.Header(events.LOG_FORMAT, session_id, agent=source.agent, parent_id=source.parent_id)
            change.record(header, min(times.parse_time(began), change.now) if began else change.now)
            for _ in reconciler.take(change, staged.items(), parents):
                yield from change.take()
            if change.session.status == "new":
                lifecycle.start(change, change.session.started_at)
            describe(change, source, staged.source_ids)
            _mark_place(change, staged, reconciler)
            lifecycle.catch_up(change, defaults)
            yield from change.take()

        await self._sessions.create(change, lines())
        return Outcome(await self._give_key(change.session, None), "created", len(reconciler.added))

    async def _give_key(self, session: Session, before: events.Sourced | None) -> Session:
        """An agent can hand a key on from one conversation to the next. A key of the user's own is never taken."""
        key = session.source.key if session.source else None
        if not key or len(key) > KEY_CHARACTERS or (before and before.key == key):
            return session
        async with self._sessions.key_lock(key):
            if holder_id := await self._sessions.holder(key):
                async with self._sessions.changing(holder_id) as change:
                    holder = change.session
                    if not (holder.source and holder.source.key == key and holder.started_at < session.started_at):
                        return session
                    change.record(events.Keyed(None))
            async with self._sessions.changing(session.id) as change:
                change.record(events.Keyed(key))
        return change.session


def _mark_place(change: Change, staged: StagedTranscript, reconciler: Reconciler) -> None:
    after = change.session.last_seq if reconciler.compare_after is None else reconciler.compare_after
    bookmark = staged.bookmark and replace(staged.bookmark, after=after)
    change.record(events.Cursor(staged.feed.place, staged.feed.stamp, bookmark))
