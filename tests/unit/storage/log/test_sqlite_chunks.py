"""Large writes to SQLite, which go in several short transactions and are still whole or absent."""

import itertools
import random
import sqlite3
from contextlib import closing, contextmanager

import pytest

from sessiond.storage.log import frames, pieces
from sessiond.storage.log.lines import encode_batch
from sessiond.storage.log.local.backend import Append
from sessiond.storage.log.sqlite import steps
from sessiond.storage.log.sqlite.backend import SqliteBackend
from sessiond.storage.log.sqlite.database import Database
from sessiond.storage.log.store import Head, HeadMoved, session_log
from support.backends import append
from support.damage import files_with

WHEN = "2026-04-06T08:00:00Z"
HEADER = {"seq": 1, "type": "session", "format": 1, "id": "s", "timestamp": WHEN}
LOG = session_log("s")
STEP = 8000
SIZES = (5, 5 * STEP, *[300] * 60, 5)
BATCH = [
    {
        "seq": seq,
        "role": "user",
        "content": "quagga " + random.Random(seq).randbytes(size // 2).hex(),
        "timestamp": WHEN,
    }
    for seq, size in enumerate(SIZES, 2)
]


@pytest.fixture
def backend(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "STEP_BYTES", STEP)
    monkeypatch.setattr(steps, "PIECE_BYTES", STEP // steps.STEP_PIECES)
    monkeypatch.setattr(pieces, "PIECE_BYTES", STEP // steps.STEP_PIECES)
    monkeypatch.setattr(frames, "FRAME_BYTES", STEP // 2)
    with closing(SqliteBackend(tmp_path)) as made:
        made.prepare()
        made.create(LOG, [HEADER])
        yield made


def query(backend, sql):
    with closing(sqlite3.connect(backend.location)) as database, database:
        return database.execute(sql).fetchall()


def stored_bytes(backend):
    return query(backend, "SELECT total(length(data)) FROM pieces WHERE typeof(data) = 'blob'")[0][0]


def before_each_transaction(monkeypatch, action):
    transaction = Database.transaction

    @contextmanager
    def watched(database):
        action()
        with transaction(database) as writer:
            yield writer

    monkeypatch.setattr(Database, "transaction", watched)


def fail_from(monkeypatch, first_to_fail):
    count = itertools.count()

    def fail():
        if next(count) >= first_to_fail:
            raise OSError("the disk is full")

    before_each_transaction(monkeypatch, fail)


def try_to_append(backend, version=None):
    return backend.append([Append(Head(LOG, 1, version or backend.version(LOG)), encode_batch(BATCH))])[0]


def test_no_transaction_writes_or_deletes_much_and_nothing_is_left_over(backend, monkeypatch):
    sizes = []
    before_each_transaction(monkeypatch, lambda: sizes.append(stored_bytes(backend)))
    for work in (
        lambda: append(backend, LOG, BATCH),
        lambda: backend.replace(LOG, backend.dump(LOG)),
        lambda: backend.compress(LOG),
    ):
        work()
        assert list(backend.replay(LOG)) == [HEADER, *BATCH]
        assert list(backend.reader(LOG).backward(len(BATCH) + 1)) == [HEADER, *BATCH][::-1]
        assert backend.size(LOG) == stored_bytes(backend)
    backend.remove(LOG)
    assert query(backend, "SELECT * FROM logs") == query(backend, "SELECT * FROM pieces") == []
    assert max(abs(after - before) for before, after in itertools.pairwise([*sizes, 0])) < 2 * STEP


def test_a_batch_that_stops_at_any_transaction_is_absent_and_a_restart_discards_it(backend, monkeypatch):
    for first_to_fail in itertools.count():
        with monkeypatch.context() as patch:
            fail_from(patch, first_to_fail)
            outcome = try_to_append(backend)
        backend.close()
        backend.prepare()
        assert backend.size(LOG) == stored_bytes(backend)
        if not isinstance(outcome, OSError):
            break
        assert list(backend.replay(LOG)) == [HEADER]
    assert first_to_fail > 5 and list(backend.replay(LOG)) == [HEADER, *BATCH]


def test_a_refused_batch_leaves_no_trace(backend, monkeypatch, tmp_path):
    assert isinstance(try_to_append(backend, version="stale"), HeadMoved)
    with monkeypatch.context() as patch:
        fail_from(patch, 3)
        assert isinstance(try_to_append(backend), OSError)
    backend.scrub()
    assert not files_with(tmp_path, "quagga")


def test_a_scrub_spares_the_chunks_that_are_being_written(backend, monkeypatch):
    before_each_transaction(monkeypatch, backend.scrub)
    append(backend, LOG, BATCH)
    assert list(backend.replay(LOG)) == [HEADER, *BATCH]


def test_a_reader_goes_on_when_the_chunks_ahead_of_it_are_compressed(backend):
    append(backend, LOG, BATCH)
    lines = backend.reader(LOG).forward(1, len(BATCH) + 1)
    first = next(lines)
    backend.compress(LOG)
    assert [first, *lines] == BATCH


def test_lost_chunks_are_an_error(backend):
    append(backend, LOG, BATCH)
    query(backend, "DELETE FROM logs WHERE area = 'chunks'")
    with pytest.raises(OSError, match="is lost"):
        list(backend.replay(LOG))
