"""No slip at the keyboard erases anything, or changes a session that was not meant."""

from datetime import UTC, datetime

from support.talk import user
from support.transcripts import ONE, claude_chat, claude_path, put


def trashed_keys(daemon):
    return [entry["key"] for entry in daemon.call("trash.list")["sessions"]]


def test_cleanup_erases_only_once_that_is_confirmed(daemon):
    daemon.call("session.append", session="k", messages=[user()])
    daemon.call("session.delete", session="k")
    assert "ambiguous" in daemon.run("cleanup", "--empty-trash-after", "1M", "--yes").stderr
    unasked = daemon.run("cleanup", "--empty-trash-after", "0s", input="y\n")
    assert (unasked.returncode, "would erase 1 session" in unasked.stderr) == (2, True)
    assert daemon.call("store.cleanup", empty_trash_after="0s", erase_only=[])["erased"] == []
    assert trashed_keys(daemon) == ["k"]
    assert "Why is billing slow?" in daemon.on_terminal("cleanup", "--empty-trash-after", "0s", typed="y\n")
    assert trashed_keys(daemon) == []


def test_purge_takes_no_name_that_is_merely_close(daemon):
    session_id = daemon.call("session.append", session="k", messages=[user("Billing")])["id"]
    for name in ("s", "session", "billing", "", session_id[:12]):
        assert daemon.run("delete", "--purge", "--yes", name).returncode == 1, name
    assert session_id in daemon.out("delete", "--purge", "--yes", session_id.removeprefix("session-")[:6])


def test_with_no_name_no_command_changes_a_followed_session(daemon):
    put(claude_path(daemon.home), claude_chat("Hello", "Hi", time=datetime.now(UTC).isoformat()))
    daemon.call("follow.add", agents=["claude"])
    for command in ("clear", "compact"):
        assert "name the one" in daemon.run(command).stderr
    assert daemon.call("session.get", session=ONE)["status"] == "active"
    daemon.call("session.append", session="k", messages=[user()])
    assert daemon.json("clear", "--json")["title"] == "Why is billing slow?"
