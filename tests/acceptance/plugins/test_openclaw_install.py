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
        ("{plugins: {}}", "JSON5"),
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
