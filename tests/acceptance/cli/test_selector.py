import json
import os
import subprocess

import pytest

from support.talk import user

CRON = ["cron:a", "cron:b", "cron:c"]


@pytest.fixture
def store(daemon):
    for key in [*CRON, "chat"]:
        daemon.call("session.append", session=key, messages=[user(f"Run {key} now")])
    return daemon


def keys(entries):
    return sorted(entry["key"] or entry["lastKey"] for entry in entries)


def listed(store, **filters):
    return store.call("session.list", **filters)["sessions"]


def asking(store, *arguments):
    """Start a command, and wait for its question. Gives a function that answers, and returns its status and output."""
    ours, theirs = os.openpty()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = store.spawn("sessions", *arguments, stdin=theirs, **pipes)
    os.close(theirs)
    shown = b""
    while not shown.endswith(b"[y/N] "):
        piece = os.read(process.stderr.fileno(), 4096)
        assert piece, shown
        shown += piece

    def answer(text):
        os.write(ours, text.encode())
        output, _ = process.communicate()
        os.close(ours)
        return process.returncode, output.decode()

    return answer


def test_six_commands_choose_alike(store):
    selector = ("--key", "cron:*", "--since", "1d")
    assert keys(store.json("list", *selector, "--json")) == CRON
    assert len(store.json("export", *selector)) == 3
    store.out("export", *selector, "-o", "out")
    assert len(list((store.home / "out").iterdir())) == 3
    for verb in ("archive", "restore", "clear", "delete"):
        before = listed(store)
        assert keys(store.json(verb, *selector, "--dry-run", "--json")["changed"]) == CRON
        refused = store.run(verb, *selector)
        assert refused.returncode == 2 and f"this would {verb} 3 sessions" in refused.stderr
        assert listed(store) == before
        assert keys(store.json(verb, *selector, "--yes", "--json")["changed"]) == CRON
        if verb == "clear":
            assert "\t(was cron:a)\t" in store.out("list")
    assert [(entry["key"], entry["status"]) for entry in listed(store)] == [("chat", "active")]


def test_a_slip_changes_nothing(store):
    before = listed(store)
    slips = [[], ["--key", ""], ["--cwd", ""], ["--agent", " "], ["chat", "--key", "*"], ["--key=a", "--key=*"]]
    for verb in ("archive", "clear", "delete", "export"):
        for slip in slips:
            assert store.run(verb, *slip, "--yes").returncode == 2, (verb, slip)
        assert store.out(verb, "chat", "--dry-run").startswith(f"Would {verb} session-")
    assert store.out("delete", "chat", "--purge", "--yes", "--dry-run").startswith("Would erase")
    assert listed(store) == before


def test_it_says_what_it_spares_and_how_to_go_on(store):
    store.call("session.pin", session="cron:a")
    store.out("archive", "--key", "cron:b")
    done = store.run("delete", "--key", "cron:*")
    assert done.returncode == 0
    assert '"cron:a": it is pinned' in done.stdout and '"cron:c": it is not archived' in done.stdout
    assert "1 session deleted, 2 spared." in done.stderr and "--status idle --status active" in done.stderr
    store.out("delete", "--key", "cron:*", "--status", "idle", "--status", "active")
    assert keys(listed(store)) == ["chat", "cron:a"]


def test_only_what_was_confirmed_and_not_used_since_is_deleted(store):
    store.out("archive", "--key", "cron:*", "--yes")
    assert asking(store, "delete", "--key", "cron:*")("\n") == (1, "")
    answer = asking(store, "delete", "--key", "cron:*", "--json")
    for key in ("cron:a", "cron:new"):
        store.call("session.append", session=key, messages=[user("More")])
        store.call("session.archive", session=key)
    status, output = answer("y\n")
    report = json.loads(output)
    assert (status, keys(report["changed"]), keys(report["spared"])) == (0, ["cron:b", "cron:c"], ["cron:a"])
    assert keys(listed(store)) == ["chat", "cron:a", "cron:new"]


def test_a_purge_asks_even_for_one_and_leaves_nothing_in_the_trash(store):
    store.out("archive", "--key", "cron:*", "--yes")
    assert store.run("delete", "--key", "cron:a", "--purge").returncode == 2
    report = store.json("delete", "--key", "cron:*", "--purge", "--yes", "--json")
    assert len(report["purge"]["purged"]) == 3
    assert (keys(listed(store)), store.call("trash.list")["sessions"]) == (["chat"], [])


def test_when_the_daemon_dies_the_report_accounts_for_every_session(store):
    answer = asking(store, "archive", "--key", "cron:*", "--json")
    store.kill()
    status, output = answer("y\n")
    report = json.loads(output)
    assert (status, report["changed"], keys(report["failed"]), keys(report["left"])) == (1, [], CRON[2:], CRON[:2])


def test_a_session_that_fails_holds_up_no_other(store):
    answer = asking(store, "archive", "--key", "cron:*", "--json")
    log = store.store / f"sessions/{store.call('session.get', session='cron:b')['id']}.jsonl"
    log.write_text(log.read_text().replace('"format":1', '"format":99'))
    status, output = answer("y\n")
    report = json.loads(output)
    assert (status, keys(report["changed"]), keys(report["failed"])) == (1, ["cron:a", "cron:c"], ["cron:b"])
