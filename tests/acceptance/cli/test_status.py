import json
import shutil
import socket
from contextlib import suppress

import pytest

from sessiond.protocol.locations import locate
from support.release import extract_release
from support.scratch import eventually


def check(scratch, *options):
    done = scratch.run("status", "--check", *options)
    assert not done.stderr
    return done.returncode, done.stdout


def test_a_check_is_silent_until_there_is_a_problem(daemon):
    assert check(daemon) == (0, "")
    assert "No problems." in daemon.on_terminal("status", "--check")
    (daemon.store / "config.toml").write_text("idle_after = 'soon'\n")
    (problem,) = eventually(lambda: daemon.call("daemon.status")["problems"])
    assert check(daemon) == (1, f"{problem}\n")
    report = json.loads(check(daemon, "--json")[1])
    assert (report["ok"], report["problems"], report["status"]["pid"]) == (False, [problem], daemon.process.pid)


def test_a_check_starts_no_daemon_and_makes_no_store(scratch):
    scratch.env["SESSIOND_AUTOSTART"] = "true"
    status, said = check(scratch)
    assert status == 1 and "no daemon is running" in said
    assert json.loads(check(scratch, "--json")[1])["status"] is None
    assert not scratch.store.exists()


def test_a_check_does_not_touch_a_socket_that_waits_to_start_a_daemon(daemon):
    daemon.kill()
    daemon.socket.unlink()
    with socket.socket(socket.AF_UNIX) as manager:
        manager.bind(str(daemon.socket))
        manager.listen()
        manager.setblocking(False)
        assert "no daemon is running" in check(daemon)[1]
        with pytest.raises(BlockingIOError):
            manager.accept()


def test_a_daemon_of_the_last_release_is_not_replaced_and_leaves_no_false_alarm(scratch):
    scratch.env["SESSIOND_AUTOSTART"] = "true"
    (scratch.home / "release").mkdir()
    scratch.start("env", f"PYTHONPATH={extract_release(scratch.home / 'release')}")
    report = json.loads(check(scratch, "--json")[1])
    assert (report["ok"], report["status"]["version"], scratch.process.poll()) == (True, "0.1.0", None)
    status = scratch.json("status", "--json")
    assert status["version"] != "0.1.0" and status["unclean_stop"] is None


def test_a_check_finds_the_daemon_from_the_environment_of_cron(scratch):
    del scratch.env["SESSIOND_HOME"]
    scratch.env["XDG_RUNTIME_DIR"] = str(scratch.home / "run")
    scratch.start()
    del scratch.env["XDG_RUNTIME_DIR"]
    assert check(scratch) == (0, "")


def test_a_check_asks_a_daemon_whose_pid_means_nothing_here(daemon):
    locate(daemon.env).lock.write_text("1\n")
    assert check(daemon) == (0, "")


def test_a_check_gives_up_on_a_hung_daemon_and_on_its_full_backlog(daemon):
    with daemon.frozen():
        status, said = check(daemon)
        assert status == 1 and f"pid {daemon.process.pid}, seems hung" in said
        # A connection that was closed stays in the backlog.
        with suppress(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX) as client:
                    client.setblocking(False)
                    client.connect(str(daemon.socket))
        status, said = check(daemon, "--timeout", "2")
        assert status == 1 and "within" in said


def test_status_tells_of_an_unclean_death_until_a_clean_stop(daemon):
    assert "unclean" not in daemon.out("status")
    daemon.kill()
    shutil.rmtree(daemon.store / "cache")
    daemon.start()
    assert "Problem    the last daemon died uncleanly" in daemon.out("status")
    status, said = check(daemon)
    assert status == 1 and said.startswith("the last daemon died uncleanly")
    daemon.out("stop")
    shutil.rmtree(daemon.store / "cache")
    daemon.start()
    assert check(daemon) == (0, "")
    assert daemon.json("status", "--json")["unclean_stop"] is None
