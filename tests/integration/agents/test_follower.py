import asyncio
import json
import logging
import os
import shutil
from contextlib import closing
from datetime import timedelta

import pytest
import zstandard

from sessiond.daemon.runtime import watcher
from sessiond.protocol.errors import Conflict, Invalid, NotFound
from sessiond.storage.imports.source import Source
from sessiond.storage.log.history import StoredHistory
from support.damage import stored_logs
from support.talk import shared, user
from support.transcripts import (
    EVERY_TRAP,
    ONE,
    TWO,
    OpenClawDatabase,
    claude,
    claude_chat,
    claude_path,
    jsonl,
    pi,
    pi_header,
    put,
    texts,
    version_1,
)

AGENTS = ["claude", "codex", "gemini", "pi", "copilot-cli", "openclaw"]


def follow(app, *paths):
    """It also catches up at once, where a test need not wait for the watcher."""
    return app.call("follow.add", agents=[] if paths else AGENTS, paths=list(map(str, paths)))


def until_it_has(app, session, said):
    def has():
        known = app.cataloged(session)
        return known and known.session.message_count == len(said)

    app.until(has)
    assert texts(app.read(session)) == said


def snapshot(app):
    """All that a reader can tell of the sessions, but for their seqs."""
    found = {}
    for entry in app.entries():
        described = app.call("session.describe", session=entry["id"])
        messages = [{name: value for name, value in one.items() if name != "seq"} for one in app.read(entry["id"])]
        assert app.read(entry["id"], last=1000) == app.read(entry["id"])
        about = [entry[name] for name in ("title", "messageCount", "parentId", "agent")]
        found[entry["id"]] = (about, described["usage"], described["context"]["tokens"], messages)
    assert found
    return found


def write_line_by_line(app, path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        for line in data.splitlines(keepends=True):
            for piece in (line[:20], line[20:-1], line[-1:]):
                file.write(piece)
                assert follow(app)["problems"] == []


@pytest.mark.parametrize("agent", EVERY_TRAP)
def test_followed_line_by_line_it_comes_to_the_same_as_imported(app, other, home, agent):
    name, records = EVERY_TRAP[agent]
    write_line_by_line(app, home / name, jsonl(records).encode())
    other.take_in(home / name)
    assert snapshot(app) == snapshot(other)
    # For each hit, whether it is marked as taken back.
    for word, marks in {"Looking": [False], "Done": [False], "Draft": [], "gist": [], "Wrong": [True]}.items():
        assert ["abandoned" in hit for hit in app.call("search", query=word)["hits"]] == marks, word


@pytest.mark.one_backend
@pytest.mark.parametrize(
    "sample", ["claude-code", "claude-code-branch", "codex", "copilot-cli", "gemini-cli", "pi", "pi-branch"]
)
def test_so_do_real_agents_files(app, other, home, sample):
    folder = shared(f"data/agents/{sample}/home")
    for path in sorted(
        (path for path in folder.rglob("*") if path.is_file()), key=lambda path: (path.suffix == ".jsonl", path.name)
    ):
        if path.suffix == ".jsonl":
            write_line_by_line(app, home / path.relative_to(folder), path.read_bytes())
        else:
            put(home / path.relative_to(folder), path.read_text())
    other.take_in(folder)
    assert snapshot(app) == snapshot(other)


def test_an_amended_message_is_exported_and_imported_whole(app, other, home):
    name, records = EVERY_TRAP["claude"]
    write_line_by_line(app, home / name, jsonl(records).encode())
    lines = app.call("session.log", session=ONE)["lines"]
    assert any(line.get("type") == "amend" for line in lines)
    other.take_in(put(home / "export.jsonl", lines))
    assert other.call("session.log", session=ONE)["lines"][: len(lines)] == lines
    assert snapshot(other) == snapshot(app)
    assert [entry["outcome"] for entry in other.take_in(home / "export.jsonl")["sessions"]] == ["unchanged"]


def test_exports_from_before_and_after_an_amendment_are_one_session(app, other, home):
    name, records = EVERY_TRAP["claude"]
    for length, export in ((4, "early"), (8, "late")):
        put(home / name, records[:length])
        follow(app)
        other.take_in(put(home / export, app.call("session.log", session=ONE)["lines"]))
    assert [entry["outcome"] for entry in app.take_in(home / "early")["sessions"]] == ["unchanged"]
    assert snapshot(other) == snapshot(app)


def test_nothing_is_followed_until_it_is_asked_for_and_then_across_restarts(app, home):
    path = put(claude_path(home), claude_chat("One", "1"))
    app.restart()
    assert (app.entries(), app.call("follow.list")["followed"]) == ([], [])
    (root,) = app.call("follow.add", agents=["claude"])["followed"]
    assert root == {"agent": "claude", "path": str(home / ".claude/projects"), "exists": True, "sessions": 1}
    put(path, claude_chat("Two", start=2), "a")
    until_it_has(app, ONE, ["One", "1", "Two"])
    app.stop()
    shutil.rmtree(app.home / "cache")
    put(path, claude_chat("2", start=3), "a")
    app.start()
    until_it_has(app, ONE, ["One", "1", "Two", "2"])
    app.call("follow.remove", agents=["claude"])
    put(path, claude_chat("Three", start=4), "a")
    app.restart()
    assert (app.call("follow.list")["followed"], len(app.read(ONE))) == ([], 4)
    with pytest.raises(NotFound, match="claude is not followed"):
        app.call("follow.remove", agents=["claude"])


@pytest.mark.one_backend
@pytest.mark.parametrize("can_watch", [True, False])
def test_folders_that_appear_later_or_anew(app, home, monkeypatch, can_watch):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    if not can_watch:
        monkeypatch.setattr(watcher, "changes_in", refuse)
    follow(app)
    put(claude_path(home), claude_chat("One"))
    until_it_has(app, ONE, ["One"])
    shutil.rmtree(home / ".claude")
    put(home / f".claude/projects/new/{TWO}.jsonl", [claude("user", "x", None, "Two", TWO)])
    until_it_has(app, TWO, ["Two"])
    put(
        home / f".claude/projects/new/{TWO}/subagents/agent-a.jsonl",
        [claude("user", "y", None, "Sub", TWO, isSidechain=True, agentId="a")],
    )
    until_it_has(app, "agent-a", ["Sub"])
    assert texts(app.read(ONE)) == ["One"]
    assert bool(app.call("daemon.status")["problems"]) != can_watch


def test_home_variables_and_single_files(app, home):
    environment = {"HOME": str(home), "CLAUDE_CONFIG_DIR": "~/elsewhere"}
    put(home / f"elsewhere/projects/p/{ONE}.jsonl", claude_chat("One"))
    app.call("follow.add", agents=["claude"], environment=environment)
    assert texts(app.read(ONE)) == ["One"]
    follow(app, put(home / "any name", [pi_header(TWO), pi("a", None, "user", "Two")]))
    put(home / "any name", [pi("b", "a", "assistant", "2")], "a")
    until_it_has(app, TWO, ["Two", "2"])
    for path in (home, app.home / "sessions", "relative"):
        with pytest.raises(Invalid, match="paths"):
            follow(app, path)


@pytest.mark.parametrize("agent", EVERY_TRAP)
def test_a_new_line_costs_no_more_in_a_long_file_even_after_a_restart(app, home, monkeypatch, agent):
    name, records = EVERY_TRAP[agent]
    path = put(
        home / name,
        records[:-2] if agent != "gemini" else [*records, *(records[-1] | {"id": f"x{n}"} for n in range(3))],
    )
    follow(app)
    app.restart()
    parsed, read = [], []
    real_parse, real_read = Source.parse, StoredHistory.raw_lines
    monkeypatch.setattr(Source, "parse", lambda self, *given: parsed.append(given) or real_parse(self, *given))

    def counted_read(history, after=0, through=None):
        read.append((through or history.session.last_seq) - after)
        return real_read(history, after, through)

    monkeypatch.setattr(StoredHistory, "raw_lines", counted_read)
    monkeypatch.setattr(app.parts.search_indexer, "_catch_up", lambda _: asyncio.sleep(0))
    follow(app)
    assert parsed == []
    put(path, records[-2:] if agent != "gemini" else [records[-1] | {"id": "last"}], "a")
    follow(app)
    assert 0 < len(parsed) <= 5
    assert max(read) <= 8 < len(app.lines(ONE))


def test_a_file_that_is_moved_compressed_cut_or_deleted_keeps_its_one_session(app, home):
    name, records = EVERY_TRAP["codex"]
    path = put(home / name, records)
    follow(app)
    before = snapshot(app)
    moved = put(home / ".codex/archived_sessions" / path.name, "")
    path.replace(moved)
    follow(app)
    packed = moved.with_suffix(".jsonl.zst")
    packed.write_bytes(zstandard.compress(moved.read_bytes()))
    moved.unlink()
    follow(app)
    put(path, records[:8])
    follow(app)
    shutil.rmtree(home / ".codex")
    assert follow(app)["problems"] == []
    assert snapshot(app) == before


def test_pi_rewrites_an_old_file_in_place(app, home):
    records = [pi_header(), pi("a", None, "user", "ok"), pi("b", "a", "assistant", "Yes"), pi("c", "b", "user", "ok")]
    path = put(home / EVERY_TRAP["pi"][0], version_1(records))
    follow(app)
    inode = path.stat().st_ino
    put(path, [*records, pi("d", "c", "user", "ok")])
    follow(app)
    put(path, [pi("e", "d", "assistant", "Fine")], "a")
    follow(app)
    assert (path.stat().st_ino, texts(app.read(ONE))) == (inode, ["ok", "Yes", "ok", "ok", "Fine"])


def test_a_live_database_is_only_read(app, home):
    def files():
        return {path.name: path.stat().st_mtime_ns for path in database.path.parent.iterdir()}

    with closing((database := OpenClawDatabase(home)).connection):
        database.begin(ONE, "main")
        database.add(ONE, pi("a", None, "user", "One"))
        before = files()
        follow(app)
        assert files() == before
        database.add(ONE, pi("b", "a", "assistant", "1"))
        until_it_has(app, ONE, ["One", "1"])
        database.rewrite(ONE, pi_header(), pi("b", None, "assistant", "1"), pi("c", "b", "user", "Two"))
        until_it_has(app, ONE, ["One", "1", "Two"])
        app.call("follow.remove", agents=["openclaw"])
        database.begin(TWO, "main")
        database.add(TWO, pi("a", None, "user", "Anew") | {"timestamp": "2026-04-06T07:59:00Z"})
    before = files()
    follow(app)
    assert (app.get("main")["id"], app.get(ONE)["key"], files()) == (TWO, None, before)


@pytest.mark.parametrize("order", [(ONE, TWO), (TWO, ONE)])
def test_a_rule_holds_for_every_conversation_of_an_agents_key_from_the_first_reading(app, home, order):
    app.configure('[[rule]]\nkey = "agent:*"\narchive_after = "never"\n')
    began = {ONE: "2020-01-01T08:00:00Z", TWO: "2020-01-02T08:00:00Z"}
    with closing((database := OpenClawDatabase(home)).connection):
        for session in order:
            database.begin(session, "agent:main:main", time=began[session])
            database.add(session, pi("a", None, "user", "Hello") | {"timestamp": began[session]})
            follow(app)
    listed = app.call("session.list", key="agent:*")["sessions"]
    assert [(entry["id"], entry["status"], entry["key"], entry["lastKey"]) for entry in listed] == [
        (TWO, "idle", "agent:main:main", None),
        (ONE, "idle", None, "agent:main:main"),
    ]


@pytest.mark.parametrize(
    "junk", [b"\xff\xfe\x00junk" * 500, b"{not json\n" * 500, b'{"other": 1}\n', b"\x28\xb5\x2f\xfdcut"], ids=range(4)
)
def test_one_bad_file_is_reported_once_and_not_read_again(app, home, monkeypatch, caplog, junk):
    put(claude_path(home), claude_chat("One"))
    bad = claude_path(home, TWO)
    bad.write_bytes(junk)
    (problem,) = follow(app)["problems"]
    assert str(bad) in problem
    with monkeypatch.context() as patch:
        patch.setattr(Source, "records", lambda *_: pytest.fail("it was read again"))
        assert follow(app)["problems"] == app.call("daemon.status")["problems"] == [problem]
    bad.write_bytes(junk * 2)
    follow(app)
    assert [record.levelno for record in caplog.records if TWO in record.message] == [logging.WARNING]
    put(bad, [claude("user", "x", None, "Mended", TWO)])
    assert (follow(app)["problems"], len(app.entries())) == ([], 2)


def test_a_write_that_fails_is_tried_again(app, home, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = put(claude_path(home), claude_chat("One"))
    follow(app)
    with monkeypatch.context() as patch:
        patch.setattr(app.parts.store, "append", full)
        put(path, claude_chat("1", start=1), "a")
        assert "No space left" in follow(app)["problems"][0]
    until_it_has(app, ONE, ["One", "1"])
    app.until(lambda: not app.parts.follower.problems())


def test_a_followed_session_ages_by_its_own_times_and_is_left_as_it_is(clock, app, home):
    app.configure('context_window = 200\ncompact_mode = "always"')
    path = put(claude_path(home), claude_chat(*["Words and more words. " * 40] * 6, time="2026-04-01T08:00:00Z"))
    follow(app)
    assert app.states(ONE)[-1] == ("archived", "archive_after", "2026-04-02T08:30:00Z")
    put(path, claude_chat("Back", "Yes", start=6), "a")
    follow(app)
    assert app.get(ONE)["status"] == "active"
    clock.tick(timedelta(minutes=20))
    app.settle()
    assert app.states(ONE)[-1] == ("idle", "idle_after", "2026-04-06T08:20:00Z")
    assert "compacting" not in json.dumps(app.states(ONE))
    with pytest.raises(Conflict, match=f"sessions fork {ONE}"):
        app.append(ONE, user())
    assert app.call("session.compact", session=ONE)["compacted"]
    app.call("session.title", session=ONE, title="Mine")
    put(path, [*claude_chat("More", start=8), {"type": "ai-title", "aiTitle": "Theirs"}], "a")
    follow(app)
    assert (app.get(ONE)["title"], app.get(ONE)["messageCount"]) == ("Mine", 9)
    app.call("follow.remove", agents=AGENTS)
    assert app.append(ONE, user())["id"] == ONE


def test_a_torn_follow_list_is_repaired(app, home):
    app.call("follow.add", agents=["claude"])
    app.stop()
    system_logs = stored_logs(app.home, app.kind, "system")
    system_logs.write("follow", system_logs.read("follow") + b'{"seq": 3, "type": "fol')
    app.start()
    app.call("follow.add", agents=["pi"])
    app.restart()
    assert app.call("daemon.status")["following"] == ["claude", "pi"]


def test_a_file_name_that_the_watcher_cannot_decode_stops_nothing(app, home):
    path = put(claude_path(home), claude_chat("One"))
    follow(app)
    app.run(asyncio.sleep(0.2))
    for folder in (path.parent, app.home):
        (folder / os.fsdecode(b"caf\xe9.txt")).touch()
    app.until(app.parts.follower.problems)

    put(path, claude_chat("1", start=1), "a")
    until_it_has(app, ONE, ["One", "1"])
    assert not app.parts.shutdown.is_set()


def test_a_file_that_is_rewritten_in_place_and_longer_has_no_bad_line(app, home):
    path = put(claude_path(home), claude_chat("One", "1", "Two", "2"))
    follow(app)
    path.write_text(
        "\n" * 7 + "".join(json.dumps(record) + "\n" for record in claude_chat("One", "1", "Two", "2", "3"))
    )

    assert follow(app)["problems"] == []
    assert texts(app.read(ONE)) == ["One", "1", "Two", "2", "3"]
