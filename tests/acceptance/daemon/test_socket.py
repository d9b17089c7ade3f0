import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from sessiond.client.transport.connection import Disconnected
from sessiond.protocol.errors import Unavailable
from support.scratch import eventually
from support.talk import chat, contents, user


def request(method, identity=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": identity, "method": method, "params": params}).encode() + b"\n"


def test_bad_input_is_answered_and_the_connection_goes_on(daemon):
    bad = {
        b"nonsense\n": (-32700, "invalid", "not JSON"),
        b'"\xff"\n': (-32700, "invalid", "UTF-8"),
        b"[]\n": (-32600, "invalid", "batch"),
        b"7\n": (-32600, "invalid", "method"),
        request("session.lst"): (-32601, "invalid", "session.list"),
        request("session.get"): (-32602, "invalid", "session: is required"),
        request("session.list", limit="many"): (-32602, "invalid", "limit"),
        request("session.list", status="asleep"): (-32602, "invalid", "status"),
        request("session.list", cursor="x"): (-32602, "invalid", "cursor"),
        request("session.list", limt=1): (-32602, "invalid", "limt"),
        request("session.append", session="k", messages=[]): (-32602, "invalid", "messages"),
        request("session.append", session="k", messages=[user(cost=float("nan"))]): (-32602, "invalid", "cost"),
        request("session.get", session="absent"): (-32001, "not_found", "absent"),
        b"[" * 5000 + b"]" * 5000 + b"\n": (-32003, "too_large", "deep"),
        b"x" * (65 << 20) + b"\n": (-32003, "too_large", "64 MiB"),
    }
    *refusals, last = daemon.exchange(b"".join(bad) + request("session.list", "end").strip())
    for reply, (code, kind, cause) in zip(refusals, bad.values(), strict=True):
        assert (reply["error"]["code"], reply["error"]["data"]["kind"]) == (code, kind)
        assert cause in reply["error"]["message"]
    assert last == {"jsonrpc": "2.0", "id": "end", "result": {"sessions": [], "cursor": None}}


def test_batches_and_notifications(daemon):
    silent = {"jsonrpc": "2.0", "method": "session.append", "params": {"session": "k", "messages": [user()]}}
    asked = {"jsonrpc": "2.0", "id": 2, "method": "session.get", "params": {"session": "k"}}
    ((reply,),) = daemon.exchange(f"{json.dumps(silent)}\n{json.dumps([silent, asked])}\n".encode())
    assert reply["result"]["messageCount"] == 2


def test_a_batch_cannot_ask_for_any_amount_of_memory(daemon):
    daemon.call("session.append", session="k", messages=[user("x" * 9_000_000)], settings={"compact_mode": "never"})
    (replies,) = daemon.exchange(b"[%s]" % b",".join([request("session.read", session="k").strip()] * 6))
    assert ["result" in reply for reply in replies] == [True] * 4 + [False] * 2


def test_a_13_megabyte_message_between_two_small_ones(daemon):
    sent = ["before", "é" * 6_500_000, "after"]
    for text in sent:
        daemon.call("session.append", session="k", messages=[user(text)])
    daemon.call("session.archive", session="k")
    assert contents(daemon.call("session.read", session="k", last=3)["messages"]) == sent


def test_two_writers_make_one_sequence(daemon):
    def write(name):
        with closing(daemon.connect()) as connection:
            for n in range(500):
                connection.call("session.append", session="k", messages=[user(str(n), name=name)])

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "ab"))
    lines = daemon.call("session.log", session="k")["lines"]
    assert [line["seq"] for line in lines] == list(range(1, 1003))
    for name in "ab":
        assert [line["content"] for line in lines if line.get("name") == name] == [str(n) for n in range(500)]


def test_stuck_clients_hold_nobody_up_nor_the_stop(daemon):
    daemon.call("session.append", session="k", messages=[user("x" * 1_000_000)])
    with daemon.raw() as half_spoken, daemon.raw() as deaf, daemon.raw() as deaf_subscriber:
        half_spoken.sendall(b'{"id": 1, "meth')
        deaf.sendall(request("session.read", session="k") * 200)
        deaf_subscriber.sendall(request("events.subscribe"))
        deaf_subscriber.recv(1)
        for _ in range(20):
            daemon.call(
                "session.append", session="other", messages=[user("y" * 1_000_000)], settings={"compact_mode": "never"}
            )
        assert "subscriber" in daemon.said()
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0
    assert "Traceback" not in daemon.said()


def test_a_subscriber_sees_lines_as_they_come_though_it_has_stopped_sending(daemon):
    daemon.call("session.append", session="k", messages=chat(1))
    with daemon.raw() as listener, listener.makefile("rb") as heard:
        listener.sendall(request("events.subscribe", session="k"))
        listener.shutdown(socket.SHUT_WR)
        session = json.loads(heard.readline())["result"]["session"]
        daemon.call("session.append", session="elsewhere", messages=[user()])
        daemon.call("session.append", session="k", messages=[user("live")])
        daemon.call("session.archive", session="k")
        message, state = (json.loads(heard.readline())["params"] for _ in range(2))
    assert (message["session"], message["line"]["content"], state["line"]["to"]) == (session, "live", "archived")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_even_if_the_modes_let_them_in(daemon):
    for path in (daemon.home, daemon.store, daemon.socket):
        path.chmod(0o777)
    os.seteuid(65534)
    try:
        connection = daemon.raw()
    finally:
        os.seteuid(0)
    with connection, suppress(ConnectionError):
        connection.sendall(request("session.list"))
        assert connection.recv(100) == b""
    eventually(lambda: "uid 65534" in daemon.said())


def test_a_full_disk_refuses_the_append_and_nothing_else(scratch):
    scratch.start("prlimit", "--fsize=300000")
    scratch.call("session.append", session="k", messages=[user("small")])
    with pytest.raises(Unavailable, match="too large") as refused:
        scratch.call("session.append", session="k", messages=[user("fits"), user("x" * 400_000)])
    assert not isinstance(refused.value, Disconnected)
    scratch.call("session.append", session="k", messages=[user("again")])
    scratch.kill()
    scratch.start()
    assert contents(scratch.call("session.read", session="k")["messages"]) == ["small", "again"]
