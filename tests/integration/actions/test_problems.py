"""`on_problem`, for a session and for the daemon."""

import errno

import pytest

from sessiond.protocol.errors import Unavailable
from support.actions import Script
from support.talk import chat, user


def reports(script):
    return [(event["session"], event["reason"]) for event in script.delivered]


def break_config(app):
    with (app.home / "config.toml").open("a") as file:
        file.write("\nidle_aftr = 5\n")
    app.parts.config.reload()


def test_a_failed_summarizer_is_reported_once_by_the_session_s_rule(wait, app, script, home):
    top = Script(home, "top")
    app.configure(
        f'summarizer = "command"\nsummarizer_command = "false"\non_problem = {top.toml}\n'
        f'[[rule]]\nkey = "k"\non_problem = {script.toml}'
    )
    session_id = app.append("k", *chat(30))["id"]
    app.call("session.compact", session="k", settings={"keep_messages": 2})
    wait(minutes=1)
    assert (reports(script), top.tried) == ([(session_id, "summarizer_failed")], [])
    assert "exited with status 1" in script.delivered[0]["problem"]


def test_a_failed_compaction_is_reported(wait, app, script):
    async def fail(*_):
        raise RuntimeError("no memory")

    app.configure(f"on_problem = {script.toml}")
    app.parts.summaries.for_compaction = fail
    session_id = app.append("k", *chat(30))["id"]
    with pytest.raises(Unavailable):
        app.call("session.compact", session="k", settings={"keep_messages": 2})
    wait()
    assert reports(script) == [(session_id, "compaction_failed")]


def test_a_damaged_log_is_reported_once(wait, app, script):
    app.configure(f"on_problem = {script.toml}")
    session_id = app.append("k", *chat(3))["id"]
    app.append("k", user())
    app.stop()
    lines = app.logs.read(session_id).splitlines(keepends=True)
    lines[3] = b"garbage\n"
    app.logs.write(session_id, b"".join(lines))
    app.start()
    app.run(app.parts.reader.reload(session_id))
    wait(minutes=1)
    assert reports(script) == [(session_id, "damaged_log")]


def test_a_problem_of_the_daemon_s_is_reported_once_each_time_that_it_begins(wait, app, script):
    for count in (1, 2):
        app.configure(f"on_problem = {script.toml}")
        wait(seconds=5)
        break_config(app)
        for _ in range(3):
            wait(minutes=5)
        assert reports(script) == [(None, "daemon")] * count
    first, second = script.delivered
    assert "idle_aftr" in first["problem"] and first["event"] != second["event"]


def test_a_failing_action_is_reported_once_through_restarts(wait, app, script):
    app.configure(f'on_problem = {script.toml}\non_idle = ["false"]')
    for key in "abc":
        app.append(key, user())
        wait(hours=1)
        app.restart()
        wait()
    assert [event["problem"] for event in script.delivered] == [
        "on_idle of config.toml is failing; `sessions status` says how"
    ]


def test_a_report_outlasts_a_restart_and_its_own_failure_makes_no_other(wait, app, script):
    script.goes_down()
    app.configure(f"on_problem = {script.toml}")
    break_config(app)
    for _ in range(3):
        wait(minutes=5)
    assert "on_problem of config.toml is failing, and 1 is owed" in app.call("daemon.status")["problems"][-1]

    app.configure(f"on_problem = {script.toml}")
    app.stop()
    script.comes_back()
    app.start()
    wait()
    app.restart()
    wait(minutes=5)
    assert script.delivered == script.tried[:1]


def test_a_full_disk_does_not_keep_a_report_back(wait, app, script, monkeypatch):
    async def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    app.configure(f"on_problem = {script.toml}")
    monkeypatch.setattr(app.parts.store, "create", refuse)
    break_config(app)
    wait(minutes=1)
    wait(minutes=1)
    assert reports(script) == [(None, "daemon")]


def test_without_on_problem_nothing_looks_for_problems(wait, app):
    looks = []
    app.parts.health.add(lambda: looks.append(1) or [])
    break_config(app)
    wait(hours=1)
    assert looks == []
