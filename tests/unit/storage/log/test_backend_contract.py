"""What every kind of store does alike."""

import random
import sqlite3
from contextlib import closing

import pytest

from sessiond.protocol.errors import Conflict, NotFound, Unavailable
from sessiond.storage.home import BACKENDS
from sessiond.storage.log import frames
from sessiond.storage.log.store import Damaged, Foreign
from support.damage import files_with, rewrite

WHEN = "2026-04-06T08:00:00Z"
HEADER = {"seq": 1, "type": "session", "format": 1, "id": "s", "timestamp": WHEN}


def line(seq, content="é\u2028"):
    return {"seq": seq, "role": "user", "content": content, "timestamp": WHEN}


@pytest.fixture(params=list(BACKENDS))
def backend(request, tmp_path):
    with closing(BACKENDS[request.param](tmp_path)) as made:
        assert (made.area("sessions").stamps(), list(tmp_path.iterdir())) == ({}, [])
        made.prepare()
        yield made


@pytest.fixture
def store(backend):
    made = backend.area("sessions")
    made.create("s", [HEADER, line(2)])
    return made


@pytest.mark.parametrize("archived", [False, True])
def test_any_range_reads_back_in_both_directions(store, archived, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 50_000)
    chance = random.Random(1)
    lines = [HEADER, line(2)]
    lines += [line(seq, "x" * chance.choice([0, 50, 3000, 200_000 * (seq % 9 == 0)])) for seq in range(3, 300)]
    store.append("s", lines[2:200])
    size = store.size("s")
    if archived:
        store.archive("s"), store.archive("s")
        assert store.is_archived("s") and store.size("s") < size / 10
    for one in lines[200:]:
        store.append("s", [one])
    for _ in range(40):
        after, through = sorted(chance.sample(range(300), 2))
        assert list(store.read("s", after, through)) == lines[after:through]
        assert list(store.read_backward("s", through)) == lines[:through][::-1]
    store.restore("s"), store.restore("s")
    assert list(store.replay("s")) == lines


def test_a_reader_goes_on_while_its_log_is_archived_and_restored(store):
    lines = [HEADER, line(2), *(line(seq, "x" * 9000) for seq in range(3, 400))]
    for one in lines[2:]:
        store.append("s", [one])
    forward, backward = store.read("s", 0, 399), store.read_backward("s", 399)
    first, last = next(forward), next(backward)
    store.archive("s")
    assert [first, *forward] == lines
    store.restore("s")
    assert [last, *backward] == lines[::-1]


def test_stamps_change_with_a_log_and_areas_are_apart(backend, store):
    trash, before = backend.area("trash"), store.stamps()
    store.append("s", [line(3)])
    assert store.stamps() == {"s": store.stamp("s")} != before
    assert (store.stamp("other"), store.stamp("../s"), trash.stamps()) == (None, None, {})
    with pytest.raises(Conflict):
        store.create("s", [HEADER])
    backend.move("s", "sessions", "trash")
    assert (store.stamps(), len(list(trash.replay("s")))) == ({}, 3)
    with pytest.raises(NotFound):
        list(store.read("s", 0, 3))
    store.create("s", [HEADER])
    with pytest.raises(Conflict):
        backend.move("s", "sessions", "trash")


@pytest.mark.parametrize("archived", [False, True])
def test_a_load_that_fails_changes_nothing_and_one_that_ends_replaces_all(store, archived):
    def raw_lines(fails):
        yield next(store.dump("s"))
        for seq in range(2, 40):
            yield b'{"seq":%d,"role":"user","content":"%s","timestamp":"%s"}\n' % (seq, b"y" * 99_000, WHEN.encode())
        assert not fails

    for name in ("s", "new"):
        with pytest.raises(AssertionError):
            store.load(name, raw_lines(True), archived)
    assert (list(store.stamps()), list(store.replay("s"))) == (["s"], [HEADER, line(2)])
    store.load("s", raw_lines(False), archived)
    assert (list(store.dump("s")), store.is_archived("s")) == (list(raw_lines(False)), archived)


def test_damage_is_set_aside_and_a_removal_leaves_no_byte(backend, store, tmp_path):
    store.create("other", [HEADER])
    for seq in range(3, 200):
        store.append("s", [line(seq, "quagga " * 30)])
        store.append("other", [line(seq - 1, "kept " * 30)])
    rewrite(tmp_path, backend.kind, "s", lambda data: data.replace(b'{"seq":7,', b"{{"))
    with pytest.raises(Damaged):
        list(store.replay("s"))
    assert "set aside" in store.repair("s")
    assert [one["seq"] for one in store.replay("s") if one.get("type") == "gap"] == [7]
    assert files_with(tmp_path / "sessions/damaged", "quagga")
    store.remove("s"), store.remove("s")
    backend.scrub()
    assert (files_with(tmp_path, "quagga"), len(list(store.replay("other"))), backend.check()) == ([], 198, [])


def test_what_is_no_log_is_set_aside_only_on_request(backend, store, tmp_path):
    rewrite(tmp_path, backend.kind, "s", lambda _: b"not a log\n")
    with pytest.raises(Foreign):
        store.repair("s")
    assert (store.set_aside("s").read_bytes(), store.stamps()) == (b"not a log\n", {})


def test_a_newer_database_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    before = (tmp_path / "store.sqlite").read_bytes()
    with pytest.raises(Unavailable, match="upgrade"), closing(BACKENDS["sqlite"](tmp_path)) as backend:
        backend.prepare()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_the_end_is_read_only_as_far_as_that_is_cheap(store):
    assert list(store.read_end("s", 2, 100_000)) == [line(2), HEADER]
    for seq in range(3, 40):
        store.append("s", [line(seq, "x" * 9000)])
    found = list(store.read_end("s", 39, 100_000))
    assert 8 < len(found) < 16 and found == list(store.read_backward("s", 39))[: len(found)]
    store.archive("s")
    assert list(store.read_end("s", 39, 100_000)) == []
