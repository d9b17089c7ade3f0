"""Rules, as `config`, `show` and `list --due` give them."""

import sys
from pathlib import Path

import pytest

from support.scratch import eventually

CONFIG = '[[rule]]\nkey = "cron:*"\nidle_after = "0s"\narchive_after = "1h"\ndelete_after = "7d"\n'


@pytest.fixture
def store(scratch):
    scratch.store.mkdir(0o700)
    (scratch.store / "config.toml").write_text(CONFIG)
    scratch.start()
    scratch.out("append", "cron:digest", "Write the digest")
    return scratch


def test_config_names_the_rule_also_for_a_key_with_no_session(store):
    for name in ("cron:digest", "cron:new"):
        assert "archive_after\t1h\trule 1 (cron:*)\n" in store.out("config", name)
    assert "a new session under that key" in store.run("config", "cron:new").stderr
    assert store.out("config").endswith("delete_after\t7d\trule 1 (cron:*)\n")
    assert store.run("config", "cron:new", "--set", "idle_after=1h").returncode != 0


def test_show_gives_the_timer_that_fired_and_the_clear(store):
    store.out("clear", "cron:digest")
    shown = store.out("show", "cron:digest")
    assert "idle        idle_after 0s, rule 1 (cron:*)\n" in shown
    assert "cleared     its key is free\n" in shown


def test_list_due_gives_the_steps_and_what_a_setting_would_change(store):
    rows = [line.split("\t") for line in store.out("list", "--due", "8d").splitlines()]
    assert [(row[1], *row[3:]) for row in rows] == [
        ("archived", "cron:digest", "archive_after 1h, rule 1 (cron:*)"),
        ("trashed", "cron:digest", "delete_after 7d, rule 1 (cron:*)"),
    ]
    assert "the first 1;" in store.run("list", "--due", "8d", "-n", "1").stderr
    assert "Nothing is due" in store.run("list", "--due", "1m").stderr
    trial = ("list", "--due", "8d", "--key", "cron:*", "--set", "delete_after=never")
    assert [(step["to"], step["at"]) for step in store.json(*trial, "--json")] == [("trashed", None)]
    assert "Nothing was changed" in store.on_terminal(*trial)
    assert "needs --due" in store.run("list", "--set", "idle_after=1h").stderr


@pytest.mark.parametrize("command", ["archive", "restore", "clear", "export", "delete"])
def test_a_glob_in_place_of_a_name_is_pointed_to_key(store, command):
    refused = store.run(command, "cron:*")
    assert (refused.returncode, "a glob goes after --key" in refused.stderr) == (1, True)


def test_a_cleared_session_is_known_by_its_key_in_the_trash(store):
    store.out("clear", "cron:digest")
    store.out("delete", "--key", "cron:*")
    assert "\t(was cron:digest)\t" in store.out("trash")
    assert store.json("undelete", "cron:digest", "--json")["lastKey"] == "cron:digest"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_daemon_reads_config_toml_without_keeping_the_library_that_decodes_it(store):
    (store.store / "config.toml").write_bytes('[[rule]]\nkey = "café:*"\nidle_after = "9h"\n'.encode("utf-16"))
    eventually(lambda: "idle_after\t9h\trule 1 (café:*)\n" in store.out("config", "café:1"))
    assert "chardet" not in Path(f"/proc/{store.process.pid}/maps").read_text()
