"""What every local backend does alike, as `LogAdmin` and under `LocalLogStore`."""

import random
import sqlite3
from contextlib import closing

import pytest

from sessiond.protocol.errors import Conflict, NotFound, Unavailable
from sessiond.storage.log import frames
from sessiond.storage.log.backends import LOCAL_BACKENDS
from sessiond.storage.log.store import Damaged, Foreign, Head, session_log, trashed_log
from support.backends import append
from support.damage import files_with, rewrite

WHEN = "2026-04-06T08:00:00Z"
HEADER = {"seq": 1, "type": "session", "format": 1, "id": "s", "timestamp": WHEN}
LOG = session_log("s")
OTHER = session_log("other")


def line(seq, content="é\u2028"):
    return {"seq": seq, "role": "user", "content": content, "timestamp": WHEN}


@pytest.fixture(params=list(LOCAL_BACKENDS))
def backend(request, tmp_path):
    with closing(LOCAL_BACKENDS[request.param](tmp_path)) as made:
        assert (made.names("sessions"), made.is_present(), list(tmp_path.iterdir())) == ([], False, [])
        made.prepare()
        made.create(LOG, [HEADER, line(2)])
        yield made


@pytest.mark.parametrize("compressed", [False, True])
def test_any_range_reads_back_in_both_directions(backend, compressed, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 50_000)
    chance = random.Random(1)
    lines = [HEADER, line(2)]
    lines += [line(seq, "x" * chance.choice([0, 50, 3000, 200_000 * (seq % 9 == 0)])) for seq in range(3, 300)]
    append(backend, LOG, lines[2:200])
    size = backend.size(LOG)
    if compressed:
        backend.compress(LOG)
        backend.compress(LOG)
        assert backend.is_compressed(LOG) and backend.size(LOG) < size / 10
    for one in lines[200:]:
        append(backend, LOG, [one])
    for _ in range(40):
        after, through = sorted(chance.sample(range(300), 2))
        assert list(backend.reader(LOG).forward(after, through)) == lines[after:through]
        assert list(backend.reader(LOG).backward(through)) == lines[:through][::-1]
    backend.decompress(LOG)
    backend.decompress(LOG)
    assert list(backend.replay(LOG)) == lines


def test_a_reader_goes_on_while_its_log_is_compressed_and_decompressed(backend):
    lines = [HEADER, line(2), *(line(seq, "x" * 9000) for seq in range(3, 400))]
    for one in lines[2:]:
        append(backend, LOG, [one])
    forward, backward = backend.reader(LOG).forward(0, 399), backend.reader(LOG).backward(399)
    first, last = next(forward), next(backward)
    backend.compress(LOG)
    assert [first, *forward] == lines
    backend.decompress(LOG)
    assert [last, *backward] == lines[::-1]


def test_an_empty_version_is_never_current(backend):
    backend.compress(LOG)
    assert not backend.is_current(Head(LOG, 2, ""))
    assert not backend.is_current(Head(OTHER, 0, ""))


def test_versions_change_with_a_log_and_areas_are_apart(backend):
    before = backend.version(LOG)
    append(backend, LOG, [line(3)])
    assert backend.version(LOG) not in (before, None)
    assert (backend.version(OTHER), backend.version(session_log("../s")), backend.names("trash")) == (None, None, [])
    with pytest.raises(Conflict):
        backend.create(LOG, [HEADER])
    backend.move(LOG, "trash")
    assert (backend.names("sessions"), len(list(backend.replay(trashed_log("s"))))) == ([], 3)
    with pytest.raises(NotFound):
        list(backend.reader(LOG).forward(0, 3))
    backend.create(LOG, [HEADER])
    with pytest.raises(Conflict):
        backend.move(LOG, "trash")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_replacement_that_fails_changes_nothing_and_one_that_ends_replaces_all(backend, compressed):
    def raw_lines(fails):
        yield next(backend.dump(LOG))
        for seq in range(2, 40):
            yield b'{"seq":%d,"role":"user","content":"%s","timestamp":"%s"}\n' % (seq, b"y" * 99_000, WHEN.encode())
        assert not fails

    for log in (LOG, OTHER):
        with pytest.raises(AssertionError):
            backend.replace(log, raw_lines(True), compressed)
    assert (backend.names("sessions"), list(backend.replay(LOG))) == (["s"], [HEADER, line(2)])
    backend.replace(LOG, raw_lines(False), compressed)
    assert (list(backend.dump(LOG)), backend.is_compressed(LOG)) == (list(raw_lines(False)), compressed)


def test_damage_is_quarantined_and_a_removal_leaves_no_byte(backend, tmp_path):
    backend.create(OTHER, [HEADER])
    for seq in range(3, 200):
        append(backend, LOG, [line(seq, "quagga " * 30)])
        append(backend, OTHER, [line(seq - 1, "kept " * 30)])
    rewrite(tmp_path, backend.kind, "s", lambda data: data.replace(b'{"seq":7,', b"{{"))
    with pytest.raises(Damaged):
        list(backend.replay(LOG))
    assert "set aside" in backend.repair(LOG)
    assert [one["seq"] for one in backend.replay(LOG) if one.get("type") == "gap"] == [7]
    assert files_with(tmp_path / "sessions/damaged", "quagga")
    backend.remove(LOG)
    backend.remove(LOG)
    backend.scrub()
    assert (files_with(tmp_path, "quagga"), len(list(backend.replay(OTHER))), backend.check()) == ([], 198, [])


def test_what_is_no_log_is_quarantined_only_on_request(backend, tmp_path):
    rewrite(tmp_path, backend.kind, "s", lambda _: b"not a log\n")
    with pytest.raises(Foreign):
        backend.repair(LOG)
    assert (backend.quarantine(LOG).read_bytes(), backend.names("sessions")) == (b"not a log\n", [])


def test_a_newer_database_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    before = (tmp_path / "store.sqlite").read_bytes()
    with pytest.raises(Unavailable, match="upgrade"), closing(LOCAL_BACKENDS["sqlite"](tmp_path)) as backend:
        backend.prepare()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_the_end_is_read_only_as_far_as_that_is_cheap(backend):
    assert list(backend.reader(LOG).tail(2, 100_000)) == [line(2), HEADER]
    for seq in range(3, 40):
        append(backend, LOG, [line(seq, "x" * 9000)])
    found = list(backend.reader(LOG).tail(39, 100_000))
    assert 8 < len(found) < 16 and found == list(backend.reader(LOG).backward(39))[: len(found)]
    backend.compress(LOG)
    assert list(backend.reader(LOG).tail(39, 100_000)) == []
