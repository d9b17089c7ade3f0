"""Any host serves any session, and what one has acknowledged the other sees at once."""

import asyncio

import pytest

from sessiond.protocol.errors import Conflict, NotFound
from support.everything import fill
from support.talk import assistant, contents, user
from support.transcripts import ONE, claude, claude_path, put


def together(app, *calls):
    async def gather():
        return await asyncio.gather(*calls)

    return app.run(gather())


def settle_on(app, key):
    """After a few appends, a host makes the next on the guess that no other has written."""
    for number in range(3):
        appended = app.append(key, user(f"Settling {number}"), once=f"settling-{number}")
    assert app.parts.store.guess(key)
    return appended


def test_every_read_gives_the_same_on_both(clock, app, other):
    reads = {"search", "memory.recall", "session.list", "session.read", "session.log", "session.recall", "record.list"}
    requests = [(method, params) for method, params in fill(app) if method in reads]
    requests += [(method, {}) for method in ("session.list", "trash.list", "thread.list", "flag.list", "memory.list")]
    requests += [(method, {"session": "everything"}) for method in ("session.provenance", "context.build")]
    requests += [("binding.list", {"space": "s"}), ("session.forecast", {"within": "30d"})]
    for method, params in requests:
        assert other.call(method, **params) == app.call(method, **params), method


def test_tables_that_a_host_has_read_follow_the_other_host(app, other):
    app.append("k", user())
    for status in ("blocked", "resolved"):
        app.call("record.add", session="k", kind="log", content="Looked", thread="t")
        app.call("thread.set", name="t", status=status)
        assert [thread["status"] for thread in other.call("thread.list")["threads"]] == [status]
    for count, host in enumerate((app, other, app), 1):
        host.call("memory.remember", scope="shop", content=f"Tabs rule number {count}")
        assert [len(each.call("memory.recall", scope="shop", query="tabs")["items"]) for each in (app, other)] == [
            count
        ] * 2


def test_writers_on_both_hosts_make_one_sequence_under_one_new_key(app, other):
    async def write(host, name):
        for number in range(25):
            await host.ask("session.append", session="k", messages=[user(f"{name} {number}")])

    writers = {f"{number}-{host.home.name}": host for number in range(4) for host in (app, other)}
    together(app, *(write(host, name) for name, host in writers.items()))

    assert len(app.entries()) == 1
    said = contents(other.read("k", last=1000))
    assert len(said) == 200
    for name in writers:
        assert [text for text in said if text.startswith(name)] == [f"{name} {number}" for number in range(25)]


def test_a_slow_rule_is_not_starved_by_another_hosts_appends(app, other):
    session_id = app.append("k", user())["id"]
    is_done = False

    async def keep_appending():
        while not is_done:
            await other.ask("session.append", session="k", messages=[user()])

    async def slow_rule(change):
        await asyncio.sleep(0.2)
        change.add(assistant("Slow"), change.now)

    async def update():
        nonlocal is_done
        try:
            await app.parts.writer.update(session_id, slow_rule)
        finally:
            is_done = True

    together(app, keep_appending(), update())
    assert contents(app.read("k", last=10_000)).count("Slow") == 1


def test_a_key_that_was_cleared_elsewhere_starts_a_new_session(app, other):
    first = settle_on(app, "k")
    other.call("session.clear", session="k")
    second = app.append("k", user("Anew"))
    assert (second["effect"], second["previous"]) == ("new", first["id"])
    assert contents(other.read("k")) == ["Anew"]


def test_a_session_that_was_deleted_elsewhere_takes_no_append(app, other):
    session_id = settle_on(app, "k")["id"]
    other.call("session.delete", session="k")
    with pytest.raises(NotFound, match="trash"):
        app.append(session_id, user())
    assert app.call("daemon.status")["problems"] == []


def test_expected_seq_goes_by_the_log_and_not_by_what_a_host_remembers(app, other):
    old_seq = settle_on(app, "k")["seq"]
    new_seq = other.append("k", user())["seq"]
    with pytest.raises(Conflict):
        app.append("k", user(), expected_seq=old_seq)
    assert app.append("k", user(), expected_seq=new_seq)["seq"] == new_seq + 1


@pytest.mark.parametrize("request_", [{"once": "zzz", "messages": [user()]}, {"messages": [user(id="zzz")]}])
def test_a_resend_to_another_host_is_stored_once(app, other, request_):
    settle_on(app, "k")
    first = other.call("session.append", session="k", **request_)
    assert app.call("session.append", session="k", **request_) == first
    assert app.get("k")["messageCount"] == 4


def test_a_fresh_start_that_both_hosts_find_due_is_made_once(wait, app, other):
    app.append("k", user(), assistant(), settings={"reset_at": "04:00"})
    wait(days=1)
    replies = together(app, *(host.ask("session.append", session="k", messages=[user()]) for host in (app, other) * 3))
    assert sorted(reply["effect"] for reply in replies) == ["continued"] * 5 + ["reset"]
    assert [entry["messageCount"] for entry in other.entries()] == [6, 2]


def test_a_name_that_both_hosts_bind_at_once_has_one_session(app, other):
    writes = (host.ask("binding.write", space="s", name="n", messages=[user()]) for host in (app, other) * 3)
    assert len({reply["session"] for reply in together(app, *writes)}) == 1


def test_a_session_that_comes_back_on_another_host_loses_a_key_that_was_taken(app, other):
    first = app.append("k", user("First"))["id"]
    app.call("session.delete", session="k")
    second = app.append("k", user("Second"))["id"]
    other.call("session.undelete", session=first)
    assert {entry["id"]: entry["key"] for entry in app.entries()} == {first: None, second: "k"}


def test_what_is_followed_belongs_to_one_host(app, other, home):
    path = put(claude_path(home, ONE), [claude("user", "a", None, "Why is billing slow?")])
    app.call("follow.add", paths=[str(path)])
    app.restart()
    other.restart()
    assert [len(host.call("follow.list")["followed"]) for host in (app, other)] == [1, 0]
    assert contents(other.read(ONE)) == ["Why is billing slow?"]
    with pytest.raises(Conflict, match="is followed from claude"):
        other.append(ONE, user())


def test_each_host_writes_its_own_sessions_json(app, other):
    session_id = app.append("k", user())["id"]
    path = other.home / "sessions/sessions.json"
    other.until(lambda: path.exists() and session_id in path.read_text())


def test_other_settings_are_reported_until_they_agree(app, other):
    app.configure('archive_after = "2h"')
    other.until(other.parts.cluster.membership.problems)
    assert "with other settings" in other.call("daemon.status")["problems"][0]
    other.configure('archive_after = "120m"')
    other.until(lambda: not other.parts.cluster.membership.problems())
