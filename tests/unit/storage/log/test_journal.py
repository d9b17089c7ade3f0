import errno
import shutil

import pytest

from sessiond.storage.log import durable
from sessiond.storage.log.files import journal
from sessiond.storage.log.files.area import FileStore
from support.damage import files_with
from support.scratch import eventually

WHEN = "2026-04-06T08:00:00Z"


def line(seq, content="quagga"):
    return {"seq": seq, "role": "user", "content": content, "timestamp": WHEN}


def opened(folder):
    store = FileStore(folder / "sessions")
    store.prepare()
    return store


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Its logs each have a third line that only the journal has synced."""
    monkeypatch.setattr(journal, "ENOUGH_APPENDS", 1)
    monkeypatch.setattr(journal, "PAUSE_SECONDS", 600)
    made = opened(tmp_path / "live")
    for log in "ab":
        made.create(log, [{"seq": 1, "type": "session", "format": 1, "id": log, "timestamp": WHEN}])
    made.append_all([(log, [line(2, "first")]) for log in "ab"])

    def is_ready():
        return made.journal._descriptor is not None and not made.journal._lock.locked()

    eventually(is_ready)
    made.append_all([(log, [line(3)]) for log in "ab"])
    assert made.journal.path in files_with(tmp_path, "quagga")
    yield made
    made.journal.close()


@pytest.mark.parametrize("loss", ["its end", "zeros", "nothing"])
def test_what_a_loss_of_power_took_from_a_log_is_put_back(store, tmp_path, loss):
    shutil.copytree(tmp_path / "live", tmp_path / "after")
    whole = (path := tmp_path / "after/sessions/a.jsonl").read_bytes()
    path.write_bytes({"its end": whole[:-30], "zeros": whole[:-30] + bytes(30), "nothing": whole}[loss])
    assert not opened(tmp_path / "after").journal.path.exists()
    assert path.read_bytes() == whole


def test_a_log_that_another_hand_has_replaced_is_left_alone(store, tmp_path):
    shutil.copytree(tmp_path / "live", tmp_path / "after")
    other = (path := tmp_path / "after/sessions/a.jsonl").read_bytes().replace(b"quagga", b"zebras")
    path.write_bytes(other)
    opened(tmp_path / "after")
    assert path.read_bytes() == other and files_with(path.with_name("damaged"), "quagga")


def test_a_failed_sync_refuses_the_whole_group_for_good(store, tmp_path, monkeypatch):
    def fail(_descriptor):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(durable, "sync", fail)
        assert all(isinstance(one, OSError) for one in store.append_all([(log, [line(4, "refused")]) for log in "ab"]))
        shutil.copytree(tmp_path / "live", tmp_path / "after")
    assert [one["seq"] for one in opened(tmp_path / "after").replay("a")] == [1, 2, 3]
    assert files_with(tmp_path, "refused") == []


def test_a_log_is_out_of_the_journal_before_it_is_archived_and_none_is_left_at_the_end(store, tmp_path):
    store.archive("a")
    assert store.journal.path not in files_with(tmp_path, "quagga")
    store.journal.close()
    assert not store.journal.path.exists() and len(list(store.replay("b"))) == 3
