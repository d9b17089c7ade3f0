"""Going through many lines takes few system calls. With one for each, no other thread would get a turn."""

import io
import re
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from sessiond.protocol.text import UTF_8
from sessiond.storage.imports import decoding
from sessiond.storage.imports.report import Report
from sessiond.storage.imports.source import Source
from sessiond.storage.imports.spool import Spool
from sessiond.storage.log.files.backend import FileBackend
from sessiond.storage.log.store import session_log

COUNTS = Path("/proc/thread-self/io")
WHEN = "2026-04-06T08:00:00Z"
HEADER = {"seq": 1, "type": "session", "format": 1, "id": "s", "timestamp": WHEN}
LINES = [{"seq": seq, "role": "user", "content": "x" * 900, "timestamp": WHEN} for seq in range(2, 10_002)]
LOG = session_log("s")


def reads_and_writes():
    return sum(map(int, re.findall(r"sysc[rw]: (\d+)", COUNTS.read_text())))


@pytest.fixture
def backend(tmp_path):
    made = FileBackend(tmp_path)
    made.prepare()
    made.create(LOG, [HEADER, *LINES])
    return made


def create(backend, tmp_path):
    backend.create(session_log("other"), [HEADER, *LINES])


def read(backend, tmp_path):
    assert list(backend.reader(LOG).forward(1, LINES[-1]["seq"])) == LINES


def replay(backend, tmp_path):
    assert list(backend.replay(LOG))[1:] == LINES


def import_file(backend, tmp_path):
    source = Source(tmp_path / "sessions/s.jsonl", Report(), tmp_path, encoding=UTF_8)
    assert [record.value for record in source.records()][1:] == LINES


def spool(backend, tmp_path):
    with closing(Spool(tmp_path)) as spooled:
        for line in LINES:
            spooled.add(line)
        assert list(spooled) == LINES


@pytest.mark.skipif(not COUNTS.exists(), reason="needs Linux's counts of system calls")
@pytest.mark.parametrize("work", [create, read, replay, import_file, spool])
def test_a_call_moves_many_lines(backend, tmp_path, work):
    before = reads_and_writes()
    work(backend, tmp_path)
    assert reads_and_writes() - before < len(LINES) / 50


def test_an_import_seldom_asks_for_its_position(tmp_path, monkeypatch):
    class Counting(io.BytesIO):
        asked = 0

        def tell(self):
            self.asked += 1
            return super().tell()

    file = Counting(b'{"role": "user", "content": "Hello."}\n' * 10_000)
    monkeypatch.setattr(decoding, "open_unpacked", lambda *_: nullcontext(file))
    source = Source(tmp_path / "chat.jsonl", Report(), tmp_path)
    assert len(list(source.records())) == 10_000
    assert file.asked < 1000
