import random
import re
import sqlite3
from contextlib import closing

import pytest

from sessiond.storage.index.cache import Cache
from sessiond.storage.log.sqlite.database import Database
from sessiond.storage.sqlite_slack import Slack

ADD = "INSERT INTO pieces VALUES (?, ?, 0, 0, ?)"
LOGS = 12


def rows():
    chance = random.Random(0)
    logs = [chance.randrange(LOGS) for _ in range(1500)]
    return [(log, n, f"<log {log}>" * chance.randint(1, 90)) for n, log in enumerate(logs)]


def logs_in(path):
    data = b"".join(file.read_bytes() for file in path.parent.iterdir())
    return {int(number) for number in re.findall(rb"<log (\d+)>", data)}


@pytest.fixture
def database(tmp_path):
    (tmp_path / "own").mkdir()
    with closing(Database(tmp_path / "own/store.sqlite")) as database:
        database.prepare()
        write(database, ADD, rows())
        yield database


def write(database, statement, values):
    with database.transaction() as writer:
        writer.executemany(statement, values)


def delete_most(database):
    for log in range(3, LOGS):
        write(database, "DELETE FROM pieces WHERE log = ?", [(log,)])


def test_secure_delete_leaves_copies_and_a_scrub_does_not(database):
    kept = database.read("SELECT * FROM pieces WHERE log < 3 ORDER BY rowid")
    delete_most(database)
    database.read("PRAGMA wal_checkpoint(TRUNCATE)")
    assert logs_in(database.path) > {0, 1, 2}
    size = database.path.stat().st_size
    database.scrub()
    assert (logs_in(database.path), database.path.stat().st_size) == ({0, 1, 2}, size)
    assert (database.read("SELECT * FROM pieces"), database.read("PRAGMA integrity_check")) == (kept, [("ok",)])


def test_writes_go_on_during_a_scrub_and_bring_no_old_bytes_back(database, monkeypatch):
    delete_most(database)
    real = Slack.wipe_all

    def with_writes(slack):
        before = database.path.read_bytes()
        write(database, "UPDATE pieces SET last = last + ?", [(2,)])
        database.read("PRAGMA wal_checkpoint(PASSIVE)")
        assert database.path.read_bytes() == before
        real(slack)

    monkeypatch.setattr(Slack, "wipe_all", with_writes)
    database.scrub()
    write(database, "UPDATE pieces SET last = last + ?", [(1,)])
    assert logs_in(database.path) == {0, 1, 2}
    assert database.read("SELECT DISTINCT last FROM pieces") == [(3,)]


@pytest.mark.parametrize("earlier", ["PRAGMA application_id = 0", "PRAGMA auto_vacuum = FULL; VACUUM"])
def test_a_file_that_was_kept_otherwise_is_rewritten_once(database, earlier):
    database.close()
    with closing(sqlite3.connect(database.path)) as other:
        other.executescript(f"{earlier}; PRAGMA secure_delete = OFF; DELETE FROM pieces WHERE log >= 3")
    database.prepare()
    database.scrub()
    assert logs_in(database.path) == {0, 1, 2}
    assert database.read("PRAGMA application_id") != [(0,)] == database.read("PRAGMA auto_vacuum")


def test_a_cache_stays_in_use_while_it_is_scrubbed(tmp_path):
    path = tmp_path / "own/cache.sqlite"
    with closing(Cache(path, "CREATE TABLE pieces (log, first, last, packed, data)", 1)) as cache:
        cache.run_many(ADD, rows())
        for log in range(3, LOGS):
            cache.run("DELETE FROM pieces WHERE log = ?", log)
        with cache.scrubbing() as wipe:
            cache.run("UPDATE pieces SET last = 2 WHERE first < 700")
            wipe()
        cache.run("UPDATE pieces SET last = 3")
        cache.commit()
        assert (logs_in(path), cache.run("PRAGMA integrity_check")) == ({0, 1, 2}, [("ok",)])
