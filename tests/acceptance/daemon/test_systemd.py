import shutil
import socket
import subprocess

import pytest

from support.project import ROOT
from support.scratch import eventually

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's tools")


@pytest.fixture
def systemctl(scratch):
    """A stand-in that notes what it is asked. No test talks to a real manager."""
    folder = scratch.home / "bin"
    folder.mkdir()
    (folder / "systemctl").write_text('#!/bin/sh\necho "$*" >> "$HOME/asked"\necho ActiveState=active\n')
    (folder / "systemctl").chmod(0o755)
    scratch.env["PATH"] = f"{folder}:{scratch.env['PATH']}"
    return lambda: (scratch.home / "asked").read_text().splitlines()


@needs_systemd
@pytest.mark.parametrize("which", ["shipped", "default", "work-2"])
def test_the_units_verify(scratch, which):
    folder = ROOT / "systemd"
    if which != "shipped":
        scratch.env["SESSIOND_HOME"] = str(scratch.home / 'my "100%" store')
        scratch.out("service", "install", "--no-start", "--profile", which)
        folder = scratch.home / ".config/systemd/user"
        assert 'my \\"100%%\\" store"' in next(folder.glob("*.service")).read_text()
    scratch.env["XDG_RUNTIME_DIR"] = str(scratch.home)
    done = scratch.run(
        "--user", "--recursive-errors=no", "verify", *folder.glob("sessiond*"), program="systemd-analyze"
    )
    assert (done.returncode, done.stderr) == (0, "")


@needs_systemd
def test_socket_activation_readiness_watchdog_and_clean_stop(scratch):
    scratch.store.mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(scratch.home / "notify"))
        manager.settimeout(30)
        passed = [f"NOTIFY_SOCKET={scratch.home}/notify", "WATCHDOG_USEC=300000", "SESSIOND_HOME"]
        scratch.start("systemd-socket-activate", "-l", scratch.socket, *(f"--setenv={one}" for one in passed))
        assert {manager.recv(99) for _ in range(3)} == {b"READY=1", b"WATCHDOG=1"}
        assert scratch.call("daemon.status")["systemd"] is True
        scratch.process.terminate()
        eventually(lambda: manager.recv(99) == b"STOPPING=1")
    assert scratch.process.wait(30) == 0
    assert scratch.socket.exists()


def test_logs_for_the_journal_carry_a_priority_and_no_time(scratch):
    with (scratch.home / "stderr").open("ab") as log:
        status = (scratch.home / "stderr").stat()
        scratch.env["JOURNAL_STREAM"] = f"{status.st_dev}:{status.st_ino}"
        scratch.spawn("sessiond", stderr=log, stdout=subprocess.DEVNULL)
    assert eventually(scratch.said).startswith("<6>serving")


def test_install_status_and_uninstall(systemctl, daemon):
    daemon.out("append", "k", "hello")
    daemon.out("service", "install")
    assert daemon.process.wait(30) == 0
    assert systemctl()[-1] == "--user enable --now sessiond.socket sessiond.service"
    status = daemon.json("service", "status", "--json")
    assert (status["installed"], status["this_store"], status["units"]["sessiond.service"]["active"]) == (
        True,
        True,
        "active",
    )

    del daemon.env["SESSIOND_AUTOSTART"]
    assert len(daemon.json("list", "--json")) == 1
    assert systemctl()[-1] == "--user start sessiond.socket"
    daemon.out("service", "uninstall")
    assert not list((daemon.home / ".config/systemd/user").iterdir())
    assert len(daemon.json("list", "--json")) == 1
