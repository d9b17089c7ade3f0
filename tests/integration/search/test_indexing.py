"""Indexing in worker processes, and the order of a backlog."""

import os
import signal
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from sessiond.daemon.index import batches, indexer
from sessiond.daemon.runtime.process_pool import ProcessPool, WorkerDied
from sessiond.storage.search import entries
from support.damage import files_with, rewrite
from support.talk import assistant, calling, result, user
from support.workers import wait_until_ended, workers_of

FILLING = "and so on with checkAutoCompaction, in C++ 服务器"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks at processes in /proc")


def much(word, count=100):
    """Messages whose lines are long enough for a process, and whose texts are short."""
    return [user(f"{word} m{number} {FILLING}", padding="x" * 5000) for number in range(count)]


def found(app, query, **filters):
    answer = app.call("search", query=query, limit=1000, **filters)
    assert not answer["partial"]
    return [(hit["key"], hit["seq"]) for hit in answer["hits"]]


def lose_the_index(app):
    app.stop()
    (app.home / "cache/search.sqlite").unlink()


@pytest.fixture
def prepared_here(monkeypatch):
    """The texts that the daemon has prepared itself."""
    texts, real = [], entries.indexable
    monkeypatch.setattr(entries, "indexable", lambda text: texts.append(text) or real(text))
    return texts


def test_much_is_prepared_in_a_process_and_little_in_the_daemon(app, prepared_here):
    app.append("k", *much("tulip"))
    assert (len(found(app, "tulip")), prepared_here) == (100, [])
    app.append("k", user("rose"))
    assert (len(found(app, "rose")), prepared_here) == (1, ["rose"])


def test_a_process_gives_the_same_answers_as_the_daemon(app, monkeypatch):
    def answers():
        searches = [found(app, query) for query in ("tulip", "compaction m7", "C++", "服务", "grep")]
        by_agent = found(app, "tulip", agent="scout")
        return searches, by_agent, app.call("session.recall", session="a", query="What tulip did Ann grow?")

    for key in "abc":
        app.append(key, *much("tulip", 250), user("I grew a tulip yesterday", name="Ann"))
        app.append(key, calling("c", command="grep tulip"), result("c", "tulip"), assistant("tulip", agent="scout"))
    app.call("session.archive", session="c")
    lose_the_index(app)
    monkeypatch.setattr(indexer, "_REBUILD_TIMEOUT_SECONDS", 100)
    app.start()
    searches, *others = answers()
    lose_the_index(app)
    monkeypatch.setattr(batches, "_MOST_FOR_A_PROCESS", 0)
    app.start()
    searches_in_daemon, *others_in_daemon = answers()
    assert [len(hits) for hits in searches] == [762, 3, 750, 750, 3]
    assert (searches, others) == (searches_in_daemon, others_in_daemon)


@on_linux
@pytest.mark.one_backend
def test_a_killed_process_loses_nothing_and_none_outlives_a_stop(app):
    app.append("k", *much("tulip"))
    found(app, "tulip")
    for pid in workers_of(os.getpid()):
        os.kill(pid, signal.SIGKILL)
    app.append("k", *much("rose"))
    assert len(found(app, "rose")) == 100
    workers = workers_of(os.getpid())
    app.stop()
    assert workers and not workers_of(os.getpid())
    wait_until_ended(workers)


@pytest.mark.one_backend
def test_nothing_is_lost_if_every_process_dies(app, monkeypatch):
    died = Future()
    died.set_exception(WorkerDied())
    monkeypatch.setattr(ProcessPool, "submit", lambda *_: died)
    app.append("k", *much("tulip"))
    assert len(found(app, "tulip")) == 100


@pytest.fixture
def held(app, monkeypatch):
    """The first batch for a process is held there: `has_begun` is set, and it waits for `may_end`."""

    class Held:
        has_begun, may_end = threading.Event(), threading.Event()

    def submit(pool, *arguments):
        if Held.has_begun.is_set():
            return real(pool, *arguments)
        Held.has_begun.set()
        return threads.submit(lambda: Held.may_end.wait() and real(pool, *arguments).result())

    real = ProcessPool.submit
    monkeypatch.setattr(ProcessPool, "submit", submit)
    with ThreadPoolExecutor() as threads:
        yield Held
        Held.may_end.set()


def test_what_was_erased_while_it_was_being_prepared_is_not_written(app, held):
    session = app.append("k", *much("quagga"))["id"]
    app.until(held.has_begun.is_set)
    app.call("store.purge", sessions=["k"])
    held.may_end.set()
    assert found(app, "quagga") == []
    app.stop()
    assert files_with(app.home, "quagg") == files_with(app.home, session) == []


@pytest.mark.one_backend
def test_a_query_about_one_session_does_not_wait_for_a_batch_and_nothing_is_indexed_twice(app, held):
    app.append("k", *much("tulip"))
    app.until(held.has_begun.is_set)
    assert len(found(app, "tulip", session="k")) == 100
    held.may_end.set()
    # A search that has a write to wait for also waits for the batch.
    app.append("other", user("rose"))
    assert len(found(app, "tulip")) == 100
    assert app.parts.search_index.generation == 0


@pytest.mark.files_layout
def test_damage_that_a_process_finds_is_repaired_and_the_rest_is_found(app, monkeypatch):
    monkeypatch.setattr(indexer, "_GATHER_SECONDS", 100)
    session = app.append("k", *much("tulip"))["id"]
    app.append("other", user("tulip"))
    rewrite(app.home, app.kind, session, lambda data: data.replace(b'"tulip m7 ', b"'tulip m7 "))
    assert len(found(app, "tulip")) == 100


@pytest.mark.one_backend
def test_a_rebuild_takes_the_latest_sessions_first(app, prepared_here):
    years = [2021, 2025, 2019, 2023, 2020, 2024, 2022]
    for year in years:
        app.append(f"k{year}", user(f"tulip {year}", timestamp=f"{year}-01-01T00:00:00Z"))
    by_recency = [f"tulip {entry['key'][1:]}" for entry in app.call("session.list")["sessions"]]
    lose_the_index(app)
    prepared_here.clear()
    app.start()
    assert len(found(app, "tulip")) == len(years)
    assert prepared_here == by_recency
