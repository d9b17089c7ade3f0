"""Reading and changing a log's bytes behind the daemon's back, on every backend."""

import re
import sqlite3
from contextlib import closing, contextmanager, suppress

import zstandard

from support import postgres


class FileLogs:
    """The logs of one area of a files store."""

    def __init__(self, home, area):
        self._folder = home / area

    def names(self):
        paths = [*self._folder.glob("*.jsonl"), *self._folder.glob("archive/*.jsonl.zst")]
        return sorted(path.name.partition(".jsonl")[0] for path in paths)

    def path(self, log):
        plain = self._folder / f"{log}.jsonl"
        return plain if plain.exists() else self._folder / f"archive/{log}.jsonl.zst"

    def is_compressed(self, log):
        path = self.path(log)
        assert path.exists(), f"there is no log {log}"
        return path.suffix == ".zst"

    def read(self, log):
        path = self.path(log)
        return _decompress(path.read_bytes()) if path.suffix == ".zst" else path.read_bytes()

    def write(self, log, data):
        (self._folder / f"{log}.jsonl").write_bytes(data)

    def remove(self, log):
        self.path(log).unlink()


class SqliteLogs:
    """The logs of one area of a SQLite store."""

    _NUMBER = "(SELECT number FROM logs WHERE area = ?1 AND name = ?2)"

    def __init__(self, home, area):
        self._path = home / "store.sqlite"
        self._area = area

    @contextmanager
    def _transaction(self):
        with closing(sqlite3.connect(self._path)) as database, database:
            yield database

    def _data(self, database, stored):
        if not isinstance(stored, int):
            return stored
        chunks = database.execute("SELECT data FROM pieces WHERE log = ? ORDER BY first", [stored])
        return b"".join(chunk for (chunk,) in chunks)

    def _pieces(self, log):
        with self._transaction() as database:
            query = f"SELECT packed, data FROM pieces WHERE log = {self._NUMBER} ORDER BY first"
            rows = database.execute(query, (self._area, log)).fetchall()
            pieces = [(is_packed, self._data(database, data)) for is_packed, data in rows]
        assert pieces, f"there is no log {log}"
        return pieces

    def names(self):
        with self._transaction() as database:
            rows = database.execute("SELECT name FROM logs WHERE area = ? ORDER BY name", [self._area])
            return [name for (name,) in rows]

    def is_compressed(self, log):
        return all(is_packed for is_packed, _ in self._pieces(log))

    def read(self, log):
        return b"".join(_decompress(data) if is_packed else data for is_packed, data in self._pieces(log))

    def write(self, log, data):
        last_line = max(1, data.count(b"\n"))
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO logs (area, name) VALUES (?, ?)", (self._area, log))
            database.execute(f"DELETE FROM pieces WHERE log = {self._NUMBER}", (self._area, log))
            database.execute(
                f"INSERT INTO pieces VALUES ({self._NUMBER}, 1, ?3, 0, ?4)", (self._area, log, last_line, data)
            )

    def remove(self, log):
        with self._transaction() as database:
            database.execute(f"DELETE FROM pieces WHERE log = {self._NUMBER}", (self._area, log))
            database.execute("DELETE FROM logs WHERE area = ? AND name = ?", (self._area, log))


class PostgresLogs:
    """The logs of one area of a PostgreSQL store."""

    _NUMBER = "(SELECT number FROM sessiond.logs WHERE area = %s AND name = %s)"

    def __init__(self, home, area):
        self._home = home
        self._area = area

    def _stored_name(self, log):
        is_of_host = self._area == "system" and log in ("follow", "problems")
        return f"{log}@{(self._home / 'host-id').read_text().strip()}" if is_of_host else log

    def _pieces(self, log):
        query = f"SELECT is_compressed, data FROM sessiond.pieces WHERE log = {self._NUMBER} ORDER BY first_seq"
        pieces = postgres.run_in(self._home, query, self._area, self._stored_name(log))
        assert pieces, f"there is no log {log}"
        return pieces

    def names(self):
        rows = postgres.run_in(self._home, "SELECT name FROM sessiond.logs WHERE area = %s ORDER BY name", self._area)
        return [name.partition("@")[0] for (name,) in rows]

    def is_compressed(self, log):
        return all(is_packed for is_packed, _ in self._pieces(log))

    def read(self, log):
        return b"".join(_decompress(data) if is_packed else data for is_packed, data in self._pieces(log))

    def write(self, log, data):
        self.remove(log)
        statement = """
            WITH log AS (
                INSERT INTO sessiond.logs (area, name, version, last_seq, bytes)
                VALUES (%s, %s, gen_random_uuid() || '.0', %s, %s) RETURNING number, last_seq
            )
            INSERT INTO sessiond.pieces SELECT number, 1, last_seq, false, %s FROM log
        """
        last_line = max(1, data.count(b"\n"))
        postgres.run_in(self._home, statement, self._area, self._stored_name(log), last_line, len(data), data)

    def remove(self, log):
        statement = f"DELETE FROM sessiond.logs WHERE number = {self._NUMBER}"
        postgres.run_in(self._home, statement, self._area, self._stored_name(log))


# A new backend needs a class here. `read` decompresses, and `write` makes or replaces a log that is not archived.
_LOGS_BY_BACKEND = {"files": FileLogs, "sqlite": SqliteLogs, "postgres": PostgresLogs}


def stored_logs(home, kind, area="sessions"):
    return _LOGS_BY_BACKEND[kind](home, area)


def rewrite(home, kind, log, change):
    """Replace the bytes of a session that is not archived with `change(bytes)`."""
    logs = stored_logs(home, kind)
    logs.write(log, change(logs.read(log)))


def files_with(folder, text):
    """The files that have this text in their name or bytes. Case is ignored, and archives are looked into.

    The tables of a store's PostgreSQL database count as files in its folder.
    """

    def has_text(data):
        starts = [found.start() for found in re.finditer(re.escape(zstandard.FRAME_HEADER), data)]
        frames = [_first_frame(data[start:]) for start in starts]
        return text.lower().encode() in b"".join([data, *frames]).lower()

    tables = [folder / f"{name}.table" for name, data in postgres.tables_of(folder).items() if has_text(data)]
    return tables + [
        path for path in folder.rglob("*") if text in path.name or (path.is_file() and has_text(path.read_bytes()))
    ]


def _decompress(frames):
    return zstandard.ZstdDecompressor().stream_reader(frames, read_across_frames=True).read()


def _first_frame(data):
    with suppress(zstandard.ZstdError):
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return b""
