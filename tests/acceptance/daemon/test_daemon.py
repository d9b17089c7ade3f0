import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

from support.scratch import eventually
from support.talk import chat, user


def indexed(scratch):
    """Read from the file, so that no request can be what moves the session."""
    return [entry["status"] for entry in json.loads((scratch.store / "sessions/sessions.json").read_text())]


def test_the_timers_alone_age_a_session_across_a_kill(scratch):
    scratch.env |= {"SESSIOND_IDLE_AFTER": "1s", "SESSIOND_ARCHIVE_AFTER": "3s"}
    scratch.start()
    session = scratch.call("session.append", session="k", messages=chat(2))["id"]
    eventually(lambda: indexed(scratch) in (["idle"], ["archived"]))
    scratch.kill()
    assert scratch.socket.exists()
    scratch.start()
    eventually(lambda: indexed(scratch) == ["archived"])
    assert (scratch.store / f"sessions/archive/{session}.jsonl.zst").exists()
    export = scratch.json("export", "k")
    assert len(export["messages"]) == 4
    assert [event["to"] for event in export["events"] if event["type"] == "state"] == ["active", "idle", "archived"]


def test_a_second_daemon_is_refused_and_the_first_serves_on(daemon):
    second = daemon.run(program="sessiond")
    assert second.returncode == 1
    assert f"pid {daemon.process.pid}" in second.stderr
    assert daemon.call("daemon.status")["pid"] == daemon.process.pid


def test_everything_is_private_whatever_the_umask(scratch):
    scratch.start(umask=0)
    for key in "ab":
        scratch.call("session.append", session=key, messages=[user()])
    scratch.call("session.archive", session="a")
    eventually(lambda: len(indexed(scratch)) == 2)
    for path in (scratch.store, *scratch.store.rglob("[!.]*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


def test_with_autostart_off_a_command_says_how_to_start_one(scratch):
    done = scratch.run("list")
    assert done.returncode == 1
    assert "`sessiond`" in done.stderr
    assert not scratch.store.exists()


def test_the_first_clients_start_one_daemon_and_stop_stops_it(scratch):
    del scratch.env["SESSIOND_AUTOSTART"]
    scratch.env["SESSIOND_HOME"] = str(scratch.home / ("deep" * 40))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: scratch.out("append", "k", n), range(3)))
    assert scratch.json("list", "--json")[0]["messageCount"] == 3
    assert "Stopped" in scratch.out("stop")
    assert not scratch.socket.exists()
    assert "No daemon" in scratch.out("stop")


def test_a_daemon_that_cannot_start_says_why(scratch):
    del scratch.env["SESSIOND_AUTOSTART"]
    scratch.store.mkdir()
    (scratch.store / "store.json").write_text('{"format": 99}')
    assert "format 99" in scratch.run("list").stderr
    (scratch.store / "config.toml").write_text("idle_after = 5")
    done = scratch.run(program="sessiond")
    assert done.returncode == 78
    assert "idle_after" in done.stderr


def test_config_is_reloaded_live_and_a_bad_edit_changes_nothing(daemon):
    def edit(text):
        (daemon.store / "new").write_text(text)
        (daemon.store / "new").replace(daemon.store / "config.toml")

    daemon.call("session.append", session="k", messages=[user()])
    edit('idle_after = "0.1s"')
    eventually(lambda: indexed(daemon) == ["idle"])
    edit('idle_after = "soon"')
    eventually(lambda: "soon" in daemon.said())
    assert "soon" in daemon.out("status")
    assert "idle_after\t0.1s\tconfig.toml" in daemon.out("config")
    edit('idle_after = "0.1s"\narchive_after = "0.1s"')
    eventually(lambda: indexed(daemon) == ["archived"])
    assert daemon.call("daemon.status")["problems"] == []


def test_it_is_reached_from_cron_and_after_a_logout(scratch):
    del scratch.env["SESSIOND_HOME"]
    scratch.env["XDG_RUNTIME_DIR"] = str(scratch.home / "run")
    scratch.start()
    assert "Started" in scratch.out("-u", "XDG_RUNTIME_DIR", "sessions", "append", "k", "hello", program="env")
    shutil.rmtree(scratch.home / "run")
    assert "Stopped" in scratch.out("stop")
    assert scratch.process.wait(30) == 0
