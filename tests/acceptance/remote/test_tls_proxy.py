"""Clients that reach two servers through a real nginx, with TLS and under a name of its own."""

import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from sessiond.client import Client, Unauthorized, Unavailable
from support.dashboard import Dashboard
from support.proxies import PUBLIC_NAME, Nginx
from support.scratch import eventually
from support.talk import contents

TOKEN = "a-long-secret"


@pytest.fixture(autouse=True)
def name_on_loopback(monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _host, *rest, **named: resolve("127.0.0.1", *rest, **named))
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT")]:
        monkeypatch.delenv(name)


def two_servers(daemon, *arguments):
    daemon.env["SESSIOND_WEB_TOKEN"] = TOKEN
    return [Dashboard(daemon, "--no-browser", *arguments) for _ in range(2)]


def test_nothing_is_missed_or_doubled_while_a_server_drains_and_the_proxy_restarts(daemon, monkeypatch):
    first, second = two_servers(daemon, "--allow-host", PUBLIC_NAME)
    nginx = Nginx(daemon, first, second)
    monkeypatch.setenv("SSL_CERT_FILE", str(nginx.certificate))
    client = Client(url=f"https://{PUBLIC_NAME}:{nginx.port}", token=TOKEN)
    session = client.session("k")
    session.append("x" * 3_000_000)
    texts = [str(number) for number in range(240)]

    def wait_for_count(count):
        eventually(lambda: daemon.call("session.get", session="k")["messageCount"] > count)

    with ThreadPoolExecutor(3) as pool, session.subscribe() as messages, client.subscribe() as events:
        said = (event["line"]["content"] for event in events if "role" in event["line"])
        readers = [
            pool.submit(lambda: [next(messages)["content"] for _ in texts]),
            pool.submit(lambda: [next(said) for _ in texts]),
        ]
        writer = pool.submit(lambda: [session.append(text) for text in texts])
        wait_for_count(40)
        output = first.close()
        wait_for_count(140)
        nginx.process.kill()
        nginx.process.wait()
        nginx.start()
        writer.result()
        assert [reader.result() for reader in readers] == [texts, texts]
    assert contents(session.read())[1:] == texts
    output += second.close() + first.link + daemon.said()
    assert TOKEN not in output and "Traceback" not in output

    with pytest.raises(Unavailable, match="502 Bad Gateway"):
        Client(url=f"https://{PUBLIC_NAME}:{nginx.port}", token=TOKEN, patience=0).session_list()


def test_the_certificate_and_the_host_name_are_checked(daemon, monkeypatch):
    first, second = two_servers(daemon)
    with closing(first), closing(second):
        nginx = Nginx(daemon, first, second)
        with pytest.raises(Unavailable, match="SSL_CERT_FILE"):
            Client(url=f"https://{PUBLIC_NAME}:{nginx.port}", token=TOKEN).session_list()
        monkeypatch.setenv("SSL_CERT_FILE", str(nginx.certificate))
        with pytest.raises(Unavailable, match="mismatch"):
            Client(url=f"https://other.test:{nginx.port}", token=TOKEN).session_list()
        with pytest.raises(Unauthorized, match="--allow-host"):
            Client(url=f"https://{PUBLIC_NAME}:{nginx.port}", token=TOKEN).session_list()

        url = f"https://localhost:{nginx.port}"
        daemon.env |= {"SESSIOND_URL": url, "SESSIOND_TOKEN": TOKEN, "SSL_CERT_FILE": str(nginx.certificate)}
        assert "Started" in daemon.out("append", "k", "Hi")
        login = httpx.get(f"{url}/?token={TOKEN}", verify=ssl.create_default_context(cafile=nginx.certificate))
        assert "Secure" in login.headers["set-cookie"]
