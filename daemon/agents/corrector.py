"""Correcting a session that an earlier reader has read, from its transcripts or from what its log has kept."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from msgspec.structs import replace

from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object
from ...state.agents.comparison import Comparison, Findings, mark_of
from ...state.agents.correction import Correction
from ...state.agents.sync import record_source
from ...state.log import events
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.agents.feeds import Feed, LogFeed
from ...storage.agents.kept import read_kept
from ...storage.agents.new_log import Origin, stored_title, with_repository
from ...storage.agents.registry import SPECS, spec_of_feed
from ...storage.agents.spec import AgentSpec
from ...storage.agents.staged import StagedTranscript
from ...storage.imports.report import Unreadable
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged
from ...storage.sessions.catalog import Catalog
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .parents import ParentDetector
from .places import Places


def is_outdated(session: Session) -> bool:
    """Whether its transcript was last read by an earlier reader than the agent's present one."""
    spec = SPECS.get(session.source.agent) if session.source else None
    return spec is not None and 0 < session.reader_version < spec.reader_version


class _Survey:
    """What a log says of where its lines came from."""

    def __init__(self, history: StoredHistory) -> None:
        # By place, the latest last. A session itself remembers only a few.
        self.cursors: dict[str, events.Cursor] = {}
        # By place: what was taken back before it was first read.
        self.abandoned_before: dict[str, events.Spans] = {}
        self.message_marks: set[bytes] = set()
        self._abandoned: events.Spans = ()
        self._abandoned_at_last_cursor: events.Spans = ()
        for line in history.lines():
            self._note(line)

    def _note(self, line: Object) -> None:
        if "role" in line:
            self.message_marks.add(mark_of(line))
        elif line["type"] == "rewind":
            self._abandoned = cast("events.Rewound", events.event_in(line)).applied_to(self._abandoned)
        elif line["type"] == "cursor" and line.get("host"):
            self._abandoned_at_last_cursor = self._abandoned
        elif line["type"] == "cursor":
            cursor = cast("events.Cursor", events.event_in(line))
            self.cursors.pop(cursor.place, None)
            if not cursor.disowned:
                self.cursors[cursor.place] = cursor
            self.abandoned_before.setdefault(cursor.place, self._abandoned_at_last_cursor)
            self._abandoned_at_last_cursor = self._abandoned


class _Candidate(NamedTuple):
    """A new reading of one of the places that a session was read from."""

    staged: StagedTranscript
    # Those of all its items.
    marks: set[bytes]
    # How many of the log's messages it has, and whether that is all of them.
    shared_count: int
    has_all: bool


class _Evidence(NamedTuple):
    """All that a correction goes by."""

    spec: AgentSpec
    survey: _Survey
    # The fullest reading of the session's own conversation, and what it says of that, if any is left.
    own: StagedTranscript | None
    origin: Origin | None
    # The readings of other conversations, which an earlier reader took for this one.
    foreign: list[_Candidate]


class Corrector:
    """The steps that bring a session up to its agent's present reader. Its rules are in `state/agents/`."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        scratch: Path,
        store_apart: Callable[[StagedTranscript], Awaitable[object]],
    ) -> None:
        """`store_apart` gives a conversation a session of its own, unless it has one or that was deleted."""
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._scratch = scratch
        self._store_apart = store_apart
        self._parents = ParentDetector(catalog)

    async def correct(self, session: Session, places: Places, will_read_on: bool, also: Feed | None = None) -> None:
        """Correct an outdated session in one write, from the places that its log names and from the feed `also`.

        If someone `will_read_on`, what the transcript has gained since it was last read is left to them.
        """
        assert session.source, "only a session with a transcript can be outdated"
        spec = SPECS[session.source.agent]
        survey = await self._reader.read(session.id, _Survey)
        feeds = await places.feeds_at(survey.cursors, self._reader.history(session))
        if also:
            feeds[also.place] = also
        with ExitStack() as stack:
            candidates = await asyncio.to_thread(_read_all, stack, spec, feeds.values(), survey)
            own, foreign = await self._tell_apart(session, candidates)
            # These are stored first, so that after a crash their messages are still somewhere.
            for candidate in foreign:
                await self._store_apart(candidate.staged)
            origin = (
                await self._parents.origin_of(own.outline, _without_false_parent(session, foreign)) if own else None
            )
            await self._write(session.id, _Evidence(spec, survey, own, origin, foreign), will_read_on)

    async def record_repository(self, session_id: str) -> None:
        """Note the repository that a session's folder is in. That needs no transcript."""

        async def rule(change: Change) -> None:
            source = change.session.source
            if source and not source.repository:
                located = await asyncio.to_thread(with_repository, source)
                if located.repository:
                    change.record(located)

        await self._writer.update(session_id, rule)

    async def _tell_apart(
        self, session: Session, candidates: list[_Candidate]
    ) -> tuple[StagedTranscript | None, list[_Candidate]]:
        """The best reading of the session's own conversation, and those of others that the session has lines of."""
        own: list[_Candidate] = []
        foreign: list[_Candidate] = []
        for candidate in candidates:
            staged = candidate.staged
            if isinstance(staged.feed, LogFeed) or staged.source_ids[0] in session.sources:
                own.append(candidate)
            elif candidate.shared_count:
                foreign.append(candidate)
        if not own and len(foreign) == 1 and await self._was_only_misnamed(foreign[0]):
            return foreign[0].staged, []
        # Of two that are as full, the later is the agent's current one.
        best = max(reversed(own), key=lambda candidate: candidate.shared_count, default=None)
        return best.staged if best else None, foreign

    async def _was_only_misnamed(self, candidate: _Candidate) -> bool:
        """Whether the session is this very conversation, and an earlier reader gave it another id."""
        return candidate.has_all and not await self._catalog.sources.with_source(candidate.staged.source_ids[0])

    async def _write(self, session_id: str, evidence: _Evidence, will_read_on: bool) -> None:
        async def rule(change: Change) -> None:
            # Another task may have corrected it meanwhile.
            if is_outdated(change.before):
                history = self._reader.history(change.before)
                await asyncio.to_thread(_correct, change, history, evidence, will_read_on, self._scratch)
                change.is_import = True

        try:
            await self._writer.update(session_id, rule)
        except Damaged as damage:
            await self._catalog.invalidate(session_id)
            raise Unavailable(f"the log of {session_id} must be repaired first ({damage}); try again") from None


def _read_all(stack: ExitStack, spec: AgentSpec, feeds: Iterable[Feed], survey: _Survey) -> list[_Candidate]:
    """Read each feed that is still a transcript. It blocks."""
    candidates: list[_Candidate] = []
    for feed in feeds:
        try:
            if not isinstance(feed, LogFeed) and spec_of_feed(feed) is None:
                continue
            staged = stack.enter_context(closing(StagedTranscript(spec, feed, notes_records=True)))
        except (Unreadable, FileNotFoundError):
            continue
        marks = {mark_of(item) for item in staged.items()}
        shared_count = len(marks & survey.message_marks)
        candidates.append(_Candidate(staged, marks, shared_count, shared_count == len(survey.message_marks)))
    return candidates


def _without_false_parent(session: Session, foreign: list[_Candidate]) -> Session:
    """The session without its parent, if that is one of the conversations that it was mixed up with."""
    foreign_ids = {candidate.staged.metadata.id for candidate in foreign}
    if session.source is None or session.source.parent_id not in foreign_ids:
        return session
    return replace(session, source=replace(session.source, parent_id=None, relation=None))


def _correct(change: Change, history: StoredHistory, evidence: _Evidence, will_read_on: bool, scratch: Path) -> None:
    """Add all the lines of a correction. It blocks."""
    before = change.before
    findings = _findings_of(evidence, is_rest_wanted=not (will_read_on or before.has_own_turns))
    comparison = Comparison(before, history.lines(), history.line, findings)
    slots = comparison.slots(partial(read_kept, evidence.spec, scratch))
    reread = events.Reread(evidence.spec.reader_version, from_log=evidence.own is None)
    refused_title = _refused_title(evidence)
    drops_title = refused_title is not None and refused_title == before.title
    Correction(change, slots, drops_title).record(history.lines(), reread)

    if evidence.own and evidence.origin and not comparison.is_stale:
        source = evidence.origin.source
        _record_source(change, evidence.own, replace(source, title=None) if refused_title else source)
    elif (source := _without_false_parent(before, evidence.foreign).source) and source != before.source:
        change.record(source)
    # A cursor would say that all the messages so far are the agent's.
    if not before.has_own_turns:
        _record_cursors(change, evidence, has_read_all=findings.takes_rest)


def _findings_of(evidence: _Evidence, is_rest_wanted: bool) -> Findings:
    findings = Findings()
    for candidate in evidence.foreign:
        findings.foreign_marks |= candidate.marks
    foreign_places = {candidate.staged.feed.place for candidate in evidence.foreign}
    spans_by_place = evidence.survey.abandoned_before
    first_merged = next((place for place in spans_by_place if place in foreign_places), None)
    findings.abandoned_before_merge = spans_by_place[first_merged] if first_merged else None

    own = evidence.own
    if own and evidence.origin:
        cursor = evidence.survey.cursors.get(own.feed.place)
        is_unchanged = cursor is not None and cursor.stamp == own.feed.stamp
        findings.reading = own.reading
        findings.items = own.items()
        findings.record_ids = own.record_ids
        findings.record_digests = own.record_digests
        findings.parents = evidence.origin.inherited_ids
        findings.is_unchanged = is_unchanged
        findings.takes_rest = is_unchanged or is_rest_wanted
    return findings


def _refused_title(evidence: _Evidence) -> str | None:
    """The title that an earlier reader took from the agent, if it is machine text or another conversation's."""
    if evidence.own is None or evidence.origin is None:
        return None
    metadata = evidence.own.metadata
    foreign_titles = [candidate.staged.metadata.title or "" for candidate in evidence.foreign]
    title = evidence.origin.source.title
    refused = {stored_title(one) for one in metadata.refused_titles + foreign_titles}
    return title if not metadata.title and title in refused else None


def _record_source(change: Change, staged: StagedTranscript, source: events.Sourced) -> None:
    was_misnamed = not isinstance(staged.feed, LogFeed) and staged.source_ids[0] not in change.session.sources
    if was_misnamed:
        source = replace(source, id=staged.metadata.id or source.id)
    record_source(change, source, staged.source_ids)


def _record_cursors(change: Change, evidence: _Evidence, has_read_all: bool) -> None:
    """End the batch. No bookmark is left, since the lines that it would be compared with may have moved."""
    for candidate in evidence.foreign:
        feed = candidate.staged.feed
        change.record(events.Cursor(feed.place, feed.stamp, disowned=True))
    if evidence.own and has_read_all:
        feed = evidence.own.feed
        change.record(events.Cursor(feed.place, feed.stamp, reader=evidence.spec.reader_version))
    elif change.session.has_own_turns and change.session.cursors:
        change.record(replace(change.session.cursors[-1], bookmark=None))
    elif change.session.has_own_turns and change.session.host:
        # Its transcript is on another machine.
        change.record(events.Cursor(place="", stamp="", host=change.session.host))
        change.keep_last_line_here()
