"""What is erased or forgotten leaves no trace, and costs nothing else its place in search."""

import json
import shutil

import pytest
from compatibility import stores

from sessiond.protocol.errors import Unavailable
from sessiond.state.search.terms import search_terms
from sessiond.storage.search import shards
from sessiond.storage.search.fulltext import FullTextIndex, SearchFilter
from support.damage import files_with, rewrite, stored_logs
from support.embedded import Embedded
from support.talk import contents, user
from support.transcripts import ONE, claude, claude_chat, claude_path, put

ON = {"memory_scope": "s"}


@pytest.fixture
def small_shards(monkeypatch):
    """Room for three short sessions in each."""
    monkeypatch.setattr(shards, "_OPEN_WEIGHT", 10_000)
    monkeypatch.setattr(shards, "_FULL_WEIGHT", 15_000)


@pytest.fixture
def read_again(monkeypatch):
    """The ids of the sessions that search reads from now on, to index or to rewrite them."""
    ids = set()

    def spy_on(name):
        real = getattr(FullTextIndex, name)
        monkeypatch.setattr(
            FullTextIndex, name, lambda self, log, *rest: (ids.add(log.session.id), real(self, log, *rest))[1]
        )

    spy_on("add"), spy_on("rewrite")
    return ids


def found(app, query, **how):
    result = app.call("search", query=query, limit=100, **how)
    assert not result["partial"]
    return [(hit["key"], hit["seq"]) for hit in result["hits"]]


def remembered(app):
    return contents(app.call("memory.list")["items"])


def fail(*_given):
    raise OSError("the disk is gone")


@pytest.mark.one_backend
def test_a_purge_rewrites_only_the_shard_that_held_the_session(small_shards, read_again, app):
    ids = []
    for number in range(9):
        ids.append(app.append(f"k{number}", user("tulip"), user("quagga" if number == 4 else "rose"))["id"])
        found(app, "tulip")
    before = found(app, "tulip")
    read_again.clear()
    app.call("store.purge", sessions=["k4"])
    assert read_again == {ids[3], ids[5]}
    assert sorted(found(app, "tulip")) == sorted(hit for hit in before if hit[0] != "k4")
    assert files_with(app.home, "quagg") == files_with(app.home, ids[4]) == []


@pytest.mark.one_backend
def test_a_huge_message_is_not_written_again_for_a_neighbours_sake(small_shards, read_again, app):
    for key, text in (("small", "quagga"), ("huge", "tulip " * 5000)):
        app.append(key, user(text))
        found(app, "tulip")
    read_again.clear()
    app.call("store.purge", sessions=["small"])
    assert (read_again, found(app, "tulip")) == (set(), [("huge", 3)])


@pytest.mark.one_backend
def test_search_is_whole_at_each_step_of_a_rewrite(small_shards, app, monkeypatch):
    for turn in range(6):
        for key in ("a", "b", "gone"):
            app.append(key, *(user(f"tulip {key}{turn} {'quagga' * (key == 'gone')}") for _ in range(4)))
        found(app, "tulip")
    app.call("session.delete", session="gone")
    wanted = {(hit["session"], hit["seq"]) for hit in app.call("search", query="tulip", limit=100)["hits"]}
    steps, real = [], FullTextIndex.rewrite

    def checked(index, history):
        real(index, history)
        steps.append(sorted(index.search(search_terms("tulip"), SearchFilter(), 100, 0)) == sorted(wanted))

    monkeypatch.setattr(FullTextIndex, "rewrite", checked)
    monkeypatch.setattr("sessiond.storage.search.fulltext._STEP_CHARACTERS", 30)
    app.call("store.purge", sessions=["gone"])
    assert len(wanted) == 48 and len(steps) > 4 and all(steps)
    assert len(found(app, "tulip", session="a")) == 24 and files_with(app.home, "quagg") == []
    assert "a3" in app.call("session.recall", session="a", query="a3", limit=1)["messages"][0]["content"]


@pytest.mark.one_backend
def test_a_match_ranks_by_itself_and_not_by_its_shard(small_shards, app):
    app.append("about", *(user("tulip tulip tulip bulbs") for _ in range(30)))
    found(app, "tulip")
    app.append("aside", user("one tulip among many other flowers"), *(user("roses are red too") for _ in range(80)))
    assert [key for key, _ in found(app, "tulip")] == ["about"] * 30 + ["aside"]


@pytest.mark.one_backend
def test_the_words_of_an_earlier_version_of_a_log_go_too(small_shards, app):
    session = app.append("k", user("quagga"), *(user("filler") for _ in range(30)))["id"]
    found(app, "quagga")
    rewrite(app.home, app.kind, session, lambda data: data.replace(b"quagga", b"orchid").replace(b"filler", b"weeds"))
    app.call("daemon.reindex")
    assert found(app, "orchid")
    app.call("store.purge", sessions=["k"])
    assert files_with(app.home, "quagg") == files_with(app.home, "orchid") == []


@pytest.mark.one_backend
def test_a_purge_does_not_mind_that_the_caches_were_deleted(app):
    app.append("k", user("quagga"))
    found(app, "quagga")
    shutil.rmtree(app.home / "cache")
    app.call("store.purge", sessions=["k"])
    assert files_with(app.home, "quagg") == []


def test_emptying_the_trash_is_a_purge_but_memory_outlasts_retention(app):
    for key, rule in (("deleted", "Never say quagga."), ("old", "Never use tabs.")):
        app.append(key, user(rule), user("An okapi", id="okapi"), settings=ON)
        app.call("session.archive", session=key)
    assert len(remembered(app)) == len(found(app, "okapi")) == 2
    app.call("session.delete", session="deleted")
    app.call("store.cleanup", empty_trash_after="0s")
    assert files_with(app.home, "quagg") == []
    app.call("store.cleanup", disk_budget="0.001KB")
    assert (files_with(app.home, "okap"), remembered(app)) == ([], ["Never use tabs."])


def test_forgotten_memory_is_erased_and_not_learned_again(app, home):
    item = app.call("memory.remember", scope="s", content="Never say quagga.")["id"]
    app.call("memory.remember", scope="s", content="Tabs")
    app.call("memory.forget", id=item)
    app.call("store.backup", path=str(home / "backup"))
    assert files_with(app.home, "quagg") == files_with(home / "backup", "quagg") == []

    for is_cache_lost in (False, True):
        if is_cache_lost:
            app.stop()
            shutil.rmtree(app.home / "cache")
            app.start()
        app.append(f"k{is_cache_lost}", user("Never say quagga."), settings=ON)
        app.call("session.archive", session=f"k{is_cache_lost}")
        assert remembered(app) == ["Tabs"] and app.call("memory.forget", id=item) == {"id": item}
    app.call("memory.remember", scope="s", content="Never say quagga.")
    assert remembered(app) == ["Never say quagga.", "Tabs"]


@pytest.mark.one_backend
def test_forgetting_leaves_what_a_person_wrote_in_the_notes(app):
    notes = put(app.home / "notes/lead.memory.md", "- Never push to main.\n")
    app.call("memory.forget", id=app.call("memory.remember", scope="s", content="Never push to main.")["id"])
    assert notes.read_text() == "- Never push to main.\n"


@pytest.mark.one_backend
def test_a_withdrawn_decision_is_erased_from_memory(app):
    app.append("k", user(), settings=ON)
    decision = app.call("record.add", session="k", kind="record", content="Use a quagga")["id"]
    app.call("session.archive", session="k")
    assert remembered(app) == ["Use a quagga"]
    app.call("record.retract", id=decision)
    assert remembered(app) == []
    app.until(lambda: b"quagga" not in stored_logs(app.home, app.kind, "system").read("memory"))


@pytest.mark.parametrize("kind", ["files", "sqlite"])
def test_what_a_release_had_forgotten_is_erased_at_the_start(clock, home, kind):
    shutil.copytree(stores.FOLDER / "format-1" / kind, home / "store")
    (home / "store/config.toml").write_text(f'store = "{kind}"')
    assert files_with(home / "store", "Spaces only")
    with Embedded(home / "store") as app:
        assert files_with(app.home, "Spaces only") == []
        assert app.run(app.parts.memory.engine.duplicate_of("shop", "Spaces only")).is_forgotten


# Sub-agents


def subagent(home, name, parent=ONE, **fields):
    path = claude_path(home, parent).with_suffix("") / f"subagents/agent-{name}.jsonl"
    return put(path, [claude("user", name, None, f"quagga {name}", parent, isSidechain=True, agentId=name, **fields)])


def family(app):
    """A parent, its sub-agent, that one's sub-agent and a fork, all archived."""
    assert app.entries() == []
    for name, parent in (("parent", None), ("child", "parent"), ("grandchild", "child")):
        link = {"parent_id": parent, "relation": "subagent"} if parent else {}
        header = {"seq": 1, "type": "session", "format": 1, "id": name, **link}
        started = {"seq": 2, "type": "state", "from": "new", "to": "active", "reason": "message"}
        lines = [header, started, {"seq": 3, **user(f"quagga of {name}" if parent else "Hello")}]
        app.logs.write(
            name, "".join(json.dumps(line | {"timestamp": "2020-01-01T00:00:00Z"}) + "\n" for line in lines).encode()
        )
    app.call("daemon.reindex")
    return app.call("session.fork", session="parent")["id"]


def live(app):
    return {entry["id"] for entry in app.entries()}


def test_subagents_go_and_come_back_with_their_parent_and_forks_stay(app):
    fork = family(app)
    app.call("session.delete", session="parent")
    assert (live(app), found(app, "quagga")) == ({fork}, [])
    app.restart()
    app.call("session.undelete", session="parent")
    assert live(app) == {fork, "parent", "child", "grandchild"}

    app.call("session.delete", session="grandchild")
    app.call("session.delete", session="parent")
    app.call("session.undelete", session="parent")
    assert live(app) == {fork, "parent", "child"}
    done = app.call("store.purge", sessions=["parent"])
    assert sorted(done["purged"]) == ["child", "grandchild", "parent"]
    assert done["left"]["sessions"] == [{"id": fork, "relation": "fork"}]
    assert (live(app), app.trashed_logs.names(), files_with(app.home, "quagg")) == ({fork}, [], [])


def test_a_purge_takes_the_subagents_that_a_release_had_deleted(app):
    fork = family(app)
    for session in ("child", fork):
        app.call("session.delete", session=session)
    app.stop()
    system_logs = stored_logs(app.home, app.kind, "system")
    lines = [json.loads(line) for line in system_logs.read("trash").splitlines()]
    older = [{name: line[name] for name in line if name not in ("relation", "is_with_parent")} for line in lines]
    assert older != lines
    system_logs.write("trash", "".join(json.dumps(line) + "\n" for line in older).encode())
    app.start()
    assert app.call("store.purge", sessions=["parent"])["purged"] == ["parent", "child", "grandchild"]
    assert (app.trashed_logs.names(), files_with(app.home, "quagg")) == ([fork], [])


@pytest.mark.one_backend
def test_retention_takes_a_family_whole_or_not_at_all(app):
    fork = family(app)
    app.call("session.pin", session="grandchild")
    done = app.call("store.cleanup", delete_after="1d")
    assert (done["trashed"], done["spared"][0]["reason"]) == ([], "its sub-agent grandchild is spared: it is pinned")
    app.call("session.pin", session="grandchild", pinned=False)
    whole = ["parent", "child", "grandchild"]
    assert [one["id"] for one in app.call("store.cleanup", delete_after="1d")["trashed"]] == whole
    assert [one["id"] for one in app.call("store.cleanup", empty_trash_after="0s")["erased"]] == whole
    assert (live(app), files_with(app.home, "quagg")) == ({fork}, [])


@pytest.mark.one_backend
def test_subagents_that_were_left_behind_follow_at_the_next_start(app, monkeypatch):
    fork = family(app)
    for method, step, wanted in (("delete", "_delete_subagents", 1), ("undelete", "_undelete_subagents", 4)):
        monkeypatch.setattr(app.parts.trash, step, fail)
        with pytest.raises(Unavailable, match="have yet to follow"):
            app.call(f"session.{method}", session="parent")
        app.restart()
        assert fork in live(app) and len(live(app)) == wanted


@pytest.mark.one_backend
@pytest.mark.parametrize("how", ["session.delete", "store.purge"])
def test_a_subagent_that_arrives_late_shares_its_parents_fate(app, home, how):
    def follow():
        app.call("follow.add", agents=["claude"], environment={"HOME": str(home)})

    put(claude_path(home), claude_chat("One", "Two"))
    subagent(home, "early")
    follow()
    app.call(how, **({"session": ONE} if how == "session.delete" else {"sessions": [ONE]}))
    late = subagent(home, "late")
    follow()
    assert live(app) == set()
    if how == "session.delete":
        app.call("session.undelete", session=ONE)
        app.until(lambda: "agent-late" in app.logs.names())
        assert {ONE, "agent-early"} <= live(app)
    else:
        assert files_with(app.home, "quagg") == []
        assert ["was deleted" in note["message"] for note in app.take_in(late.parent)["notes"]] == [True, True]
        app.take_in(late)
        assert live(app) == {"agent-late"}
