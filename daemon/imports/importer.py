"""Going through the files of an import, and telling what became of each."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from ...protocol.agents import AGENTS
from ...protocol.errors import NotFound
from ...protocol.locations import make_private_folder
from ...protocol.methods.imports import Import
from ...protocol.results import imports as results
from ...state.imports.metadata import Shape
from ...storage.agents import database
from ...storage.agents.feeds import FileFeed, place_of
from ...storage.agents.order import creation_order
from ...storage.agents.paths import agent_path_of
from ...storage.agents.registry import open_feeds, spec_of_database, spec_of_file, subagent_feeds
from ...storage.cancellation import cancellable, check_cancelled
from ...storage.imports import archives, chat, detection
from ...storage.imports.accounts import uploads
from ...storage.imports.report import Remark, Report, Unreadable
from ...storage.imports.source import Member, Source
from ...storage.imports.staged import StagedImport
from ..agents.prebuilder import Lookahead, Prebuild, Prebuilder, is_named_as_transcript
from ..agents.sync import DELETED, PARENT_DELETED, Outcome, TranscriptSync
from ..rpc.handler import Caller, handles, progress_to
from ..rpc.parameters import absolute_path, time_zone
from ..runtime.threads import enter_in_thread
from ..sessions.reader import SessionReader
from .conversations import IN_TRASH, ConversationStorer

T = TypeVar("T")
_PROGRESS_SECONDS = 0.1
_CUT_SHORT = "the daemon is stopping; the conversations so far are stored whole, and importing again adds the rest"
_DELETED_NOTES = (DELETED, PARENT_DELETED, IN_TRASH)

_SourceFactory: TypeAlias = Callable[[Path], Source]
_Progress: TypeAlias = Callable[[int, int], None]


class Importer:
    """The handler of `session.import`. Agents' transcripts go to `TranscriptSync`, and the rest to the storer."""

    def __init__(
        self,
        reader: SessionReader,
        sync: TranscriptSync,
        prebuilder: Prebuilder,
        storer: ConversationStorer,
        scratch: Path,
    ) -> None:
        self._prebuilder = prebuilder
        self._reader = reader
        self._sync = sync
        self._storer = storer
        self._scratch = scratch
        archives.remove_leftovers(scratch)
        database.remove_leftovers(scratch)

    @handles(Import)
    async def import_path(self, params: Import, caller: Caller) -> results.Imported:
        path = absolute_path("path", params.path)
        if not (path.is_file() or path.is_dir()):
            raise NotFound(f"there is no file or folder at {path}")
        make_private_folder(self._scratch)
        report = Report()
        zone = time_zone("time_zone", params.time_zone)
        new_source = partial(Source, report=report, scratch=self._scratch, date_order=params.date_order, time_zone=zone)
        imported: list[results.ImportedEntry] = []
        with cancellable(caller.has_left, _CUT_SHORT):
            await self._import_files(path, new_source, imported, progress_to(caller, params.progress))
        if not (imported or report.problems or any(note.message.endswith(_DELETED_NOTES) for note in report.notes)):
            new_source(path).problem(None, "it holds no conversation that can be imported")
        return _result(path, imported, report)

    async def _import_files(
        self, path: Path, new_source: _SourceFactory, imported: list[results.ImportedEntry], progress: _Progress
    ) -> None:
        """Import a file, or all that are under a folder."""
        sources = await asyncio.to_thread(_sources, path, new_source)
        sizes = await asyncio.to_thread(lambda: [source.path.stat().st_size for source in sources])
        not_transcripts: list[tuple[Source, Unreadable]] = []
        total = sum(sizes)
        done = 0
        lookahead = Lookahead(self._prebuilder)
        with lookahead.walk(*_likely_transcripts(sources, sizes)) as approach:
            for source, size in zip(sources, sizes, strict=True):
                check_cancelled()
                approach(source.path)
                with lookahead.using(source.path) as prebuild:
                    task = asyncio.create_task(self._import_file(source, prebuild, imported, source.path == path))
                    while not await _ends_within(task, _PROGRESS_SECONDS):
                        progress(done + int(source.progress * size), total)
                try:
                    task.result()
                except detection.NotATranscript as error:
                    not_transcripts.append((source, error))
                except Unreadable as error:
                    source.problem(error.line, f"not imported: {error}")
                done += size
                progress(done, total)
        _report_not_transcripts(not_transcripts, path, imported)

    async def _import_zip(self, archive: Source, imported: list[results.ImportedEntry]) -> None:
        folder = await _read_in_thread(lambda: archives.unpack(archive))

        def new_source(file: Path) -> Source:
            member = Member(archive.path, file.relative_to(folder))
            return Source(
                file, archive.report, self._scratch, archive.date_order, member=member, time_zone=archive.time_zone
            )

        def progress(done: int, total: int) -> None:
            archive.progress = done / (total or 1)

        try:
            await self._import_files(folder, new_source, imported, progress)
        finally:
            await asyncio.to_thread(archives.remove, folder)

    async def _import_file(
        self, source: Source, prebuild: Prebuild | None, imported: list[results.ImportedEntry], is_named: bool
    ) -> None:
        """Add to `imported` as it goes, so that a fault further on in the file hides nothing that was stored."""
        # Documents of many kinds are zips too, so in a folder the name counts.
        may_be_zip = not source.member and (is_named or source.path.suffix.lower() == ".zip")
        if may_be_zip and await _read_in_thread(lambda: archives.is_zip(source.path)):
            await self._import_zip(source, imported)
            return
        file = source.name
        async for outcome in self._outcomes(source, prebuild, is_named):
            if outcome:
                entry = self._reader.entry(outcome.session)
                imported.append({**entry, "outcome": outcome.kind, "added": outcome.added, "file": file})
                wanted_key = outcome.session.source.key if outcome.session.source else None
                if outcome.kind == "created":
                    await self._storer.note_if_key_is_lost(outcome.session, wanted_key, source)
            elif not any(Remark(file, None, why) in source.report.notes for why in (DELETED, PARENT_DELETED)):
                source.note(None, "a conversation with no messages was skipped")

    async def _outcomes(
        self, source: Source, prebuild: Prebuild | None, is_named: bool
    ) -> AsyncIterator[Outcome | None]:
        """Store each conversation of a file. None stands for one that was skipped."""
        for feed in await _read_in_thread(lambda: subagent_feeds(source)):
            check_cancelled()
            yield await self._sync.take(feed, is_named=is_named)
        if prebuild and (outcome := await self._sync.store_prebuilt(prebuild, source, is_named)):
            yield outcome
            return
        if await _read_in_thread(lambda: spec_of_database(source.path)):
            async with enter_in_thread(open_feeds(source)) as feeds:
                for feed in feeds:
                    check_cancelled()
                    yield await self._sync.take(feed, is_named=is_named)
            return

        sample = await _read_in_thread(source.sample)
        spec = None if detection.is_export(sample) else await _read_in_thread(lambda: spec_of_file(source, sample))
        if spec:
            feed = await _read_in_thread(lambda: FileFeed(source))
            outcome = await self._sync.take(feed, spec, is_named=is_named)
            if outcome or not chat.recognizes(sample):
                yield outcome
                return
            # It is plain chat, with a line that looks like an agent's. What the agent's reader noted does not hold.
            source.report.notes = {note: None for note in source.report.notes if note.file != source.name}

        async for outcome in self._outcomes_of_conversations(source, sample):
            yield outcome

    async def _outcomes_of_conversations(self, source: Source, sample: list[Any]) -> AsyncIterator[Outcome | None]:
        """As `_outcomes`, for an export or a chat file."""
        stem = detection.stem(source.path)
        file = place_of(source.member.archive if source.member else source.path)
        staged_imports = (
            StagedImport(transcript, f"{stem}/{number}", file, self._scratch)
            for number, transcript in enumerate(detection.transcripts(source, sample))
        )
        while staged := await _read_in_thread(lambda: next(staged_imports, None)):
            with closing(staged):
                if not staged.message_count and staged.metadata.shape is not Shape.LOG:
                    yield None
                elif outcome := await self._storer.store(staged, source):
                    yield outcome


def _sources(path: Path, new_source: _SourceFactory) -> list[Source]:
    """The files to import. Agents' transcripts come oldest first, so that a parent is stored before its forks."""
    sources = detection.sources(path, new_source)
    sources.sort(key=lambda source: creation_order(source.path) if agent_path_of(source.path) else (b"", 0))
    return sources


def _likely_transcripts(sources: list[Source], sizes: list[int]) -> tuple[list[Source], int]:
    """Those whose names say that an agent may have written them, and their size together."""
    pairs = zip(sources, sizes, strict=True)
    likely = [(source, size) for source, size in pairs if is_named_as_transcript(source.path)]
    return [source for source, _ in likely], sum(size for _, size in likely)


async def _read_in_thread(read: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(read)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


async def _ends_within(task: asyncio.Task[None], seconds: float) -> bool:
    await asyncio.wait([task], timeout=seconds)
    return task.done()


def _report_not_transcripts(
    errors: list[tuple[Source, Unreadable]], path: Path, imported: list[results.ImportedEntry]
) -> None:
    """Such a file is a problem if it was named, or its name is a transcript's. Any other is only noted."""
    # An agent keeps its settings and such in .json files among its transcripts, and so does an account's export.
    has_other_json = any(entry["agent"] in (*AGENTS, *detection.ACCOUNT_FORMATS) for entry in imported)
    transcript_suffix = ".jsonl" if has_other_json else ".json"
    for source, error in errors:
        name = source.path.name
        if source.path == path or transcript_suffix in name or uploads.is_conversations_file(name):
            source.problem(error.line, f"not imported: {error}")
        else:
            source.note(None, "skipped: it is not a transcript")


def _result(path: Path, imported: list[results.ImportedEntry], report: Report) -> results.Imported:
    problems = list(report.problems)
    if report.unlisted_problems:
        problems.append(Remark(str(path), None, f"and {report.unlisted_problems} more problems"))
    return {"sessions": imported, "problems": _as_results(problems), "notes": _as_results(list(report.notes))}


def _as_results(remarks: list[Remark]) -> list[results.Remark]:
    return [{"file": remark.file, "line": remark.line, "message": remark.message} for remark in remarks]
