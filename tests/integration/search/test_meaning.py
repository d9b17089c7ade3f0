import asyncio
import socket

import pytest

from sessiond.daemon.embeddings import embedder, session_vectors
from sessiond.protocol.errors import Invalid
from sessiond.state.log import events
from sessiond.storage.embeddings import encoder, index
from sessiond.storage.embeddings.model import find_model
from sessiond.storage.search.fulltext import SearchFilter
from support import tiny_model
from support.talk import assistant, calling, chat, contents, result, system, user

one_backend = pytest.mark.one_backend


@pytest.fixture
def model(home):
    return tiny_model.build(home / "model")


@pytest.fixture
def on(app, model):
    app.configure(tiny_model.settings_for(model))
    return app


def whole(app, method, **params):
    """The answer once the embeddings have caught up."""

    async def ask():
        while (answer := await app.ask(method, **params))["partial"]:
            await asyncio.sleep(0.02)
        return answer

    return app.run(asyncio.wait_for(ask(), 120))


def found(app, query, mode="meaning", **params):
    return [hit["snippet"] for hit in whole(app, "search", query=query, mode=mode, **params)["hits"]]


def remembered(app, query, **params):
    return contents(whole(app, "memory.recall", scope="s", query=query, **params)["items"])


def problems(app):
    return app.call("daemon.status")["problems"]


def files_with(app, data):
    return [path.name for path in app.home.rglob("*") if path.is_file() and data in path.read_bytes()]


def vector_of(model, text):
    ((vectors, _),) = encoder.embed(find_model(str(model)), [[text]])
    return vectors


def test_what_was_said_before_and_after_it_is_turned_on_is_found_in_other_words(app, model):
    app.append("old", system("karate rules"), user("I took up kickboxing"), user("karate", origin="injected"))
    app.append("old", calling("c"), result("c", "karate in a tool's output"), user("The invoice is late"))
    app.call("session.archive", session="old")
    assert found(app, "martial arts", "best") == []
    assert not (app.home / "cache/vectors.sqlite").exists()

    app.configure(tiny_model.settings_for(model))
    assert found(app, "martial arts", "best") == ["I took up kickboxing"]
    app.append("new", assistant("Try karate", agent="coach"))
    record = app.call("record.add", session="new", kind="record", content="We chose Postgres")
    assert sorted(found(app, "martial arts")) == ["I took up kickboxing", "Try karate"]
    (hit,) = whole(app, "search", query="which database", mode="best")["hits"]
    assert (hit["match"], hit["record"]) == ("meaning", record["id"])
    assert found(app, "martial arts", "words") == found(app, "holiday") == found(app, "") == []
    assert problems(app) == []


@one_backend
def test_a_hit_shows_the_passage_that_is_near(on):
    filler = "Nothing much is said in this sentence. " * 8
    on.append("k", user(f"{filler}\n```\nkarate()\n```\n{filler}Then the walrus came. {filler}"))
    (snippet,) = found(on, "animal")
    assert "Then the walrus came." in snippet and snippet[0] == snippet[-1] == "…"
    assert found(on, "martial") == []


@one_backend
def test_exact_matches_come_first(on):
    scattered = f"invoice {'filler ' * 50} late"
    on.append("tools", calling("a"), result("a", "error: invoice is late"), calling("b"), result("b", scattered))
    on.append("tools", calling("c"), result("c", "def send_invoice(): pass"))
    on.append("talk", *(user(f"money and billing {n}") for n in range(3)))

    def kinds(query):
        return [(hit["match"], hit["role"]) for hit in whole(on, "search", query=query, mode="best")["hits"]]

    near = [("meaning", "user")] * 3
    assert kinds("invoice late")[:4] == [("all", "tool"), *near]
    assert kinds("invoice late").count(("all", "tool")) == 2
    assert kinds("invoice filler late")[0] == ("all", "tool")
    assert kinds('the "invoice is late"') == [("all", "tool")]
    assert kinds("send_invoice") == [("all", "tool")]
    assert kinds("send_invoice money")[:3] == near


@one_backend
def test_every_filter_holds(on):
    on.append("old", user("walrus early", timestamp="2026-01-01T00:00:00Z"))
    on.append("old", assistant("walrus middle", timestamp="2026-02-02T00:00:00Z"))
    on.append("new", assistant("walrus late", timestamp="2026-03-01T00:00:00Z", agent="scout"))
    for texts, filters in [
        (["early", "middle"], {"session": "old"}),
        (["early"], {"role": "user"}),
        ([], {"role": "tool"}),
        (["early"], {"before": "2026-02-01"}),
        (["late", "middle"], {"since": "2026-02-01"}),
        (["late"], {"agent": "Scout"}),
        ([], {"host": "elsewhere"}),
    ]:
        for mode in ("meaning", "best"):
            assert sorted(found(on, "animal", mode, **filters)) == [f"walrus {text}" for text in texts], filters
    among = SearchFilter(among=[on.get("new")["id"]])
    assert [hit["snippet"] for hit in on.run(on.parts.finder.find("animal", among, 9, "best"))["hits"]] == [
        "walrus late"
    ]


@one_backend
def test_the_newest_is_embedded_first_and_no_search_waits(app, model, monkeypatch):
    monkeypatch.setattr(session_vectors, "_MESSAGES_AT_ONCE", 1)
    app.append(
        "a", user("walrus 1", timestamp="2026-01-01T00:00:00Z"), user("walrus 3", timestamp="2026-03-01T00:00:00Z")
    )
    app.append("b", user("walrus 2", timestamp="2026-02-01T00:00:00Z"))
    embedded = []
    may_go_on = asyncio.Event()
    embed = app.parts.embedder.embed

    async def held_back(model, texts):
        embedded.extend(passage for passages in texts for passage in passages)
        await may_go_on.wait()
        return await embed(model, texts)

    monkeypatch.setattr(app.parts.embedder, "embed", held_back)
    app.configure(tiny_model.settings_for(model))
    app.until(lambda: embedded)
    for mode, limit, is_partial in [("words", 9, False), ("best", 9, True), ("best", 1, True)]:
        answer = app.call("search", query="walrus", mode=mode, limit=limit)
        assert (len(answer["hits"]), answer["partial"]) == (min(3, limit), is_partial)
    may_go_on.set()
    assert len(found(app, "animal")) == 3
    assert embedded == ["walrus 3", "walrus 2", "walrus 1"]


@one_backend
def test_a_query_compares_only_the_latest_messages_that_its_filters_allow(on, monkeypatch):
    monkeypatch.setattr(index, "MOST_MESSAGES", 4)
    monkeypatch.setattr(index, "MESSAGES_AT_ONCE", 2)
    on.append("old", user("walrus long ago", timestamp="2026-01-01T00:00:00Z"))
    on.append("new", *(user(f"otter {n}", timestamp="2026-03-01T00:00:00Z") for n in range(7)))
    assert sorted(found(on, "animal")) == ["otter 3", "otter 4", "otter 5", "otter 6"]
    assert found(on, "animal", before="2026-02-01") == found(on, "animal", session="old") == ["walrus long ago"]


@one_backend
def test_vectors_follow_amendments_rewinds_and_the_trash(on):
    on.append("k", user("Hello"), assistant("", id="reply"), user("On the beach"))
    session_id = on.get("k")["id"]

    def amend(text):
        seq = on.read("k")[1]["seq"]
        on.run(on.parts.writer.record(session_id, events.Amended(seq, assistant(text), tokens=0)))

    amend("A walrus")
    assert found(on, "animal") == ["A walrus"]
    amend("An invoice")
    assert (found(on, "animal"), found(on, "money")) == ([], ["An invoice"])

    on.call("session.rewind", session="k", last=1)
    assert whole(on, "search", query="holiday", mode="best")["hits"][0]["abandoned"]
    assert "On the beach" not in contents(whole(on, "session.recall", session="k", query="holiday")["messages"])
    on.call("session.delete", session="k")
    assert found(on, "money") == []
    on.call("session.undelete", session=session_id)
    assert found(on, "money") == ["An invoice"]


@one_backend
def test_recall_and_contexts_find_other_words(on):
    on.append("k", user("I took up kickboxing", name="Otter"), assistant("Hello, Otter!", name="Bo"), *chat(200))
    recalled = whole(on, "session.recall", session="k", query="Which martial arts does Otter do?")["messages"]
    assert contents(recalled)[0] == "I took up kickboxing"
    assert whole(on, "session.recall", session="k", query="holiday")["messages"] == []
    on.call("session.compact", session="k")
    (quoted,) = [each for each in on.context("k", budget=2000, query="martial arts") if "<recalled" in each["content"]]
    assert "I took up kickboxing" in quoted["content"]


def test_memory_is_recalled_by_meaning(app, model):
    app.call("memory.remember", scope="s", content="We chose Postgres")
    app.call("memory.remember", scope="other", content="SQL is banned")
    app.configure(tiny_model.settings_for(model))
    app.call("memory.remember", scope="s", content="Send the invoice monthly")
    assert remembered(app, "Which database?") == remembered(app, "sql", mode="meaning") == ["We chose Postgres"]
    assert remembered(app, "database") == remembered(app, "Any holiday?") == []
    app.call("memory.remember", scope="s", content="The database is small")
    assert remembered(app, "Which database?") == ["The database is small", "We chose Postgres"]
    app.append("k", user("A question about money"), settings={"memory_scope": "s"})
    assert "Send the invoice monthly" in "".join(contents(app.context("k")))


@pytest.mark.parametrize("is_still_on", [True, False])
def test_purging_and_forgetting_erase_vectors(on, model, is_still_on):
    on.append("gone", user("A walrus"))
    on.append("kept", user("An invoice"))
    on.call("memory.remember", scope="s", content="Karate on Mondays", session="gone")
    item = on.call("memory.remember", scope="s", content="On the beach")
    session_id = on.get("gone")["id"]
    assert found(on, "animal") and remembered(on, "holiday?") and remembered(on, "martial?")
    if not is_still_on:
        on.configure("")
    on.restart()
    erased = [session_id.encode(), *(vector_of(model, word) for word in ("walrus", "karate", "beach"))]
    assert all(files_with(on, data) for data in erased)

    on.call("memory.forget", id=item["id"])
    assert files_with(on, erased[-1]) == []
    on.call("store.purge", sessions=[session_id])
    assert [files_with(on, data) for data in erased[1:]] == [[]] * 3
    assert not [name for name in files_with(on, erased[0]) if name.startswith("vectors")]
    assert files_with(on, vector_of(model, "invoice"))


@one_backend
def test_vectors_are_made_again_for_another_model_or_a_damaged_index(on, home):
    on.append("k", user("A walrus"))
    on.call("memory.remember", scope="s", content="An otter")
    assert found(on, "animal") and remembered(on, "animal?")
    on.configure(tiny_model.settings_for(tiny_model.build(home / "other", dimensions=20)))
    assert (found(on, "animal"), remembered(on, "animal?")) == (["A walrus"], ["An otter"])
    on.stop()
    (on.home / "cache/vectors.sqlite").write_bytes(b"not a database" * 100)
    on.start()
    assert found(on, "animal") == ["A walrus"]

    on.configure("")
    with pytest.raises(Invalid, match='is off; set embeddings = "local"'):
        found(on, "animal")


@one_backend
@pytest.mark.parametrize("fault", ["extra", "folder", "graph", "download"])
def test_a_fault_is_a_problem_while_words_are_still_found(app, model, home, monkeypatch, fault):
    app.append("k", user("A walrus"))
    with socket.socket() as refusing, monkeypatch.context() as patch:
        source, expected = model, ""
        if fault == "extra":
            patch.setattr(embedder, "_LIBRARIES", ("no_such_library",))
            expected = "need the extra `semantic`"
        elif fault == "folder":
            source, expected = home / "nowhere", "lacks tokenizer.json or model.onnx"
        elif fault == "graph":
            source, expected = tiny_model.build(home / "broken"), "cannot be run"
            (source / "model.onnx").write_text("Not a model")
        else:
            refusing.bind(("127.0.0.1", 0))
            patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{refusing.getsockname()[1]}")
            patch.setenv("HF_HOME", str(home / "hub"))
            source, expected = "some/model", "some/model cannot be downloaded"
        app.configure(tiny_model.settings_for(source))
        assert found(app, "walrus zebra", "best") == ["A walrus"]
        (problem,) = problems(app)
        assert problem.startswith("search goes by words alone") and expected in problem
        with pytest.raises(Invalid, match=expected):
            found(app, "animal")
    app.configure("")
    assert problems(app) == []


@one_backend
def test_a_model_that_failed_is_tried_again(app, home, monkeypatch):
    monkeypatch.setattr(embedder, "FIRST_RETRY_SECONDS", 0.05)
    app.append("k", user("A walrus"))
    app.configure(tiny_model.settings_for(home / "later"))
    app.until(app.parts.embedder.problems)
    tiny_model.build(home / "later")
    app.until(lambda: app.parts.embedder.model)
    assert (found(app, "animal"), problems(app)) == (["A walrus"], [])


@one_backend
def test_the_real_model_knows_other_words(app):
    app.append("k", user("I have been doing kickboxing since May"), user("The invoice for March is overdue \ud800"))
    app.append("k", assistant("The deploy failed because the disk was full"))
    app.configure('embeddings = "local"')
    hits = found(app, "martial arts", "best")
    if any("cannot be downloaded" in problem for problem in problems(app)):
        pytest.skip(problems(app)[0])
    assert hits == ["I have been doing kickboxing since May"]
    assert found(app, "ran out of storage space while releasing")[0].startswith("The deploy failed")
    assert found(app, "a bill that was not paid")[0].startswith("The invoice")
