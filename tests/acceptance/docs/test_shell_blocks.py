"""Every shell block of the docs, run a line at a time against a real daemon with made-up sessions."""

import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from sessiond.client.cli import main as cli
from support.dashboard import Dashboard
from support.docs import blocks
from support.talk import assistant, calling, chat, result, user
from support.transcripts import claude_chat, put

# By a pattern for its start, why a line is not run. A `sessions` command in it must still parse.
EXEMPT = {
    r"(pipx|pip) install ": "it installs from the network",
    r"make ": "it builds an environment, and `make test` would run this test",
    r"sessions service ": "it needs a service manager",
    r"sessions pull ": "it logs in to another machine",
    r"sessions web\b": "it serves on a fixed port until it is stopped, and may open a browser",
    r"sessions hooks (un)?install( openclaw)?\s*(#|$)": "it asks at a terminal",
    r"(claude|codex|gemini|copilot|opencode) mcp add ": "it runs a real agent",
}
# A line is run only if it starts so. Any other could reach outside the scratch home, and fails its test.
RUNNABLE = r"sessions\b|jq |zstdcat |\$EDITOR |export SESSIOND_|api(\(\))? "
# By a pattern for its start, what a line must print. Many of these exit with 0 also when they find nothing.
EXPECTED = {
    r"sessions\s*(#|$)": "Fix the rounding",
    r"sessions search rounding": "Fix the rounding",
    r"sessions search connection": "connection timeout",
    r"sessions search .*queue": "move it to a queue",
    r"sessions show billing --around": "Answer 10",
    r"sessions brief": "May the old cron job be deleted?",
    r"sessions flag\s*(#|$)": "May the old cron job be deleted?",
    r"sessions record --status standing": "The queue is SQS",
    r"sessions hooks": "installed in ~/.codex/hooks.json",
    r"sessions trash": "billing",
    r"sessions follow\s*(#|$)": "synced",
    r"sessions memory recall": "blue pipeline",
    r"sessions resume 3f9a1c2e\s*(#|$)": "started claude --resume 3f9a1c2e",
    r"sessions resume .*--in codex": "started codex",
    r"sessions resume .*--in gemini": "started gemini",
    r"sessions resume .*--print": "&& pi ",
    r"\$EDITOR ": "reviewer.memory.md",
    r"jq ": "user: Why is billing slow?",
    r"zstdcat ": '"archived"',
    r"api session.append": '"seq"',
    r"api 'sessions": '"billing"',
    r"api 'events": "200 OK",
}
CLAUDE_SESSION = "3f9a1c2e-0000-4000-8000-000000000001"
DASHBOARD_ADDRESS = "http://127.0.0.1:8377"


def commands_in(block):
    lines = block.code.replace("\\\n", "").splitlines()
    return [line for line in map(str.strip, lines) if line and not line.startswith("#")]


def is_exempt(command):
    return any(re.match(pattern, command) for pattern in EXEMPT)


ALL_COMMANDS = [command for block in blocks("sh") for command in commands_in(block)]
BLOCKS_TO_RUN = [block for block in blocks("sh") if not all(map(is_exempt, commands_in(block)))]


class Shell:
    """One bash that runs a line at a time, so that variables and functions last from one to the next."""

    _END = "exit status of the line:"

    def __init__(self, scratch):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._bash = scratch.spawn("bash", "-o", "pipefail", text=True, encoding="utf-8", **pipes)

    def run(self, command):
        """Return what it printed. Its input is one empty line, which takes a picker's first choice."""
        self._bash.stdin.write(f"eval {shlex.quote(command)} <<< ''; printf '\\n{self._END}%d\\n' $?\n")
        self._bash.stdin.flush()
        output = ""
        for line in self._bash.stdout:
            if line.startswith(self._END):
                assert line == f"{self._END}0\n", f"{command}\n{output}"
                return output
            output += line
        raise AssertionError(f"the shell ended at: {command}\n{output}")


def install_stand_ins(daemon):
    """Put programs on PATH that only say how they were started, in place of the agents and the editor."""
    for program in ("claude", "codex", "gemini", "pi", "editor"):
        put(daemon.home / "bin" / program, f'#!/bin/sh\necho started {program} "$@"\n').chmod(0o700)
    daemon.env["PATH"] = f"{daemon.home / 'bin'}:{daemon.env['PATH']}"
    daemon.env["EDITOR"] = "editor"


def fill_home(daemon):
    """Make what the examples speak of, and return the real values of their placeholders."""
    archived = daemon.call("session.append", session="old", messages=[user()])["id"]
    daemon.call("session.archive", session=archived)
    opening = [user(), calling("c"), result("c", "connection timeout"), assistant("We could move it to a queue.")]
    billing = daemon.call("session.append", session="billing", messages=[*opening, *chat(110, words=0)])["id"]
    flag = daemon.call("record.add", session=billing, kind="flag", content="May the old cron job be deleted?")["id"]
    turns = claude_chat(
        "Fix the rounding",
        *["Done", "Go on"] * 25,
        session=CLAUDE_SESSION,
        time=datetime.now(UTC).isoformat(),
        cwd=str(daemon.home),
    )
    transcript = put(daemon.home / f".claude/projects/home/{CLAUDE_SESSION}.jsonl", turns)
    daemon.call("session.import", path=str(transcript))
    (daemon.home / "synced").mkdir()
    return {
        "flag-5d1c0b7e92aa": flag,
        "record-8e2f41c09b7d": daemon.call("record.add", session=billing, kind="record", content="Use Redis")["id"],
        "record-07c3d9a6e514": daemon.call("record.add", session=billing, kind="record", content="Retry twice")["id"],
        "/mnt/disk/sessions": str(daemon.home / "backup"),
        "sessions/ID.jsonl": str(daemon.store / f"sessions/{billing}.jsonl"),
        "sessions/archive/ID.jsonl.zst": str(daemon.store / f"sessions/archive/{archived}.jsonl.zst"),
    }


def as_run_here(command, placeholders):
    """The command with its placeholders filled in, and made to end."""
    for address in re.findall(r"(?<=\s)/\S+|https?://[^/\s]+", command):
        assert address in placeholders, f"{address} is outside the test, so give it a placeholder"
    for placeholder, value in placeholders.items():
        command = command.replace(placeholder, value)
    if command.startswith("api 'events"):
        # The stream lasts until the dashboard stops, so only its status line is waited for.
        return f"head -n 1 <({command} --include)"
    return command


@pytest.mark.parametrize("block", BLOCKS_TO_RUN, ids=str)
def test_a_shell_block_runs(daemon, request, block):
    for program in ("jq", "zstdcat", "curl", "openssl"):
        if program in block.code and not shutil.which(program, path=daemon.env["PATH"]):
            pytest.skip(f"it needs {program}")
    install_stand_ins(daemon)
    placeholders = fill_home(daemon)
    shell = Shell(daemon)
    for command in commands_in(block):
        if is_exempt(command):
            continue
        assert re.match(RUNNABLE, command), f"add it to RUNNABLE, or to EXEMPT with a reason: {command}"
        if DASHBOARD_ADDRESS in command:
            daemon.env["SESSIOND_WEB_TOKEN"] = shell.run("printenv SESSIOND_WEB_TOKEN").strip()
            dashboard = Dashboard(daemon, "--no-browser")
            request.addfinalizer(dashboard.close)
            placeholders[DASHBOARD_ADDRESS] = dashboard.origin
        output = shell.run(as_run_here(command, placeholders))
        for pattern, text in EXPECTED.items():
            if re.match(pattern, command):
                assert text in output, command


@pytest.mark.parametrize("command", sorted({line for line in ALL_COMMANDS if is_exempt(line) and "sessions " in line}))
def test_a_sessions_command_that_is_not_run_parses(command, monkeypatch):
    def only_parse(parser, arguments, *_, **__):
        parser.parse_intermixed_args(arguments)
        return 0

    monkeypatch.setattr(cli, "_run", only_parse)
    words = shlex.split(command, comments=True)
    assert cli._dispatch(words[words.index("sessions") + 1 :]) == 0


def test_every_rule_has_its_line():
    unused = [pattern for pattern in EXEMPT | EXPECTED if not any(re.match(pattern, line) for line in ALL_COMMANDS)]
    assert unused == []
