import signal
import time

import pytest

from support.openclaw_host import Host, heartbeat, reply, step, user
from support.scratch import eventually


def texts(chat):
    return [message["content"] for message in chat.stored()]


def test_each_turn_is_stored_once_with_a_checkpoint_after_what_came_before_the_plugin(host, daemon):
    chat = host.chat()
    chat.write(user("From before."), reply("Yes."))
    chat.begin("[Mon 2026-04-06 08:00 UTC] Build it.")
    chat.write(*step("built"), reply("It is built."))
    assert [chat.commit("turn-1"), chat.commit("turn-1")] == ["committed", "duplicate"]
    assert texts(chat) == ["From before.", "Yes.", "Build it.", "", "built", "It is built."]
    (checkpoint,) = daemon.call("session.checkpoints", session=chat.id)["checkpoints"]
    assert (checkpoint["task"], checkpoint["last_tool"]) == ("Build it.", "exec")

    before = daemon.call("session.get", session="agent:main:main")
    chat.write(*heartbeat(), is_shown=False)
    assert chat.commit("turn-2") == "committed"
    assert chat.stored()[-2]["origin"] == "heartbeat"
    assert daemon.call("session.get", session=chat.id)["lastMessageAt"] == before["lastMessageAt"]

    daemon.kill()
    daemon.start()
    host.start()
    assert [chat.commit("turn-1"), chat.commit("turn-2")] == ["duplicate", "duplicate"]
    assert host.logged == []


def test_followed_and_written_is_one_session_whichever_comes_first(host, daemon):
    written_first = host.chat("agent:main:one")
    written_first.turn("First.")
    followed_first = host.chat("agent:main:two")
    followed_first.write(user("First."), reply("Very well."))
    daemon.out("follow", "openclaw")
    prompts = ["First.", *(f"Number {number}." for number in range(10))]
    for prompt in prompts[1:]:
        written_first.turn(prompt)
        followed_first.turn(prompt)
    daemon.out("import", host.path)
    assert len(daemon.call("session.list")["sessions"]) == 2
    expected = [text for prompt in prompts for text in (prompt, "Very well.")]
    assert texts(written_first) == texts(followed_first) == expected


def test_it_catches_up_after_a_restart_even_with_a_conversation_that_has_ended(host, daemon):
    ended, going_on = host.chat("agent:main:one"), host.chat("agent:main:two")
    ended.turn("One.")
    daemon.kill()
    assert ended.turn("Two.") == ended.history[:2]
    ended.begin("Three.")
    ended.write(reply("Done."))
    assert [ended.commit("key"), ended.commit("key")] == ["committed", "duplicate"]
    going_on.turn("A.")
    (said,) = host.logged
    assert "no daemon listens" in said
    assert "Three" not in "".join(path.read_text() for path in host.missed.iterdir())

    host.start()
    daemon.start()
    going_on.turn("B.")
    assert texts(ended) == ["One.", "Very well.", "Two.", "Very well.", "Three.", "Done."]
    assert texts(going_on) == ["A.", "Very well.", "B.", "Very well."]
    assert list(host.missed.iterdir()) == []


def test_what_openclaw_deletes_while_the_daemon_is_away_is_stored_from_its_archive(host, daemon):
    known, unknown, unwanted = (host.chat(f"agent:main:{name}") for name in ("known", "unknown", "unwanted"))
    known.turn("One.")
    unwanted.turn("One.")
    daemon.call("session.delete", session=unwanted.id)
    daemon.kill()
    for chat in (known, unknown, unwanted):
        chat.turn("Two.")
        chat.delete()
    daemon.start()
    host.call("dispose")
    assert texts(known) == ["One.", "Very well.", "Two.", "Very well."]
    assert texts(unknown) == ["Two.", "Very well."]
    listed = {entry["id"]: entry["agent"] for entry in daemon.call("session.list")["sessions"]}
    assert listed == {known.id: "openclaw", unknown.id: "openclaw"}
    assert list(host.missed.iterdir()) == []


def test_it_takes_no_appends_which_would_part_it_from_its_records(host, daemon):
    chat = host.chat()
    chat.turn("One.")
    assert "kept by OpenClaw's plugin, and takes no appends" in daemon.run("append", chat.key, "Mine.").stderr
    chat.turn("Two.")
    assert [entry["messageCount"] for entry in daemon.call("session.list")["sessions"]] == [4]
    daemon.out("append", daemon.call("session.fork", session=chat.id)["id"], "Mine.")


def test_a_session_that_has_been_archived_goes_on_with_its_records(host, daemon):
    chat = host.chat()
    chat.turn("One.")
    chat.tool("record", kind="decision", content="The queue is Redis")
    daemon.call("session.archive", session=chat.id)
    for _ in range(3):
        chat.turn("Go on.")
    assert chat.compact()["compacted"]
    assert "The queue is Redis" in str(chat.begin())
    assert host.logged == []


def test_a_hung_daemon_is_waited_for_once_and_caught_up_with_by_the_timer(host, daemon):
    host.start(timeout_ms=500, pause_ms=1500)
    chat = host.chat()
    daemon.process.send_signal(signal.SIGSTOP)
    chat.turn("One.")
    chat.turn("Two.")
    assert host.logged == ["going on without sessiond, which will catch up later: plugin.sync got no answer in 500 ms"]
    daemon.process.send_signal(signal.SIGCONT)
    eventually(lambda: not any(host.missed.iterdir()))
    assert texts(chat) == ["One.", "Very well.", "Two.", "Very well."]


def test_a_history_that_takes_longer_than_a_turn_waits_is_still_taken_in(host, daemon):
    host.start(timeout_ms=20)
    chat = host.chat()
    host.database.execute("PRAGMA synchronous = off")
    chat.write(*[user("Again."), reply("Yes.")] * 1000)
    assert chat.begin() == chat.before_turn
    (entry,) = eventually(lambda: daemon.call("session.list")["sessions"])
    assert entry["messageCount"] == 2001


@pytest.mark.parametrize("autostart", [True, False])
def test_it_starts_a_daemon_unless_that_is_turned_off(scratch, autostart):
    with Host(scratch) as host:
        host.start(environment={"SESSIOND_AUTOSTART": str(autostart).lower()})
        host.chat().turn("Hello.")
    assert scratch.socket.exists() == autostart
    assert host.missed.exists() != autostart


def test_a_turn_that_fails_is_stored_too(host):
    chat = host.chat()
    chat.begin("Build it.")
    chat.write(*step("half built"))
    host.call("dispose")
    assert texts(chat) == ["Build it.", "", "half built"]


def test_a_database_that_is_not_in_the_usual_place_is_found_once_a_turn_has_ended(host, daemon):
    elsewhere = daemon.home / "elsewhere.sqlite"
    chat = host.chat()
    chat.write(user("Zebra."), reply("Yes."))
    host.database.execute("VACUUM INTO ?", [str(elsewhere)])
    with host.database:
        host.database.execute("DELETE FROM transcript_events")
    host.path = elsewhere
    chat.commit()
    assert "Zebra." in chat.tool("search", query="zebra")


def test_an_incognito_or_deleted_conversation_stays_out_of_the_store(host, daemon):
    incognito = host.chat("agent:main:dashboard:incognito-1")
    incognito.turn("Hush.")
    incognito.begin("This one fails.")
    host.call("dispose")
    assert incognito.tool("record", kind="decision", content="Hush") == "There is no such tool."

    deleted = host.chat()
    deleted.turn("One.")
    daemon.call("session.delete", session=deleted.id)
    assert deleted.turn("Two.") == deleted.history[:2]
    assert "does not keep this conversation" in deleted.tool("search", query="one")
    assert daemon.call("session.list")["sessions"] == []
    assert not host.missed.exists()
    (said,) = host.logged
    assert f"keeps no {deleted.id}: it was deleted" in said


def test_a_conversation_that_only_retention_took_comes_back_whole_when_it_goes_on(host, daemon):
    chat = host.chat()
    chat.turn("One.")
    daemon.call("session.archive", session=chat.id)
    eventually(lambda: daemon.call("store.cleanup", delete_after="1s") and daemon.run("show", chat.id).returncode)
    host.now_ms = int(time.time() + 1) * 1000
    chat.turn("Two.")
    assert texts(chat) == ["One.", "Very well.", "Two.", "Very well."]
