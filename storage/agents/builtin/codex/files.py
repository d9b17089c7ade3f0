"""How Codex spreads one thread over files. A fork, and each rewind, begins a file that points into another."""

import glob
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from ....imports.report import Report, Unreadable
from ....imports.source import Source
from ...feeds import stamp_of
from ...fields import as_object, as_text

_TRANSCRIPT_FOLDERS = AGENTS["codex"].transcript_folders
# `rollout-<time>-<thread>.jsonl`, and after a rewind `rollout-<time>-<thread>_<the file's own id>.jsonl`.
_FILE_NAME = re.compile(
    r"(?:rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?(?P<thread>.*?)(?:_(?P<rewind>[^_]+))?\.jsonl(?:\.zst|\.gz)?"
)
# A rollout lies in `sessions/<year>/<month>/<day>/`.
_DEPTH = 4
_ID_CHARACTERS = 100


class HistoryBase(NamedTuple):
    """The history that a file goes on from: the records before the ordinal `end`, in the file that has this id."""

    id: str
    end: int


def history_base_of(header: Object) -> HistoryBase | None:
    payload = as_object(header.get("payload"))
    base = as_object(payload.get("history_base"))
    file_id = as_text(base.get("thread_id") or payload.get("forked_from_id"))
    end = base.get("end_ordinal_exclusive")
    if file_id and isinstance(end, int):
        return HistoryBase(file_id, end)
    return None


def file_id_of(rollout: Path) -> str:
    """The id by which other files point into this one. For a thread's first file, that is the thread's."""
    name = _FILE_NAME.fullmatch(rollout.name)
    if name is None:
        return ""
    return name["rewind"] or name["thread"]


def oldest_first(rollouts: Iterable[Path]) -> list[Path]:
    """Order the files of one thread, dropping copies. The ids of those after the first begin with their times."""
    by_rewind_id: dict[str, Path] = {}
    for path in sorted(rollouts):
        if name := _FILE_NAME.fullmatch(path.name):
            by_rewind_id.setdefault(name["rewind"] or "", path)
    return [path for _, path in sorted(by_rewind_id.items()) if path.is_file()]


def find_base_file(base: HistoryBase, rollout: Path) -> Path | None:
    """The file that the rollout goes on from."""
    for path in _search_near(rollout, base.id, ".jsonl*"):
        if path != rollout and path.is_file():
            return path
    return None


def earlier_files(source: Source) -> list[Path]:
    """The files that the rollout's thread had before the rewind that began this one, oldest first.

    A name such as `run_2.jsonl` only looks like a rewind's, so the headers decide.
    """
    candidates = _files_named_as_earlier(source.path)
    if not candidates:
        return []
    own_header = _header_of(source.path, source)
    headers = [own_header]
    earlier: list[Path] = []
    for path in candidates:
        header = _header_of(path, source)
        is_copy = header in headers
        if _thread_id_in(own_header) and _thread_id_in(header) == _thread_id_in(own_header) and not is_copy:
            headers.append(header)
            earlier.append(path)
    return earlier


def _header_of(path: Path, like: Source) -> Object:
    try:
        _, header = next(records_of(path, like))
    except (OSError, Unreadable, StopIteration):
        return {}
    return header


def _thread_id_in(header: Object) -> str:
    return as_text(as_object(header.get("payload")).get("id"))


def _files_named_as_earlier(rollout: Path) -> list[Path]:
    name = _FILE_NAME.fullmatch(rollout.name)
    if not (name and name["rewind"] and name["thread"]):
        return []
    paths = oldest_first(_search_near(rollout, name["thread"], "*.jsonl*"))
    for index, path in enumerate(paths):
        if file_id_of(path) == name["rewind"]:
            return paths[:index]
    return []


def records_of(path: Path, like: Source) -> Iterator[tuple[int, Object]]:
    """The records of another file. Its faults are not reported here, but when it is read for itself."""
    return replace(like, path=path, report=Report()).objects()


def title_of(thread_id: str, rollout: Path) -> str | None:
    """The thread's title in the index of the Codex home that the rollout lies in."""
    home = _codex_home(rollout)
    if home is None:
        return None
    index = home / "session_index.jsonl"
    try:
        return _titles(index, stamp_of(index.stat())).get(thread_id)
    except (OSError, Unreadable):
        return None


@lru_cache(maxsize=2)
def _titles(index: Path, _stamp: str) -> dict[str, str]:
    """The titles by thread. The stamp is only a part of the cache's key."""
    entries = Source(index, Report(), index.parent).objects()
    return {as_text(entry.get("id")): as_text(entry.get("thread_name")) for _, entry in entries}


def _codex_home(rollout: Path) -> Path | None:
    for folder in rollout.parents[:_DEPTH]:
        if folder.name in _TRANSCRIPT_FOLDERS:
            return folder.parent
    return None


def _search_near(rollout: Path, file_id: str, ending: str) -> Iterator[Path]:
    """Yield the files whose names have the id and then the glob `ending`: beside the rollout, then in all its home."""
    safe_id = glob.escape(file_id.replace("/", "")[:_ID_CHARACTERS])
    pattern = f"*{safe_id}{ending}"
    yield from rollout.parent.glob(pattern)
    if home := _codex_home(rollout):
        for folder in _TRANSCRIPT_FOLDERS:
            yield from (home / folder).rglob(pattern)
