"""Reaching a log's bytes behind the store's back, in either kind of store."""

import re
import sqlite3
from contextlib import closing, suppress

import zstandard


def rewrite(home, kind, log, change):
    """Of a session that is not archived."""
    if kind == "files":
        path = home / f"sessions/{log}.jsonl"
        path.write_bytes(change(path.read_bytes()))
        return
    with closing(sqlite3.connect(home / "store.sqlite")) as database, database:
        (number,) = database.execute("SELECT number FROM logs WHERE area = 'sessions' AND name = ?", [log]).fetchone()
        rows = database.execute("SELECT data FROM pieces WHERE log = ? ORDER BY first", [number])
        data = change(b"".join(data for (data,) in rows))
        database.execute("DELETE FROM pieces WHERE log = ?", [number])
        database.execute("INSERT INTO pieces VALUES (?, 1, ?, 0, ?)", (number, max(1, data.count(b"\n")), data))


def files_with(folder, text):
    """In any case, and also inside archives."""

    def has_it(data):
        frames = (data[found.start() :] for found in re.finditer(re.escape(zstandard.FRAME_HEADER), data))
        return text.lower().encode() in b"".join([data, *map(_unpacked, frames)]).lower()

    return [path for path in folder.rglob("*") if text in path.name or (path.is_file() and has_it(path.read_bytes()))]


def _unpacked(data):
    with suppress(zstandard.ZstdError):
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return b""
