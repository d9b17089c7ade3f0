"""What is particular to keeping a store in PostgreSQL."""

import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessiond.protocol import times
from sessiond.protocol.errors import Invalid, Unavailable
from sessiond.storage.log.postgres import names
from sessiond.storage.log.postgres.address import Address
from sessiond.storage.sessions import rows
from support.embedded import Embedded
from support.everything import fill
from support.postgres import run_in, shared_server
from support.talk import contents, user


@given(*[st.text("\x00\x01\x02a密")] * 2)
def test_a_stored_name_has_no_nul_comes_back_and_keeps_its_order(first, second):
    assert "\x00" not in names.stored(first)
    assert names.restored(names.stored(first)) == first
    assert (names.stored(first).encode() < names.stored(second).encode()) == (first.encode() < second.encode())


def test_names_that_are_too_long_for_an_index_or_have_a_nul_are_told_apart(app):
    chance = random.Random(0)
    start = "\x00" + "".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(3000))
    keys = [f"{start}-one", f"{start}-two"]
    for key in keys:
        batch = [user("a", id=f"{start[:900]}a"), user("b", id=f"{start[:900]}b")]
        assert app.append(key, *batch) == app.append(key, *batch)
    app.call("binding.write", space=start[1:150], name=start[:900], messages=[user()])
    task = app.call("record.add", session=keys[0], kind="task", content="\x00", tags=["a\x00"], thread="t\x00")["id"]
    app.call("task.update", id=task, status="blocked", note=start)
    app.restart()

    assert [contents(app.read(key)) for key in keys] == [["a", "b"]] * 2
    for glob in ("*-two", f"{start[:600]}*two"):
        assert [entry["key"] for entry in app.call("session.list", key=glob)["sessions"]] == keys[1:]
    assert app.call("binding.get", space=start[1:150], name=start[:900])["name"] == start[:900]
    (record,) = app.call("record.list", tag="a\x00", thread="t\x00")["records"]
    assert (record["content"], record["note"]) == ("\x00", start)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter@two@db/store",
        "postgresql://me:hunter/two@db/store",
        "postgresql://me:hunter%two@db/store",
        "postgres//me:hunter-two@db/store",
        "postgresql+asyncpg://me:hunter-two@db/store",
        "host=db password=hunter two",
    ],
)
def test_a_url_that_cannot_be_read_is_refused_without_its_password(url):
    with pytest.raises(Invalid, match="postgres_url") as refusal:
        Address(url)
    assert "hunter" not in str(refusal.value) and "two" not in str(refusal.value)


def test_an_address_is_shown_without_its_user_and_password():
    assert str(Address("postgresql://me:hunter%40two@db:5433/store?sslmode=require")) == "the database store on db:5433"


@pytest.mark.parametrize("change", ["version = 2, oldest_served = 2", "store_format = 99"])
def test_a_schema_that_has_moved_on_is_refused_by_a_running_daemon_and_by_a_new_one(app, change):
    app.append("k", user())
    run_in(app.home, f"UPDATE sessiond.about SET {change}")
    app.until(app.parts.cluster.membership.problems)
    with pytest.raises(Unavailable, match="upgrade sessiond on this host"):
        app.append("k", user())
    app.stop()
    with pytest.raises(Unavailable, match="upgrade sessiond on this host"):
        app.start()


def test_a_later_schema_that_still_serves_this_release_is_used(app):
    run_in(app.home, "UPDATE sessiond.about SET version = 2")
    app.restart()
    assert app.append("k", user())["effect"] == "new"


def test_a_release_that_derives_the_catalog_otherwise_writes_it_anew_beside_an_old_one(app, other, monkeypatch):
    fill(app)
    entries, records = app.entries(), app.call("record.list")
    with monkeypatch.context() as patch:
        patch.setattr(rows, "VERSION", rows.VERSION + 1)
        other.restart()
        assert other.entries() == entries
        assert run_in(app.home, "SELECT DISTINCT derived_by FROM sessiond.sessions") == [(rows.VERSION,)]
    assert (app.entries(), app.call("record.list")) == (entries, records)
    assert app.append("everything", user())["id"] in {entry["id"] for entry in entries}


def test_a_catalog_that_was_emptied_comes_back_from_the_logs(clock, app):
    fill(app)
    entries, records = app.entries(), app.call("record.list")
    run_in(app.home, "DELETE FROM sessiond.sessions")
    assert app.call("daemon.reindex") == {"sessions": len(entries)}
    assert (app.entries(), app.call("record.list")) == (entries, records)


def test_lines_are_stamped_by_the_databases_clock(app, monkeypatch):
    true_time_ns = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: true_time_ns() + 3600 * 10**9)
    app.append("k", user())
    stamped = times.parse_time(app.read("k")[0]["timestamp"])
    assert abs(stamped - true_time_ns() // 1000) < 600 * times.SECOND


def test_a_database_in_another_encoding_is_refused(home):
    server = shared_server()
    server.run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    (home / "store").mkdir()
    (home / "store/config.toml").write_text(f'store = "postgres"\npostgres_url = "{server.url("latin")}"')
    with pytest.raises(Unavailable, match="encoding LATIN1"), Embedded(home / "store"):
        pass


def test_the_users_own_tables_of_the_same_names_are_left_alone(app):
    run_in(app.home, "CREATE TABLE public.sessions (mine int); CREATE TABLE public.records (mine int)")
    try:
        fill(app)
        assert run_in(app.home, "SELECT * FROM public.sessions UNION SELECT * FROM public.records") == []
    finally:
        run_in(app.home, "DROP TABLE public.sessions, public.records")
