"""How Codex spreads one conversation over files. A fork, and each rewind, begins a file that points into another."""

import glob
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from .....protocol.jsontext import Object
from ....imports.source import Report, Source, Unreadable
from ...feeds import stamp_of
from ...fields import mapping, text

_FOLDERS = ("sessions", "archived_sessions")
# `rollout-<time>-<thread>.jsonl`, and after a rewind `rollout-<time>-<thread>_<own id>.jsonl`.
_NAME = re.compile(
    r"(?:rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?(?P<thread>.*?)(?:_(?P<edition>[^_]+))?\.jsonl(?:\.zst|\.gz)?"
)


class Base(NamedTuple):
    """The records before the ordinal `end`, in the file that has this id."""

    id: str
    end: int


def base_of(header: Object) -> Base | None:
    about = mapping(header.get("payload"))
    base = mapping(about.get("history_base"))
    name, end = text(base.get("thread_id") or about.get("forked_from_id")), base.get("end_ordinal_exclusive")
    return Base(name, end) if name and isinstance(end, int) else None


def id_of(rollout: Path) -> str:
    found = _NAME.fullmatch(rollout.name)
    return found["edition"] or found["thread"] if found else ""


def in_order(rollouts: Iterator[Path]) -> list[Path]:
    """Of one thread: each once, the first file first. The ids of the later ones begin with their times."""
    named = (
        (found["edition"] or "", path)
        for path in sorted(rollouts, reverse=True)
        if (found := _NAME.fullmatch(path.name))
    )
    return [path for _, path in sorted(dict(named).items()) if path.is_file()]


def _home(rollout: Path) -> Path | None:
    return next((folder.parent for folder in rollout.parents[:4] if folder.name in _FOLDERS), None)


def _near(rollout: Path, name: str, ending: str) -> Iterator[Path]:
    home, pattern = _home(rollout), f"*{glob.escape(name.replace('/', '')[:100])}{ending}"
    folders = [home / folder for folder in _FOLDERS] if home else []
    return chain(rollout.parent.glob(pattern), *(folder.rglob(pattern) for folder in folders))


def file_of(base: Base, near: Path) -> Path | None:
    return next((path for path in _near(near, base.id, ".jsonl*") if path != near and path.is_file()), None)


def before_rewinds(rollout: Path) -> list[Path]:
    """The thread's earlier files."""
    if not (found := _NAME.fullmatch(rollout.name)) or not (found["edition"] and found["thread"]):
        return []
    editions = in_order(_near(rollout, found["thread"], "*.jsonl*"))
    return editions[: next((n for n, path in enumerate(editions) if id_of(path) == found["edition"]), 0)]


def records_of(path: Path, like: Source) -> Iterator[tuple[int, Object]]:
    """Its faults are reported when it is read for itself."""
    return replace(like, path=path, report=Report()).objects()


@lru_cache(maxsize=2)
def _titles(index: Path, _stamp: str) -> dict[str, str]:
    entries = Source(index, Report(), index.parent).objects()
    return {text(entry.get("id")): text(entry.get("thread_name")) for _, entry in entries}


def title_of(thread: str, near: Path) -> str | None:
    if not (home := _home(near)):
        return None
    try:
        index = home / "session_index.jsonl"
        return _titles(index, stamp_of(index.stat())).get(thread)
    except (OSError, Unreadable):
        return None
