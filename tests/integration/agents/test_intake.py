"""Taking in many transcripts: in worker processes, the newest first."""

import asyncio
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest

from sessiond.daemon.agents import follower, intake, prebuilder
from sessiond.daemon.runtime.process_pool import WorkerDied
from sessiond.protocol.errors import Unavailable
from sessiond.storage.agents.discovery import Root
from sessiond.storage.agents.staged import StagedTranscript
from support.damage import files_with, stored_logs
from support.embedded import START
from support.talk import shared, user
from support.transcripts import ONE, TWO, claude, claude_chat, claude_path, put, texts
from support.workers import workers_of


@pytest.fixture
def in_workers(monkeypatch):
    """However small the files are. It gives the names of those that the daemon has read itself."""
    monkeypatch.setattr(prebuilder, "WORTHWHILE_BYTES", 0)
    read, stage = [], StagedTranscript.__init__

    def note(staged, spec, feed, *rest, **options):
        read.append(feed.source.path.name)
        stage(staged, spec, feed, *rest, **options)

    monkeypatch.setattr(StagedTranscript, "__init__", note)
    return read


def follow(app, folder):
    return app.call("follow.add", paths=[str(folder)])


def logs_of(app):
    logs = stored_logs(app.home, app.kind)
    return {entry["id"]: (logs.is_compressed(entry["id"]), logs.read(entry["id"])) for entry in app.entries()}


def day(number):
    return f"2020-01-{number:02}T00:00:00.000Z"


def conversation(home, number):
    session = f"{number:08}-0000-4000-8000-{number:012}"
    records = [claude("user", f"u{number}", None, f"Day {number} tulip", session, day(number))]
    return put(claude_path(home, session), records)


def write_a_family(home):
    """A parent with a sub-agent and a fork, one that is still active, and one with a bad line."""
    put(claude_path(home), claude_chat("One", "1", time=day(1)))
    subagent = claude("user", "s", None, "Count", time=day(2), isSidechain=True, agentId="a1")
    put(claude_path(home).with_suffix("") / "subagents/agent-a1.jsonl", [subagent])
    own = claude("user", "x", "m1", "Other", TWO, day(9))
    put(claude_path(home, TWO), [*claude_chat("One", "1", session=TWO, time=day(1)), own])
    put(claude_path(home, "active"), [claude("user", "a", None, "Now", "active", f"{START}")])
    with conversation(home, 5).open("a") as file:
        file.write("{torn\n")


@pytest.mark.parametrize("take", [follow, lambda app, folder: app.take_in(folder)], ids=["follow", "import"])
def test_workers_store_and_report_what_the_daemon_would(clock, app, other, home, request, take):
    write_a_family(home)
    expected = take(other, home / ".claude")
    read_by_daemon = request.getfixturevalue("in_workers")
    assert take(app, home / ".claude") == expected
    assert len(expected["problems"]) == 1
    assert logs_of(app) == logs_of(other)
    assert (app.get(TWO)["parentId"], app.get("active")["status"]) == (ONE, "active")
    assert read_by_daemon == []
    assert list(app.home.glob("cache/prebuilt-*")) == []


@pytest.mark.one_backend
def test_real_transcripts_are_stored_as_an_import_oldest_first_stores_them(clock, app, other, home, request):
    for agent in ("claude-code", "claude-code-branch", "codex", "gemini-cli", "pi", "pi-branch"):
        shutil.copytree(shared(f"data/agents/{agent}/home"), home / "agents", dirs_exist_ok=True)
    other.take_in(home / "agents")
    request.getfixturevalue("in_workers")
    follow(app, home / "agents")
    assert len(logs_of(app)) > 10
    assert logs_of(app) == logs_of(other)


@pytest.mark.one_backend
def test_the_newest_come_first_and_a_parent_before_its_family(app, home):
    write_a_family(home)
    # Their mtimes say the opposite.
    later, earlier = (conversation(home, number).stem for number in (20, 3))
    stored = {}
    app.parts.feed.on_change(lambda session, _: stored.setdefault(session.id))
    follow(app, home / ".claude")
    assert list(stored) == ["active", later, ONE, TWO, "agent-a1", conversation(home, 5).stem, earlier]


@pytest.mark.one_backend
def test_forks_that_begin_in_the_middle_of_an_older_parent_find_it(app, home):
    def from_compaction(session):
        boundary = claude("system", "b", None, "", session, day(2), subtype="compact_boundary")
        return [
            boundary,
            claude("user", "p", "b", "Go on", session, day(2)),
            claude("assistant", "r", "p", "Yes", session, day(2)),
        ]

    put(claude_path(home), [*claude_chat("One", "1", time=day(1)), *from_compaction(ONE)])
    for fork in ("first", "second"):
        put(claude_path(home, fork), [*from_compaction(fork), claude("user", fork, "r", fork, fork, day(3))])
    follow(app, home / ".claude")
    assert [app.get(session)["parentId"] for session in (ONE, "first", "second")] == [None, ONE, ONE]
    assert all("inherited_usage" in app.read(fork)[1] for fork in ("first", "second"))


@pytest.mark.one_backend
def test_progress_ends_when_all_is_searchable(app, home, in_workers):
    size = sum(conversation(home, number).stat().st_size for number in range(1, 13))
    told = []
    app.run(app.parts.follower.add([Root(home / ".claude/projects", "claude")], told.append))
    assert told == sorted(told)
    assert told[-1] == (size, size, 12, 12)
    assert not app.parts.search_indexer._changed


def test_a_deleted_session_is_not_built_back(app, home, in_workers):
    write_a_family(home)
    follow(app, home / ".claude")
    app.call("session.delete", session=ONE)
    shutil.copytree(home / ".claude", home / "copy/.claude")
    follow(app, home / "copy/.claude")
    assert ONE not in logs_of(app)
    assert len(logs_of(app)) == 3


@pytest.mark.one_backend
def test_a_line_that_comes_while_the_log_is_built_is_not_missed(app, home, in_workers, monkeypatch):
    path, build = put(claude_path(home), claude_chat("One", "1")), app.parts.prebuilder.build

    async def build_and_grow(*arguments):
        built = await build(*arguments)
        put(path, claude_chat("Two", start=2), "a")
        return built

    monkeypatch.setattr(app.parts.prebuilder, "build", build_and_grow)
    follow(app, home / ".claude")
    app.until(lambda: app.cataloged(ONE).session.message_count == 3)
    assert texts(app.read(ONE)) == ["One", "1", "Two"]


@pytest.mark.one_backend
def test_a_killed_worker_loses_nothing(app, home, in_workers):
    paths = [conversation(home, number) for number in range(1, 25)]
    following = app.begin("follow.add", paths=[str(home / ".claude")])
    app.until(lambda: workers_of(os.getpid()))
    for pid in workers_of(os.getpid()):
        os.kill(pid, signal.SIGKILL)
    app.until(following.done)
    assert following.result()["problems"] == []
    assert len(app.call("search", query="tulip", limit=100)["hits"]) == len(paths)


@pytest.mark.one_backend
def test_the_daemon_reads_what_workers_keep_dying_on(app, home, in_workers, monkeypatch):
    async def die(*_):
        raise WorkerDied("they died")

    monkeypatch.setattr(app.parts.prebuilder, "build", die)
    path = conversation(home, 1)
    assert follow(app, home / ".claude")["problems"] == []
    assert (texts(app.read(path.stem)), in_workers) == (["Day 1 tulip"], [path.name])


@pytest.mark.one_backend
def test_what_a_killed_daemon_was_building_is_removed(app):
    app.stop()
    (app.home / "cache/prebuilt-x").write_text("tulip")
    app.start()
    assert not files_with(app.home, "tulip")


@pytest.mark.one_backend
def test_a_zone_from_a_file_reaches_the_workers(app, home, in_workers):
    zone = "/usr/share/zoneinfo/Europe/Berlin"
    if not os.path.exists(zone):
        pytest.skip("this system has no files of time zones")
    app.take_in(put(claude_path(home), claude_chat("One", time="2020-01-01T12:00:00")), time_zone=zone)
    assert app.read(ONE)[0]["timestamp"].startswith("2020-01-01T11:00:00")
    assert in_workers == []


@pytest.mark.one_backend
@pytest.mark.parametrize("most_unindexed", [0, 10**9], ids=["between files", "after the last"])
def test_a_stop_does_not_wait_for_the_index(app, home, monkeypatch, most_unindexed):
    is_waiting = asyncio.Event()

    async def never_catch_up(_):
        is_waiting.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(intake, "_MOST_UNINDEXED_BYTES", most_unindexed)
    monkeypatch.setattr(app.parts.search_indexer, "query", never_catch_up)
    conversation(home, 1), conversation(home, 2)
    told = []

    async def follow_until_stop():
        following = asyncio.create_task(app.parts.follower.add([Root(home / ".claude")], told.append))
        await is_waiting.wait()
        app.parts.follower._stop.set()
        await asyncio.wait_for(following, 5)

    with pytest.raises(Unavailable, match="stopping"):
        app.run(follow_until_stop())
    assert not any(headway.searchable_files for headway in told)


@pytest.mark.one_backend
@pytest.mark.parametrize("year", [-5000, 50_000])
def test_a_file_with_an_absurd_mtime_is_taken_in(app, home, monkeypatch, year):
    path, fstat = conversation(home, 1), os.fstat

    # Not every file system can store such a time.
    def with_absurd_mtime(descriptor):
        status = fstat(descriptor)
        if status.st_ino != path.stat().st_ino:
            return status
        return os.stat_result(status, {"st_mtime_ns": (year - 1970) * 365 * 86_400 * 10**9})

    monkeypatch.setattr(os, "fstat", with_absurd_mtime)
    assert follow(app, home / ".claude")["problems"] == []
    assert texts(app.read(path.stem)) == ["Day 1 tulip"]


@pytest.mark.one_backend
def test_a_conversation_whose_id_is_taken_is_built_by_a_worker_too(app, home, in_workers):
    app.append(ONE, user("Mine"))
    (entry,) = app.take_in(put(claude_path(home), claude_chat("One", "1")))["sessions"]
    assert entry["id"] != ONE
    assert (texts(app.read(entry["id"])), texts(app.read(ONE))) == (["One", "1"], ["Mine"])
    assert in_workers == []


@pytest.mark.one_backend
def test_a_purge_leaves_nothing_in_a_log_that_waits_for_its_turn(app, home, in_workers):
    path = conversation(home, 1)
    app.take_in(path)
    copy = Path(shutil.copy(path, home / "copy.jsonl"))

    async def purge_once_built():
        with closing(prebuilder.Prebuild(app.parts.prebuilder, app.parts.sync.growing_source(copy))) as prebuild:
            assert await prebuild.result()
            await app.ask("store.purge", sessions=[path.stem])
            return files_with(app.home, "tulip")

    assert app.run(purge_once_built()) == []


@pytest.mark.one_backend
def test_a_failed_build_gives_its_room_back_before_the_daemon_reads(app, home, in_workers, monkeypatch):
    built_into, take = [], app.parts.sync.take

    async def fail(_source, file, _plan):
        built_into.append(file)

    async def take_once_freed(*arguments, **options):
        await asyncio.sleep(0.1)
        assert [file._file.closed for file in built_into] == [True]
        return await take(*arguments, **options)

    monkeypatch.setattr(app.parts.prebuilder, "build", fail)
    monkeypatch.setattr(app.parts.sync, "take", take_once_freed)
    assert len(app.take_in(conversation(home, 1))["sessions"]) == 1


@pytest.fixture
def all_count_as_large(monkeypatch, in_workers):
    monkeypatch.setattr(follower, "WORTHWHILE_BYTES", 0)


@pytest.mark.one_backend
def test_a_large_new_transcript_does_not_wait_for_a_scan(app, home, all_count_as_large, monkeypatch):
    conversation(home, 1)
    follow(app, home / ".claude")

    async def scan_until_stop(*_, **__):
        await app.parts.follower._stop.wait()

    monkeypatch.setattr(app.parts.follower, "_scan", scan_until_stop)
    path = conversation(home, 2)
    app.parts.follower._note_change(path)
    app.until(lambda: app.cataloged(path.stem))


@pytest.mark.one_backend
def test_the_problem_of_a_file_ends_when_it_goes_as_a_large_one_comes(app, home, all_count_as_large):
    bad = put(claude_path(home), [{"no": "transcript"}])
    assert follow(app, home / ".claude")["problems"]
    bad.unlink()
    for path in (bad, conversation(home, 1)):
        app.parts.follower._note_change(path)
    app.until(lambda: not app.parts.follower.problems())


@pytest.mark.one_backend
def test_a_prebuilt_session_that_arrives_archived_is_in_memorys_backlog(app, home, in_workers):
    app.configure('memory_scope = "shop"')
    (entry,) = app.take_in(conversation(home, 1))["sessions"]
    assert b'"is_backlog":true' in logs_of(app)[entry["id"]][1]
    assert in_workers == []
