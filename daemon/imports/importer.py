"""Importing files: each conversation becomes a new session, extends the one it grew from, or adds nothing."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import TypeVar

from ..protocol import times
from ..protocol.agents import AGENTS
from ..protocol.errors import NotFound
from ..protocol.jsontext import Object
from ..protocol.locations import make_private_folder
from ..state.imports import Intake
from ..state.log import events
from ..state.sessions import lifecycle
from ..state.sessions.change import Change
from ..state.sessions.session import Session
from ..storage.agents import discovery
from ..storage.agents.feeds import FileFeed, place_of
from ..storage.agents.paths import agent_path_of
from ..storage.agents.registry import open_feeds, spec_of_database, spec_of_file
from ..storage.imports import chat, detection, native
from ..storage.imports.source import Remark, Report, Source, Unreadable
from ..storage.imports.staged import StagedImport
from ..storage.log.history import StoredHistory
from .agents.sync import DELETED, Outcome, TranscriptSync
from .runtime.threads import entered
from .sessions.loader import Sessions

T = TypeVar("T")
_PROGRESS_SECONDS = 0.1
_MOST_REMARKS = 10_000


async def _reading(work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


class Importer:
    def __init__(self, sessions: Sessions, sync: TranscriptSync, scratch: Path) -> None:
        self._sessions, self._sync, self._scratch = sessions, sync, scratch
        # Two imports of one file at once would each find it new.
        self._storing = asyncio.Lock()

    async def run(self, path: Path, date_order: str | None, progress: Callable[[int, int], None]) -> Object:
        if not (path.is_file() or path.is_dir()):
            raise NotFound(f"there is no file or folder at {path}")
        make_private_folder(self._scratch)
        report = Report()
        sources = await asyncio.to_thread(
            detection.sources, path, lambda file: Source(file, report, self._scratch, date_order)
        )
        await asyncio.to_thread(
            sources.sort,
            key=lambda source: discovery.creation_order(source.path) if agent_path_of(source.path) else (b"", 0),
        )
        sizes = await asyncio.to_thread(lambda: [source.path.stat().st_size for source in sources])
        imported: list[Object] = []
        others: list[tuple[Source, Unreadable]] = []
        done, total = 0, sum(sizes)
        for source, size in zip(sources, sizes, strict=True):
            taking = asyncio.create_task(self._take_file(source, imported, source.path == path))
            while not (await asyncio.wait([taking], timeout=_PROGRESS_SECONDS))[0]:
                progress(done + int(source.progress * size), total)
            try:
                taking.result()
            except detection.NotATranscript as error:
                others.append((source, error))
            except Unreadable as error:
                source.problem(error.line, f"not imported: {error}")
            progress(done := done + size, total)
        # An agent keeps its settings and such among its transcripts.
        expected = ".jsonl" if any(entry["agent"] in AGENTS for entry in imported) else ".json"
        for source, error in others:
            if source.path == path or expected in source.path.name:
                source.problem(error.line, f"not imported: {error}")
            else:
                source.note(None, "skipped: it is not a transcript")
        if not (imported or report.problems or any(note.message == DELETED for note in report.notes)):
            Source(path, report, self._scratch).problem(None, "it holds no conversation that can be imported")
        problems, notes = ([remark._asdict() for remark in remarks] for remarks in (report.problems, report.notes))
        if len(problems) > _MOST_REMARKS:
            more = f"and {len(problems) - _MOST_REMARKS} more problems"
            problems[_MOST_REMARKS:] = [{"file": str(path), "line": None, "message": more}]
        return {"sessions": imported, "problems": problems, "notes": notes[:_MOST_REMARKS]}

    async def _take_file(self, source: Source, imported: list[Object], is_named: bool) -> None:
        async for outcome in self._outcomes(source, is_named):
            if outcome is None and Remark(str(source.path), None, DELETED) not in source.report.notes:
                source.note(None, "a conversation with no messages was skipped")
            elif outcome:
                done = {"outcome": outcome.kind, "added": outcome.added, "file": str(source.path)}
                imported.append(outcome.session.entry() | done)

    async def _outcomes(self, source: Source, is_named: bool) -> AsyncIterator[Outcome | None]:
        if await _reading(lambda: spec_of_database(source.path)):
            async with entered(open_feeds(source)) as feeds:
                for feed in feeds:
                    yield await self._sync.take(feed, is_named=is_named)
            return
        sample = await _reading(source.sample)
        if not native.recognizes(sample) and (spec := await _reading(lambda: spec_of_file(source, sample))):
            outcome = await self._sync.take(await _reading(lambda: FileFeed(source)), spec, is_named=is_named)
            # Plain chat can have a line that looks like an agent's.
            if outcome or not chat.recognizes(sample):
                yield outcome
                return
            source.report.notes = {note: None for note in source.report.notes if note.file != str(source.path)}
        transcripts = enumerate(detection.transcripts(source, sample))

        def stage_next() -> StagedImport | None:
            n, transcript = next(transcripts, (0, None))
            return transcript and StagedImport(
                transcript, f"{detection.stem(source.path)}/{n}", place_of(source.path), self._scratch
            )

        while staged := await _reading(stage_next):
            with closing(staged):
                async with self._storing:
                    outcome = (
                        await self._store(staged, source) if staged.message_count or staged.about.verbatim else None
                    )
            yield outcome

    async def _store(self, staged: StagedImport, source: Source) -> Outcome:
        wanted_id, trash = staged.about.id or "", self._sync.trash
        if staged.about.verbatim and trash.store.stamp(wanted_id) and not self._sessions.store.stamp(wanted_id):
            await trash.undelete(wanted_id)
            source.note(None, f"{wanted_id} was in the trash, and is brought back")
        catalog = await self._sessions.ready()
        candidates = [session.id for mark in staged.source_ids for session in catalog.with_source(mark)]
        id_is_taken = self._sessions.store.stamp(wanted_id) is not None
        candidates = list(dict.fromkeys([wanted_id] * id_is_taken + candidates))
        for session_id in candidates:
            if found := await self._extend(session_id, staged):
                return found
        if candidates:
            source.note(None, f"it goes another way than {candidates[0]}, so it is a session of its own")
        return await self._create(await self._sessions.free_id(wanted_id), staged)

    async def _extend(self, session_id: str, staged: StagedImport) -> Outcome | None:
        def compare(history: StoredHistory) -> tuple[Session, Intake | None]:
            intake = Intake(staged.items())
            return history.session, intake if intake.skip_known(history.lines(), staged.about.verbatim) else None

        # Compared outside the session's lock, so that its appends go on, and again if one came.
        while True:
            compared, intake = await self._sessions.read(session_id, compare)
            if intake is None:
                return None
            async with self._sessions.changing(session_id) as change:
                if change.session.last_turn_seq != compared.last_turn_seq:
                    continue
                await asyncio.to_thread(intake.extend, change)
                grew = bool(change.lines)
                if grew:
                    change.record(staged.event)
            return Outcome(change.session, "extended" if grew else "unchanged", intake.added)

    async def _create(self, session_id: str, staged: StagedImport) -> Outcome:
        change, intake = Change(Session(session_id), times.now()), Intake(staged.items())
        defaults = self._sessions.defaults()

        def lines(key_is_taken: bool, name_is_taken: bool) -> Iterator[Object]:
            yield from intake.begin(change, staged.about, staged.event)
            if change.session.status == "compacting":
                lifecycle.end_compaction(change, "interrupted")
            if key_is_taken:
                change.record(events.Keyed(None))
            if name_is_taken:
                change.record(events.Unbound())
            lifecycle.catch_up(change, defaults)
            if staged.about.archived:
                lifecycle.archive(change, "import")
            yield from change.take()

        async with AsyncExitStack() as held:
            if key := staged.about.key:
                await held.enter_async_context(self._sessions.key_lock(key))
            key_is_taken = bool(key and await self._sessions.holder(key))
            name_is_taken = bool(staged.bound_to and (await self._sessions.ready()).bound(*staged.bound_to))
            await self._sessions.create(change, lines(key_is_taken, name_is_taken))
        return Outcome(change.session, "created", intake.added)
