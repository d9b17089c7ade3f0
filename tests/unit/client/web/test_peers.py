"""Telling whose a connection is, and keeping the dashboard's cookie to its own user."""

import os
import socket
import sys

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from sessiond.client.web import auth, peers


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_the_owner_of_a_local_connection_is_found():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        assert peers._owner(client.getsockname(), server.getsockname()) == os.getuid()
        assert not peers.is_other_user(client.getsockname(), server.getsockname())
        assert peers._owner(("127.0.0.9", 1), server.getsockname()) is None


def test_the_cookie_of_a_loopback_address_is_of_no_use_to_another_user(monkeypatch):
    guarded = auth.AuthMiddleware(PlainTextResponse("in"), "token", ["127.0.0.1", "proxy.invalid"], False, 80)
    browser = TestClient(guarded, "http://127.0.0.1", client=("127.0.0.1", 1))
    assert browser.get("/?token=token").text == "in"
    cookie = {"Cookie": f"sessiond-80={browser.cookies['sessiond-80']}"}

    monkeypatch.setattr(peers, "_owner", lambda *_: os.getuid() + 1)
    assert browser.get("/", headers=cookie).status_code == 403
    assert browser.get("http://proxy.invalid/", headers=cookie).status_code == 401
    assert browser.get("/", headers={"Authorization": "Bearer token"}).text == "in"
    # A proxy runs as another user.
    assert browser.get("http://proxy.invalid/?token=token").text == "in"
