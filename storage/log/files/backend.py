"""The default backend: a folder of logs for each area."""

from functools import partial
from pathlib import Path
from typing import get_args

from ..store import Area, Finding
from .area import FileStore


class FileBackend:
    kind = "files"

    def __init__(self, home: Path) -> None:
        self.place = home / "sessions"
        self._areas: dict[Area, FileStore] = {name: FileStore(home / name) for name in get_args(Area)}

    def area(self, name: Area) -> FileStore:
        return self._areas[name]

    def prepare(self) -> None:
        for store in self._areas.values():
            store.prepare()

    def move(self, log: str, source: Area, target: Area) -> None:
        self._areas[source].move(log, self._areas[target])

    def scrub(self) -> None:
        """A log's bytes are in no file but its own, since the journal is cleared of it before it is moved."""

    def check(self) -> list[Finding]:
        advice = "the one that goes further is kept; the other is set aside if it has lines of its own"
        journal = self._areas["sessions"].journal
        pending = Finding(
            f"a crash left {journal.path}, whose appends the logs may lack",
            "they are written to the logs, as the daemon's next start would too",
            journal.recover,
        )
        return [pending] * journal.path.exists() + [
            Finding(f"{name}/{log} is there both plain and archived", advice, partial(store.settle, log))
            for name, store in self._areas.items()
            for log, stamp in store.stamps().items()
            if stamp.count("@") > 1
        ]

    def close(self) -> None:
        for store in self._areas.values():
            store.journal.close()
