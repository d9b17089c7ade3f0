"""The parameter `folders` keeps a request to the sessions in them."""

import pytest

from sessiond.protocol import times
from sessiond.protocol.errors import NotFound
from sessiond.state.log import events
from sessiond.state.sessions import lifecycle
from sessiond.state.sessions.change import Change
from sessiond.state.sessions.session import Session
from support.talk import user

pytestmark = pytest.mark.one_backend
A = ["/work/a", "/work/a/src"]


def start(app, name, cwd=None, parent=None):
    change = Change(Session(f"id-{name}"), times.now())
    relation = "subagent" if parent else None
    change.record(events.Header(1, f"id-{name}", name, parent_id=parent and f"id-{parent}", relation=relation, cwd=cwd))
    lifecycle.admit(change, user(f"Tulips of {name}"), change.now)
    app.run(app.parts.writer.create(change))


@pytest.fixture
def store(app):
    start(app, "alpha", "/work/a")
    start(app, "source", "/work/a/src")
    start(app, "helper", parent="alpha")
    start(app, "abroad", "/work/b", parent="alpha")
    start(app, "bravo", "/work/ab")
    start(app, "bravos-helper", parent="bravo")
    start(app, "nowhere")
    return app


def pages(app, method, field, **params):
    page = {"cursor": None}
    while True:
        page = app.call(method, limit=1, cursor=page["cursor"], **params)
        assert len(page[field]) == 1
        yield page[field][0]
        if not page["cursor"]:
            return


def test_lists_and_search_fill_their_pages_from_the_folders(store):
    ours = {"alpha", "source", "helper"}
    assert list(pages(store, "folder.list", "folders")) == ["/work/a", "/work/a/src", "/work/ab", "/work/b"]
    assert {entry["key"] for entry in pages(store, "session.list", "sessions", folders=A)} == ours
    assert {hit["key"] for hit in store.call("search", query="tulips", limit=3, folders=A)["hits"]} == ours
    assert store.call("session.list", folders=[])["sessions"] == []
    assert store.call("search", query="tulips", session="bravo", folders=A)["hits"] == []
    assert len(store.call("search", query="tulips", session="nowhere", folders=A)["hits"]) == 1
    delegations = store.call("delegation.list", session="alpha", folders=A)["delegations"]
    assert [one["child"] for one in delegations] == ["id-helper"]


def test_a_name_finds_and_suggests_nothing_elsewhere(store):
    store.call("session.clear", session="abroad")
    elsewhere = ["bravo", "id-bravo", "id-br", "Tulips of bravo", "bravoo", "bravos-helper", "abroad"]
    for name in [*elsewhere, "id-now", "Tulips of nowhere", "nowher"]:
        with pytest.raises(NotFound) as raised:
            store.call("session.resolve", name=name, folders=A)
        _, _, suggested = str(raised.value).partition("did you mean")
        assert "bravo" not in suggested and "nowhere" not in suggested
    for name, key in {"id-a": "alpha", "helper": "helper", "nowhere": "nowhere", "id-nowhere": "nowhere"}.items():
        assert store.call("session.resolve", name=name, folders=A)["key"] == key


def test_records_elsewhere_are_neither_read_nor_changed(store):
    ids = {}
    for session in ("alpha", "bravo"):
        for kind in ("record", "task", "flag"):
            ids[session, kind] = store.call("record.add", session=session, kind=kind, content="x")["id"]
        ids[session, "delegation"] = store.call("delegation.add", session=session, by="a", to="b", task="x")["id"]
        ids[session, "assembly"] = store.call("session.brief", session=session, record=True)["assembly"]
    store.call("record.add", session="bravo", kind="log", content="x", parent_id=ids["alpha", "task"])
    store.call("assembly.feedback", id=ids["bravo", "assembly"], verdict="good")

    for method, field, kind, params in [
        ("record.get", "id", "record", {}),
        ("task.update", "id", "task", {"status": "done"}),
        ("delegation.get", "id", "delegation", {}),
        ("delegation.update", "id", "delegation", {"status": "done"}),
        ("assembly.feedback", "id", "assembly", {"verdict": "other"}),
        ("record.add", "parent_id", "flag", {"session": "alpha", "kind": "log", "content": "y"}),
        ("record.add", "supersedes", "record", {"session": "alpha", "kind": "record", "content": "y"}),
    ]:
        with pytest.raises(NotFound):
            store.call(method, folders=A, **{field: ids["bravo", kind]}, **params)
        store.call(method, folders=A, **{field: ids["alpha", kind]}, **params)
    with pytest.raises(NotFound):
        store.call("record.retract", id=ids["bravo", "record"], folders=A)
    for method, field in {"record.list": "records", "flag.list": "flags", "assembly.list": "assemblies"}.items():
        assert {item["session"] for item in pages(store, method, field, folders=A)} == {"id-alpha"}
    assert store.call("assembly.list", folders=A)["tally"]["good"] == 0
    assert store.call("record.get", id=ids["alpha", "task"], folders=A)["children"] == []


def test_a_thread_shows_only_its_part_in_the_folders(store):
    for session, thread in [("alpha", "ours"), ("alpha", "shared"), ("bravo", "shared"), ("bravo", "theirs")]:
        store.call("record.add", session=session, kind="log", content="x", thread=thread)
    for name in ("ours", "shared", "theirs", "empty"):
        store.call("thread.set", name=name, note="Note")
    threads = store.call("thread.list", folders=A)["threads"]
    assert {(one["name"], one["records"], one["note"]) for one in threads} == {("ours", 1, "Note"), ("shared", 1, None)}
    for name in ("shared", "theirs", "empty"):
        with pytest.raises(NotFound):
            store.call("thread.set", name=name, status="resolved", folders=A)
    for name in ("ours", "new"):
        assert store.call("thread.set", name=name, status="resolved", folders=A)["status"] == "resolved"


def test_memory_goes_by_where_an_item_is_from(store):
    sources = {
        "of alpha": {"session": "alpha"},
        "told in a": {"folder": "/work/a"},
        "of nowhere": {},
        "of bravo": {"session": "bravo"},
        "told in b": {"folder": "/work/b"},
    }
    ids = {
        text: store.call("memory.remember", scope="s", content=f"Tabs {text}", **source)["id"]
        for text, source in sources.items()
    }
    ours = [ids["of alpha"], ids["told in a"]]
    assert [item["id"] for item in pages(store, "memory.list", "items", folders=A)] == ours[::-1]
    for method, params in {"memory.list": {}, "memory.recall": {"query": "tabs"}}.items():
        items = store.call(method, scope="s", limit=3, folders=A, **params)["items"]
        assert {item["id"] for item in items} == {*ours, ids["of nowhere"]}
    with pytest.raises(NotFound):
        store.call("memory.forget", id=ids["told in b"], folders=A)
    store.call("memory.forget", id=ids["told in a"], folders=A)

    again = {"scope": "s", "folder": "/work/a", "folders": A}
    assert store.call("memory.remember", content="Tabs of alpha", **again)["id"] == ids["of alpha"]
    assert store.call("memory.remember", content="Tabs of bravo", **again)["id"] != ids["of bravo"]
