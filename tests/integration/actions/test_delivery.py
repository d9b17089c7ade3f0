"""Trying again, in order, and beside commands that fail or hang."""

import errno
import os
import shutil

import pytest

from support.actions import Script
from support.scratch import eventually
from support.talk import user


def problems(app):
    return app.call("daemon.status")["problems"]


def owed(app, session):
    return app.call("session.describe", session=session)["owed_actions"]


def archive(app, key):
    session_id = app.append(key, user())["id"]
    app.call("session.archive", session=key)
    return session_id


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def down(app, script):
    app.configure(f'[[rule]]\nkey = "*"\non_idle = {script.toml}\non_archive = {script.toml}')
    script.goes_down()


def test_a_failing_action_is_retried_with_backoff_and_the_same_id(wait, app, script, down):
    archive(app, "k")
    wait()
    tried_at = []
    for second in range(1, 16):
        count = len(script.tried)
        wait(seconds=1.02)
        tried_at += [second] * (len(script.tried) - count)
    assert tried_at == [2, 6, 14]
    assert script.tried == [script.tried[0]] * 4
    assert problems(app) == [
        f"on_archive of rule 1 (*) is failing, and 1 is owed; {script.path} exited with status 3: the helpdesk is down"
    ]

    script.comes_back()
    wait(minutes=1)
    wait(hours=1)
    assert (len(script.delivered), problems(app), owed(app, "k")) == (1, [], {})


@pytest.mark.parametrize("loses_catalog", [False, True])
def test_what_is_owed_outlasts_the_daemon_and_keeps_its_order(wait, app, script, down, loses_catalog):
    for _ in range(3):
        app.append("k", user())
        wait(hours=1)
        app.call("session.archive", session="k")
    assert owed(app, "k") == {"on_idle": 3, "on_archive": 3}
    assert "3 are owed" in problems(app)[0]
    assert len({event["event"] for event in script.tried}) == 1

    app.stop()
    if loses_catalog:
        shutil.rmtree(app.home / "cache")
    script.comes_back()
    app.start()
    wait()
    assert [event["to"] for event in script.delivered] == ["idle", "archived"] * 3
    assert [event["seq"] for event in script.delivered] == sorted(event["seq"] for event in script.delivered)
    assert script.delivered[0] == script.tried[0]

    app.restart()
    wait(hours=1)
    assert len(script.delivered) == 6


def test_a_command_that_is_mended_in_config_toml_gets_what_is_owed(wait, app, script):
    app.configure('on_archive = ["no-such-program"]')
    archive(app, "k")
    wait()
    assert "no-such-program cannot be run: No such file or directory" in problems(app)[0]
    app.configure(f"on_archive = {script.toml}")
    wait()
    assert (len(script.delivered), problems(app)) == (1, [])


def test_what_is_owed_of_a_removed_action_is_dropped_but_not_at_once(wait, app, script, down):
    session_id = archive(app, "k")
    wait()
    app.configure("")
    wait()
    wait(seconds=59)
    assert (owed(app, "k"), problems(app)) == ({"on_archive": 1}, [])
    wait(seconds=2)
    assert (owed(app, "k"), app.lines(session_id)[-1]["outcome"]) == ({}, "dropped")


def test_a_deleted_session_s_actions_wait_for_its_undelete(wait, app, script, down):
    session_id = archive(app, "k")
    wait()
    app.call("session.delete", session=session_id)
    script.comes_back()
    wait(hours=1)
    assert (script.delivered, problems(app)) == ([], [])
    app.call("session.undelete", session=session_id)
    wait()
    assert script.delivered == script.tried[:1]


def test_retention_spares_a_session_until_it_is_owed_nothing(wait, app, script):
    app.configure(f'delete_after = "1h"\non_archive = {script.toml}')
    script.goes_down()
    archive(app, "k")
    wait(hours=2)
    assert [each["reason"] for each in app.call("store.cleanup")["spared"]] == ["it is owed an action"]
    script.comes_back()
    wait(minutes=1)
    app.call("store.cleanup")
    assert app.entries() == []


def test_a_command_is_not_repeated_while_the_disk_refuses_its_record(wait, app, script, monkeypatch):
    async def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    app.configure(f"on_archive = {script.toml}")
    with monkeypatch.context() as patch:
        patch.setattr(app.parts.writer, "record", refuse)
        archive(app, "k")
        wait()
        wait(minutes=1)
        assert "No space left" in problems(app)[0]
    wait(minutes=1)
    assert (len(script.tried), owed(app, "k")) == (1, {})


def test_a_command_that_is_down_is_only_probed(wait, app, script, down, caplog):
    for number in range(60):
        archive(app, f"k{number}")
    wait()
    assert len(script.tried) <= 12
    assert len(problems(app)) == 1 and "60 are owed" in problems(app)[0]
    assert caplog.text.count("has failed") == 1

    script.comes_back()
    wait(minutes=1)
    assert len(script.delivered) == 60


def test_hung_commands_hold_up_no_other_and_are_killed_at_a_stop(clock, app, script, home):
    hung = Script(home, "hung")
    hung.does(f"sleep 600 & echo $! >> {home}/pids; wait")
    app.configure(f'on_archive = {script.toml}\n[[rule]]\nkey = "hung:*"\non_archive = {hung.toml}')
    for number in range(12):
        archive(app, f"hung:{number}")
    app.until(lambda: len(hung.tried) == 4)
    clock.tick(6)
    app.parts.scheduler.check_clock()
    app.until(lambda: len(hung.tried) == 8)
    archive(app, "other")
    app.until(lambda: script.delivered and len((home / "pids").read_text().split()) == 8)
    assert len(hung.tried) == 8

    app.stop()
    eventually(lambda: not any(map(is_running, (home / "pids").read_text().split())))
    hung.comes_back()
    app.start()
    app.until(lambda: len(hung.delivered) == 12)


@pytest.mark.parametrize("body", ["sleep 600", "yes >&2", "yes"])
def test_a_command_is_killed_when_its_time_is_up(app, script, body):
    script.does(body)
    app.configure(f'on_archive = {script.toml}\naction_timeout = "0.3s"')
    archive(app, "k")
    app.until(app.parts.actions.problems)
    assert "was killed when its time was up (action_timeout, 0.3s)" in problems(app)[0]


@pytest.mark.one_backend
def test_an_exit_counts_though_a_child_still_has_the_pipes(wait, app, script, home):
    script.does(f"sleep 600 & echo $! > {home}/pid")
    app.configure(f"on_archive = {script.toml}")
    archive(app, "k")
    wait()
    assert owed(app, "k") == {}
    eventually(lambda: not is_running((home / "pid").read_text().strip()))


@pytest.mark.one_backend
@pytest.mark.parametrize("name", ["beside", "./beside"])
def test_a_command_is_found_beside_config_toml_and_runs_there_with_no_shell(wait, app, name):
    beside = Script(app.home, "beside")
    beside.does('printf "%s\\n" "$PWD" "$@" "$SESSIOND_ACTION_KEY" > seen')
    app.configure(f"on_archive = \"{name} '$HOME; *'\"")
    archive(app, "$(key) é")
    wait()
    assert (app.home / "seen").read_text().splitlines() == [os.fspath(app.home), "$HOME; *", "$(key) é"]


@pytest.mark.one_backend
def test_a_key_that_no_variable_can_hold_is_still_delivered(wait, app, script):
    app.configure(f"on_archive = {script.toml}")
    archive(app, "a\0b")
    wait()
    assert [event["key"] for event in script.delivered] == ["a\0b"]
