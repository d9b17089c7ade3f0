import shutil

import pytest

from sessiond.protocol.errors import Conflict, Invalid, NotFound
from support.damage import files_with, rewrite
from support.talk import chat, contents, user
from support.transcripts import ONE, claude_chat, claude_path, put

DAY = 86_400


def ids(items):
    return [item["id"] for item in items]


def follow(app, home):
    app.call("follow.add", agents=["claude"], environment={"HOME": str(home)})


def test_the_trash_hides_a_session_and_gives_it_back_whole(app):
    session = app.append("k", user("Find the quagga"), *chat(2))["id"]
    app.call("record.add", session="k", kind="flag", content="Open")
    before = app.call("session.log", session="k")
    app.call("session.delete", session="k")
    app.restart()
    assert app.entries() == app.call("search", query="quagga")["hits"] == app.call("flag.list")["flags"] == []
    with pytest.raises(NotFound, match="in the trash"):
        app.get(session)
    assert [(one["id"], one["title"]) for one in app.call("trash.list")["sessions"]] == [(session, "Find the quagga")]
    assert app.call("session.undelete", session="k")["key"] == "k"
    assert app.call("session.log", session="k") == before
    assert len(app.call("search", query="quagga")["hits"]) == len(app.call("flag.list")["flags"]) == 1

    app.call("session.delete", session="k")
    successor = app.append("k", user())["id"]
    assert (app.call("session.undelete", session=session)["key"], app.get("k")["id"]) == (None, successor)
    assert app.call("trash.list")["sessions"] == []


@pytest.mark.parametrize("state", ["active", "archived", "trashed"])
def test_a_purge_leaves_no_trace_and_names_what_it_leaves(app, home, state):
    app.append("kept", user("Always use tabs."), *chat(50), settings={"memory_scope": "s"})
    source = put(home / "chat.jsonl", [user("Hello")])
    session = app.take_in(source)["sessions"][0]["id"]
    fork = app.call("session.fork", session=session)["id"]
    app.append("heir", user("Go on"), brief_of=session)
    said = [user(f"Never say quagga{n}.", id=f"quagga{n}", ref="quagga") for n in range(300)]
    app.append(session, *said, settings={"memory_scope": "s"}, once="quagga")
    app.call("session.title", session=session, title="The quagga")
    app.call("record.add", session=session, kind="record", content="Quagga it is", tags=["quagga"])
    app.call("memory.remember", scope="s", content="A quagga", session=session)
    app.call("session.compact", session=session, keep_messages=1)
    app.call("store.backup", path=str(home / "backup"))
    rewrite(app.home, app.kind, session, lambda data: data + b"quagga")
    app.call("session.archive", session="kept"), app.call("session.archive", session=session)
    assert app.call("search", query="quagga7")["hits"] and len(app.call("memory.list")["items"]) == 7
    (app.home / "daemon.log").write_text(f"started\n{source}:3: not JSON: quagga\n")
    if state != "archived":
        app.call("session.restore" if state == "active" else "session.delete", session=session)
    app.restart()
    assert len({path.name for path in files_with(app.home, "quagg")}) >= 6

    done = app.call("store.purge", sessions=[session])
    assert files_with(app.home, "quagg") == []
    assert done["memories"] == 6 and contents(app.call("memory.list")["items"]) == ["Always use tabs."]
    assert {one["id"] for one in done["left"]["sessions"]} == {fork, app.get("heir")["id"]}
    assert (done["left"]["backups"], done["left"]["files"]) == ([str(home / "backup")], [str(source)])
    assert len(app.call("search", query="tabs")["hits"]) == 1
    app.restart()
    assert (files_with(app.home, "quagg"), len(app.entries()), app.call("daemon.status")["problems"]) == ([], 3, [])


@pytest.mark.parametrize("how", ["session.delete", "store.purge"])
def test_a_deleted_session_stays_deleted_while_it_is_followed(app, home, how):
    path = put(claude_path(home), claude_chat("quagga", "Yes"))
    follow(app, home)
    app.call(how, **({"session": ONE} if how == "session.delete" else {"sessions": [ONE]}))
    if how == "store.purge":
        assert files_with(app.home, ONE) == []
    put(path, claude_chat("More", start=2), "a")
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    follow(app, home)
    assert "was deleted" in app.take_in(home / ".claude")["notes"][0]["message"]
    assert (app.entries(), app.call("daemon.status")["problems"]) == ([], [])
    app.take_in(path)
    assert (contents(app.read(ONE)), app.call("trash.list")["sessions"]) == (["quagga", "Yes", "More"], [])


def test_what_retention_took_comes_back_if_its_conversation_goes_on(clock, app, home):
    path = put(claude_path(home), claude_chat("One", "Two"))
    follow(app, home)
    clock.tick(40 * DAY)
    assert ids(app.call("store.cleanup", delete_after="30d")["trashed"]) == [ONE]
    path.touch()
    follow(app, home)
    assert app.entries() == []
    clock.tick(2 * DAY)
    put(path, claude_chat("Three", start=2, time="2026-05-17T08:00:00Z"), "a")
    follow(app, home)
    assert contents(app.read(ONE)) == ["One", "Two", "Three"]


def test_retention_is_off_and_then_spares_what_is_wanted(clock, app):
    names = ("oldest", "old", "pinned", "flagged", "recent")
    session = {}
    for name in names:
        session[name] = app.append(name, user(f"Never push to {name}."), settings={"memory_scope": "s"})["id"]
        app.call("session.archive", session=name)
        clock.tick(100 * DAY if name == "flagged" else DAY)
    app.call("session.pin", session="pinned")
    app.call("record.add", session="flagged", kind="flag", content="Open")
    app.append("awake", user())
    # Or else it would run by itself as the clock moves on.
    app.parts.scheduler.cancel("apply retention")
    assert not any(app.call("store.cleanup")[part] for part in ("trashed", "erased", "spared"))

    app.configure('delete_after = "30d"\nempty_trash_after = "7d"')
    planned = app.call("store.cleanup", dry_run=True)
    assert (len(app.entries()), app.call("store.cleanup")) == (6, planned)
    assert ids(planned["trashed"]) == [session["oldest"], session["old"]]
    assert [one["reason"] for one in planned["spared"]] == ["it is pinned", "it has an open flag"]
    app.call("session.undelete", session="old")
    clock.tick(8 * DAY)
    app.append("awake", user())
    done = app.call("store.cleanup")
    assert (done["trashed"], ids(done["erased"])) == ([], [session["oldest"]])

    done = app.call("store.cleanup", disk_budget=f"{(done['bytes_after'] - 1) / 1000}KB")
    assert ids(done["erased"]) == [session["recent"]]
    app.call("store.cleanup", disk_budget="0.001KB")
    assert {entry["key"] for entry in app.entries()} == {"pinned", "flagged", "awake"}
    assert len(app.call("memory.list")["items"]) == 5
    with pytest.raises(Invalid, match="disk_budget"):
        app.call("store.cleanup", disk_budget="10")


def test_retention_runs_by_itself(monkeypatch, app):
    monkeypatch.setattr("sessiond.daemon.retention.cleanup._FIRST_SECONDS", 0.01)
    app.append("k", user())
    app.call("session.archive", session="k")
    app.configure('delete_after = "0s"')
    app.restart()
    app.until(app.trashed_logs.names)
    app.call("store.cleanup", dry_run=True)
    assert app.entries() == []


def test_deleting_during_a_compaction_and_of_a_log_that_cannot_be_used(app):
    app.configure('summarizer = "command"\nsummarizer_command = "sleep 0.3"')
    session = app.append("k", user("quagga"), *chat(150))["id"]
    compaction = app.begin("session.compact", session="k", keep_messages=1)
    app.until(lambda: app.parts.compacting_ids)
    app.call("store.purge", sessions=["k"])
    app.until(compaction.done)
    assert isinstance(compaction.exception(), NotFound) and files_with(app.home, session) == []
    app.logs.write("stray", b"not a log\n")
    app.call("session.delete", session="stray")
    assert (app.logs.names(), app.trashed_logs.read("stray")) == ([], b"not a log\n")


def test_a_backup_is_one_moment_of_the_store_and_never_overwrites(app, other, home):
    for key in ("a", "b", "gone"):
        app.append(key, *chat(2))
    app.call("session.archive", session="b"), app.call("session.delete", session="gone")
    app.call("memory.remember", scope="s", content="Tabs")
    put(app.home / "notes/lead.memory.md", "Notes")
    entries, taking = app.entries(), app.begin("store.backup", path=str(home / "copy"))
    # It makes its folder once it has chosen its moment.
    app.until(lambda: any(home.glob("*copy*")))
    app.append("a", user("Later"))
    app.until(taking.done)
    assert (taking.result()["sessions"], taking.result()["problems"]) == (2, [])
    for path, error in ((home / "copy", Conflict), (app.home / "inner", Invalid)):
        with pytest.raises(error):
            app.call("store.backup", path=str(path))
    assert app.call("store.backup", path=str(home))["path"].startswith(f"{home}/sessiond-20")

    other.stop()
    shutil.rmtree(other.home)
    shutil.copytree(home / "copy", other.home)
    other.start()
    assert (other.entries(), other.read("a")) == (entries, app.read("a")[:-1])
    assert contents(other.call("memory.list")["items"]) == ["Tabs"]
    assert other.call("memory.notes", name="lead")["text"] == "Notes"
    assert other.call("session.undelete", session="gone")["messageCount"] == 4


def test_undeleting_catches_up_with_the_transcript(app, home):
    path = put(claude_path(home), claude_chat("One"))
    follow(app, home)
    app.call("session.delete", session=ONE)
    put(path, claude_chat("Two", start=1), "a")
    follow(app, home)
    assert app.call("session.undelete", session=ONE)["messageCount"] == 2
