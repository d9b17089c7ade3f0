"""What the files backend does about damage."""

import errno
import os
import shutil
import subprocess
from itertools import pairwise

import pytest

from sessiond.protocol.errors import Unavailable
from sessiond.protocol.limits import MIB
from sessiond.storage.log import durable
from sessiond.storage.log.files.backend import FileBackend
from sessiond.storage.log.store import Damaged, session_log
from support.backends import append

WHEN = "2026-04-06T08:00:00Z"
HEADER = {"seq": 1, "type": "session", "format": 1, "id": "s", "timestamp": WHEN}
LOG = session_log("s")


def line(seq, content="é"):
    return {"seq": seq, "role": "user", "content": content, "timestamp": WHEN}


@pytest.fixture
def backend(tmp_path):
    made = FileBackend(tmp_path)
    made.prepare()
    made.create(LOG, [HEADER])
    for seq in (2, 3, 4):
        append(made, LOG, [line(seq)])
    return made


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sessions/s.jsonl"


def repaired(backend):
    """Each line as its seq, or "gap"."""
    with pytest.raises(Damaged):
        list(backend.replay(LOG))
    backend.repair(LOG)
    return ["gap" if one.get("type") == "gap" else one["seq"] for one in backend.replay(LOG)]


def quarantined(path):
    kept = b"".join(file.read_bytes() for file in (path.parent / "damaged").iterdir())
    shutil.rmtree(path.parent / "damaged")
    return kept


@pytest.mark.skipif(not shutil.which("zstd"), reason="needs zstd")
def test_an_archive_is_plain_zstd(backend, path):
    before = path.read_bytes()
    backend.compress(LOG)
    append(backend, LOG, [line(5)])
    packed = path.parent / "archive/s.jsonl.zst"
    assert not path.exists()
    unpacked = subprocess.run(["zstd", "-dc", packed], capture_output=True, check=True).stdout
    assert unpacked.startswith(before)
    assert unpacked.count(b"\n") == 5


def test_the_last_record_cut_at_each_byte(backend, path):
    whole = path.read_bytes()
    start = whole.rindex(b'{"seq"')
    for end in range(start + 1, len(whole) - 1):
        path.write_bytes(whole[:end])
        assert repaired(backend) == [1, 2, 3, "gap"]
        assert quarantined(path) == whole[start:end]
    path.write_bytes(whole[:-1])
    assert repaired(backend) == [1, 2, 3, 4]


def test_a_batch_cut_anywhere_is_set_aside_whole(backend, path):
    before = path.read_bytes()
    append(backend, LOG, [line(5), line(6), line(7)])
    whole = path.read_bytes()
    for end in range(len(before) + 1, len(whole) - 1, 7):
        path.write_bytes(whole[:end])
        assert [seq for seq in repaired(backend) if seq != "gap"] == [1, 2, 3, 4]
        assert quarantined(path).strip() == whole[len(before) : end].strip()


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (lambda a, b, c, d: a + b + c + d + b"\0" * 99, [1, 2, 3, 4, "gap"]),
        (lambda a, b, c, d: a + b + b"\0" * 99 + c + d, [1, 2, 3, 4]),
        (lambda a, b, c, d: a + b[:-1] + b"\0" * len(c) + b"\0" + d, [1, 2, "gap", 4]),
        (lambda a, b, c, d: a + b[:30] + c + d, [1, "gap", 3, 4]),
        (lambda a, b, c, d: a + b[:-1] + c + d, [1, 2, 3, 4]),
        (lambda a, b, c, d: a + b.replace(b":2,", b":92,") + c + d, [1, "gap", 3, 4]),
        (lambda a, b, c, d: a + c + d + b + c + d, [1, 2, 3, 4]),
        (lambda a, b, c, d: a + b + b + c + d, [1, 2, 3, 4]),
        (lambda a, b, c, d: a + b.replace(b'"user"', b"7") + c + d, [1, "gap", 3, 4]),
        (lambda a, b, c, d: b"\xff" * 9 + b"\n" + b + c + d, [1, 2, 3, 4]),
    ],
)
def test_every_intact_record_survives(backend, path, damage, left):
    path.write_bytes(damage(*path.read_bytes().splitlines(keepends=True)))
    assert repaired(backend) == left
    append(backend, LOG, [line(len(left) + 1)])
    assert len(list(backend.replay(LOG))) == len(left) + 1


def test_a_garbled_type_does_not_take_the_seq_of_a_sound_line(backend, path):
    header, *rest = path.read_bytes().splitlines(keepends=True)
    garbled = b'{"seq": 2, "type": "recos?", "timestamp": "2026-04-06T08:00:00Z"}\n'
    path.write_bytes(b"".join([header, garbled, *rest]))
    assert repaired(backend) == [1, 2, 3, 4]
    assert (path.read_bytes(), quarantined(path)) == (b"".join([header, *rest]), garbled)


def test_a_torn_frame_of_an_archive_costs_only_its_own_lines(backend, path):
    backend.compress(LOG)
    packed = path.parent / "archive/s.jsonl.zst"
    size = packed.stat().st_size
    append(backend, LOG, [line(5)])
    whole = packed.read_bytes()
    for end in range(size + 1, len(whole) - 4, 5):
        packed.write_bytes(whole[:end])
        assert repaired(backend)[:4] == [1, 2, 3, 4]
        assert quarantined(path) == whole[:end]


@pytest.mark.parametrize("newer", ["plain", "archive"])
def test_of_two_files_the_higher_seq_wins(backend, path, newer):
    old = path.read_bytes()
    backend.compress(LOG)
    if newer == "archive":
        append(backend, LOG, [line(5)])
    path.write_bytes(old)
    if newer == "plain":
        append(backend, LOG, [line(5)])
    assert len(list(backend.replay(LOG))) == 5
    assert len(list(path.parent.rglob("s.*"))) == 1


def test_a_loser_with_lines_of_its_own_is_quarantined(backend, path):
    old = path.read_bytes()
    backend.compress(LOG)
    append(backend, LOG, [line(5), line(6)])
    path.write_bytes(old)
    append(backend, LOG, [line(5, "only here")])
    assert len(list(backend.replay(LOG))) == 6
    assert b"only here" in quarantined(path)


@pytest.mark.parametrize("fault", ["write", "sync"])
def test_a_refused_append_never_turns_up(backend, path, monkeypatch, fault):
    before, real_write = path.read_bytes(), os.write

    def fail(descriptor, *data):
        if data:
            real_write(descriptor, data[0][:20])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(*((os, "write") if fault == "write" else (durable, "sync")), fail)
        with pytest.raises(OSError, match="No space"):
            append(backend, LOG, [line(5, "refused")])
    assert path.read_bytes() == before
    assert len(list(backend.replay(LOG))) == 4
    append(backend, LOG, [line(5, "accepted")])
    assert list(backend.replay(LOG))[-1]["content"] == "accepted"


@pytest.mark.parametrize("is_new", [False, True])
def test_a_large_write_is_synced_in_steps(backend, monkeypatch, is_new):
    large = line(2 if is_new else 5, "x" * 30 * MIB)
    log = session_log("new") if is_new else LOG
    sizes = [0]
    monkeypatch.setattr(durable, "sync", lambda descriptor: sizes.append(os.fstat(descriptor).st_size))
    if is_new:
        backend.create(log, [HEADER, large])
    else:
        append(backend, log, [large])
    assert max(later - earlier for earlier, later in pairwise(sizes)) < 9 * MIB
    assert sizes[-1] == backend.size(log)
    assert list(backend.replay(log))[-1] == large


@pytest.mark.parametrize(
    "text", [b'{"role": "user", "content": "no seq"}\n', b'{"seq":1,"type":"session","format":2}\n']
)
def test_a_foreign_or_newer_log_is_left_untouched(backend, path, text):
    path.write_bytes(text)
    with pytest.raises(Unavailable):
        backend.repair(LOG)
    assert path.read_bytes() == text


def test_lines_of_a_frame_that_fails_its_checksum_are_kept_and_marked(backend, path):
    backend.compress(LOG)
    packed = path.parent / "archive/s.jsonl.zst"
    data = bytearray(packed.read_bytes())
    data[-1] ^= 1
    packed.write_bytes(data)
    append(backend, LOG, [line(5)])
    assert repaired(backend) == [1, 2, 3, 4, 5]
    assert ["_sd" in one for one in backend.replay(LOG)] == [True] * 4 + [False]
