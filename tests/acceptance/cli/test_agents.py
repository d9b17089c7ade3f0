import shlex
import subprocess

import pytest

from support.scratch import eventually
from support.transcripts import ONE, TWO, claude, claude_chat, claude_path, put

LATER = "2026-04-06T07:55:00.000Z"


@pytest.fixture
def followed(daemon):
    """An older conversation in the current folder, with a sub-agent, and a later one in a folder with an odd name."""
    daemon.folder = daemon.home / "it's $(here)"
    daemon.folder.mkdir()
    put(claude_path(daemon.home), claude_chat("Fix the cart", "It was a rounding fault.", cwd=str(daemon.home)))
    sub = claude("user", "s", None, "Count the lines", isSidechain=True, agentId="a1")
    put(claude_path(daemon.home).with_suffix("") / "subagents/agent-a1.jsonl", [sub])
    put(
        claude_path(daemon.home, TWO),
        claude_chat("Plan the launch", "Tuesday.", session=TWO, time=LATER, cwd=str(daemon.folder)),
    )
    assert "Claude Code in ~/.claude/projects: 3 sessions" in daemon.out("follow", "--all")
    return daemon


def fake_agent(scratch, name):
    program = put(scratch.home / "bin" / name, '#!/bin/sh\necho "$(basename "$0") $* in $PWD"\nexit 3\n')
    program.chmod(0o755)
    scratch.env["PATH"] = f"{program.parent}:{scratch.env['PATH']}"


def test_an_empty_store_names_the_agents_and_the_command(daemon):
    assert "No coding agent was found" in daemon.out()
    (daemon.home / ".claude").mkdir()
    (daemon.home / "moved").mkdir()
    daemon.env["CODEX_HOME"] = str(daemon.home / "moved")
    assert "Found Claude Code and Codex." in daemon.out()
    assert "sessions follow --all" in daemon.out()
    assert (daemon.out("list"), daemon.json("--json")) == ("", [])
    daemon.out("follow", "codex")
    assert daemon.json("follow", "--json")["followed"][0]["path"] == str(daemon.home / "moved/sessions")
    assert 'did you mean "claude"' in daemon.run("follow", "cluade").stderr


def test_the_list_has_this_folder_first_and_folds_sub_agents(followed):
    assert [line.split("\t")[-2:] for line in followed.out().splitlines()] == [
        ["+1", "Fix the cart"],
        ["-", "Plan the launch"],
    ]
    assert "└ Count the lines" in followed.on_terminal("list", "--subagents")
    assert [entry["id"] for entry in followed.json("--json")] == [TWO, "agent-a1", ONE]


def test_following_goes_on_after_a_kill(followed):
    followed.kill()
    put(claude_path(followed.home), [*claude_chat("Thanks", start=2), {"type": "novelty"}], "a")
    followed.start()
    eventually(lambda: followed.call("session.get", session=ONE)["messageCount"] == 3)
    assert "claude: novelty (1 record)" in followed.out("status")
    assert "does not change the agent's own context" in followed.out("compact", ONE, "--keep-messages", "1")
    assert "sessions fork" in followed.run("append", ONE, "more").stderr
    followed.out("append", followed.json("fork", ONE, "--json")["id"], "more")
    assert followed.out("follow") == "claude\t3\t~/.claude/projects\n"
    followed.out("unfollow", "--all")
    assert followed.json("follow", "--json")["followed"] == []


def test_resume_starts_the_agent_in_its_folder(followed):
    assert "claude is not on PATH" in followed.run("resume", TWO).stderr
    assert "pi is not on PATH" in followed.run("resume", TWO, "--in", "pi").stderr
    assert len(followed.json("--json")) == 3
    fake_agent(followed, "claude")
    fake_agent(followed, "pi")
    done = followed.run("resume", "plan the launch")
    assert (done.returncode, done.stdout) == (3, f"claude --resume {TWO} in {followed.folder}\n")
    printed = followed.out("resume", TWO, "--in", "pi", "--print")
    ran = subprocess.run(["sh", "-c", printed], env=followed.env, capture_output=True, text=True)
    assert ran.stdout == f"pi --session {shlex.split(printed)[-1]} in {followed.folder}\n"
    followed.folder.rmdir()
    assert "is gone" in followed.run("resume", TWO).stderr
    assert followed.run("resume", TWO, "--in", "pi").stdout.endswith(f"in {followed.home}\n")


@pytest.mark.parametrize(
    ("typed", "chosen"),
    [("\n", ONE), ("2\n", TWO), ("9\nlaunch\n", TWO), ("tuesday\n1\n", TWO), ("zebra\nthe\n2\n", ONE)],
)
def test_the_picker(followed, typed, chosen):
    assert followed.out("resume", "--print", input=typed).endswith(f"claude --resume {chosen}\n")


def test_the_picker_with_no_answer_and_a_session_of_ours(followed):
    assert followed.run("resume").returncode == 1
    followed.out("append", "notes", "Where we left off")
    followed.out("archive", "notes")
    assert "Where we left off" in followed.out("resume", "notes")
    assert followed.call("session.get", session="notes")["status"] == "active"
