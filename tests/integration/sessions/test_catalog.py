"""The index and the cache come back the same from the logs."""

import asyncio
import json
import random
from datetime import timedelta

import pytest

from sessiond.daemon.sessions import index_file
from sessiond.protocol.errors import Invalid, NotFound, Unavailable
from sessiond.state.sessions.session import Session
from sessiond.storage.log.store import session_log
from support.damage import rewrite
from support.talk import assistant, calling, chat, contents, result, system, user

INDEX = "sessions/sessions.json"


@pytest.fixture
def filled(app):
    for key in "abc":
        app.append(key, *chat(3))
    app.call("session.title", session="a", title="Renamed")
    app.call("session.archive", session="b")
    return app


@pytest.mark.parametrize("harm", ["deleted", "empty", "garbled", "old"])
@pytest.mark.parametrize("name", [INDEX, "cache/catalog.sqlite"])
def test_a_derived_file_comes_back(filled, name, harm):
    app, path = filled, filled.home / name
    if app.kind == "postgres" and name != INDEX:
        path = app.home / "cache/search.sqlite"
    app.stop()
    old = path.read_bytes()
    app.start()
    app.append("c", user("later"))
    app.append("d", user("later"))
    entries = app.entries()
    app.stop()
    written = (app.home / INDEX).read_bytes()
    path.unlink()
    if harm != "deleted":
        path.write_bytes({"empty": b"", "garbled": old[:200] + b"\xfe" * len(old), "old": old}[harm])
    app.start()
    assert app.entries() == entries
    app.stop()
    assert (app.home / INDEX).read_bytes() == written
    assert json.loads(written) == sorted(entries, key=lambda entry: entry["id"])


@pytest.mark.local_store
def test_a_catalog_that_fails_while_in_use_is_rebuilt(filled):
    entries = filled.entries()
    filled.parts.catalog._tables.cache.run("DROP TABLE sessions")
    assert filled.append("c", user("later"))["id"] == entries[0]["id"]
    assert len(filled.entries()) == 3


def test_the_index_comes_back_while_the_daemon_runs(filled, monkeypatch):
    monkeypatch.setattr(index_file, "_LOOK_SECONDS", 0.05)
    filled.restart()
    filled.until(lambda: filled.parts.index_file._written_at)
    (filled.home / INDEX).unlink()
    filled.until((filled.home / INDEX).exists)
    assert len(json.loads((filled.home / INDEX).read_text())) == 3


def test_a_log_copied_back_does_not_take_its_key_from_a_later_session(app):
    old = app.append("k", user("old"))["id"]
    backup = app.logs.read(old)
    app.logs.remove(old)
    assert app.call("daemon.reindex") == {"sessions": 0}
    new = app.append("k", user("new"))["id"]
    app.logs.write(old, backup)
    assert contents(app.read(old)) == ["old"]
    assert {entry["id"]: entry["key"] for entry in app.entries()} == {old: None, new: "k"}


@pytest.mark.one_backend
def test_a_reindex_sees_a_change_that_a_rebuild_under_way_has_passed(app):
    session = app.append("k", user())["id"]
    catalog = app.parts.store.catalog
    scan = catalog.load_stale
    reindexes = []

    async def scan_and_linger():
        catalog.load_stale = scan
        await scan()
        app.logs.remove(session)
        reindexes.append(asyncio.create_task(catalog.refresh()))
        await asyncio.sleep(0)

    async def count_after_both():
        await catalog.verify()
        await reindexes[0]
        return await catalog.count_by_status()

    catalog.load_stale = scan_and_linger
    assert sum(app.run(count_after_both()).values()) == 0


def test_a_log_changed_under_the_daemon_is_read_again(app):
    session = app.append("k", user("one"))["id"]
    backup = app.logs.read(session)
    app.append("k", user("two"))
    app.logs.write(session, backup + b'{"seq":4,"role":"us')
    app.append("k", user("three"))
    assert contents(app.read("k")) == ["one", "three"]
    assert "set aside" in app.call("daemon.status")["problems"][0]


def test_seqs_that_damage_took_are_not_given_out_again(app):
    first = app.append("k", user())
    size = len(app.logs.read(first["id"]))
    last = app.append("k", *chat(3))
    rewrite(app.home, app.kind, first["id"], lambda data: data[:size] + b"\0" * 900)
    assert app.append("k", user())["seq"] == last["seq"] + 1


def test_a_copy_under_another_name_does_not_take_the_key(app):
    session = app.append("k", user())["id"]
    app.logs.write(f"{session}-backup", app.logs.read(session))
    app.restart()
    assert (app.get("k")["id"], len(app.entries())) == (session, 2)


def test_a_key_whose_log_is_gone_starts_anew(app):
    old = app.append("k", user())["id"]
    app.logs.remove(old)
    assert app.append("k", user())["id"] != old
    with pytest.raises(NotFound):
        app.get(old)


def test_one_unusable_log_takes_no_other_down(filled):
    filled.stop()
    filled.logs.write("stray", b"not a log\n")
    filled.start()
    assert len(filled.entries()) == 3
    assert "stray" in filled.call("daemon.status")["problems"][0]
    assert filled.logs.read("stray") == b"not a log\n"


def test_a_store_from_a_newer_version_is_refused(app):
    app.stop()
    (app.home / "store.json").write_text('{"format": 99}')
    with pytest.raises(Unavailable, match="upgrade"):
        app.start()


def test_an_append_does_not_rewrite_the_index(filled, monkeypatch):
    session = filled.append("big", system("x" * 40_000), user())["id"]
    # After its first write, the worker pauses for longer than this test takes.
    monkeypatch.setattr(index_file, "_PAUSE_SECONDS", 600)
    filled.restart()
    filled.until(lambda: filled.parts.index_file._written_at)
    before, size = (filled.home / INDEX).stat(), len(filled.logs.read(session))
    filled.append("big", user("hi"))
    assert len(filled.logs.read(session)) - size < 200
    assert (filled.home / INDEX).stat() == before
    assert before.st_size < 4 * 600


@pytest.mark.parametrize("seed", range(8))
def test_replaying_a_log_gives_the_live_state(clock, app, seed):
    chance = random.Random(seed)
    app.configure("context_window = 1500\nkeep_messages = 4")
    said = [
        user(),
        assistant(),
        system(),
        user("poll", origin="heartbeat"),
        user(pinned=True),
        calling("c"),
        result("c"),
        *chat(2, words=200),
    ]
    steps = [
        *[lambda key: app.append(key, *chance.choices(said, k=chance.randint(1, 4)))] * 4,
        lambda key: app.call(f"session.{chance.choice(['archive', 'restore', 'clear', 'compact'])}", session=key),
        lambda key: app.call("session.pin", session=key, pinned=chance.random() < 0.5, seq=chance.choice([None, 3, 6])),
        lambda key: app.call("session.title", session=key, title=str(chance.random())),
        lambda key: app.call(
            "session.configure", session=key, settings={"idle_after": chance.choice(["1m", "never", None])}
        ),
        lambda _: clock.tick(timedelta(minutes=chance.choice([-10, 1, 29, 31, 1500]))),
    ]
    for _ in range(120):
        try:
            chance.choice(steps)(chance.choice(["a", "b", *(entry["id"] for entry in app.entries()[:2])]))
        except (NotFound, Invalid):
            continue
    app.settle()
    assert app.entries()
    for entry in app.entries():
        replayed = Session(entry["id"])
        for line in app.parts.admin.replay(session_log(entry["id"])):
            replayed.apply(line)
        live = app.cataloged(entry["id"]).session
        assert replayed.apply_deferred() == live.apply_deferred()
        assert replayed == live
        assert app.logs.is_compressed(entry["id"]) == (entry["status"] == "archived")
