"""`session.rewind`, `once`, and bindings."""

import shutil

import pytest

from sessiond.protocol.errors import Conflict, Invalid, NotFound
from support.talk import assistant, chat, contents, system, user
from support.transcripts import put


def rewind(app, **params):
    return app.call("session.rewind", session="k", **params)


def snapshot(app):
    described = app.call("session.describe", session="k")
    return contents(app.read("k")), described["session"]["messageCount"], described["context"]["tokens"]


def test_messages_are_taken_back_and_brought_back(app):
    last = app.append("k", *map(user, "abcd"))["seq"]
    whole = snapshot(app)
    assert contents(rewind(app, last=1)["messages"]) == ["d"]
    assert contents(rewind(app, last=2)["messages"]) == ["b", "c"]
    assert snapshot(app) == (["a"], 1, whole[2] // 4)
    assert [hit["abandoned"] for hit in app.call("search", query="c")["hits"]] == [True]
    rewind(app, keep=[[last, last], [1, last - 2]])
    assert snapshot(app)[:2] == (["a", "b", "d"], 3)
    rewind(app, keep=[[0, 1000]])
    assert snapshot(app) == whole
    rewind(app, after=0)
    lines = app.lines(app.get("k")["id"])
    assert (snapshot(app), rewind(app, last=1)["messages"], app.lines(app.get("k")["id"])) == (([], 0, 0), [], lines)
    app.append("k", user("Anew"))
    assert app.get("k")["title"] == "Anew"
    with pytest.raises(Conflict, match="expected_seq"):
        rewind(app, last=1, expected_seq=last)
    for wrong in ({}, {"last": 1, "after": 1}):
        with pytest.raises(Invalid, match="one of"):
            rewind(app, **wrong)


def test_a_summary_outlasts_a_rewind_only_if_it_cannot_tell_of_it(app):
    app.append("k", *chat(40))
    app.call("session.compact", session="k", keep_messages=4)
    before = app.context("k"), snapshot(app)
    app.append("k", user("Oops"))
    rewind(app, last=1)
    assert (app.context("k"), snapshot(app)) == before
    rewind(app, last=60)
    assert app.context("k") == app.read("k")


def test_a_request_with_a_token_is_carried_out_once_whatever_happens_between(app):
    first = app.append("k", user("a"), once="1")
    second = app.append("k", user("a"), user("b"), once="2", expected_seq=first["seq"])
    taken = rewind(app, last=1, once="3")
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    assert app.append("k", user("a"), once="1") == first
    assert app.append("k", user("a"), user("b"), once="2", expected_seq=first["seq"]) == second
    assert rewind(app, last=1, once="3") == taken
    assert [set(message) for message in app.read("k")] == [{"seq", "role", "content", "timestamp"}] * 2
    app.call("session.clear", session="k")
    assert (app.append("k", user("a"), once="1")["id"], len(app.entries())) == (first["id"], 1)


def test_a_binding_is_rebuilt_and_exported_and_takes_no_other_writes(app, other, home):
    def write(**params):
        return app.call("binding.write", space="s", name="n", **params)

    app.append("taken", user())
    first = write(value={"a": 1}, key="taken", expected_revision="", messages=[user(ref="r")])
    assert app.get(first["session"])["key"] is None
    second = write(value={"a": 2}, expected_revision=first["revision"], group="g")
    for stale in ("", first["revision"]):
        with pytest.raises(Conflict, match="expected_revision"):
            write(expected_revision=stale, messages=[user()])
    with pytest.raises(Conflict, match="kept for s"):
        app.append(first["session"], user())
    export = put(home / "export.jsonl", app.call("session.log", session=first["session"])["lines"])
    other.take_in(export)
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    for store in (app, other):
        (found,) = store.call("binding.list", space="s", group="g")["bindings"]
        assert (found["value"], found["revision"]) == ({"a": 2}, second["revision"])
        assert store.call("binding.locate", space="s", ref="r")["session"] == first["session"]
    app.call("binding.remove", space="s", name="n")
    for method, params in (("get", {"name": "n"}), ("locate", {"ref": "r"})):
        with pytest.raises(NotFound):
            app.call(f"binding.{method}", space="s", **params)
    assert [entry["id"] for entry in app.call("trash.list")["sessions"]] == [first["session"]]
    assert app.call("session.undelete", session=first["session"])["messageCount"] == 1
    assert app.call("binding.get", space="s", name="n")["session"] == first["session"]


def test_bindings_are_listed_in_pages_by_their_own_times(app):
    for day in (3, 1, 2):
        app.call("binding.write", space="s", name=str(day), at=f"2020-01-0{day}T00:00:00Z")
    first = app.call("binding.list", space="s", limit=2)
    second = app.call("binding.list", space="s", cursor=first["cursor"])
    assert ([one["name"] for one in first["bindings"] + second["bindings"]], second["cursor"]) == (
        ["3", "2", "1"],
        None,
    )


@pytest.mark.one_backend
def test_a_rewind_does_not_repeat_the_earlier_ones(app, other, home):
    for turn in range(12):
        session_id = app.append("k", *chat(1, start=turn))["id"]
        app.call("session.rewind", session="k", last=1)
        if turn in (5, 11):
            other.take_in(put(home / "export.jsonl", app.call("session.log", session="k")["lines"]))
    for store in (app, other):
        assert [len(line["spans"]) for line in store.lines(session_id) if line.get("type") == "rewind"] == [1] * 12
        assert [message["role"] for message in store.read(session_id)] == ["user"] * 12


@pytest.mark.one_backend
def test_lists_do_not_quote_what_was_taken_back(app):
    def labels():
        return app.get("k")["title"], app.get("k")["summary"]

    first, second = "The first answer, which is long", "The second answer, which is long"
    app.append("k", system(), user("Why so slow?"), assistant(first), user("More"), assistant(second))
    app.call("session.rewind", session="k", last=1)
    assert labels() == ("Why so slow?", f"Unanswered after: {first}")
    app.call("session.rewind", session="k", last=3)
    assert labels() == (None, "")
    app.call("session.rewind", session="k", keep=[[1, 100]])
    assert labels() == ("Why so slow?", second)
