import shutil
import threading

import pytest
from hypothesis import given, settings, strategies

from sessiond.daemon.index import indexer
from sessiond.protocol.errors import Invalid
from sessiond.storage.search.fulltext import FullTextIndex
from support.damage import rewrite
from support.talk import assistant, calling, chat, contents, result, user

TEXTS = [
    "请重启nginx服务器",
    "We were running the migrations when checkAutoCompaction crashed",
    "See max_retry_count in the GitHub workflow, step a-b",
    "Café résumé from Zürich",
    "서버를 다시 시작하세요",
    "डेटाबेस से संपर्क टूट गया",
    "The crashed migrations were rerun",
]


def found(app, query, **filters):
    return [hit["snippet"] for hit in app.call("search", query=query, **filters)["hits"]]


def test_what_a_query_finds(app):
    app.append("k", *map(user, TEXTS))
    app.call("session.archive", session="k")
    expected = {
        "nginx": [0], "重启": [0], "服务器": [0], "器": [0], "重启nginx": [0], "nginx服务": [0], "重器": [],
        "ＮＧＩＮＸ": [0],
        "run migration": [1], "compaction": [1], "autoCompaction": [1], "checkautocompaction": [1], "migr*": [1, 6],
        "retry": [2], "max_retry_count": [2], "github": [2], "GitHub": [2], "a-b": [2], "b-a": [],
        "cafe zurich": [3], "서버": [4], "संपर्क": [5],
        '"crashed migrations"': [6], "crashed migrations": [1, 6], "the crashed zebra": [], "when did it crash": [1, 6],
        '"': [], "*": [], "": [], "NOT": [], "nginx AND": [0], "text:nginx": [], "(nginx": [0], '"nginx': [0],
    }  # fmt: skip
    assert {query: sorted(map(TEXTS.index, found(app, query))) for query in expected} == expected


def test_prefixes_and_phrases_are_not_lost_to_stems_or_humps(app):
    app.append(
        "k", user("We use GitHub Actions for the deployment configuration, by keyboard"), user("keen confidence")
    )
    for query in ('"use github actions"', "deploy*", "key*", "configurat*", "githu*"):
        assert len(found(app, query)) == 1, query


@pytest.mark.one_backend
def test_no_query_is_an_error_or_costs_the_index(app):
    app.append("k", *map(user, TEXTS))

    @given(strategies.text() | strategies.text(alphabet='"*^:(){}-+ \0aB_请启́ORND'))
    @settings(max_examples=200)
    def ask(query):
        assert app.call("search", query=query)["partial"] is False
        app.call("session.recall", session="k", query=query)

    ask()
    app.call("search", query=" ".join(f"w{n}" for n in range(5000)))
    assert app.parts.search_index.generation == 0


def test_filters(app):
    app.append("a", user("tulip one", timestamp="2024-01-01T00:00:00Z"), assistant("tulip two", agent="scout"))
    app.append(
        "b", calling("c", command="grep tulip"), result("c", "tulip four"), user("tulip five", origin="injected")
    )
    assert len(found(app, "tulip")) == 4
    assert len(found(app, "tulip", limit=3)) == 3
    assert sorted(found(app, "tulip", session="b")) == ["bash grep tulip", "tulip four"]
    assert found(app, "tulip", role="user") == found(app, "tulip", before="2025-01-01") == ["tulip one"]
    assert found(app, "tulip", agent="Scout") == found(app, "tulip", session="a", since="2025-01-01") == ["tulip two"]
    with pytest.raises(Invalid, match="since"):
        found(app, "tulip", since="lately")


def test_a_snippet_shows_where_the_words_stand_together(app):
    app.append(
        "k", user("A queue. " + "Other matters here. " * 90 + "We stopped\nthe queues at noon. " + "And so on. " * 90)
    )
    (hit,) = app.call("search", query="stop queue")["hits"]
    assert [hit["snippet"][start:end] for start, end in hit["matches"]] == ["stopped", "queues"]
    assert len(hit["snippet"]) < 210


@pytest.mark.parametrize("harm", ["deleted", "header", "middle", "table messages", "table logs"])
def test_a_broken_index_takes_nothing_along_and_is_rebuilt(app, harm):
    app.append("k", *chat(600), user("tulip"))
    found(app, "tulip")
    path = app.home / "cache/search.sqlite"
    if harm.startswith("table "):
        app.parts.search_index.cache.run(f"DROP {harm}")
    else:
        app.stop()
        data = path.read_bytes()
        shutil.rmtree(path.parent) if harm == "deleted" else path.write_bytes(
            data[: 0 if harm == "header" else 20_000].ljust(len(data), b"\xfe")
        )
        app.start()
    app.append("other", user("rose"))
    assert len(app.read("k")) == 1201
    assert (found(app, "tulip"), found(app, "rose")) == (["tulip"], ["rose"])


def test_during_a_rebuild_search_says_partial_and_lists_do_not_wait(app, monkeypatch):
    app.append("k", user("tulip"))
    app.stop()
    (app.home / "cache/search.sqlite").unlink()
    release, real = threading.Event(), FullTextIndex.write_step
    monkeypatch.setattr(indexer, "_REBUILD_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(FullTextIndex, "write_step", lambda *given: real(*given) if release.is_set() else True)
    app.start()
    assert len(app.entries()) == 1
    assert app.call("search", query="tulip") == {"hits": [], "partial": True}
    release.set()
    app.until(app.parts.search_indexer._is_complete.is_set)
    assert found(app, "tulip") == ["tulip"]


def test_a_replaced_log_is_indexed_anew(app):
    session = app.append("k", user("tulip"))["id"]
    found(app, "tulip")
    rewrite(app.home, app.kind, session, lambda data: data.replace(b"tulip", b"orchid"))
    app.call("daemon.reindex")
    assert (found(app, "tulip"), found(app, "orchid")) == ([], ["orchid"])


def recalled(app, query, limit=3):
    return contents(app.call("session.recall", session="k", query=query, limit=limit)["messages"])


def test_recall_brings_the_answer_that_follows_a_match(app):
    app.append(
        "k", *chat(20), assistant("Which instrument do you play?"), user("The oboe, since I was nine."), *chat(20)
    )
    app.append("elsewhere", user("instrument instrument"))
    assert recalled(app, "What instrument does she play?", 2) == [
        "Which instrument do you play?",
        "The oboe, since I was nine.",
    ]
    assert recalled(app, "zebra") == []


def test_recall_goes_by_speaker_date_and_irregular_verbs(app):
    for name, month, thing in (("Ann", 3, "bicycle"), ("Bob", 5, "canoe"), ("Ann", 7, "tent")):
        when = f"2024-0{month}-09T10:00:00Z"
        app.append(
            "k", *(message | {"timestamp": when} for message in (user(f"I bought a {thing}.", name=name), *chat(10)))
        )
    assert recalled(app, "What did Bob buy?", 1) == ["I bought a canoe."]
    assert (
        recalled(app, "What did Ann buy in March?", 1)
        == recalled(app, "bought on 2024-03-09", 1)
        == ["I bought a bicycle."]
    )


@pytest.mark.parametrize(
    ("query", "literal", "bare"),
    [
        ("C++", "The old engine was written in C++17 long ago", "plan c is fine"),
        ("c++", "我们用C++写了这个服务", "C# it is"),
        ("C#", "We moved the whole billing service to C#.", "C, C and C++"),
        ("F#", "Some of the parsers are in (F♯) by now", "press f"),
        (".NET", "The runtime that we ship is .Net 8", "net net"),
        (".NET", "The site of the shop runs on ASP.NET", "see example.net"),
        ("--force", "Never push there with --force again", "brute-force"),
        ("$PATH", "Add that folder of ours to $PATH", "the path"),
        ('"C++ code"', "There is much more C++ code here", "C code"),
        ("C", "The driver for the old board is plain C", "C++ and C#"),
    ],
)
@pytest.mark.one_backend
def test_a_word_with_the_same_symbols_ranks_first(app, query, literal, bare):
    app.append("k", user(bare), user(literal), user(bare))
    assert found(app, query) == [literal, bare, bare]
    for content in (literal, bare):
        app.call("memory.remember", scope="s", content=content)
    assert contents(app.call("memory.recall", scope="s", query=query)["items"]) == [literal, bare]


def test_a_literal_is_what_a_snippet_shows_and_recall_prefers(app):
    text = "Plan c can come. " + "And so on. " * 60 + "It is in C++ now."
    app.append("k", user(text), *chat(10), user("Plan c it is"), *chat(10))
    hit = app.call("search", query="c++")["hits"][0]
    assert [hit["snippet"][start:end] for start, end in hit["matches"]] == ["C++"]
    app.append("k", user("We like C#"), *chat(10), user("We like plan c"), *chat(10))
    assert recalled(app, "Do we like C#?", 1) == ["We like C#"]


def test_hits_in_other_branches_are_marked_come_last_and_can_be_read(app):
    app.append("k", user("Hello"), user("tulip"), assistant("tulip tulip"))
    app.call("session.rewind", session="k", last=2)
    app.append("k", user("A tulip among many other words"))
    live, *others = app.call("search", query="tulip")["hits"]
    assert "abandoned" not in live and [hit["abandoned"] for hit in others] == [True, True]
    assert app.call("search", query="tulip", limit=1)["hits"] == [live]

    branch = app.call("session.read", session="k", around=others[0]["seq"], branch=True)["messages"]
    marks = [(message["content"], message.get("abandoned", False)) for message in branch]
    assert marks == [("Hello", False), ("tulip", True), ("tulip tulip", True)]
    around_live = app.call("session.read", session="k", around=live["seq"], branch=True)["messages"]
    assert contents(around_live) == ["Hello", live["snippet"]]
