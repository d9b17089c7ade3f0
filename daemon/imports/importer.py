"""Going through the files of an import, and telling what became of each."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from ...protocol.agents import AGENTS
from ...protocol.errors import NotFound
from ...protocol.locations import make_private_folder
from ...protocol.methods.imports import Import
from ...protocol.results import imports as results
from ...storage.agents import discovery
from ...storage.agents.feeds import FileFeed, place_of
from ...storage.agents.paths import agent_path_of
from ...storage.agents.registry import open_feeds, spec_of_database, spec_of_file
from ...storage.imports import chat, detection, native
from ...storage.imports.report import Remark, Report, Unreadable
from ...storage.imports.source import Source
from ...storage.imports.staged import StagedImport
from ..agents.sync import DELETED, Outcome, TranscriptSync
from ..rpc.handler import Caller, handles, progress_to
from ..rpc.parameters import absolute_path, time_zone
from ..runtime.threads import enter_in_thread
from .conversations import ConversationStorer

T = TypeVar("T")
_PROGRESS_SECONDS = 0.1
_MOST_REMARKS = 10_000


class Importer:
    """The handler of `session.import`. Agents' transcripts go to `TranscriptSync`, and the rest to the storer."""

    def __init__(self, sync: TranscriptSync, storer: ConversationStorer, scratch: Path) -> None:
        self._sync = sync
        self._storer = storer
        self._scratch = scratch

    @handles(Import)
    async def import_path(self, params: Import, caller: Caller) -> results.Imported:
        path = absolute_path("path", params.path)
        if not (path.is_file() or path.is_dir()):
            raise NotFound(f"there is no file or folder at {path}")
        make_private_folder(self._scratch)
        report = Report()
        sources = await asyncio.to_thread(self._sources, path, report, params)
        sizes = await asyncio.to_thread(lambda: [source.path.stat().st_size for source in sources])
        progress = progress_to(caller, params.progress)

        imported: list[results.ImportedEntry] = []
        not_transcripts: list[tuple[Source, Unreadable]] = []
        total = sum(sizes)
        done = 0
        for source, size in zip(sources, sizes, strict=True):
            task = asyncio.create_task(self._import_file(source, imported, is_named=source.path == path))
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
        if not (imported or report.problems or any(note.message == DELETED for note in report.notes)):
            Source(path, report, self._scratch).problem(None, "it holds no conversation that can be imported")
        return _result(path, imported, report)

    def _sources(self, path: Path, report: Report, params: Import) -> list[Source]:
        """The files to import. Agents' transcripts come oldest first, so that a parent is stored before its forks."""
        zone = time_zone("time_zone", params.time_zone)
        sources = detection.sources(
            path, lambda file: Source(file, report, self._scratch, params.date_order, time_zone=zone)
        )
        sources.sort(
            key=lambda source: discovery.creation_order(source.path) if agent_path_of(source.path) else (b"", 0)
        )
        return sources

    async def _import_file(self, source: Source, imported: list[results.ImportedEntry], is_named: bool) -> None:
        """Add to `imported` as it goes, so that a fault further on in the file hides nothing that was stored."""
        file = str(source.path)
        async for outcome in self._outcomes(source, is_named):
            if outcome:
                imported.append(
                    {**outcome.session.entry(), "outcome": outcome.kind, "added": outcome.added, "file": file}
                )
            elif Remark(file, None, DELETED) not in source.report.notes:
                source.note(None, "a conversation with no messages was skipped")

    async def _outcomes(self, source: Source, is_named: bool) -> AsyncIterator[Outcome | None]:
        """Store each conversation of a file. None stands for one that was skipped."""
        if await _read_in_thread(lambda: spec_of_database(source.path)):
            async with enter_in_thread(open_feeds(source)) as feeds:
                for feed in feeds:
                    yield await self._sync.take(feed, is_named=is_named)
            return

        sample = await _read_in_thread(source.sample)
        spec = None if native.recognizes(sample) else await _read_in_thread(lambda: spec_of_file(source, sample))
        if spec:
            feed = await _read_in_thread(lambda: FileFeed(source))
            outcome = await self._sync.take(feed, spec, is_named=is_named)
            if outcome or not chat.recognizes(sample):
                yield outcome
                return
            # It is plain chat, with a line that looks like an agent's. What the agent's reader noted does not hold.
            source.report.notes = {note: None for note in source.report.notes if note.file != str(source.path)}

        async for outcome in self._outcomes_of_conversations(source, sample):
            yield outcome

    async def _outcomes_of_conversations(self, source: Source, sample: list[Any]) -> AsyncIterator[Outcome | None]:
        """As `_outcomes`, for an export or a chat file."""
        stem = detection.stem(source.path)
        staged_imports = (
            StagedImport(transcript, f"{stem}/{number}", place_of(source.path), self._scratch)
            for number, transcript in enumerate(detection.transcripts(source, sample))
        )
        while staged := await _read_in_thread(lambda: next(staged_imports, None)):
            with closing(staged):
                is_empty = not staged.message_count and not staged.metadata.verbatim
                outcome = None if is_empty else await self._storer.store(staged, source)
            yield outcome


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
    # An agent keeps its settings and such in .json files among its transcripts.
    is_agents_folder = any(entry["agent"] in AGENTS for entry in imported)
    transcript_suffix = ".jsonl" if is_agents_folder else ".json"
    for source, error in errors:
        if source.path == path or transcript_suffix in source.path.name:
            source.problem(error.line, f"not imported: {error}")
        else:
            source.note(None, "skipped: it is not a transcript")


def _result(path: Path, imported: list[results.ImportedEntry], report: Report) -> results.Imported:
    problems = list(report.problems)
    more = len(problems) - _MOST_REMARKS
    if more > 0:
        problems[_MOST_REMARKS:] = [Remark(str(path), None, f"and {more} more problems")]
    notes = list(report.notes)[:_MOST_REMARKS]
    return {"sessions": imported, "problems": _as_results(problems), "notes": _as_results(notes)}


def _as_results(remarks: list[Remark]) -> list[results.Remark]:
    return [{"file": remark.file, "line": remark.line, "message": remark.message} for remark in remarks]
