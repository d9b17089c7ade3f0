"""The journal: what it puts back after a crash, what it leaves alone, and when it is removed."""

import errno
import os
import shutil

import pytest

from sessiond.storage.log import durable
from sessiond.storage.log.files import journal
from sessiond.storage.log.files.backend import FileBackend
from sessiond.storage.log.lines import encode_batch
from sessiond.storage.log.local.backend import Append
from sessiond.storage.log.store import Head, session_log
from support.backends import append_together
from support.damage import files_with
from support.scratch import eventually

TIMESTAMP = "2026-04-06T08:00:00Z"
LOGS = FIRST, SECOND = session_log("a"), session_log("b")


def line(seq, content="quagga"):
    return {"seq": seq, "role": "user", "content": content, "timestamp": TIMESTAMP}


def open_store(folder):
    """Open the store in this folder as a starting daemon does, which recovers its journal."""
    store = FileBackend(folder)
    store.prepare()
    return store


def copy_as_if_crashed(tmp_path):
    """A copy of the live store's folder, with its journal still in place."""
    return shutil.copytree(tmp_path / "live", tmp_path / "after")


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A store whose logs each have a third line, with the word "quagga", that only the journal has synced."""
    monkeypatch.setattr(journal, "START_AFTER_APPENDS", 1)
    monkeypatch.setattr(journal, "PAUSE_SECONDS", 600)
    live = open_store(tmp_path / "live")
    for log in LOGS:
        live.create(log, [{"seq": 1, "type": "session", "format": 1, "id": log.name, "timestamp": TIMESTAMP}])
    append_together(live, {log: [line(2, "first")] for log in LOGS})

    def is_ready():
        return live.journal._takes_records and not live.journal._lock.locked()

    eventually(is_ready)
    append_together(live, {log: [line(3)] for log in LOGS})
    assert live.journal.path in files_with(tmp_path, "quagga")
    yield live
    live.journal.close()


@pytest.mark.parametrize(
    "power_loss",
    [
        pytest.param(lambda data: data[:-30], id="cut short"),
        pytest.param(lambda data: data[:-30] + bytes(30), id="ends in zeros"),
        pytest.param(lambda data: data, id="nothing lost"),
    ],
)
def test_what_a_loss_of_power_took_from_a_log_is_put_back(store, tmp_path, power_loss):
    crashed = copy_as_if_crashed(tmp_path)
    path = crashed / "sessions/a.jsonl"
    complete = path.read_bytes()
    path.write_bytes(power_loss(complete))

    recovered = open_store(crashed)

    assert not recovered.journal.path.exists()
    assert path.read_bytes() == complete


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda data: data.replace(b"quagga", b"zebras"), id="other bytes"),
        pytest.param(lambda data: data.splitlines(keepends=True)[0], id="ends before the record"),
    ],
)
def test_a_log_that_someone_else_has_changed_is_left_alone_and_the_record_is_quarantined(store, tmp_path, edit):
    crashed = copy_as_if_crashed(tmp_path)
    path = crashed / "sessions/a.jsonl"
    edited = edit(path.read_bytes())
    path.write_bytes(edited)

    open_store(crashed)

    assert path.read_bytes() == edited
    assert files_with(crashed / "sessions/damaged", "quagga")


def test_the_record_of_a_log_that_is_gone_is_quarantined(store, tmp_path):
    crashed = copy_as_if_crashed(tmp_path)
    path = crashed / "sessions/a.jsonl"
    path.unlink()

    open_store(crashed)

    assert not path.exists()
    assert files_with(crashed / "sessions/damaged", "quagga")


def test_a_failed_sync_refuses_the_whole_group_for_good(store, tmp_path, monkeypatch):
    def fail(_descriptor):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(durable, "sync", fail)
        outcomes = append_together(store, {log: [line(4, "refused")] for log in LOGS})
        crashed = copy_as_if_crashed(tmp_path)

    assert all(isinstance(outcome, OSError) for outcome in outcomes)
    assert [stored["seq"] for stored in open_store(crashed).replay(FIRST)] == [1, 2, 3]
    assert files_with(tmp_path, "refused") == []


def test_a_log_is_out_of_the_journal_before_it_is_archived_and_none_is_left_at_the_end(store, tmp_path):
    store.compress(FIRST)
    assert store.journal.path not in files_with(tmp_path, "quagga")

    store.journal.close()
    assert not store.journal.path.exists()
    assert len(list(store.replay(SECOND))) == 3


def test_logs_that_replace_its_own_under_a_daemon_get_none_of_its_records(store, tmp_path):
    live = tmp_path / "live"
    store.open_store().close()
    backup = shutil.copytree(live / "sessions", tmp_path / "backup")
    (backup / "a.jsonl").write_bytes(b"".join((backup / "a.jsonl").read_bytes().splitlines(True)[:2]))
    (backup / "b.jsonl").unlink()
    moved = (live / "sessions").rename(tmp_path / "moved")
    backup.rename(live / "sessions")

    store.abandon()
    store.journal._lock.release()
    open_store(live)

    assert sorted(files_with(tmp_path, "quagga")) == [moved / "a.jsonl", moved / "b.jsonl"]


def append_urgently(store, log, stored):
    head = Head(log, stored["seq"] - 1, store.version(log))
    return store.append([Append(head, encode_batch([stored]), is_urgent=True)])[0]


def test_a_lone_writers_append_is_put_back_too(store, tmp_path):
    path = tmp_path / "live/sessions/a.jsonl"
    before = path.read_bytes()
    append_urgently(store, FIRST, line(4, "okapi"))
    crashed = copy_as_if_crashed(tmp_path)
    (crashed / "sessions/a.jsonl").write_bytes(before)

    assert list(open_store(crashed).replay(FIRST))[-1] == line(4, "okapi")


def test_an_append_goes_to_the_file_that_has_replaced_one_which_is_held_open(store, tmp_path):
    append_urgently(store, FIRST, line(4))
    path = tmp_path / "live/sessions/a.jsonl"
    shutil.copy(path, tmp_path / "copy")
    (tmp_path / "copy").replace(path)

    append_urgently(store, FIRST, line(5, "okapi"))

    assert b"okapi" in path.read_bytes()


def test_a_log_that_is_removed_is_not_held_open(store):
    append_urgently(store, FIRST, line(4))
    (kept,) = store.journal.descriptors._files.values()

    store.remove(FIRST)

    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(kept.descriptor)
