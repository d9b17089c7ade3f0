import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from sessiond.daemon.runtime import process_pool
from sessiond.daemon.runtime.process_pool import ProcessPool, WorkerDied
from sessiond.protocol.errors import DaemonStopping
from sessiond.protocol.locations import locate
from sessiond.storage.claim import Claim, StoreLost
from support import workers
from support.workers import wait_until_ended, workers_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks at processes in /proc")


@pytest.fixture
def pool():
    made = ProcessPool(workers.call, size=2)
    yield made
    asyncio.run(made.close())


def wait_for(path):
    while not path.exists():
        time.sleep(0.01)


def test_a_process_starts_for_work_serves_again_and_ends_when_there_is_none(pool, monkeypatch):
    monkeypatch.setattr(process_pool, "IDLE_SECONDS", 0.5)
    before = workers_of(os.getpid())
    pid = asyncio.run(pool.run(os.getpid))
    assert pid not in [os.getpid(), *before]
    assert pool.submit(os.getpid).result() == pid
    wait_until_ended([pid])
    assert pool.submit(os.getpid).result() not in (pid, os.getpid())


def test_calls_share_as_many_processes_as_the_pool_may_have(pool, home):
    os.mkfifo(home / "pipe")
    # Each of these waits for the other.
    reading = pool.submit(Path.read_text, home / "pipe")
    pool.submit(Path.write_text, home / "pipe", "met")
    pids = [pool.submit(os.getpid) for _ in range(50)]
    assert reading.result() == "met"
    assert len({pid.result() for pid in pids}) <= 2


def test_errors_and_messages_come_back(pool, caplog):
    with pytest.raises(KeyError) as raised:
        pool.submit(workers.complain, "100% wrong").result()
    assert "in complain" in raised.value.__notes__[0]
    assert caplog.record_tuples == [("sessiond.example", 30, "100% wrong")]
    with pytest.raises(RuntimeError, match="cannot pickle"):
        pool.submit(threading.Lock).result()
    assert pool.submit(len, "x" * 1_000_000).result() == 1_000_000


def test_a_call_is_made_again_when_its_process_dies(pool, home, caplog):
    assert pool.submit(workers.die_until, home / "tally", 2).result() == "done"
    assert caplog.messages == ["a worker process ended with signal 9; its work is done again"] * 2


def test_a_call_that_always_kills_is_given_up_and_the_next_is_served(pool, home):
    with pytest.raises(WorkerDied):
        pool.submit(workers.die_until, home / "tally", 100).result()
    assert (home / "tally").read_text() == "xxx"
    assert pool.submit(os.getpid).result() != os.getpid()


def test_the_signals_of_a_stop_make_no_noise(pool, caplog, capfd):
    pid = pool.submit(os.getpid).result()
    assert os.getpgid(pid) != os.getpgrp()
    os.kill(pid, signal.SIGTERM)
    wait_until_ended([pid])
    assert pool.submit(os.getpid).result() not in (pid, os.getpid())
    assert (caplog.messages, capfd.readouterr().err) == ([], "")


def test_closing_ends_the_work_under_way(pool, home):
    calls = [pool.submit(workers.stay_in_c, home / "busy") for _ in range(3)]
    wait_for(home / "busy")
    asyncio.run(pool.close())
    assert [type(call.exception()) for call in calls] == [DaemonStopping] * 3
    assert workers_of(os.getpid()) == []


@pytest.mark.parametrize("program", ["/no/such/python", "/bin/false"])
def test_the_work_is_done_if_no_process_can_be_started(pool, program, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", program)
    assert [pool.submit(os.getpid).result() for _ in range(2)] == [os.getpid()] * 2
    (warning,) = caplog.messages
    assert "does their work itself" in warning


def test_no_process_is_used_once_the_code_is_replaced(home, monkeypatch, caplog):
    module = home / "module.py"
    module.write_text("old")
    monkeypatch.setitem(sys.modules, "sessiond.example", type(sys)("example"))
    sys.modules["sessiond.example"].__file__ = str(module)
    pool = ProcessPool(os.getpid)
    module.write_text("newer")
    assert pool.submit().result() == os.getpid()
    assert "have been replaced" in caplog.text
    asyncio.run(pool.close())


def test_a_result_is_refused_once_the_store_is_swapped(pool, home):
    with Claim(locate({"HOME": str(home), "SESSIOND_HOME": str(home / "store")})), pytest.raises(StoreLost):
        pool.submit(os.rename, home / "store", home / "moved").result()


def test_a_process_holds_neither_lock_nor_socket(pool, home):
    with Claim(locate({"HOME": str(home), "SESSIOND_HOME": str(home / "store")})), socket.socket() as listener:
        listener.set_inheritable(True)
        names = pool.submit(workers.open_files).result()
    assert [name for name in names if name == "socket" or name.startswith(str(home))] == []


def test_a_process_that_is_busy_in_c_does_not_outlive_a_killed_daemon(home):
    program = f"""
from sessiond.daemon.runtime.process_pool import ProcessPool
from support.workers import stay_in_c
ProcessPool(stay_in_c).submit({str(home / "busy")!r}).result()
"""
    tests = Path(workers.__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", program], cwd=tests) as daemon:
        wait_for(home / "busy")
        (worker,) = workers_of(daemon.pid)
        daemon.kill()
    try:
        wait_until_ended([worker])
    finally:
        if workers.is_worker(worker):
            os.kill(worker, signal.SIGKILL)


def test_the_processes_of_a_nice_pool_give_way():
    nice_pool = ProcessPool(workers.call, niceness=1)
    try:
        assert nice_pool.submit(os.nice, 0).result() == min(os.nice(0) + 1, 19)
    finally:
        asyncio.run(nice_pool.close())
