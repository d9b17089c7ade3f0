"""Calls to a daemon that is hung, slow or stuck on its disk. Most use a stand-in, which is quick to start."""

import asyncio
import json
import math
import signal
import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from sessiond.client import AsyncClient, Client, Invalid, TimedOut
from sessiond.client.adapters.shared_client import client_for
from sessiond.client.transport import launch, monitor, service, timeouts, upgrade_lock
from sessiond.client.transport.health import running_status
from sessiond.protocol.errors import Unavailable
from sessiond.protocol.locations import locate
from support.scratch import eventually

pytestmark = pytest.mark.both_transports


@pytest.fixture(autouse=True)
def store(home, monkeypatch):
    monkeypatch.setenv("SESSIOND_HOME", str(home / "store"))
    monkeypatch.setenv("SESSIOND_AUTOSTART", "false")


@pytest.fixture
def listener(home):
    """A socket that accepts nothing, as a hung daemon's does."""
    (home / "store").mkdir()
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(str(locate().socket))
        listening.listen(200)
        yield listening
        listening.shutdown(socket.SHUT_RDWR)


def serve(listener, pong):
    """Answer `session.compact` after a second, and pings with `pong`. With None, refuse them as old daemons do."""

    def answer(connection):
        with suppress(OSError), connection:
            for line in connection.makefile("rb"):
                method = json.loads(line)["method"]
                reply = {"result": {"version": "99"}}
                if method == "session.compact":
                    time.sleep(1)
                elif method == "daemon.ping":
                    refusal = {"error": {"code": -32601, "message": "no such method", "data": {"kind": "invalid"}}}
                    reply = {"result": {"pid": 1, "rebuild": None, "disk_wait": 0} | pong} if pong else refusal
                connection.sendall(json.dumps(reply).encode() + b"\n")

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def call_blocking(method, timeout=None, **params):
    return Client(timeout=timeout).call(method, **params)


def call_async(method, timeout=None, **params):
    return asyncio.run(AsyncClient(timeout=timeout).call(method, **params))


either_client = pytest.mark.parametrize("call", [call_blocking, call_async])


@contextmanager
def suspended(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


@contextmanager
def alarm(error):
    def ring(*_):
        raise error

    # SIGALRM is that of the test's own timeout.
    before = signal.signal(signal.SIGUSR1, ring)
    threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1)).start()
    with pytest.raises(type(error)) as raised:
        yield
    signal.signal(signal.SIGUSR1, before)
    assert raised.value is error


def test_a_hung_daemon_is_named_and_leaves_clients_and_subscriptions_usable(served):
    client, patient = Client(timeout=0.3), Client()
    for key in "ab":
        patient.session(key).append(key)
    messages = patient.session("a").subscribe()
    eventually(client.daemon_ping)
    with suspended(served):
        with pytest.raises(TimedOut, match=f"(pid {served.process.pid},|at http.*) seems hung.*may or may not be"):
            client.session("c").append("Late")
        for error in (TimeoutError("mine"), KeyboardInterrupt(), ConnectionResetError("mine")):
            with alarm(error):
                patient.session_get("a")
        with alarm(TimeoutError()):
            next(messages)
    assert patient.session_get("b")["key"] == "b"
    patient.session("a").append("After")
    assert next(messages)["content"] == "After"


def test_an_idle_subscription_outlasts_its_timeout_but_not_a_hang(served):
    async def main():
        writer = Client().session("k")
        writer.append("Before")
        with Client(timeout=0.6).session("k").subscribe() as blocking:
            awaited = await AsyncClient(timeout=0.6).session("k").subscribe()

            def both():
                return asyncio.gather(asyncio.to_thread(next, blocking), anext(awaited), return_exceptions=True)

            threading.Timer(0.9, writer.append, ["One"]).start()
            assert [line["content"] for line in await both()] == ["One", "One"]
            with suspended(served):
                assert [type(error) for error in await both()] == [TimedOut, TimedOut]
            writer.append("Two")
            assert [line["content"] for line in await both()] == ["Two", "Two"]

    asyncio.run(main())


@either_client
def test_a_request_that_could_not_be_sent_is_known_not_to_be_stored(listener, call):
    with pytest.raises(TimedOut, match="nothing was stored"):
        call("session.append", 0.1, session="k", messages=["x" * 2_000_000])
    listener.listen(0)
    with pytest.raises(TimedOut, match="nothing was stored") as full_backlog:
        call("session.append", 0.1, session="k", messages=[])
    assert not full_backlog.value.was_sent


def test_by_default_all_that_queue_for_a_hung_daemon_give_up_together(listener, monkeypatch):
    monkeypatch.setattr(timeouts, "HANG_SECONDS", 0.3)

    async def main():
        client = AsyncClient()
        return await asyncio.gather(*(client.session_list() for _ in range(500)), return_exceptions=True)

    errors = asyncio.run(main())
    assert all(error.is_hung for error in errors)
    assert sum(error.was_sent for error in errors) < 100


def test_by_default_long_work_is_not_cut_off_even_if_the_daemon_has_no_ping(listener, monkeypatch):
    monkeypatch.setattr(timeouts, "HANG_SECONDS", 0.5)
    serve(listener, pong=None)

    async def main():
        return await asyncio.gather(
            *(asyncio.to_thread(call, "session.compact") for call in (call_blocking, call_async))
        )

    assert all(asyncio.run(main()))


def test_a_timeout_limits_the_whole_call_and_takes_no_rebuild_for_a_hang(listener):
    serve(listener, {"rebuild": {"done": 1200, "total": 5000}})
    with pytest.raises(TimedOut, match="rebuilding its catalog: 1,200 of 5,000 logs") as raised:
        call_blocking("session.compact", 0.5)
    assert not raised.value.is_hung


def test_a_replacement_that_never_ends_is_a_hang(listener, monkeypatch):
    monkeypatch.setattr(timeouts, "HANG_SECONDS", 0.2)
    monkeypatch.setattr(monitor, "_SILENT_SECONDS", 0)
    monkeypatch.setattr(monitor, "RESTART_TIMEOUT_SECONDS", 0.1)
    with upgrade_lock.held(locate()), pytest.raises(TimedOut, match="did not answer"):
        call_blocking("session.list")


def test_a_daemon_whose_disk_is_stuck_is_hung(listener):
    serve(listener, {"disk_wait": 45})
    with pytest.raises(TimedOut, match=r"disk of .* has not answered for 45 s"):
        running_status(timeouts.Timeout(locate(), 10))
    with pytest.raises(TimedOut, match="disk of"):
        call_blocking("session.compact", 0.6)


@either_client
def test_a_timeout_covers_the_start_of_a_daemon(call, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(launch, "start_daemon", lambda *_: released.wait())
    with pytest.raises(TimedOut):
        call("session.list", 0.1)
    released.set()


def test_a_managers_program_is_held_to_the_timeout_and_lets_an_alarm_through(monkeypatch):
    with alarm(TimeoutError()):
        service.run_program("sleep", "60")
    monkeypatch.setenv("SESSIOND_TIMEOUT", "0.05")
    with pytest.raises(Unavailable, match="did not answer"):
        service.run_program("sleep", "60")


def test_adapters_take_a_timeout(listener):
    with pytest.raises(TimedOut):
        asyncio.run(client_for(None, 0.05).session_list())


def test_what_a_timeout_can_be(monkeypatch):
    assert [timeouts.parse_timeout(text) for text in ("1.5", "2m", "never")] == [1.5, 120, math.inf]
    for bad in (0, -1, math.nan, "5", True):
        with pytest.raises(Invalid, match="timeout: expected"):
            Client(timeout=bad)
    for bad in ("0", "nan", "soon"):
        monkeypatch.setenv("SESSIOND_TIMEOUT", bad)
        with pytest.raises(Invalid, match="SESSIOND_TIMEOUT: expected"):
            Client()
