"""Which daemon a client is for, and where its token may go."""

import pytest

from sessiond.client.transport.address import Server, find_address
from sessiond.client.transport.remote import security
from sessiond.protocol.errors import Invalid


def test_arguments_come_before_the_environment(home, monkeypatch):
    monkeypatch.setenv("SESSIOND_TOKEN", "secret\n")
    assert find_address().home.is_relative_to(home)
    monkeypatch.setenv("SESSIOND_URL", "HTTPS://a.test/under/")
    assert find_address() == Server("https://a.test/under", "secret")
    assert find_address(url="http://[::1]:8377", token="other") == Server("http://[::1]:8377", "other")
    assert find_address(home=home).home == home
    assert find_address(profile="work").profile == "work"
    assert "secret" not in f"{find_address()} {find_address()!r}"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        *(({"url": url}, "such as https") for url in ("", "a.test:80", "ftp://a.test", "http://", "http://a:b")),
        ({"url": "http://a.test/?token=secret"}, "no user, password or query"),
        ({"url": "http://me:secret@a.test"}, "no user, password or query"),
        ({"url": "http://a.test"}, "SESSIOND_TOKEN"),
        ({"url": "http://a.test", "token": "secret\nX: 1"}, "printable ASCII"),
        ({"url": "http://a.test", "token": "secret", "home": "store"}, "either"),
        ({"token": "secret"}, "give url too"),
    ],
)
def test_a_mistake_is_named_without_the_secret(given, words):
    with pytest.raises(Invalid, match=words) as raised:
        find_address(**given)
    assert "secret" not in str(raised.value)


def test_plain_http_is_silent_on_loopback_warned_of_in_private_and_refused_in_public(caplog):
    plain, encrypted = Server("http://plain.test", "secret"), Server("https://a.test", "secret")
    for peer in ("127.0.0.1", "::1", "::ffff:127.0.0.1"):
        security.check_peer(plain, peer)
    security.check_peer(encrypted, "11.0.0.1")
    assert caplog.messages == []
    for peer in ("10.0.0.1", "100.64.0.1", "fd00::1"):
        security.check_peer(plain, peer)
    assert len(caplog.messages) == 1
    for peer in ("11.0.0.1", "::ffff:11.0.0.1"):
        with pytest.raises(Invalid, match="use https"):
            security.check_peer(plain, peer)


def test_only_tls_to_another_machine_goes_through_a_proxy():
    urls = ("https://a.test", "http://a.test", "https://localhost", "https://[::1]:8377")
    assert [security.may_use_proxy(Server(url, "secret")) for url in urls] == [True, False, False, False]
