"""`sessions hooks`, and the hook as an agent's shell runs it."""

import json
import os
import stat
import subprocess
import sys

import pytest

from support.scratch import eventually
from support.transcripts import ONE, claude_chat, claude_path, put

RULE = "Never push to main."
FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "pi": ".pi/agent/extensions/sessiond.ts",
}


def status(scratch, agent):
    return scratch.json("hooks", "status", agent, "--json")[0]


def installed_command(scratch, settings=None):
    settings = settings or scratch.home / FILES["claude"]
    return json.loads(settings.read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]


def compaction_of(path, **fields):
    event = {"hook_event_name": "SessionStart", "source": "compact", "session_id": ONE, "transcript_path": str(path)}
    return json.dumps(event | fields).encode()


def start_hook(scratch, command):
    """With none of sessiond's variables, as under an editor."""
    environment = {"HOME": str(scratch.home), "PATH": os.defpath}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, shell=True, env=environment, cwd=scratch.home, **pipes)


def run_hook(scratch, command, event):
    hook = start_hook(scratch, command)
    output, errors = hook.communicate(event, timeout=60)
    assert (hook.returncode, errors) == (0, b"")
    return output.decode()


def test_a_new_user_needs_only_install(scratch):
    scratch.store = scratch.home / """my "store" isn't $HOME; `id`"""
    scratch.env |= {"SESSIOND_HOME": str(scratch.store), "SESSIOND_AUTOSTART": "true"}
    path = put(claude_path(scratch.home), claude_chat(RULE, "Yes."))

    refused = scratch.run("hooks", "install")
    assert (refused.returncode, refused.stderr) == (1, "sessions: nothing was changed; confirm it with --yes\n")
    assert "Claude Code: create ~/.claude/settings.json" in refused.stdout
    assert "Claude Code: follow ~/.claude/projects" in refused.stdout
    assert not (scratch.home / FILES["claude"]).exists()
    assert scratch.call("session.list")["sessions"] == []

    assert "installed in ~/.claude/settings.json" in scratch.on_terminal("hooks", "install", typed="y\n")
    answer = json.loads(run_hook(scratch, installed_command(scratch), compaction_of(path)))["hookSpecificOutput"]
    assert answer["hookEventName"] == "SessionStart"
    assert RULE in answer["additionalContext"]
    lookup = answer["additionalContext"].partition("was said or run: `")[2].rpartition("`.")[0]
    assert RULE in run_hook(scratch, lookup.replace("WORDS", "push"), b"")


def test_only_installed_agents_are_set_up_unless_one_is_named(daemon):
    daemon.out("follow", "--all")
    assert "none of claude, codex, gemini, pi is installed" in daemon.run("hooks", "install", "--yes").stderr
    (daemon.home / ".codex").mkdir()
    assert "type /hooks" in daemon.out("hooks", "install", "--yes")
    assert [one["agent"] for one in daemon.json("hooks", "--json") if one["installed"]] == ["codex"]
    assert "pi does not seem to be installed." in daemon.out("hooks", "install", "pi", "--yes")
    daemon.out("hooks", "uninstall", "--yes")
    assert not (daemon.home / ".pi").exists()
    assert list((daemon.home / ".codex").iterdir()) == []
    assert 'did you mean "claude"' in daemon.run("hooks", "install", "cluade").stderr


def test_following_only_one_project_is_not_widened(daemon):
    project = put(claude_path(daemon.home), claude_chat(RULE, "Yes.")).parent
    daemon.out("follow", project)
    daemon.out("hooks", "install", "--yes")
    assert [place["path"] for place in daemon.call("follow.list")["followed"]] == [str(project)]


@pytest.mark.parametrize(
    "original",
    [
        b"",
        b"// nothing yet",
        b"{}",
        b"{\n}\n",
        b'{ "hooks": { } }',
        b'{"hooks":{"BeforeAgent":[]},"a":1}',
        b'\xef\xbb\xbf{\r\n\t// caf\xe9\r\n\t"a": "\\u00e9" /* b */ // c\r\n}',
    ],
)
def test_uninstall_gives_back_the_bytes(daemon, original):
    real = daemon.home / "dotfiles/gemini.json"
    link = daemon.home / FILES["gemini"]
    for path in (real, link):
        path.parent.mkdir()
    real.write_bytes(original)
    real.chmod(0o640)
    link.symlink_to(real)

    assert daemon.json("hooks", "install", "--yes", "--json")[0]["installed"]
    installed = real.read_bytes()
    daemon.out("hooks", "install")
    assert real.read_bytes() == installed
    daemon.out("stop")
    daemon.out("hooks", "uninstall", "--yes")
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode), link.is_symlink()) == (original, 0o640, True)
    assert os.listdir(real.parent) == [real.name]


def test_uninstall_keeps_what_was_changed_since(daemon):
    daemon.out("hooks", "install", "claude", "--yes")
    daemon.out("doctor")
    path = daemon.home / FILES["claude"]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "opus"}, indent=2))
    daemon.out("hooks", "uninstall", "--yes")
    assert path.read_text() == '{\n  "model": "opus"\n}'


def test_a_file_that_cannot_be_changed_is_left_and_holds_up_no_other(daemon):
    texts = {"claude": '{\n"a": oops}', "gemini": "{}", "pi": "// mine"}
    for agent, text in texts.items():
        put(daemon.home / FILES[agent], text)
    (daemon.home / FILES["gemini"]).chmod(0o444)
    (daemon.home / ".codex").mkdir()
    done = daemon.run("hooks", "install", "--yes")
    assert done.returncode == 1
    for cause in ("it is not JSON at line 2, column 6", "it is read-only", "it is not sessiond's extension"):
        assert f"is left as it is: {cause}" in done.stderr
    assert {agent: (daemon.home / FILES[agent]).read_text() for agent in texts} == texts
    assert {place["agent"] for place in daemon.call("follow.list")["followed"]} == {"codex"}
    assert status(daemon, "codex")["installed"]


def test_the_changes_are_shown_without_keys(daemon):
    put(daemon.home / FILES["claude"], '{"env": {"ANTHROPIC_API_KEY": "sk-ant-api03-Zx9Zx9Zx9Zx9"}}')
    shown = daemon.out("hooks", "install", "--yes")
    assert "ANTHROPIC_API_KEY" in shown
    assert "Zx9" not in shown


def test_variables_move_the_files(daemon):
    names = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR")
    daemon.env |= {name: str(daemon.home / "moved" / agent) for name, agent in zip(names, FILES, strict=True)}
    daemon.out("hooks", "install", *FILES, "--yes")
    moved = daemon.home / "moved"
    written = sorted(str(path.relative_to(moved)) for path in moved.rglob("*") if path.is_file())
    assert written == [
        "claude/settings.json",
        "codex/hooks.json",
        "gemini/.gemini/settings.json",
        "pi/extensions/sessiond.ts",
    ]
    assert all(one["followed"] for one in daemon.json("hooks", "--json"))


@pytest.mark.parametrize("agent", ["claude", "pi"])
def test_status_notices_a_program_that_is_gone_and_install_mends_it(daemon, agent):
    daemon.out("hooks", "install", agent, "--yes")
    path = daemon.home / FILES[agent]
    sound = path.read_text()
    path.write_text(sound.replace(sys.executable, "/gone/python"))
    assert "its program is gone: /gone/python" in status(daemon, agent)["problems"][0]
    if agent == "claude":
        assert run_hook(daemon, installed_command(daemon), b"") == ""
    daemon.out("hooks", "install", "--yes")
    assert (path.read_text(), status(daemon, agent)["problems"]) == (sound, [])


def test_status_says_what_else_keeps_a_hook_from_working(daemon):
    put(daemon.home / FILES["claude"], '{"disableAllHooks": true}')
    put(daemon.home / FILES["codex"], "// mine\n{}")
    daemon.out("hooks", "install", "--yes")
    daemon.out("unfollow", "claude")
    shown = daemon.out("hooks")
    for problem in ("turned off by disableAllHooks", "it is not followed", "while it has comments", "until you trust"):
        assert problem in shown
    daemon.env["SESSIOND_HOME"] = str(daemon.home / "another")
    assert f"it is for another store, {daemon.store}" in daemon.out("hooks", "status", "claude")


@pytest.fixture
def hook(daemon):
    """The installed command, and an event that it has an answer to."""
    path = put(claude_path(daemon.home), claude_chat(RULE, "Yes."))
    daemon.out("hooks", "install", "--yes")
    # Without the end that would hide a failure.
    return installed_command(daemon).removesuffix(" 2>/dev/null || true"), path


def test_the_hook_is_silent_on_what_it_has_no_answer_to(daemon, hook):
    command, path = hook
    events = [b"", b"\xff{", b"[]", b"{}", compaction_of(path, source="new kind"), compaction_of(path, agent_id="a1")]
    events += [compaction_of(path, transcript_path=value) for value in (None, 7, "/etc/hostname", str(path.parent))]
    assert [run_hook(daemon, command, event) for event in events] == [""] * len(events)


def test_the_hook_gives_up_on_a_daemon_that_hangs(daemon, hook):
    command, path = hook
    with daemon.frozen():
        assert run_hook(daemon, command, compaction_of(path)) == ""
    assert RULE in run_hook(daemon, command, compaction_of(path))


def prompt_in(path):
    return json.dumps(
        {"hook_event_name": "UserPromptSubmit", "transcript_path": str(path), "cwd": "/work/shop"}
    ).encode()


def test_the_next_prompt_makes_up_for_a_reminder_that_did_not_come(daemon, hook):
    command, path = hook
    assert RULE in run_hook(daemon, command, compaction_of(path))
    assert run_hook(daemon, command, prompt_in(path)) == ""
    with daemon.frozen():
        assert [run_hook(daemon, command, event) for event in (compaction_of(path), prompt_in(path))] == ["", ""]
    assert run_hook(daemon, command, prompt_in(path.with_name("another.jsonl"))) == ""
    answer = json.loads(run_hook(daemon, command, prompt_in(path)))["hookSpecificOutput"]
    assert answer["hookEventName"] == "UserPromptSubmit"
    assert RULE in answer["additionalContext"]
    assert run_hook(daemon, command, prompt_in(path)) == ""


def test_the_first_prompt_makes_up_for_a_recap_that_did_not_come(daemon, hook):
    command, path = hook
    new = path.with_name("new.jsonl")
    put(daemon.store / "config.toml", "hooks_recap = true\nautostart = false\n")
    daemon.out("stop")
    assert run_hook(daemon, command, compaction_of(new, source="startup", cwd="/work/shop")) == ""
    daemon.start()
    assert "<recent_sessions>" in run_hook(daemon, command, prompt_in(new))
    assert run_hook(daemon, command, prompt_in(new)) == ""


def test_the_hook_does_not_wait_for_its_input_to_be_closed(daemon, hook):
    command, path = hook
    for event, is_answered in ((compaction_of(path), True), (b'{"half": ', False)):
        with start_hook(daemon, command) as process:
            process.stdin.write(event)
            process.stdin.flush()
            assert process.wait(60) == 0
            assert (RULE in process.stdout.read().decode()) == is_answered


def test_the_hook_starts_the_daemon(daemon, hook):
    command, path = hook
    daemon.out("stop")
    # On a busy machine it gives up before the daemon is there, which starts all the same.
    run_hook(daemon, command, compaction_of(path))
    eventually(lambda: daemon.call("daemon.status"))
    assert RULE in run_hook(daemon, command, compaction_of(path))


def test_the_hook_starts_no_daemon_if_autostart_is_off(daemon, hook):
    command, path = hook
    put(daemon.store / "config.toml", "autostart = false\n")
    daemon.out("stop")
    assert run_hook(daemon, command, compaction_of(path)) == ""
    assert not daemon.socket.exists()


def test_the_hook_imports_nothing_heavy():
    code = "import sys, sessiond.client.hooks.answer; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert {"asyncio", "msgspec", "orjson", "rich", "subprocess", "argparse"}.isdisjoint(imported)
