"""Importing files: each conversation becomes a new session, extends the one it grew from, or adds nothing."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, closing
from pathlib import Path

from ..protocol import times
from ..protocol.errors import Invalid, NotFound
from ..protocol.jsontext import Object
from ..protocol.locations import make_private_folder
from ..state import events, lifecycle
from ..state.change import Change
from ..state.intake import Intake
from ..state.session import ANY_ID, Session
from ..storage.formats import detect
from ..storage.formats.source import Report, Source, Transcript, Unreadable
from ..storage.formats.staging import Staged
from ..storage.history import StoredHistory
from .sessions import Sessions, new_id

_PROGRESS_SECONDS = 0.1
_MOST_REMARKS = 10_000


class Importer:
    def __init__(self, sessions: Sessions, scratch: Path) -> None:
        self._sessions, self._scratch = sessions, scratch
        # Two imports of one file at once would each find it new.
        self._storing = asyncio.Lock()

    async def run(self, path: Path, date_order: str | None, progress: Callable[[int, int], None]) -> Object:
        if not path.is_absolute() or "\0" in str(path):
            raise Invalid(f"path: must be absolute, since the daemon has a working folder of its own: {path}")
        if not (path.is_file() or path.is_dir()):
            raise NotFound(f"there is no file or folder at {path}")
        make_private_folder(self._scratch)
        report = Report()
        sources = await asyncio.to_thread(
            detect.sources, path, lambda file: Source(file, report, self._scratch, date_order)
        )
        sizes = await asyncio.to_thread(lambda: [source.path.stat().st_size for source in sources])
        imported: list[Object] = []
        done, total = 0, sum(sizes)
        for source, size in zip(sources, sizes, strict=True):
            taking = asyncio.create_task(self._take_file(source, imported, named=source.path == path))
            while not (await asyncio.wait([taking], timeout=_PROGRESS_SECONDS))[0]:
                progress(done + int(source.progress * size), total)
            taking.result()
            progress(done := done + size, total)
        if not (imported or report.problems):
            Source(path, report, self._scratch).problem(None, "it holds no conversation that can be imported")
        problems, notes = ([remark._asdict() for remark in remarks] for remarks in (report.problems, report.notes))
        if len(problems) > _MOST_REMARKS:
            more = f"and {len(problems) - _MOST_REMARKS} more problems"
            problems[_MOST_REMARKS:] = [{"file": str(path), "line": None, "message": more}]
        return {"sessions": imported, "problems": problems, "notes": notes[:_MOST_REMARKS]}

    async def _take_file(self, source: Source, imported: list[Object], named: bool) -> None:
        def stage_next(transcripts: Iterator[tuple[int, Transcript]]) -> Staged | None:
            try:
                n, transcript = next(transcripts, (0, None))
                return transcript and Staged(transcript, f"{detect.stem(source.path)}/{n}", self._scratch)
            except OSError as error:
                raise Unreadable(f"cannot be read: {error.strerror}") from error

        try:
            transcripts = enumerate(detect.transcripts(source))
            while staged := await asyncio.to_thread(stage_next, transcripts):
                with closing(staged):
                    if not staged.messages:
                        source.note(None, "a conversation with no messages was skipped")
                        continue
                    async with self._storing:
                        session, outcome, added = await self._store(staged, source)
                    imported.append(session.entry() | {"outcome": outcome, "added": added, "file": str(source.path)})
        except Unreadable as error:
            is_other_file = isinstance(error, detect.NotATranscript) and ".json" not in source.path.name
            if is_other_file and not named:
                source.note(None, "skipped: it is not a transcript")
            else:
                source.problem(error.line, f"not imported: {error}")

    async def _store(self, staged: Staged, source: Source) -> tuple[Session, str, int]:
        catalog, wanted_id = await self._sessions.ready(), staged.about.id or ""
        candidates = [session.id for mark in staged.known_by for session in catalog.with_source(mark)]
        id_is_taken = self._sessions.store.stamp(wanted_id) is not None
        candidates = list(dict.fromkeys([wanted_id] * id_is_taken + candidates))
        for session_id in candidates:
            if found := await self._extend(session_id, staged):
                return found
        if candidates:
            source.note(None, f"it goes another way than {candidates[0]}, so it is a session of its own")
        # An id would hide a key that is spelled the same.
        id_is_free = ANY_ID.fullmatch(wanted_id) and not id_is_taken and not await self._sessions.holder(wanted_id)
        return await self._create(wanted_id if id_is_free else new_id(), staged)

    async def _extend(self, session_id: str, staged: Staged) -> tuple[Session, str, int] | None:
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
                    change.record(events.Imported(staged.about.format, staged.marks))
            return change.session, "extended" if grew else "unchanged", intake.added

    async def _create(self, session_id: str, staged: Staged) -> tuple[Session, str, int]:
        change, intake = Change(Session(session_id), times.now()), Intake(staged.items())
        defaults = self._sessions.defaults()

        def lines(key_is_taken: bool) -> Iterator[Object]:
            yield from intake.begin(change, staged.about, staged.marks)
            if change.session.status == "compacting":
                lifecycle.end_compaction(change, "interrupted")
            if key_is_taken:
                change.record(events.Keyed(None))
            lifecycle.catch_up(change, defaults)
            if staged.about.archived:
                lifecycle.archive(change, "import")
            yield from change.take()

        async with AsyncExitStack() as held:
            if key := staged.about.key:
                await held.enter_async_context(self._sessions.key_lock(key))
            await self._sessions.create(change, lines(bool(key and await self._sessions.holder(key))))
        return change.session, "created", intake.added
