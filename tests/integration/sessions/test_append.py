import asyncio
import re
import shutil

import pytest

from sessiond.protocol.errors import Conflict, Invalid, NotFound
from sessiond.storage.log import durable
from support.talk import assistant, chat, contents, user


def test_a_resent_batch_adds_nothing_even_after_a_restart(app):
    batch = [user("ok", id="a"), user("ok", id="b")]
    first = app.append("k", *batch)
    app.call("session.archive", session="k")
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    assert app.append("k", *batch, expected_seq=0) == first | {"status": "archived"}
    app.append("k", *batch, user("ok", id="c"))
    assert [message["id"] for message in app.read("k")] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "batch", [[user("new", id="n"), user("other", id="a")], [user("x", id="n"), user("y", id="n")]]
)
def test_one_id_with_other_content_is_a_conflict_and_stores_nothing(app, batch):
    app.append("k", user("ok", id="a"))
    with pytest.raises(Conflict, match="id"):
        app.append("k", *batch)
    assert len(app.read("k")) == 1


def test_expected_seq_is_stale_only_after_a_message(app):
    seq = app.append("k", user())["seq"]
    app.call("session.title", session="k", title="Bookkeeping")
    app.append("k", assistant(), expected_seq=seq)
    with pytest.raises(Conflict, match="expected_seq"):
        app.append("k", assistant(), expected_seq=seq)


def test_a_bad_message_names_its_field_and_starts_no_session(app):
    with pytest.raises(Invalid, match=r"messages\[1\]\.role"):
        app.append("k", user(), {"role": "wizard", "content": ""})
    assert app.entries() == []
    assert app.logs.names() == []


def test_unknown_and_clashing_fields_are_kept(app):
    session = app.append("k", user(big=2**70, seq=99, type="message", _sd={"more": True}), user("last"))["id"]
    app.restart()
    first = app.read("k")[0]
    assert (first["seq"], first["big"]) == (3, 2**70)
    assert first["_sd"] == {"caller": {"seq": 99, "type": "message", "_sd": {"more": True}}}
    assert all(("role" in line) != ("type" in line) for line in app.lines(session))


@pytest.mark.parametrize("key", ["../../etc/passwd", "a/b\0c", "密钥 🔑", "sessions.json", "x" * 5000, " "])
def test_a_key_is_any_text_and_never_a_path(app, key):
    session = app.append(key, user())["id"]
    assert app.get(key)["key"] == key
    assert re.fullmatch("session-[0-9a-f]{24}", session)
    assert app.logs.names() == [session]
    assert {path.stem for path in app.home.parent.rglob("*.jsonl")} <= {session, "settings"}


def test_an_unknown_id_of_our_shape_starts_nothing(app):
    with pytest.raises(NotFound):
        app.append("session-" + "0" * 24, user())


def test_clear_frees_the_key_and_restore_takes_it_back_only_if_free(app):
    old = app.append("k", user())["id"]
    assert app.call("session.clear", session="k")["key"] is None
    assert app.call("session.restore", session=old)["key"] == "k"
    app.call("session.clear", session="k")
    new = app.append("k", user())["id"]
    assert new != old
    assert app.call("session.restore", session=old)["key"] is None
    assert app.get("k")["id"] == new


def test_writers_racing_for_a_new_key_share_one_session(app):
    async def race():
        return await asyncio.gather(
            *(app.ask("session.append", session="k", messages=[user(str(n))]) for n in range(20))
        )

    assert len({done["id"] for done in app.run(race())}) == 1
    assert sorted(contents(app.read("k")), key=int) == [str(n) for n in range(20)]


@pytest.mark.files_layout
def test_the_reply_waits_for_the_sync(app, monkeypatch):
    session = app.append("k", user())["id"]
    synced, real = [], durable.sync
    monkeypatch.setattr(durable, "sync", lambda fd: (real(fd), synced.append(app.logs.read(session))))
    app.append("k", user("on disk"))
    assert any(b"on disk" in data for data in synced)


def test_reading_by_range(app):
    app.append("k", *chat(5))
    everything = app.read("k")
    assert app.read("k", last=3) == everything[-3:]
    assert app.read("k", last=0) == []
    assert app.call("session.read", session="k", after=everything[1]["seq"], limit=2) == {
        "messages": everything[2:4],
        "more": True,
    }
    with pytest.raises(Invalid, match="last"):
        app.read("k", last=1, after=1)


def test_listing_pages_by_latest_message(app):
    for key in "abcde":
        app.append(key, user())
    app.append("b", user())
    app.call("session.archive", session="d")
    keys, cursor = [], None
    for _ in range(3):
        page = app.call("session.list", limit=2, cursor=cursor)
        keys, cursor = keys + [entry["key"] for entry in page["sessions"]], page["cursor"]
    assert (keys, cursor) == (list("bedca"), None)
    assert [entry["key"] for entry in app.call("session.list", status="archived")["sessions"]] == ["d"]
    assert app.call("daemon.status")["sessions"] == {"active": 4, "compacting": 0, "idle": 0, "archived": 1}


def test_finding_the_session_that_a_person_means(app):
    auth = app.append("auth", user("Fix the login"))["id"]
    for name in (auth, "auth", auth[:14], auth[8:12], "fix the LOGIN"):
        assert app.call("session.resolve", name=name)["id"] == auth
    with pytest.raises(NotFound, match='did you mean "auth"'):
        app.call("session.resolve", name="auht")
    with pytest.raises(NotFound):
        app.call("session.resolve", name=auth[8:12], to_append=True)
    app.append("second", user("Fix the login"))
    with pytest.raises(Conflict, match=auth):
        app.call("session.resolve", name="Fix the login")
    app.call("session.clear", session="auth")
    assert app.call("session.resolve", name="auth")["id"] == auth


def test_a_new_key_is_not_mistaken_for_another_session(app):
    app.append("bob", user("deploy"))
    for name in ("deploy", "session", "session-"):
        with pytest.raises(NotFound):
            app.call("session.resolve", name=name, to_append=True)
    app.call("session.title", session="bob", title="deploy")
    assert app.call("session.resolve", name="deploy", to_append=True)["key"] == "bob"
