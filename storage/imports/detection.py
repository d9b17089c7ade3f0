"""Which files to import, and in which format each is. Its content decides, never its name."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from ...protocol.jsontext import Object, is_array, is_object
from ..agents import discovery
from ..agents.registry import is_agent_index
from ..cancellation import check_cancelled
from . import chat, native
from .accounts import chatgpt, claude_ai, uploads
from .report import Report, Unreadable
from .source import Source, Transcript
from .spellings import find_value


class Format(Protocol):
    """A format of files to import. Each is a module with these two functions."""

    def recognizes(self, sample: list[Any]) -> bool:
        """Whether a file that begins with these values has this format."""
        ...

    def read(self, source: Source) -> Iterator[Transcript]:
        """Read the file's conversations."""
        ...


# The most particular first.
_EXPORT_FORMATS: tuple[Format, ...] = (native, chatgpt, claude_ai)
FORMATS: tuple[Format, ...] = (*_EXPORT_FORMATS, chat)
ACCOUNT_FORMATS = (chatgpt.FORMAT, claude_ai.FORMAT)
_INDEX_NAME = "sessions.json"

# The entries of a sessions.json, each by the stem of its log's name.
_Entries: TypeAlias = dict[str, Object]
_SourceFactory: TypeAlias = Callable[[Path], Source]


class NotATranscript(Unreadable):
    """A file that has none of the formats."""


def is_export(sample: list[Any]) -> bool:
    """Whether the file is an export, of ours or of an account, and so no agent's transcript."""
    return any(candidate.recognizes(sample) for candidate in _EXPORT_FORMATS)


def transcripts(source: Source, sample: list[Any]) -> Iterator[Transcript]:
    """Read a file's conversations in the first format that recognizes its sample."""
    for candidate in FORMATS:
        if candidate.recognizes(sample):
            yield from candidate.read(source)
            return
    if sample:
        raise NotATranscript(
            "it is no sessiond export, ChatGPT or Claude.ai export, agent's transcript,"
            " or list of messages with a role and content"
        )
    # It may be a transcript all of whose lines are bad. Then the first of them says why.
    trial = replace(source, report=Report())
    next(trial.records(), None)
    if first_problem := next(iter(trial.report.problems), None):
        raise NotATranscript(first_problem.message.removeprefix("not imported: "), first_problem.line)
    raise NotATranscript("it holds no messages")


def stem(path: Path) -> str:
    """Give a file's name without the suffixes of JSON and of compression."""
    return path.name.removesuffix(".gz").removesuffix(".zst").removesuffix(".jsonl").removesuffix(".json")


def sources(path: Path, new_source: _SourceFactory) -> list[Source]:
    """List the file, or every file under the folder, each with its entry if a sessions.json has one.

    A sessions.json that lists sessions stands for its folder.
    """

    def open_source(file: Path) -> Source:
        return replace(new_source(file), encoding=None)

    if not path.is_dir():
        # The faults of an index that was not asked for are not reported.
        index = replace(open_source(path.with_name(_INDEX_NAME)), report=Report())
        entries = _read_index(index)
        is_index = path.name == _INDEX_NAME and (entries is not None or is_agent_index(path))
        if not is_index:
            entry = entries.get(stem(path)) if entries else None
            return [replace(open_source(path), entry=entry)]
        path = path.parent
    if _is_store(path):
        note = "only its sessions are imported, not its memory, threads' statuses, notes, follow list or trash"
        open_source(path).note(None, note)
        path /= "sessions"
    return _walk(path, {}, open_source)


def _is_store(folder: Path) -> bool:
    has_marker = (folder / "store.json").is_file() or (folder / "system/settings.jsonl").is_file()
    return has_marker and (folder / "sessions").is_dir()


def _walk(folder: Path, inherited: _Entries, open_source: _SourceFactory, in_export: bool = False) -> list[Source]:
    """List the files under a folder. `inherited` has the entries of the folders above it.

    It is `in_export` if one of those holds an account's conversations.
    """
    index = open_source(folder / _INDEX_NAME)
    own_entries = _read_index(index)
    entries = inherited | (own_entries or {})
    try:
        names = discovery.names_to_search(folder, sorted(os.listdir(folder)))
    except OSError as error:
        open_source(folder).problem(None, f"cannot be read: {error.strerror}")
        return []
    if own_entries is not None:
        if not own_entries and any(".jsonl" in name for name in names):
            index.note(None, "it lists no sessions, so the logs beside it are imported without their entries")
        names = [name for name in names if name not in (_INDEX_NAME, "damaged")]
    in_export = in_export or any(map(uploads.is_conversations_file, names))
    if in_export:
        names = [name for name in names if not uploads.is_upload(name)]

    found: list[Source] = []
    for name in names:
        check_cancelled()
        path = folder / name
        if path.is_file():
            if not _is_agent_metadata(path):
                found.append(replace(open_source(path), entry=entries.get(stem(path))))
        elif path.is_dir() and not path.is_symlink():
            found += _walk(path, entries, open_source, in_export)
        else:
            open_source(path).note(None, "skipped: it is neither a plain file nor a plain folder")

    if own_entries:
        for missing in sorted(own_entries.keys() - {stem(source.path) for source in found}):
            index.problem(None, f"it lists {missing}, but there is no {missing}.jsonl")
    return found


def _is_agent_metadata(path: Path) -> bool:
    """Whether this is a file that an agent keeps beside its transcripts, such as OpenClaw's own sessions.json."""
    if discovery.is_beside_transcripts(path) or discovery.is_piece_of_transcript(path):
        return True
    return path.name == _INDEX_NAME and is_agent_index(path)


def _read_index(index: Source) -> _Entries | None:
    """Read the entries of a sessions.json. None if the file is missing, or is no index."""
    if not index.path.is_file():
        return None
    try:
        values = [record.value for record in index.records()]
    except (Unreadable, OSError):
        return None
    if len(values) == 1 and is_object(values[0]):
        wrapped = find_value(values[0], "sessions")
        if is_array(wrapped):
            values = wrapped
    if chat.recognizes(values):
        return None
    entries: _Entries = {}
    for value in filter(is_object, values):
        if session_id := find_value(value, "id", "sessionid"):
            entries[str(session_id)] = value
    if values and not entries:
        return None
    return entries
