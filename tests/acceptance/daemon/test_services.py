"""Starting at login, against stand-ins. No test talks to a real manager."""

import os
import plistlib
import re
import shutil
import sys

import pytest

from support.project import ROOT
from support.scratch import eventually
from support.transcripts import put

QUESTION = "Install the service"
WARNING = "Following ends with the daemon"
TARGET = f"gui/{os.getuid()}/local.sessiond"
SYSTEMCTL = """
echo "$*" >> "$HOME/asked"
case $2 in
    enable) touch "$HOME/enabled" ;;
    is-enabled) test -e "$HOME/enabled" ;;
esac
"""
SYSTEMD_RUN = """
echo "$*" >> "$HOME/asked"
while [ "$1" != -- ]; do shift; done
shift
exec "$@"
"""
NO_BUS = "echo 'Failed to connect to bus' >&2; exit 1"


def stand_in(scratch, program, script):
    put(scratch.home / "bin" / program, f"#!/bin/sh\n{script}\n").chmod(0o755)
    scratch.env["PATH"] = f"{scratch.home / 'bin'}:{scratch.env['PATH']}"


def asked(scratch):
    return (scratch.home / "asked").read_text().splitlines()


def has_units(scratch):
    return (scratch.home / ".config/systemd/user/sessiond.service").exists()


@pytest.fixture
def linux(scratch):
    del scratch.env["SESSIOND_AUTOSTART"]
    stand_in(scratch, "systemctl", SYSTEMCTL)
    stand_in(scratch, "systemd-run", SYSTEMD_RUN)
    return scratch


@pytest.fixture
def mac(scratch):
    if not shutil.which("flock"):
        pytest.skip("the stand-in needs flock")
    del scratch.env["SESSIOND_AUTOSTART"]
    stand_in(scratch, "launchctl", f'exec "{sys.executable}" -P "{ROOT}/tests/support/fake_launchctl.py" "$@"')
    return scratch


def launched_pid(mac):
    """The pid of the daemon that answers, which must be the one that launchd started."""
    pid = eventually(lambda: mac.call("daemon.status"))["pid"]
    assert pid == int((mac.home / "launchd.pid").read_text())
    return pid


def test_follow_offers_the_service_at_a_terminal(linux):
    for refusal in ("n\n", "\x04"):
        shown = linux.on_terminal("follow", "claude", typed=refusal)
        assert QUESTION in shown and "`sessions service install`" in shown and not has_units(linux)
    linux.env["SESSIOND_IDLE_AFTER"] = "2h"
    shown = linux.on_terminal("follow", "claude", typed="\n")
    assert "started the service" in shown and "does not see SESSIOND_IDLE_AFTER" in shown
    assert asked(linux)[-1] == "--user enable --now sessiond.socket sessiond.service"

    assert WARNING not in linux.on_terminal("follow", "codex", typed="n\n") + linux.out("status")
    assert linux.json("status", "--json")["starts_at_login"] is True


def test_elsewhere_follow_and_status_only_say_that_it_is_missing(linux):
    assert "not installed" in linux.out("status") and WARNING not in linux.out("status")
    piped = linux.run("follow", "claude", input="y\n")
    assert (piped.returncode, WARNING in piped.stdout) == (0, False)
    for shown in (
        piped.stderr,
        linux.on_terminal("follow", "claude", "--json", typed="y\n"),
        linux.on_terminal("follow", typed="y\n"),
        linux.out("status"),
    ):
        assert WARNING in shown and "`sessions service install`" in shown and QUESTION not in shown
    assert not has_units(linux)
    assert linux.json("status", "--json")["starts_at_login"] is False


def test_a_service_that_would_not_start_this_store_counts_as_missing(linux):
    linux.out("service", "install", "--no-start")
    assert "not enabled" in linux.run("follow", "claude").stderr
    (linux.home / "enabled").touch()
    unit = linux.home / ".config/systemd/user/sessiond.service"
    unit.write_text(unit.read_text().replace('ExecStart="', 'ExecStart="/gone'))
    assert "out of date" in linux.out("status")

    linux.out("stop")
    linux.env["SESSIOND_HOME"] = str(linux.home / "second")
    shown = linux.on_terminal("follow", "claude", typed="y\n")
    assert "another store" in shown and QUESTION not in shown


def test_with_no_manager_nothing_is_offered_and_the_daemon_still_starts(linux):
    stand_in(linux, "systemctl", NO_BUS)
    stand_in(linux, "systemd-run", NO_BUS)
    linux.env["SESSIOND_PROFILE"] = "work"
    shown = linux.on_terminal("follow", "claude", typed="y\n")
    assert "`sessions --profile work service install` needs systemd" in shown and QUESTION not in shown
    assert "bus" not in (linux.store / "profiles/work/daemon.log").read_text()


def test_following_goes_on_if_the_offer_fails(linux):
    stand_in(linux, "systemctl", '[ "$2" != enable ] || { echo refused >&2; exit 1; }')
    assert "refused" in linux.on_terminal("follow", "claude", typed="y\n")
    assert linux.call("daemon.status")["following"] == ["claude"]


def test_an_autostarted_daemon_gets_a_scope_and_its_callers_environment(linux):
    linux.env["SESSIOND_IDLE_AFTER"] = "2h"
    linux.out("append", "k", "Hello")
    options, command = asked(linux)[-1].split(" -- ")
    assert re.match(r"--user --scope --quiet --collect --unit=sessiond-default-\w+\.scope ", options)
    assert command.endswith(" -P -m sessiond.daemon")
    settings = {setting["name"]: setting["value"] for setting in linux.call("daemon.config")["settings"]}
    assert settings["idle_after"] == "2h"
    assert "serving" in (linux.store / "daemon.log").read_text()


def test_a_launch_agent_from_install_to_uninstall(mac):
    mac.out("append", "k", "Hello")
    assert "started the service" in mac.on_terminal("follow", "claude", typed="y\n")
    path = mac.home / "Library/LaunchAgents/local.sessiond.plist"
    job = plistlib.loads(path.read_bytes())
    assert (job["RunAtLoad"], job["KeepAlive"], job["Umask"]) == (True, {"SuccessfulExit": False}, 0o077)
    pids = [launched_pid(mac)]
    assert "launchd starts the daemon at each login" in mac.out("status")
    assert mac.json("service", "status", "--json")["units"] == {path.name: {"active": "loaded"}}

    mac.out("stop")
    assert len(mac.json("list", "--json")) == 1
    assert asked(mac)[-1] == f"kickstart {TARGET}"
    pids.append(launched_pid(mac))
    for command in (["service", "install"], ["doctor", "--repair"]):
        mac.out(*command)
        pids.append(launched_pid(mac))
    assert len(set(pids)) == 4

    mac.out("service", "uninstall")
    assert not path.exists() and not (mac.home / "launchd.loaded").exists()
    assert mac.json("stop", "--json") == {"stopped": False}


def test_a_launch_agent_keeps_odd_paths_and_profiles_apart(mac):
    mac.env["SESSIOND_HOME"] = str(mac.home / "a & <b> 'é'")
    mac.out("--profile", "work", "service", "install", "--no-start")
    path = mac.home / "Library/LaunchAgents/local.sessiond.work.plist"
    variables = plistlib.loads(path.read_bytes())["EnvironmentVariables"]
    assert variables == {"SESSIOND_HOME": mac.env["SESSIOND_HOME"], "SESSIOND_PROFILE": "work"}
    assert mac.json("--profile", "work", "service", "status", "--json")["this_store"] is True
    assert mac.json("service", "status", "--json")["installed"] is False
    path.write_text("<plist><dict>")
    assert "`sessions --profile work service install`" in mac.run("--profile", "work", "doctor").stdout


def test_with_no_login_session_install_says_so_and_commands_still_work(mac):
    (mac.home / "over-ssh").touch()
    done = mac.run("service", "install")
    assert (done.returncode, "Could not find domain" in done.stderr) == (1, True)
    assert mac.json("list", "--json") == []
