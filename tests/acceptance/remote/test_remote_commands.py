"""The commands with SESSIOND_URL, as on a machine that has no store."""

import json
import subprocess
from contextlib import closing

import pytest

from support.dashboard import Dashboard
from support.proxies import free_port
from support.scratch import Scratch, eventually
from support.talk import contents, user
from support.transcripts import ONE, claude_chat, put


@pytest.fixture
def laptop(home, web):
    (home / "laptop").mkdir()
    made = Scratch(home / "laptop")
    del made.env["SESSIOND_AUTOSTART"]
    made.env |= {"SESSIOND_URL": web.origin, "SESSIOND_TOKEN": web.token}
    yield made
    has_store = made.store.exists()
    made.close()
    assert not has_store


def point_at_nothing(scratch):
    scratch.env |= {"SESSIOND_URL": f"http://127.0.0.1:{free_port()}", "SESSIOND_TOKEN": "secret"}


def test_the_commands_act_on_the_remote_store(laptop, daemon, web):
    assert "No sessions yet" in laptop.out()
    laptop.out("append", "billing", "Why is it slow?")
    assert contents(daemon.call("session.read", session="billing")["messages"]) == ["Why is it slow?"]
    for command in ("list", "show billing", "search slow", "context billing", "export billing"):
        assert "Why is it slow?" in laptop.out(*command.split()), command
    laptop.out("archive", "--key", "bill*", "--yes")
    assert laptop.json("status", "--json")["sessions"]["archived"] == 1
    status = laptop.out("status")
    assert web.origin in status and web.token not in status and "Service" not in status
    assert laptop.json("status", "--check", "--json")["ok"]
    daemon.kill()
    assert "no daemon" in laptop.run("status", "--check").stdout


def test_tail_follows_across_a_restart(laptop, daemon):
    daemon.call("session.append", session="k", messages=[user("One")])
    tail = laptop.spawn("sessions", "tail", "-f", "--json", "k", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    said = (line["content"] for line in map(json.loads, tail.stdout) if "role" in line)
    assert next(said) == "One"
    daemon.call("session.append", session="k", messages=[user("Two")])
    assert next(said) == "Two"
    daemon.kill()
    daemon.start()
    daemon.call("session.append", session="k", messages=[user("Three")])
    assert next(said) == "Three"


def test_what_is_local_by_nature_is_refused_and_touches_no_store(scratch):
    point_at_nothing(scratch)
    del scratch.env["SESSIOND_AUTOSTART"]
    for command in (
        *("follow", "unfollow claude", "resume k", "hooks", "hooks install", "hooks uninstall", "import ."),
        *("backup copy", "migrate --to sqlite", "cleanup", "doctor", "config", "reindex", "stop", "service status"),
        *("memory notes a", "delete k --purge", "--profile work list", "list --profile work"),
    ):
        done = scratch.run(*command.split())
        assert done.returncode == 1 and "unset SESSIOND_URL" in done.stderr, command
    assert list(scratch.home.iterdir()) == []


def test_the_dashboard_keeps_to_its_own_daemon(daemon):
    daemon.call("session.append", session="k", messages=[user()])
    point_at_nothing(daemon)
    with closing(Dashboard(daemon, "--no-browser")) as web:
        assert web.http.get("/api/sessions/k").json()["key"] == "k"
        assert "serves the store of this machine" in web.process.stderr.readline()


def test_a_hook_keeps_to_its_own_daemon(daemon):
    point_at_nothing(daemon)
    transcript = put(daemon.home / f".claude/projects/shop/{ONE}.jsonl", claude_chat("Hello"))
    event = {"hook_event_name": "PreCompact", "session_id": ONE, "transcript_path": str(transcript)}

    def has_been_asked():
        daemon.out("-m", "sessiond.client.hooks", "claude", program="python", input=json.dumps(event))
        return "hook.context" in daemon.call("daemon.metrics")["requests"]

    eventually(has_been_asked)


def test_an_action_keeps_to_its_own_daemon_and_has_no_token(scratch):
    point_at_nothing(scratch)
    script = "sessions append k token:$SESSIOND_TOKEN"
    put(scratch.store / "config.toml", f'idle_after = "0s"\non_idle = ["sh", "-c", "{script}"]')
    scratch.store.chmod(0o700)
    scratch.start()
    scratch.call("session.append", session="k", messages=[user("Hi")])
    eventually(lambda: contents(scratch.call("session.read", session="k")["messages"]) == ["Hi", "token:"])
