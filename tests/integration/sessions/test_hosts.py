import pytest

from sessiond.state.log import events
from support.talk import user


@pytest.fixture
def ids(app):
    """By host: a session that says the same as the others."""
    ids = {host: app.append(f"on {host}", user("The nightly job is slow"))["id"] for host in (None, "laptop", "desk")}
    for host in ("laptop", "desk"):
        app.run(app.parts.writer.record(ids[host], events.Pulled(host)))
    return ids


def test_an_entry_has_its_host(app, ids):
    assert {entry["host"]: entry["id"] for entry in app.entries()} == ids


@pytest.mark.parametrize("others", [{}, {"key": "on *"}, {"status": "active"}])
def test_a_list_keeps_to_a_host(app, ids, others):
    assert [entry["id"] for entry in app.call("session.list", host="laptop", **others)["sessions"]] == [ids["laptop"]]
    assert app.call("session.list", host="nowhere", **others)["sessions"] == []


def test_a_search_keeps_to_a_host(app, ids):
    assert [hit["session"] for hit in app.call("search", query="nightly", host="desk")["hits"]] == [ids["desk"]]
    assert app.call("search", query="nightly", host="nowhere")["hits"] == []
    assert app.call("search", query="nightly", host="desk", folders=["/work/shop"])["hits"] == []
