"""What is particular to a client over HTTP. The tests that are marked `both_transports` have the rest."""

import asyncio
import gc
import logging
import os
import socket
import threading
import traceback
from contextlib import closing

import pytest

from sessiond.client import AsyncClient, Client, Disconnected, Invalid, TimedOut, TooLarge, Unauthorized, Unavailable
from sessiond.client.transport.remote import security
from sessiond.protocol.errors import SessiondError
from sessiond.protocol.limits import REQUEST_BYTES
from sessiond.protocol.methods.registry import METHODS
from support.proxies import FaultyProxy, free_port
from support.scratch import eventually
from support.talk import contents


@pytest.fixture
def client(web):
    with Client(url=web.origin, token=web.token) as made:
        yield made


@pytest.fixture
def proxy(web):
    with closing(FaultyProxy(web)) as made:
        yield made


def refusal(client, method, params):
    with pytest.raises(SessiondError) as raised:
        client.call(method, **params)
    return type(raised.value), str(raised.value)


def relay_threads():
    return [thread for thread in threading.enumerate() if thread.name in ("sessiond relay", "sessiond stream")]


def test_refusals_are_those_of_the_socket(client, daemon):
    local = Client(daemon.store)
    local.session("k").append("Hi")
    for method, params in [
        ("session.get", {"session": "none"}),
        ("session.list", {"limt": 1}),
        ("session.append", {"session": "k", "messages": [{"role": "user", "content": "x"}], "expected_seq": 0}),
        ("context.build", {"session": "k", "budget": 1}),
    ]:
        assert refusal(client, method, params) == refusal(local, method, params)
    for name in ("session.lst", "../health", "a b\n"):
        with pytest.raises(Invalid, match="there is no"):
            client.call(name)
    for name in [name for name, method in METHODS.items() if method.local]:
        with pytest.raises(Invalid, match="on the machine of"):
            client.call(name)
    with pytest.raises(TooLarge):
        client.session("k").append("x" * REQUEST_BYTES)
    assert contents(client.session("k").read()) == ["Hi"]


def test_text_comes_through_a_subscription_unaltered(client):
    texts = ["a\u2028b\x85c\r\n\ndata: d\x00", "event: refused", "é" * 300_000]
    with client.session("k").subscribe() as messages, client.subscribe() as events:
        client.session("k").append(*texts)
        assert [next(messages)["content"] for _ in texts] == texts
        said = (event["line"]["content"] for event in events if "role" in event["line"])
        assert [next(said) for _ in texts] == texts


def test_a_write_is_stored_once_whatever_the_proxy_makes_of_its_reply(proxy, web, daemon):
    url = f"{proxy.url}/prefix/"
    session = Client(url=url, token=web.token).session("k")
    faults = [502, 503, 504, 429, "lost", "cut short"]
    proxy.faults = {"daemon.version": [502], "session.append": list(faults)}
    session.append("One")
    proxy.faults["session.append"] += faults
    asyncio.run(AsyncClient(url=url, token=web.token).session("k").append("Two"))
    assert (contents(session.read()), proxy.faults["session.append"]) == (["One", "Two"], [])

    proxy.faults["session.fork"] = [429, 502]
    with pytest.raises(Disconnected, match=r"may or may not.*502 Bad Gateway"):
        session.fork()
    assert len(daemon.call("session.list")["sessions"]) == 2


def test_what_is_not_sessionds_answer_is_explained_and_never_shows_the_token(proxy, web, caplog):
    caplog.set_level(logging.INFO)
    client = Client(url=proxy.url, token=web.token, patience=0)
    for status, error, words in [
        (200, Unavailable, "not as sessiond does"),
        (307, Unavailable, "follows no redirect"),
        (401, Unauthorized, "from a proxy"),
        (404, Unavailable, "check the address"),
        (413, TooLarge, "proxy's limit"),
        (503, Disconnected, "503 Service Unavailable"),
    ]:
        proxy.faults["session.list"] = [status]
        with pytest.raises(error, match=words) as raised:
            client.session_list()
        assert web.token not in "".join(traceback.format_exception(raised.value))
    assert not [path for path in proxy.paths if "moved" in path]
    assert web.token not in caplog.text + repr(vars(client._pool))


def test_a_wrong_token_or_address_is_told(web):
    with pytest.raises(Unauthorized, match="wrong token"):
        Client(url=web.origin, token="mistaken").session_list()
    with pytest.raises(Unauthorized, match="wrong token"):
        Client(url=web.origin, token="mistaken").subscribe()
    with pytest.raises(Unavailable, match="with no /api"):
        Client(url=f"{web.origin}/api", token=web.token).session_list()


def test_the_token_is_not_sent_in_the_clear_to_a_public_address(proxy, web, monkeypatch):
    check_peer = security.check_peer
    monkeypatch.setattr(security, "check_peer", lambda server, _peer: check_peer(server, "11.0.0.1"))
    with pytest.raises(Invalid, match="use https"):
        Client(url=proxy.url, token=web.token).session_list()
    assert proxy.paths == []


def test_with_no_server_it_starts_no_daemon(home, monkeypatch):
    monkeypatch.setenv("SESSIOND_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("SESSIOND_TOKEN", "secret")
    with pytest.raises(Unavailable, match=r"cannot connect to http://127\.0\.0\.1"):
        Client(patience=0.1).session("k").append("Hi")
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_timeout_holds_for_a_server_that_says_nothing(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        how = {"url": f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", "token": "secret", "timeout": 0.3}
        with pytest.raises(TimedOut, match="nothing was stored"):
            Client(**how).session("k").append("Hi")
        with pytest.raises(TimedOut, match="nothing was stored"):
            asyncio.run(AsyncClient(**how).session("k").append("Hi"))


def test_a_call_that_is_given_up_and_a_closed_subscription_leave_no_threads(web, daemon):
    before = set(relay_threads())
    client = Client(url=web.origin, token=web.token, timeout=1)
    subscription = eventually(client.subscribe)
    eventually(client.session_list)
    with daemon.frozen():
        with pytest.raises(TimedOut):
            client.session_list()
        subscription.close()
        # The monitor's last ping goes with its client.
        del client, subscription
        eventually(lambda: gc.collect() >= 0 and set(relay_threads()) <= before)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_survives_a_fork(client):
    session = client.session("k")
    session.append("Before")
    with session.subscribe() as messages:
        if (child := os.fork()) == 0:
            try:
                session.append("From the child")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        session.append("After")
        assert [next(messages)["content"] for _ in range(2)] == ["From the child", "After"]


def test_an_attachment_saves_checkpoints_and_interrupts_at_an_error(client):
    session = client.session("k")
    session.append("Hi")
    with pytest.raises(KeyError), session.attach() as attachment:
        attachment.task = "Write the consumer"
        raise KeyError
    assert session.get()["status"] == "idle"
    with session.attach() as again:
        assert again.task == "Write the consumer"
