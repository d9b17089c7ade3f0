"""Storing one pulled session, by the path of an imported export."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ...protocol.jsontext import Object
from ...protocol.locations import make_private_folder
from ...protocol.methods.pulls import Store
from ...protocol.pulls import PullOutcome, Stored
from ...state.imports.metadata import SessionMetadata, Shape
from ...state.pulls.abridging import Mismatch, filled_in, is_whole
from ...state.pulls.digests import branch_ids
from ...state.pulls.translation import AncestorCopy, Translation
from ...storage.imports import pulled
from ...storage.imports.report import Report
from ...storage.imports.source import Source, Transcript
from ...storage.imports.staged import StagedImport
from ..agents.sync import Outcome
from ..imports.conversations import ConversationStorer
from ..retention.tombstones import hashed
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .copies import Copies
from .marks import Marks


class Arrivals:
    """The choice of the session that a pulled export extends or becomes.

    The session is written before its mark. After a crash between the two, the next pull finds nothing to add.
    """

    def __init__(
        self,
        reader: SessionReader,
        writer: SessionWriter,
        storer: ConversationStorer,
        copies: Copies,
        marks: Marks,
        scratch: Path,
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._storer = storer
        self._copies = copies
        self._marks = marks
        self._scratch = scratch

    async def store(self, arrival: Store, path: Path) -> Stored:
        make_private_folder(self._scratch)
        source = Source(path, Report(), self._scratch)
        translation = await self._translation(arrival)
        lines = map(translation.of, pulled.read(source, arrival.abridgement))
        if is_whole(arrival.abridgement):
            outcome = await self._store_whole(arrival, lines, source)
            if outcome is None:
                return _not_stored("deleted")
        else:
            outcome = await self._store_abridged(arrival, lines)
            if outcome is None:
                return _not_stored("needs_whole")
        await self._marks.note_stored(arrival.host, arrival.offer, arrival.abridgement, outcome.session.id)
        return {
            "outcome": outcome.kind,
            "session": self._reader.entry(outcome.session),
            "added": outcome.added,
            "notes": [note.message for note in source.report.notes],
        }

    async def _translation(self, arrival: Store) -> Translation:
        ancestors: dict[str, AncestorCopy] = {}
        for ancestor in arrival.abridgement["ancestors"]:
            if copy_ids := await self._copies.of(arrival.host, ancestor):
                history = self._reader.history(await self._reader.get(copy_ids[0]))
                ancestors[ancestor["id"]] = AncestorCopy(history, ancestor["layout"])
        return Translation(arrival.host, ancestors)

    async def _stage(self, arrival: Store, lines: Iterator[Object]) -> StagedImport:
        transcript = Transcript(SessionMetadata("sessiond", Shape.LOG, id=arrival.offer["id"]), lines)
        return await asyncio.to_thread(StagedImport, transcript, arrival.host, None, self._scratch)

    async def _store_abridged(self, arrival: Store, lines: Iterator[Object]) -> Outcome | None:
        """Extend the copy that it was abridged for. None if that lacks what was left out, or has gone another way."""
        copy_ids = await self._copies.of(arrival.host, arrival.offer)
        if not copy_ids or not await self._has_omitted_events(copy_ids[0], arrival):
            return None
        history = self._reader.history(await self._reader.get(copy_ids[0]))
        try:
            staged = await self._stage(arrival, filled_in(lines, arrival.abridgement, history))
        except Mismatch:
            return None
        with closing(staged):
            async with self._storer.storing(staged):
                return await self._storer.extend(copy_ids[0], staged)

    async def _has_omitted_events(self, copy_id: str, arrival: Store) -> bool:
        after = arrival.abridgement["after"]
        mark = await self._marks.get(arrival.host, arrival.offer["id"])
        return not after or (mark is not None and mark.session == hashed(copy_id) and mark.through >= after)

    async def _store_whole(self, arrival: Store, lines: Iterator[Object], source: Source) -> Outcome | None:
        """Extend the copy that has gone the same way, or else make one. None if that was deleted here."""
        with closing(await self._stage(arrival, lines)) as staged:
            async with self._storer.storing(staged):
                copy_ids = await self._copies.of(arrival.host, arrival.offer)
                for copy_id in copy_ids:
                    if outcome := await self._storer.extend(copy_id, staged):
                        return outcome
                outcome = await self._create(arrival, staged, source)
        if outcome and copy_ids:
            source.note(None, f"{copy_ids[0]} went on in both places; the other way is kept as {outcome.session.id}")
        elif outcome:
            await self._storer.note_if_key_is_lost(outcome.session, staged.metadata.key, source)
        return outcome

    async def _create(self, arrival: Store, staged: StagedImport, source: Source) -> Outcome | None:
        offer = arrival.offer
        ids_as_branch = await asyncio.to_thread(list, branch_ids(staged.items()))
        if tombstone := await self._copies.tombstone_of(offer, ids_as_branch):
            await self._marks.note_deleted(arrival.host, [(offer, tombstone)])
            return None
        session_id = await self._writer.free_id(offer["id"])
        if session_id != offer["id"]:
            session_id = await self._writer.free_id(ids_as_branch[-1])
        return await self._storer.create(session_id, staged, source, arrival.host)


def _not_stored(outcome: PullOutcome) -> Stored:
    return {"outcome": outcome, "session": None, "added": 0, "notes": []}
