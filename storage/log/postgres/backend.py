"""The database as maintenance sees it."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ....protocol.jsontext import Object
from ...home import host_id_path
from .. import durable, recovery
from ..admin import Finding
from ..quarantine import Quarantine, repair_message
from ..store import AREAS, Area, Head, LogId, LogStore
from . import schema
from .address import Address
from .cluster import other_hosts, register
from .commits import Commits
from .database import Database
from .reader import PostgresReader
from .store import PostgresLogStore
from .whole_logs import WholeLogs

# The system logs of which each host has its own. Each is stored under its name, `@` and the host's id.
_HOST_LOGS = ("follow", "problems")
_WHERE_LOG = "FROM sessiond.logs WHERE area = $1 AND name = $2"


class SharedIntentFile:
    """An `IntentFile` in the database."""

    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        self._name = name
        self.location = f"the row {name} of sessiond.intents"

    def read(self) -> bytes | None:
        rows = self._database.read("SELECT data FROM sessiond.intents WHERE name = $1", self._name)
        return rows[0][0] if rows else None

    def write(self, data: bytes) -> None:
        statement = "INSERT INTO sessiond.intents VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = $2"
        self._database.transact(lambda connection: connection.run(statement, self._name, data))

    def remove(self) -> None:
        self._database.read("DELETE FROM sessiond.intents WHERE name = $1", self._name)


class PostgresBackend:
    """A `LogAdmin` on the database. The store's folder has only this host's id, its caches, and what it set aside."""

    kind = "postgres"
    is_shared = True

    def __init__(self, home: Path, url: str) -> None:
        self.database = Database(Address(url))
        self.commits = Commits(self.database)
        self.whole_logs = WholeLogs(self.database, self.commits)
        self.location = str(self.database.address)
        self.home = home
        self._quarantines = {area: Quarantine(home / area / "damaged") for area in AREAS}
        self._is_known_present = False
        # Empty until it has been prepared on this host.
        self.host_id = ""
        with suppress(FileNotFoundError):
            self.host_id = host_id_path(home).read_text("ascii").strip()

    def is_present(self) -> bool:
        self._is_known_present = self._is_known_present or self.database.transact(schema.is_present)
        return self._is_known_present

    def prepare(self) -> None:
        schema.prepare(self.database)
        if not self.host_id:
            self.host_id = secrets.token_hex(8)
            with durable.replacing(host_id_path(self.home)) as file:
                file.write(f"{self.host_id}\n".encode())

    def open_store(self) -> LogStore:
        return PostgresLogStore(self)

    def close(self) -> None:
        self.database.close()

    def anchors(self) -> list[Path]:
        return []

    def abandon(self) -> None:
        """The logs are not in the folder that has moved."""

    def stored(self, log: LogId) -> LogId:
        """A log with the name under which it is stored."""
        is_of_host = log.area == "system" and log.name in _HOST_LOGS
        return LogId("system", f"{log.name}@{self.host_id}") if is_of_host else log

    # Looking

    def names(self, area: Area) -> list[str]:
        return sorted(self.sizes(area))

    def sizes(self, area: Area) -> dict[str, int]:
        if not self.is_present():
            return {}
        sizes: dict[str, int] = {}
        for stored_name, size in self.database.read("SELECT name, bytes FROM sessiond.logs WHERE area = $1", area):
            name, _, host_id = stored_name.partition("@")
            if host_id in ("", self.host_id):
                sizes[name] = size
        return sizes

    def head(self, log: LogId) -> Head | None:
        rows = (
            self.database.read(f"SELECT last_seq, version {_WHERE_LOG}", *self.stored(log)) if self.is_present() else []
        )
        return Head(log, *rows[0]) if rows else None

    def version(self, log: LogId) -> str | None:
        head = self.head(log)
        return head.version if head else None

    def outline(self) -> str:
        """Other hosts go on while this one is stopped, so it is never the same twice."""
        return secrets.token_hex(8)

    def size(self, log: LogId) -> int:
        return sum(size for (size,) in self.database.read(f"SELECT bytes {_WHERE_LOG}", *self.stored(log)))

    def intent_file(self, name: str) -> SharedIntentFile:
        return SharedIntentFile(self.database, name)

    def is_compressed(self, log: LogId) -> bool:
        last_piece = f"""
            SELECT is_compressed FROM sessiond.pieces WHERE log = (SELECT number {_WHERE_LOG})
            ORDER BY first_seq DESC LIMIT 1
        """
        return self.database.read(last_piece, *self.stored(log)) == [(True,)]

    def reader(self, log: LogId) -> PostgresReader:
        return PostgresReader(self.database, self.stored(log))

    def dump(self, log: LogId) -> Iterator[bytes]:
        return self.reader(log).raw_lines()

    def other_daemons(self) -> list[str]:
        return [host.name for host in other_hosts(self.database, self.host_id)] if self.is_present() else []

    def is_kept_by_others(self) -> bool:
        query = "SELECT 1 FROM sessiond.hosts WHERE id != $1 AND has_served LIMIT 1"
        return self.is_present() and bool(self.database.read(query, self.host_id))

    def has_erasures_waiting(self) -> bool:
        query = "SELECT 1 FROM sessiond.erasures WHERE host = $1 LIMIT 1"
        return self.is_present() and bool(self.database.read(query, self.host_id))

    def check(self) -> list[Finding]:
        findings: list[Finding] = []
        if self.is_present():
            self.database.transact(lambda connection: schema.check(connection, self.database))
        if self.database.read("SELECT current_setting('fsync')") == [("off",)]:
            problem = f"{self.location} runs with fsync off, so a loss of power can take what was acknowledged"
            findings.append(Finding(problem, "set fsync = on in postgresql.conf"))
        return findings

    # Changing

    def note_migration_in(self) -> None:
        register(self.database, self.host_id, self.home)

    def note_migration_out(self) -> None:
        self.database.read("UPDATE sessiond.hosts SET has_served = false")

    def replay(self, log: LogId) -> Iterator[Object]:
        return recovery.checked_lines(self.dump(log))

    def replace(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool = False) -> None:
        self.whole_logs.replace(self.stored(log), raw_lines, compressed, version=None)

    def rewrite(self, log: LogId, version: str, raw_lines: Iterable[bytes]) -> None:
        self.whole_logs.replace(self.stored(log), raw_lines, compressed=False, version=version)

    def move(self, log: LogId, to: Area) -> None:
        self.whole_logs.move(log, to, last_seq=0, leases={})

    def repair(self, log: LogId) -> str:
        """Raises `HeadMoved` if another host writes the log meanwhile, as it does when it repairs it too."""
        version = self.version(log)
        quarantined = self._quarantines[log.area].new_path(log.name, ".bytes")
        was_compressed = self.is_compressed(log)
        sound_lines = self.reader(log).repaired_lines(log.name, quarantined)
        self.whole_logs.replace(self.stored(log), sound_lines, was_compressed, version)
        return repair_message(quarantined, was_compressed)

    def quarantine(self, log: LogId) -> Path:
        quarantined = self._quarantines[log.area].new_path(log.name, ".bytes")
        durable.create(quarantined, (piece.data for _, piece in self.reader(log).pieces()))
        self.database.read(f"DELETE {_WHERE_LOG}", *self.stored(log))
        return quarantined

    def remove(self, log: LogId) -> None:
        """What a crash left of an unfinished log with that name goes too."""
        self.remove_quarantined(log)
        statement = "DELETE FROM sessiond.logs WHERE (area = $1 OR area IS NULL) AND name = $2"
        self.database.read(statement, *self.stored(log))
        if log.area == "sessions":
            self.database.read("DELETE FROM sessiond.sessions WHERE id = $1", log.name)

    def remove_quarantined(self, log: LogId) -> None:
        self._quarantines[log.area].remove(log.name)

    def scrub(self) -> None:
        """The rows are deleted. When their bytes leave the server's files and backups is up to the server."""
