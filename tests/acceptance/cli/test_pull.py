"""`sessions pull` through a real sshd on loopback. `daemon` is this machine's, and `there` the other's."""

import os
import shutil
from contextlib import closing

import pytest

from support.scratch import Scratch
from support.sshd import Sshd
from support.talk import chat
from support.transcripts import ONE, claude_chat, claude_path, put

# It passes on so many bytes of a command's output, and then kills the command.
CUTTING_RELAY = """
import os, subprocess, sys
left = int(sys.argv[1])
ssh = subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE)
while left and (data := ssh.stdout.read1(left)):
    left -= os.write(1, data)
ssh.kill()
"""


@pytest.fixture
def there(home):
    """Its `sessions` is in ~/.local/bin, which a login does not have on its PATH. The pull starts its daemon."""
    (home / "there/.local/bin").mkdir(parents=True)
    with closing(Scratch(home / "there")) as machine:
        machine.env["SESSIOND_AUTOSTART"] = "true"
        machine.program = machine.home / ".local/bin/sessions"
        machine.program.symlink_to(shutil.which("sessions", path=machine.env["PATH"]))
        yield machine


@pytest.fixture
def sshd(home, scratch, there):
    with closing(Sshd(home / "ssh", there.env | {"PATH": os.defpath})) as server:
        scratch.env["SESSIOND_SSH_COMMAND"] = server.ssh
        yield server


def replace_program(there, script):
    there.program.unlink()
    there.program.write_text(f"#!/bin/sh\n{script}\n")
    there.program.chmod(0o700)


def test_sessions_are_pulled_shown_searched_and_resumed(daemon, there, sshd):
    assert daemon.out("pull", "laptop") == "Nothing new on laptop.\n"
    there.call("session.append", session="billing", messages=chat(300))
    put(claude_path(there.home), claude_chat("Where are the tulips?", "In the shed."))
    there.out("follow", "claude")
    daemon.out("append", "notes", "No tulips here")

    first = daemon.json("pull", "laptop", "--json")
    assert sorted(entry["added"] for entry in first["sessions"]) == [2, 600]
    assert [row.split("\t")[-1] for row in daemon.out("list", "--host", "laptop").splitlines()] == ["laptop"] * 2
    assert "laptop" in daemon.out("show", "billing", "-n", "1") and "HOST" in daemon.on_terminal("list")
    assert [hit["session"] for hit in daemon.json("search", "tulips", "--host", "laptop", "--json")] == [ONE]
    resumed = daemon.run("resume", ONE, "--print")
    assert "claude --resume" in resumed.stdout and "is not on this machine" in resumed.stderr
    assert "In the shed." in next((daemon.home / ".claude").rglob("*.jsonl")).read_text()

    there.out("append", "billing", "One more")
    second = daemon.json("pull", "laptop", "--json")
    assert [entry["added"] for entry in second["sessions"]] == [1]
    assert second["received_bytes"] < 2000 < first["received_bytes"] / 50


def test_what_a_shell_prints_as_it_starts_is_no_part_of_the_pull(daemon, there, sshd):
    there.out("append", "k", "Hello")
    noisy = "printf 'Welcome\\n{\"result\"'; printf '\\033[2Jno locale\\n' >&2; ~/.local/bin/sessions"
    done = daemon.run("pull", "laptop", "--remote-command", noisy)
    assert done.returncode == 0 and done.stdout.startswith("Pulled")
    assert "no locale" in done.stderr and "\x1b" not in done.stderr


def test_a_pull_that_is_cut_off_keeps_what_has_arrived(daemon, there, sshd):
    there.start()
    for key in ("one", "two"):
        there.call("session.append", session=key, messages=chat(50))
    size = len(there.out("export", "one", "-f", "jsonl"))
    (daemon.home / "cut.py").write_text(CUTTING_RELAY)
    daemon.env["SESSIOND_SSH_COMMAND"] = f"python cut.py {size * 3 // 2} {sshd.ssh}"
    cut = daemon.run("pull", "laptop")
    daemon.env["SESSIOND_SSH_COMMAND"] = sshd.ssh
    assert cut.returncode == 1 and "pull again" in cut.stderr
    assert [entry["key"] for entry in daemon.json("list", "--json")] == ["one"]
    assert [entry["key"] for entry in daemon.json("pull", "laptop", "--json")["sessions"]] == ["two"]


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        ("exec no-such-program", "--remote-command"),
        ("echo 'sessions: error: unrecognized arguments: --for-pull' >&2; exit 2", "too old"),
        ("echo 'sessiond pull 2'", "upgrade the older"),
        ("exec yes", "start-up files"),
    ],
)
def test_a_far_end_that_will_not_do_is_explained(daemon, there, sshd, script, advice):
    replace_program(there, script)
    done = daemon.run("pull", "laptop")
    assert done.returncode and advice in done.stderr and "Traceback" not in done.stderr


def test_what_ssh_says_is_shown(daemon, sshd):
    sshd.revoke_key()
    done = daemon.run("pull", "laptop")
    assert done.returncode and "Permission denied" in done.stderr and "could not log in to laptop" in done.stderr


@pytest.mark.parametrize("host", ["-oProxyCommand=true", "me@-F", "ssh://-v", "", "two words"])
def test_a_host_that_ssh_could_take_for_an_option_is_refused(scratch, host):
    scratch.env["SESSIOND_SSH_COMMAND"] = "touch ran; false"
    done = scratch.run("pull", "--", host)
    assert done.returncode == 2 and "is no host" in done.stderr and not (scratch.home / "ran").exists()


def test_the_far_end_answers_only_what_a_pull_asks(daemon):
    daemon.out("append", "k", "Keep me")
    requests = '{"method": "session.delete", "params": {"session": "k"}}\n{"method": "export", "params": {}}\n'
    done = daemon.run("export", "--for-pull", input=requests)
    assert "a pull cannot ask for session.delete" in done.stdout and "cannot read this request" in done.stderr
    assert daemon.call("session.get", session="k")["messageCount"] == 1


def test_a_terminal_that_ssh_is_made_to_give_is_explained(daemon, sshd):
    daemon.env["SESSIOND_SSH_COMMAND"] += " -tt"
    done = daemon.run("pull", "laptop")
    assert done.returncode == 1 and "RequestTTY" in done.stderr
