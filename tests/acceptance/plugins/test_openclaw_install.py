import json
import subprocess

import pytest

from support.node import node_command

SETTINGS = """{
  // Mine.
  "gateway": {"mode": "local"},
  "plugins": {
    "allow": ["telegram"],
    "load": {"paths": ["/my/plugin"]},
    "slots": {"contextEngine": "legacy"}
  }
}
"""
AS_TYPED = """// Ann's.
{
  gateway: { port: 0x4965, mode: 'local', },
  agents: { $include: "./agents.json5" },
  plugins: {
    allow: ['telegram',], // No others.
    load: { paths: ['/my//plugin', "/ann's"] },
    entries: {
      telegram: { enabled: true },
    },
  },
}
"""


@pytest.fixture
def settings(daemon):
    path = daemon.home / ".openclaw/openclaw.json"
    path.parent.mkdir()
    return path


def status(daemon):
    (found,) = daemon.json("hooks", "status", "openclaw", "--json")
    return found


@pytest.mark.parametrize("before", [SETTINGS, SETTINGS.replace("\n", "\r\n"), "{}", '{"plugins": {"allow": []}}', None])
def test_it_is_installed_and_undone_to_the_byte(daemon, settings, before):
    if before:
        settings.write_bytes(before.encode())
    assert '"contextEngine": "sessiond"' in daemon.out("hooks", "install", "openclaw", "--yes")
    plugins = json.loads(settings.read_text().replace("// Mine.", ""))["plugins"]
    assert plugins["slots"] == {"contextEngine": "sessiond"}
    assert plugins["load"]["paths"][-1] == str(settings.parent / "sessiond/plugin/plugins/openclaw")
    assert (plugins.get("allow") or []) == (["telegram", "sessiond"] if "telegram" in (before or "") else [])
    assert (status(daemon)["installed"], status(daemon)["problems"]) == (True, [])
    assert daemon.call("follow.list")["followed"] == []

    daemon.out("hooks", "uninstall", "--yes")
    left = {path.name: path.read_bytes().decode() for path in settings.parent.iterdir()}
    assert left == ({settings.name: before} if before else {})


@pytest.mark.parametrize("before", [AS_TYPED, AS_TYPED.replace("\n", "\r\n")])
def test_json5_is_added_to_and_keeps_what_the_user_changes_meanwhile(daemon, settings, before):
    settings.write_bytes(before.encode())
    daemon.out("hooks", "install", "openclaw", "--yes")
    assert status(daemon)["problems"] == []
    # JSON5 is JavaScript.
    script = settings.with_name("settings.ts")
    script.write_text(f"console.log(JSON.stringify({settings.read_text()}));")
    printed = subprocess.check_output(node_command(script), env=daemon.env | {"TMPDIR": str(daemon.home)})
    plugins = json.loads(printed)["plugins"]
    assert plugins["allow"] == ["telegram", "sessiond"]
    assert plugins["load"]["paths"][:-1] == ["/my//plugin", "/ann's"]
    assert list(plugins["entries"]) == ["telegram", "sessiond"]
    assert plugins["slots"] == {"contextEngine": "sessiond"}

    settings.write_bytes(settings.read_bytes().replace(b"'local'", b"'remote'"))
    daemon.out("hooks", "uninstall", "--yes")
    assert settings.read_bytes().decode() == before.replace("'local'", "'remote'")


def test_it_is_taken_out_even_if_the_user_has_changed_its_command(daemon, settings):
    settings.write_text("{}")
    daemon.out("hooks", "install", "openclaw", "--yes")
    settings.write_text(settings.read_text().replace('"-P",', ""))
    assert status(daemon)["installed"]
    assert "restarted" in daemon.run("hooks", "uninstall", "--yes").stderr
    assert settings.read_text() == "{}"


def test_an_openclaw_that_is_too_old_is_told_to_be_followed(daemon, settings):
    index = settings.parent / "agents/main/sessions/sessions.json"
    index.parent.mkdir(parents=True)
    index.write_text("{}")
    assert "sessions follow openclaw" in daemon.run("hooks", "install", "openclaw", "--yes").stderr
    assert not settings.exists()


def test_the_copy_runs_by_itself_and_is_renewed_with_the_users_settings_kept(daemon, settings):
    daemon.out("hooks", "install", "openclaw", "--yes")
    settings.write_text(settings.read_text().replace('"command"', '"ownerSearchesAll": true, "command"'))
    edited = settings.read_text()
    index = settings.parent / "sessiond/plugin/plugins/openclaw/index.ts"
    index.write_text("an earlier version")
    (problem,) = status(daemon)["problems"]
    assert "another version's" in problem
    daemon.out("hooks", "install", "openclaw", "--yes")
    assert settings.read_text() == edited

    config = json.loads(edited)["plugins"]["entries"]["sessiond"]["config"]
    daemon.out("append", "billing", "Hello")
    listed = subprocess.check_output([*config["command"], "list"], env=config["environment"], text=True)
    assert "billing" in listed
    subprocess.run(node_command(index), env=daemon.env | {"TMPDIR": str(daemon.home)}, check=True)


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ('{"plugins": {"slots": {"contextEngine": "lossless-claw"}}}', "that is lossless-claw"),
        ("{\n  plugins: {enabled: yes},\n}", "line 2"),
        ("{plugins: {$include: './plugins.json5'}}", "by $include"),
        ("{$include: './all.json5'}", "by $include"),
        ('{"plugins": {"load": {"paths": "/one"}}}', '"plugins.load.paths" is not an array'),
        ('{"plugins": []}', '"plugins" is not an object'),
    ],
)
def test_settings_that_it_cannot_add_to_are_left_alone(daemon, settings, before, cause):
    settings.write_text(before)
    done = daemon.run("hooks", "install", "openclaw", "--yes")
    assert done.returncode == 1 and cause in done.stderr
    assert [path.read_text() for path in settings.parent.iterdir()] == [before]
    assert "No hooks" in daemon.out("hooks", "uninstall", "--yes")


def test_it_is_installed_only_when_named(daemon, settings):
    settings.write_text("{}")
    (settings.parent / "agents").mkdir()
    (daemon.home / ".claude/projects").mkdir(parents=True)
    daemon.out("hooks", "install", "--yes")
    assert settings.read_text() == "{}"
