"""Which files to import, and in which format each is. Its content decides, never its name."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from ...protocol.jsontext import Object, is_object
from ..agents import discovery
from ..agents.registry import is_agent_index
from . import chat, native
from .source import Report, Source, Transcript, Unreadable
from .spellings import field


class Format(Protocol):
    def recognizes(self, sample: list[Any]) -> bool: ...

    def read(self, source: Source) -> Iterator[Transcript]: ...


# The most particular first.
FORMATS: tuple[Format, ...] = (native, chat)
_INDEX = "sessions.json"


class NotATranscript(Unreadable):
    pass


def transcripts(source: Source, sample: list[Any]) -> Iterator[Transcript]:
    for candidate in FORMATS:
        if candidate.recognizes(sample):
            yield from candidate.read(source)
            return
    if not sample:
        # It may be a transcript all of whose lines are bad. Then the first of them says why.
        trial = replace(source, report=Report())
        next(trial.records(), None)
        if first := next(iter(trial.report.problems), None):
            raise NotATranscript(first.message.removeprefix("not imported: "), first.line)
        raise NotATranscript("it holds no messages")
    raise NotATranscript("it is no sessiond export, agent's transcript, or list of messages with a role and content")


def stem(path: Path) -> str:
    return path.name.removesuffix(".gz").removesuffix(".zst").removesuffix(".jsonl").removesuffix(".json")


def sources(path: Path, new_source: Callable[[Path], Source]) -> list[Source]:
    """The file, or every file under the folder, each with its entry if a sessions.json has one."""

    def open_source(file: Path) -> Source:
        return replace(new_source(file), encoding=None)

    if not path.is_dir():
        entries = _entries(open_source(path.with_name(_INDEX)), quiet=True)
        if path.name != _INDEX or (entries is None and not is_agent_index(path)):
            return [replace(open_source(path), entry=(entries or {}).get(stem(path)))]
        path = path.parent
    is_store = (path / "store.json").is_file() or (path / "system/settings.jsonl").is_file()
    if is_store and (path / "sessions").is_dir():
        left = "only its sessions are imported, not its memory, threads' statuses, notes, follow list or trash"
        open_source(path).note(None, left)
        path /= "sessions"
    return list(_walk(path, {}, open_source))


def _walk(folder: Path, inherited: dict[str, Object], open_source: Callable[[Path], Source]) -> Iterator[Source]:
    index = open_source(folder / _INDEX)
    own = _entries(index, quiet=False)
    entries = inherited | (own or {})
    try:
        names = discovery.names_to_search(folder, sorted(os.listdir(folder)))
    except OSError as error:
        open_source(folder).problem(None, f"cannot be read: {error.strerror}")
        return
    if own == {} and any(".jsonl" in name for name in names):
        index.note(None, "it lists no sessions, so the logs beside it are imported without their entries")
    found: list[Source] = []
    for path in (folder / name for name in names if own is None or name not in (_INDEX, "damaged")):
        if path.is_file():
            if not (discovery.is_beside_transcripts(path) or (path.name == _INDEX and is_agent_index(path))):
                found.append(replace(open_source(path), entry=entries.get(stem(path))))
        elif path.is_dir() and not path.is_symlink():
            found += _walk(path, entries, open_source)
        else:
            open_source(path).note(None, "skipped: it is neither a plain file nor a plain folder")
    for missing in sorted((own or {}).keys() - {stem(source.path) for source in found}):
        index.problem(None, f"it lists {missing}, but there is no {missing}.jsonl")
    yield from found


def _entries(index: Source, quiet: bool) -> dict[str, Object] | None:
    """By the stem of the log that each stands for. None if the file is no index."""
    if not index.path.is_file():
        return None
    try:
        values = [record.value for record in (replace(index, report=Report()) if quiet else index).records()]
    except (Unreadable, OSError):
        return None
    if len(values) == 1 and is_object(values[0]) and isinstance(field(values[0], "sessions"), list):
        values = field(values[0], "sessions")
    entries = {str(name): value for value in values if is_object(value) and (name := field(value, "id", "sessionid"))}

    return None if chat.recognizes(values) or (values and not entries) else entries
