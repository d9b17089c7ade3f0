"""Which transitions call for an action, and what it is told."""

import asyncio
import json

import pytest

from sessiond.protocol.errors import Invalid
from support.talk import chat, user
from support.transcripts import ONE, claude_chat, claude_path, put


@pytest.fixture
def both(app, script):
    app.configure(f"on_idle = {script.toml}\non_archive = {script.toml}\n")


def test_a_rule_s_actions_are_told_of_each_transition(wait, app, script):
    app.configure(f'[[rule]]\nkey = "*:support:*"\non_idle = {script.toml}\non_archive = {script.toml}')
    session_id = app.append("web:support:7", user())["id"]
    app.append("web:dm:7", user())
    wait(days=2)

    idle, archive = script.delivered
    assert idle | {"event": "", "seq": 0} == {
        "event": "",
        "action": "on_idle",
        "session": session_id,
        "key": "web:support:7",
        "agent": None,
        "from": "active",
        "to": "idle",
        "reason": "idle_after",
        "at": "2026-04-06T08:30:00Z",
        "seq": 0,
        "problem": None,
    }
    assert (archive["from"], archive["to"], archive["at"]) == ("idle", "archived", "2026-04-07T08:30:00Z")
    assert archive["event"] != idle["event"]
    assert app.call("session.describe", session=session_id)["owed_actions"] == {}


def test_a_rule_turns_off_an_inherited_action(wait, app, script):
    app.configure(f'on_idle = {script.toml}\n[[rule]]\nkey = "cron:*"\non_idle = []')
    app.append("cron:1", user())
    app.append("dm:1", user())
    wait(hours=1)
    assert [event["key"] for event in script.delivered] == ["dm:1"]


def test_a_session_that_idles_within_its_append_fires_each_time(wait, app, script):
    app.configure(f'idle_after = "0s"\non_idle = {script.toml}')
    for _ in range(3):
        app.append("k", user())
    wait()
    assert len({event["event"] for event in script.delivered}) == len(script.delivered) == 3


def test_a_clear_and_a_reset_tell_the_key_that_was_freed(wait, app, script):
    app.configure(f'[[rule]]\nkey = "dm:*"\nreset_at = "04:00"\nidle_after = "never"\non_archive = {script.toml}')
    first = app.append("dm:1", user())["id"]
    app.call("session.clear", session="dm:1")
    second = app.append("dm:1", user())["id"]
    wait(days=1)
    app.append("dm:1", user())
    wait()
    assert [(event["session"], event["key"]) for event in script.delivered] == [(first, "dm:1"), (second, "dm:1")]


def test_a_new_action_does_not_replay_the_past(wait, app, script):
    app.append("k", user())
    wait(hours=1)
    app.configure(f"on_idle = {script.toml}\non_archive = {script.toml}")
    app.restart()
    wait(days=1)
    assert script.moves == [("idle", "archived", "archive_after")]


def test_coming_back_from_a_compaction_is_no_transition(wait, app, script, both):
    app.append("k", *chat(30))
    wait(hours=1)
    assert app.call("session.compact", session="k", settings={"keep_messages": 20})["compacted"]
    wait(days=1)
    assert app.call("session.compact", session="k", settings={"keep_messages": 2})["compacted"]
    wait()
    assert script.moves == [("active", "idle", "idle_after"), ("idle", "archived", "archive_after")]


@pytest.mark.parametrize(
    ("before", "meanwhile", "moves"),
    [
        ([], ["archive"], [("active", "archived", "archive")]),
        ([], ["complete"], [("active", "archived", "completed")]),
        ([], ["interrupt"], [("active", "idle", "interrupted")]),
        ([], ["archive", "restore"], []),
        (["archive"], ["restore", "archive"], [("active", "archived", "archive")] * 2),
    ],
)
def test_what_is_asked_during_a_compaction_fires_when_it_ends(wait, app, script, both, before, meanwhile, moves):
    may_end = asyncio.Event()
    summarize = app.parts.summaries.for_compaction

    async def slowly(*arguments):
        await may_end.wait()
        return await summarize(*arguments)

    app.parts.summaries.for_compaction = slowly
    app.append("k", *chat(30))
    for verb in before:
        app.call(f"session.{verb}", session="k")
    app.begin("session.compact", session="k", settings={"keep_messages": 2})
    app.until(lambda: app.parts.compacting_ids)
    for verb in meanwhile:
        app.call(f"session.{verb}", session="k")
    may_end.set()
    wait()
    assert script.moves == moves


def _export(daemon, session_id, path):
    path.write_bytes(daemon.logs.read(session_id))
    return path


def test_an_export_brings_none_of_what_it_was_owed(wait, app, other, script, both, home):
    (other.home / "config.toml").write_text('on_idle = ["false"]\non_archive = ["false"]')
    other.parts.config.reload()
    session_id = other.append("k", user())["id"]
    wait(days=2)
    assert other.call("session.describe", session="k")["owed_actions"] == {"on_idle": 1, "on_archive": 1}
    app.take_in(_export(other, session_id, home / "first.jsonl"))

    other.append("k", user("And again"))
    wait(hours=1)
    other.call("session.archive", session="k")
    app.take_in(_export(other, session_id, home / "later.jsonl"))
    app.restart()
    wait(minutes=5)

    described = app.call("session.describe", session="k")
    assert (described["session"]["status"], described["session"]["messageCount"]) == ("archived", 2)
    assert (described["owed_actions"], script.tried) == ({}, [])


def test_an_old_transcript_fires_nothing_when_it_is_imported_or_extended(wait, app, script, both, home):
    wait(days=400)
    path = put(claude_path(home), claude_chat("Hello", "Hi"))
    app.take_in(path)
    app.take_in(put(path, claude_chat("Hello", "Hi", "More", "Done")))
    wait()
    assert (app.get(ONE)["status"], app.get(ONE)["messageCount"], script.tried) == ("archived", 4, [])


def test_a_followed_session_fires_only_for_what_comes_after_its_first_take_in(wait, app, script, both, home):
    wait(days=400)
    path = put(claude_path(home), claude_chat("Hello", "Hi"))
    app.call("follow.add", paths=[str(path)])
    wait()
    assert (app.get(ONE)["status"], script.tried) == ("archived", [])

    put(path, claude_chat("More", "Done", start=2, time="2027-05-11T08:00:00Z"), "a")
    app.call("follow.add", paths=[str(path)])
    wait(hours=1)
    assert [(event["to"], event["agent"]) for event in script.delivered] == [("idle", "claude")]


def test_a_fork_is_owed_nothing_of_its_parent_s(wait, app, script, both):
    script.goes_down()
    app.append("k", user())
    wait(hours=1)
    fork_id = app.call("session.fork", session="k")["id"]
    assert app.call("session.describe", session=fork_id)["owed_actions"] == {}


def test_only_config_toml_sets_an_action(app):
    with pytest.raises(Invalid, match=r"set it in config\.toml"):
        app.append("k", user(), settings={"on_idle": "true"})


def test_a_command_s_arguments_are_written_nowhere(wait, app, script, caplog):
    script.does('echo "bad token $1" >&2; exit 1')
    words = json.dumps([str(script.path), "hunter2"])
    app.configure(f'on_idle = {words}\non_problem = {words}\non_archive = ["curl -H hunter2"]')
    app.append("k", user())
    app.append("other", user())
    app.call("session.archive", session="other")
    wait(hours=1)
    app.configure('on_idle = ["curl", "hunter2", 5]')
    wait(seconds=5)

    assert {event["action"] for event in script.tried} == {"on_idle", "on_problem"}
    app.stop()
    stored = [path for path in app.home.rglob("*") if path.is_file() and path.name != "config.toml"]
    assert [path for path in stored if b"hunter2" in path.read_bytes()] == []
    assert "on_idle of config.toml has failed" in caplog.text and "hunter2" not in caplog.text
