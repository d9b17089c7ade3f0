"""Upgrading under a running daemon: the release's, and one of ours that says that it is older."""

import ast
import json
import os
import plistlib
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing
from importlib.util import resolve_name
from pathlib import Path
from types import SimpleNamespace

import pytest

from sessiond.client import Client, Invalid, Unavailable
from sessiond.client.transport import old_daemon
from sessiond.client.transport.autostart import connect
from sessiond.client.transport.replacement import replace
from sessiond.daemon.rpc import takeover
from sessiond.protocol import VERSION
from sessiond.protocol.locations import locate
from support.project import ROOT
from support.release import extract_release
from support.scratch import eventually
from support.talk import chat
from support.transcripts import put

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they read /proc")

NOT_REPLACED = "was not replaced"
# A program of the release's, which writes until its input ends, and prints what it wrote and what it was told of.
PROGRAM = """
import itertools, json, select, sys
from sessiond.client import Client

session = Client().session("live")
written = [session.append("0")["seq"]]
with session.subscribe(after=0) as messages, session.attach():
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        written.append(session.append(str(len(written)))["seq"])
    print(json.dumps([written, [message["seq"] for message in itertools.islice(messages, len(written))]]))
"""
# Like a manager's, it has an environment of its own. The file `site` says which code it starts.
SYSTEMCTL = """
echo "$*" >> "$HOME/asked"
[ "$2" = restart ] || exit 0
kill "$(cat "$SESSIOND_HOME/sessiond.lock")"
flock "$SESSIOND_HOME/sessiond.lock" true
env -i HOME="$HOME" SESSIOND_HOME="$SESSIOND_HOME" PYTHONPATH="$(cat "$HOME/site")" \\
    "$(command -v sessiond)" >/dev/null 2>&1 &
until [ -S "$SESSIOND_HOME/sessiond.sock" ]; do sleep 0.05; done
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return extract_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def machine(scratch):
    """Autostart is on, as by default, and no real manager is asked."""
    del scratch.env["SESSIOND_AUTOSTART"]
    for program in ("systemctl", "systemd-run"):
        stand_in(scratch, program, "exit 1")
    scratch.env["PATH"] = f"{scratch.home / 'bin'}:{scratch.env['PATH']}"
    return scratch


def stand_in(machine, program, script):
    put(machine.home / "bin" / program, f"#!/bin/sh\n{script}\n").chmod(0o755)


def as_version(version, module):
    """Python's arguments to run one of our programs under another version."""
    return "-c", f"import sessiond.protocol as p; p.VERSION = {version!r}; from {module} import main; exit(main())"


def version(machine):
    return machine.call("daemon.status")["version"]


def from_environment(settings):
    return {setting["name"]: setting["value"] for setting in settings if setting["source"] == "environment"}


def files_of(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["files", "sqlite"])
def test_the_release_is_replaced_once_and_nothing_is_lost(machine, release, kind):
    as_release = ("env", f"PYTHONPATH={release}")
    machine.start(*as_release, f"SESSIOND_STORE={kind}", "SESSIOND_ARCHIVE_AFTER=never", "OPENAI_API_KEY=k")
    for number in range(20):
        machine.call("session.append", session=f"k{number}", messages=chat(5))
    machine.call("session.archive", session="k0")
    machine.call("follow.add", agents=["claude"])
    stored = [machine.call("session.read", session=f"k{number}") for number in range(20)]
    assert version(machine) == "0.1.0"

    machine.env["SESSIOND_DELETE_AFTER"] = "1s"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    program = machine.spawn(*as_release, "python", "-c", PROGRAM, stdin=subprocess.PIPE, **pipes)
    program.stdout.readline()
    for command in [machine.spawn("sessions", "list", "--json", **pipes) for _ in range(3)]:
        output, errors = command.communicate()
        assert (len(json.loads(output)), errors) == (21, b"")
    output, errors = program.communicate()

    assert errors == b"" and machine.process.wait() == 0
    status = machine.call("daemon.status")
    assert (status["version"], status["following"], status["problems"]) == (VERSION, ["claude"], [])
    assert (machine.store / "daemon.log").read_text().count("taking over") == 1
    assert from_environment(machine.call("daemon.config")["settings"]) == {"store": kind, "archive_after": "never"}
    assert b"OPENAI_API_KEY=k\0" in Path(f"/proc/{status['pid']}/environ").read_bytes()
    assert [machine.call("session.read", session=f"k{number}") for number in range(20)] == stored
    written, announced = json.loads(output)
    lines = machine.call("session.log", session="live")["lines"]
    assert written == announced == [line["seq"] for line in lines if "role" in line]
    assert "went away" not in json.dumps(lines)

    assert len(machine.json(*as_release[1:], "sessions", "list", "--json", "-n", 99, program="env")) == 21
    machine.out("stop")
    before = files_of(machine.store)
    refused = machine.run(*as_release[1:], f"SESSIOND_STORE={kind}", "sessiond", program="env")
    assert (refused.returncode, "upgrade sessiond" in refused.stderr) == (1, True)
    assert files_of(machine.store) == before


def test_it_is_left_running_unless_a_new_one_can_take_its_place(machine, release, caplog):
    machine.start("env", f"PYTHONPATH={release}")
    machine.call("session.append", session="k", messages=chat(1))
    for settings, reason in [
        ("autostart = false", f"restart `sessiond`, pid {machine.process.pid}"),
        ('idle_after = "soon"', "idle_after"),
        ('store = "sqlite"', "`sessions migrate --to sqlite`"),
    ]:
        put(machine.store / "config.toml", settings)
        done = machine.run("list", "--json")
        assert len(json.loads(done.stdout)) == 1
        assert NOT_REPLACED in done.stderr and reason in done.stderr

    client = Client(machine.store)
    for _ in range(2):
        with pytest.raises(Invalid, match=f"resumable.*{NOT_REPLACED}"):
            client.subscribe()
    assert caplog.text.count(NOT_REPLACED) == 1

    (machine.store / "config.toml").unlink()
    assert "is not the daemon" in machine.run("--replace", os.getpid(), program="sessiond").stderr
    assert machine.json("stop", "--json")["pid"] == machine.process.pid
    assert not (machine.store / "daemon.log").exists()


def test_no_daemon_starts_beside_the_release_whose_store_was_swapped(machine, release):
    machine.start("env", f"PYTHONPATH={release}")
    machine.store.rename(machine.home / "moved")
    machine.store.mkdir()
    assert f"`kill -9 {machine.process.pid}`" in machine.run(program="sessiond").stderr
    machine.kill()
    assert machine.json("list", "--json") == []


def test_a_command_goes_on_with_the_successor_of_a_daemon_that_was_suspended(machine):
    machine.start()
    old = machine.process
    with closing(connect(locate(machine.env))) as command:
        old.send_signal(signal.SIGSTOP)
        successor = machine.spawn("sessiond", "--replace", str(old.pid), stderr=subprocess.DEVNULL)
        assert old.wait(30) == 0
        assert command.call("daemon.status")["pid"] == successor.pid


def test_a_daemon_that_does_not_stop_is_killed_by_its_successor(machine, monkeypatch):
    deaf = (
        "import signal; from sessiond.protocol.locations import locate; from sessiond.storage.claim import Claim;"
        " signal.signal(signal.SIGTERM, signal.SIG_IGN); Claim(locate()); print(flush=True); signal.pause()"
    )
    old = machine.spawn("python", "-c", deaf, stdout=subprocess.PIPE)
    old.stdout.readline()
    monkeypatch.setattr(takeover, "_STOP_SECONDS", 0.05)
    for listener in takeover.take_over(locate(machine.env), old.pid).values():
        listener.close()
    assert old.wait(30) == -signal.SIGKILL


def test_systemd_restarts_its_service_and_never_in_a_loop(machine, release):
    def restarts():
        return (machine.home / "asked").read_text().count("--user restart sessiond.service")

    stand_in(machine, "systemctl", SYSTEMCTL)
    machine.env["SESSIOND_AUTOSTART"] = "false"
    machine.out(f"PYTHONPATH={release}", "sessions", "service", "install", "--no-start", program="env")
    machine.start("env", f"PYTHONPATH={release}")
    unit = machine.home / ".config/systemd/user/sessiond.service"
    installed = unit.read_text()

    stand_in(machine, "other-python", f'PYTHONPATH={release} exec {sys.executable} "$@"')
    unit.write_text(installed.replace(sys.executable, str(machine.home / "bin/other-python")))
    said = machine.run("list").stderr
    assert "other-python, which has no newer sessiond" in said and "`sessions service install`" in said

    unit.write_text(installed)
    put(machine.store / "config.toml", 'idle_after = "30M"')
    assert "ambiguous" in machine.run("list").stderr
    assert restarts() == 0

    (machine.store / "config.toml").unlink()
    put(machine.home / "site", str(release))
    for _ in range(2):
        assert "is still 0.1.0" in machine.run("list").stderr
    assert restarts() == 1

    put(machine.home / "site", "")
    os.utime(machine.store / "upgrade.failed", (0, 0))
    assert machine.run("list", "--json").stderr == ""
    assert (restarts(), version(machine), unit.read_text()) == (2, VERSION, installed)


def test_launchd_restarts_its_job(machine, release):
    if not shutil.which("flock"):
        pytest.skip("the stand-in needs flock")
    stand_in(machine, "launchctl", f'exec "{sys.executable}" -P "{ROOT}/tests/support/fake_launchctl.py" "$@"')
    machine.out("service", "install", "--no-start")
    path = machine.home / "Library/LaunchAgents/local.sessiond.plist"
    job = plistlib.loads(path.read_bytes())
    job["EnvironmentVariables"]["PYTHONPATH"] = str(machine.home / "site")
    path.write_bytes(plistlib.dumps(job))
    (machine.home / "site").symlink_to(release)
    machine.out("bootstrap", f"gui/{os.getuid()}", path, program="launchctl")
    assert eventually(lambda: version(machine)) == "0.1.0"

    (machine.home / "site").unlink()
    assert machine.run("list", "--json").stderr == ""
    status = machine.call("daemon.status")
    assert (status["version"], status["pid"]) == (VERSION, int((machine.home / "launchd.pid").read_text()))


def test_a_client_that_reconnects_replaces_an_older_daemon_where_there_is_no_proc(machine, monkeypatch):
    monkeypatch.setattr(old_daemon, "_PROCESSES", machine.home / "no-proc")
    monkeypatch.setenv("PATH", machine.env["PATH"])
    monkeypatch.setenv("SESSIOND_DELETE_AFTER", "1s")
    machine.start()
    with Client(machine.store).session("k").subscribe() as messages:
        machine.out("stop")
        settings = ("SESSIOND_ARCHIVE_AFTER=90m", "SESSIOND_AGENT_NOTES=true")
        machine.spawn("env", *settings, "python", *as_version("0.1.9", "sessiond.daemon.main"))
        eventually(lambda: machine.call("session.append", session="k", messages=[{"role": "user", "content": "Hi"}]))
        assert next(messages)["content"] == "Hi"
    assert version(machine) == VERSION
    assert from_environment(machine.call("daemon.config")["settings"]) == {"archive_after": "90m", "agent_notes": True}


def test_a_profile_keeps_its_store_and_a_newer_daemon_stays(machine):
    older = machine.spawn(
        "env", "SESSIOND_HOME=store", "python", *as_version("0.1.9", "sessiond.daemon.main"), "--profile=w"
    )
    machine.env["SESSIOND_PROFILE"] = "w"
    eventually(lambda: version(machine))
    status = machine.json("status", "--json")
    assert (status["version"], status["home"], older.wait()) == (VERSION, str(machine.store / "profiles/w"), 0)

    done = machine.run(*as_version("0.1.9", "sessiond.client.cli.main"), "status", "--json", program="python")
    assert (json.loads(done.stdout)["pid"], done.stderr) == (status["pid"], "")


@pytest.mark.parametrize(
    ("main_pid", "cgroup", "outcome"),
    [
        ("own", f"user.slice/user@{os.getuid()}.service/app.slice/mine.service", "--user restart mine.service"),
        ("own", "system.slice/mine.service", "out of reach"),
        ("1", f"user.slice/user@{os.getuid()}.service/app.slice/terminal.service", "autostart is off"),
    ],
)
def test_only_a_unit_whose_main_process_it_is_is_restarted(machine, monkeypatch, main_pid, cgroup, outcome):
    pid = os.getpid()
    status = {"version": "0.1.0", "pid": pid, "store": "files", "systemd": True, "home": str(machine.store)}
    answers = {"daemon.status": status, "daemon.config": {"path": str(machine.store / "config.toml")}}
    put(machine.home / f"proc/{pid}/environ", f"SYSTEMD_EXEC_PID={pid if main_pid == 'own' else main_pid}\0")
    put(machine.home / f"proc/{pid}/cgroup", f"0::/{cgroup}\n")
    monkeypatch.setattr(old_daemon, "_PROCESSES", machine.home / "proc")
    monkeypatch.setenv("PATH", machine.env["PATH"])
    monkeypatch.setenv("SESSIOND_AUTOSTART", "false")
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(Unavailable, match=outcome):
        replace(old_daemon.OldDaemon(SimpleNamespace(call=answers.get, socket=ours)), locate(machine.env))


def late_imports(path, package):
    """What a module's functions import of sessiond's, as the names of modules or of what is in them."""
    source = Path(path).read_text()
    if "    from ." not in source:
        return
    functions = (node for node in ast.walk(ast.parse(source)) if "FunctionDef" in type(node).__name__)
    for node in (node for function in functions for node in ast.walk(function)):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package)
            is_package = ROOT.joinpath(*module.split(".")[1:]).is_dir()
            yield from (f"{module}.{alias.name}" if is_package else module for alias in node.names)


@pytest.mark.parametrize(
    "start",
    [
        # A daemon calls that as it starts, if its settings name a database.
        "import sessiond.daemon.app as app; app.postgres_backend()",
        "from sessiond.client import Client",
        "import sessiond.client.web.server",
        "import sessiond.client.mcp.server",
    ],
)
def test_a_program_that_runs_for_long_imports_nothing_of_ours_late(scratch, start):
    report = "{name: [m.__file__, m.__package__] for name, m in sys.modules.items() if name.startswith('sessiond.')}"
    loaded = scratch.json("-c", f"import json, sys; {start}; print(json.dumps({report}))", program="python")
    assert {name for path, package in loaded.values() for name in late_imports(path, package)} - set(loaded) == set()
