import json
import shutil

import pytest

from sessiond.protocol.locations import STORES
from support.damage import files_with, rewrite
from support.postgres import settings_for
from support.talk import calling, chat, result, user
from support.transcripts import claude_chat, claude_path, put


def append(daemon, key, *messages):
    return daemon.call("session.append", session=key, messages=messages or chat(2))["id"]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.fixture(params=STORES)
def kind(request, scratch):
    scratch.store.mkdir(0o700)
    (scratch.store / "config.toml").touch(0o600)
    (scratch.store / "config.toml").write_text(settings_for(scratch.store, request.param))
    return request.param


@pytest.mark.parametrize("kind", ["files", "sqlite"], indirect=True)
def test_doctor_finds_reports_and_repairs(kind, daemon):
    sound, torn, foreign = (append(daemon, key) for key in "abc")
    assert "no problems" in daemon.out("doctor")
    daemon.out("stop")
    assert "no problems" in daemon.out("doctor")
    rewrite(daemon.store, kind, torn, lambda data: data.replace(b'"seq":4,', b'"seq":4,\0\0'))
    rewrite(daemon.store, kind, foreign, lambda _: b"zebra\n")
    (daemon.store / "sessions/sessions.json").write_text("[{")
    (daemon.store / "cache/search.sqlite").write_bytes(b"\xff" * 9000)
    (daemon.store / "cache").chmod(0o755)
    daemon.env["SESSIOND_IDLE_AFTER"] = "soon"
    before, done = snapshot(daemon.store), daemon.run("doctor")
    assert (done.returncode, snapshot(daemon.store)) == (1, before)
    for expected in (
        "SESSIOND_IDLE_AFTER",
        "0755",
        torn,
        foreign,
        "sessions.json",
        "search.sqlite",
        "--repair",
        "6 problems",
    ):
        assert expected in done.stdout
    findings = json.loads(daemon.run("doctor", "--repair", "--json").stdout)["findings"]
    left = [finding for finding in findings if not finding["repaired"]]
    assert ["IDLE_AFTER" in finding["problem"] for finding in left] == [True]
    del daemon.env["SESSIOND_IDLE_AFTER"]
    assert "no problems" in daemon.out("doctor")
    assert files_with(daemon.store / "sessions/damaged", "zebra") and files_with(
        daemon.store / "sessions/damaged", "Answer 0"
    )
    daemon.start()
    assert {entry["id"]: entry["messageCount"] for entry in daemon.json("list", "--json")} == {sound: 4, torn: 3}


def test_doctor_counts_unknown_records_with_or_without_a_daemon(daemon):
    records = [*claude_chat("One"), {"type": "novelty"}, {"type": "novelty"}]
    daemon.out("import", put(claude_path(daemon.home), records))
    assert "claude: novelty (2 records)" in daemon.out("doctor")
    daemon.out("stop")
    report = json.loads(daemon.out("doctor", "--json"))
    assert (report["unknown_records"], report["findings"]) == ([{"agent": "claude", "type": "novelty", "count": 2}], [])


def test_doctor_reports_a_lost_log_and_stale_units(daemon):
    session = append(daemon, "k")
    daemon.out("stop")
    daemon.out("service", "install", "--no-start")
    assert "no problems" in daemon.out("doctor")
    unit = daemon.home / ".config/systemd/user/sessiond.service"
    unit.write_text(unit.read_text().replace('ExecStart="', 'ExecStart="/gone'))
    (daemon.store / f"sessions/{session}.jsonl").unlink()
    output = daemon.run("doctor").stdout
    assert f"{session}, whose log is gone" in output and "sessions service install" in output


@pytest.mark.parametrize("command", [["doctor"], ["doctor", "--repair"], ["migrate", "--to", "sqlite"]])
def test_a_newer_store_is_refused_untouched(scratch, command):
    scratch.store.mkdir()
    (scratch.store / "store.json").write_text('{"format": 99}')
    done = scratch.run(*command)
    assert (done.returncode, "upgrade sessiond" in done.stdout + done.stderr) == (1, True)
    assert list(scratch.store.iterdir()) == [scratch.store / "store.json"]


def test_migrating_there_and_back(scratch):
    del scratch.env["SESSIOND_AUTOSTART"]
    for key in ("kept", "archived", "trashed", "purged", "grows"):
        scratch.out("append", key, f"Word{key}")
    scratch.out("archive", "archived")
    scratch.out("memory", "remember", "s", "Wordpurged", "--session", "purged")
    config = scratch.store / "config.toml"
    config.write_text('# Mine\nstore = "files"  # for now\nkeep_messages = 9\n')

    def logs():
        return {name: data for name, data in snapshot(scratch.store / "sessions").items() if ".jsonl" in str(name)}

    exported, source = scratch.out("export", "--all"), logs()
    assert source
    assert "Copied and verified 7 logs" in scratch.out("migrate", "--to", "sqlite")
    assert config.read_text() == '# Mine\nstore = "sqlite"  # for now\nkeep_messages = 9\n'
    status = scratch.json("status", "--json")
    assert (status["store"], status["problems"], scratch.out("export", "--all")) == ("sqlite", [], exported)
    assert logs() == source

    scratch.out("append", "grows", "More")
    scratch.out("append", "new", "Hi")
    scratch.out("delete", "trashed")
    scratch.out("delete", "purged", "--purge", "--yes")
    assert files_with(scratch.store, "Wordpurged") == []
    exported = scratch.out("export", "--all")
    assert "already" in scratch.out("migrate", "--to", "sqlite")
    scratch.out("migrate", "--to", "files")
    assert (scratch.json("status", "--json")["store"], scratch.out("export", "--all")) == ("files", exported)
    assert [entry["key"] for entry in scratch.json("trash", "--json")] == ["trashed"]


def test_the_setting_alone_copies_nothing_and_a_later_migration_loses_neither_side(daemon):
    old = append(daemon, "old")
    daemon.out("memory", "remember", "s", "Old")
    daemon.out("stop")
    (daemon.store / "config.toml").write_text('store = "sqlite"')
    daemon.start()
    done = daemon.run("list")
    assert done.stdout == "" and f"{daemon.store}/sessions holds 1 session" in done.stderr
    assert "sessions migrate --to sqlite" in daemon.run("doctor").stdout
    new = append(daemon, "new")
    daemon.out("memory", "remember", "s", "New")
    daemon.out("migrate", "--to", "sqlite")
    daemon.start()
    assert {entry["id"] for entry in daemon.json("list", "--json")} == {old, new}
    assert [item["content"] for item in daemon.json("memory", "--json")] == ["New", "Old"]


def test_a_log_that_went_two_ways_is_kept_twice(daemon):
    append(daemon, "k")
    daemon.out("migrate", "--to", "sqlite")
    for kind in ("sqlite", "files"):
        (daemon.store / "config.toml").write_text(f'store = "{kind}"')
        daemon.start()
        append(daemon, "k", user(kind))
        daemon.out("stop")
    daemon.out("migrate", "--to", "sqlite")
    daemon.start()
    exports = daemon.json("export", "--all")
    keys = {export["messages"][-1]["content"]: export["session"]["key"] for export in exports}
    assert keys == {"files": "k", "sqlite": None}


def test_deleting_asks_and_never_guesses(daemon):
    session = append(daemon, "k")
    assert daemon.run("delete", "k", "--purge").returncode == 2
    assert "too little" in daemon.run("delete", session[8:10]).stderr
    assert daemon.run("delete", "k", "nope").returncode == 1
    daemon.out("delete", "k")
    assert session in daemon.out("trash") and "in the trash" in daemon.run("show", session).stderr
    append(daemon, "k")
    assert "give an id" in daemon.run("delete", "k", "--purge", "--yes").stderr
    assert "taken its key" in daemon.run("undelete", session[8:16]).stderr
    daemon.out("archive", session)
    assert "would trash" in daemon.out("cleanup", "--dry-run", "--older-than", "0s")
    daemon.out("backup", "copy")
    assert f"backup  {daemon.home}/copy" in daemon.out("delete", session, "--purge", "--yes")
    assert len(daemon.json("list", "--json")) == 1
    daemon.out("import", "copy")
    assert daemon.json("show", session, "--json")["session"]["messageCount"] == 4


def test_a_key_in_tool_output_is_private_redacted_and_purged(scratch):
    key = "sk-" + "ant-api03-" + "Zx9Qw" * 18
    scratch.start(umask=0)
    append(scratch, "k", user(f"{'Use this one ' * 4}{key}"), calling("c", password="correct horse 7"))
    append(scratch, "k", result("c", f"KEY={key}\nlogged in with correct horse 7"), *chat(30))
    scratch.out("compact", "k", "--keep-messages", "1")
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in files_with(scratch.store, "Zx9Qw"))
    for format in ("json", "jsonl", "md"):
        text = scratch.out("export", "k", "--redact", "-f", format)
        assert "Zx9Qw" not in text and "horse" not in text and "logged in with" in text
    scratch.out("export", "k", "--redact", "-o", "safe.json")
    assert key in scratch.out("export", "k")
    scratch.out("delete", "k", "--purge", "--yes")
    assert files_with(scratch.store, "Zx9Qw") == []
    assert "63 messages" in scratch.out("import", "safe.json")


def test_a_store_is_restored_from_its_backup(kind, daemon):
    append(daemon, "k")
    exported = daemon.out("export", "--all")
    daemon.out("backup", "copy")
    daemon.out("stop")
    shutil.rmtree(daemon.store)
    shutil.copytree(daemon.home / "copy", daemon.store)
    assert "no problems" in daemon.out("doctor")
    daemon.start()
    assert daemon.out("export", "--all") == exported


def test_a_log_that_vanishes_is_reported_until_it_is_purged(daemon):
    gone, deleted = append(daemon, "gone"), append(daemon, "deleted", user("zebra"))
    daemon.out("search", "zebra")
    daemon.out("delete", "deleted")
    daemon.out("cleanup", "--empty-trash-after", "0s", "--yes")
    daemon.out("stop")
    (daemon.store / f"sessions/{gone}.jsonl").unlink()
    for _ in range(2):
        daemon.start()
        (problem,) = daemon.json("status", "--json")["problems"]
        daemon.out("stop")
        assert gone in problem and deleted not in problem and gone in daemon.run("doctor").stdout
    daemon.start()
    daemon.out("delete", gone, deleted, "--purge", "--yes")
    assert daemon.json("status", "--json")["problems"] == files_with(daemon.store, "zebra") == []
    assert daemon.run("delete", "unknown", "--purge", "--yes").returncode == 1


def test_a_session_that_is_both_here_and_in_the_trash(daemon):
    session = append(daemon, "k", user("zebra"))
    daemon.out("backup", "copy")
    for command in (["delete", "k"], ["delete", "k"], ["delete", session, "--purge", "--yes"]):
        output = daemon.out(*command)
        shutil.copy(daemon.home / f"copy/sessions/{session}.jsonl", daemon.store / "sessions")
        daemon.out("reindex")
    (spare,) = daemon.json("trash", "--json")
    assert f"{spare['id']} (a second log of it)" in output


@pytest.mark.parametrize("harm", ["a page of zeros", "cut short"])
def test_what_can_be_read_of_a_damaged_database_is_saved(scratch, harm):
    scratch.out("migrate", "--to", "sqlite")
    scratch.start()
    for n in range(8):
        append(scratch, f"k{n}", *chat(40))
    scratch.out("stop")
    path = scratch.store / "store.sqlite"
    data = path.read_bytes()
    path.write_bytes(data[:-4096] + bytes(4096 if harm == "a page of zeros" else 0))
    assert "--skip-damaged" in scratch.run("doctor").stdout
    assert "not copied" in scratch.run("migrate", "--to", "files", "--skip-damaged").stderr
    scratch.start()
    assert len(scratch.json("list", "--json")) == 7
