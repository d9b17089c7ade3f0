"""The commands, when the daemon is hung."""

import asyncio
import fcntl
import json
import signal
import subprocess
import sys

import anyio.to_thread
import httpx
import pytest

from sessiond.client import TimedOut
from sessiond.client.transport import offline, systemd
from sessiond.client.transport.health import running_status
from sessiond.client.transport.shutdown import Stopped, stop_daemon
from sessiond.client.transport.timeouts import Timeout
from sessiond.client.web import app
from sessiond.protocol.locations import locate
from support.dashboard import Dashboard

_LOCK_HOLDER = """
import fcntl, os, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
lock = open(os.environ["SESSIOND_HOME"] + "/sessiond.lock", "a")
fcntl.flock(lock, fcntl.LOCK_EX)
print(os.getpid(), file=lock, flush=True)
print(flush=True)
signal.pause()
"""


def hold_lock(scratch, program, *arguments):
    """Start a program of that name, which takes the store's lock and never stops."""
    scratch.store.mkdir(exist_ok=True)
    (scratch.home / program).write_text(_LOCK_HOLDER)
    process = scratch.spawn(sys.executable, program, *arguments, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_status_doctor_and_health_name_a_hung_daemon_and_stop_ends_it(daemon):
    daemon.env["SESSIOND_TIMEOUT"] = "0.3"
    web = Dashboard(daemon, "--no-browser")
    daemon.process.send_signal(signal.SIGSTOP)
    hung = f"pid {daemon.process.pid}, seems hung"
    health = web.http.get("/api/health")
    web.close()
    assert health.status_code == 503 and hung in health.json()["error"]["message"]
    for arguments in (["status"], ["--timeout", "0.2", "list"]):
        done = daemon.run(*arguments)
        assert done.returncode == 1 and hung in done.stderr
    assert "within 0.2 s" in done.stderr
    (finding,) = json.loads(daemon.run("doctor", "--json", "--timeout=0.5").stdout)["findings"]
    assert hung in finding["problem"]
    assert daemon.json("stop", "--json")["hung"]
    assert daemon.process.wait() in (0, -signal.SIGKILL)


def test_health_needs_none_of_the_threads_that_other_requests_hold():
    async def main():
        threads = anyio.to_thread.current_default_thread_limiter()
        for _ in range(int(threads.total_tokens)):
            await threads.acquire_on_behalf_of(object())
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app.build(asyncio.Event()))) as http:
            return await http.get("http://localhost/api/health")

    assert asyncio.run(main()).status_code == 503


def test_a_daemon_that_hangs_in_its_stop_is_killed_after_its_manager_is_told(scratch, monkeypatch):
    told = []
    monkeypatch.setattr(systemd.SystemdService, "is_for_this_store", lambda _: True)
    monkeypatch.setattr(systemd, "succeeds", lambda *command: not told.append((command, process.poll())))
    process = hold_lock(scratch, "sessiond", "--profile=default", "--replace", "7")
    with pytest.raises(TimedOut, match=f"pid {process.pid}, has the store"):
        running_status(Timeout(locate(scratch.env), 0.1))
    assert stop_daemon(locate(scratch.env), 0.1) == Stopped(process.pid, systemd=True, killed=True)
    assert process.wait() == -signal.SIGKILL
    assert told[0] == (("systemctl", "--user", "stop", "--no-block", "sessiond.service"), None)


@pytest.mark.parametrize("command", [("sessiond", "migrate", "--to", "files"), ("backup.py",)])
def test_stop_signals_no_other_holder_of_the_lock(scratch, command):
    process = hold_lock(scratch, *command)
    assert stop_daemon(locate(scratch.env), 0.1) is None
    assert process.poll() is None


def test_stop_signals_no_daemon_of_another_store_that_has_a_stale_pid(scratch):
    process = hold_lock(scratch, "sessiond")
    other = locate({"SESSIOND_HOME": str(scratch.home)})
    with other.lock.open("w") as lock:
        print(process.pid, file=lock, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert stop_daemon(other, 0.1) is None
    assert process.poll() is None


def test_a_repair_does_not_wait_for_the_lock_for_ever(scratch, monkeypatch):
    hold_lock(scratch, "backup.py")
    monkeypatch.setenv("SESSIOND_HOME", str(scratch.store))
    monkeypatch.setenv("SESSIOND_TIMEOUT", "1")
    monkeypatch.setattr(offline, "_SLACK_SECONDS", 0)
    with pytest.raises(TimedOut, match="another process has"):
        offline.run(locate(), ["doctor", "--repair"], needs_lock=True, on_progress=print, warn=print)
