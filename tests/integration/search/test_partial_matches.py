import pytest
from hypothesis import given, settings, strategies

from sessiond.storage.search import partial_matches, shards
from support.talk import assistant, calling, contents, result, user

pytestmark = pytest.mark.one_backend


def best(app, query, **params):
    hits = app.call("search", query=query, mode="best", **params)["hits"]
    return [(hit["match"], hit["snippet"]) for hit in hits]


def test_best_falls_back_only_when_no_message_has_every_word(app):
    app.append("k", user("The invoice rounding is wrong"), user("An invoice was sent"), user("Lunch is at noon"))
    assert best(app, "invoice rounding") == [("all", "The invoice rounding is wrong")]
    assert best(app, "why was the invoice's rounding so odd?") == [
        ("some", "The invoice rounding is wrong"),
        ("some", "An invoice was sent"),
    ]
    assert app.call("search", query="invoice rounding odd")["hits"] == []
    assert best(app, "is the zebra there") == []


def test_phrases_identifiers_and_prefixes_count_only_as_wholes(app):
    app.append("k", user("Retry the count at most twice"), user("We bought a migrant's parser"))
    for query in ('"count retry" zebra', "max_retry_count zebra", "countRetry zebra", "migratio* zebra"):
        assert best(app, query) == [], query
    assert best(app, '"the count" zebra') == [("some", "Retry the count at most twice")]
    assert best(app, "migra* zebra") == [("some", "We bought a migrant's parser")]
    (hit,) = app.call("search", query="buy zebra", mode="best")["hits"]
    assert [hit["snippet"][start:end] for start, end in hit["matches"]] == ["bought"]


def test_partial_matches_keep_to_every_filter(app):
    app.append("old", user("walrus early", timestamp="2026-01-01T00:00:00Z"))
    app.append("new", assistant("walrus late", timestamp="2026-03-01T00:00:00Z", agent="scout"))
    for text, filters in [
        ("walrus early", {"session": "old"}),
        ("walrus early", {"role": "user"}),
        ("walrus early", {"before": "2026-02-01"}),
        ("walrus late", {"since": "2026-02-01"}),
        ("walrus late", {"agent": "Scout"}),
    ]:
        assert best(app, "walrus zebra", **filters) == [("some", text)], filters
    assert best(app, "walrus zebra", host="elsewhere") == []


def test_one_session_does_not_crowd_out_the_others(app):
    app.append("long", *(user(f"walrus note {n}") for n in range(30)))
    app.append("short", user("walrus note once"))
    hits = app.call("search", query="walrus zebra", mode="best", limit=3)["hits"]
    assert hits[0]["key"] == "long" and "short" in [hit["key"] for hit in hits]
    assert hits == app.call("search", query="walrus zebra", mode="best", limit=20)["hits"][:3]


def test_what_was_said_comes_before_tool_output_and_what_was_taken_back_is_last(app):
    app.append("k", calling("c"), result("c", "walrus tusk"), user("walrus tusk"), user("walrus tusk gone"))
    app.call("session.rewind", session="k", last=1)
    hits = app.call("search", query="walrus tusk gone zebra", mode="best")["hits"]
    assert [(hit["role"], "abandoned" in hit) for hit in hits] == [("user", False), ("tool", False), ("user", True)]


def test_a_word_is_as_rare_in_one_shard_as_in_all(app, monkeypatch):
    monkeypatch.setattr(shards, "_OPEN_WEIGHT", 1)
    app.append("a", user("walrus one"), user("walrus two"))
    app.append("b", user("otter one"), *(user(f"filler {n}") for n in range(9)))
    app.append("c", *(user(f"otter {n}") for n in range(9)))
    assert best(app, "walrus otter")[0][1].startswith("walrus")


def test_the_commonest_words_are_left_out_when_there_are_too_many_matches(app, monkeypatch):
    monkeypatch.setattr(partial_matches, "MOST_MATCHES", 5)
    app.append("k", user("walrus"), *(user(f"otter {n}") for n in range(9)))
    assert best(app, "walrus otter") == [("some", "walrus")]
    assert len(best(app, "zebra otter")) == 9


def test_no_query_is_an_error(app):
    app.append("k", user("请重启nginx服务器"), user("See max_retry_count"))

    @given(strategies.text() | strategies.text(alphabet="\"'*^:(){}-+? \0aB_请启́ORND"))
    @settings(max_examples=150)
    def ask(query):
        assert app.call("search", query=query, mode="best")["partial"] is False
        assert app.call("memory.recall", scope="s", query=query, mode="best")["items"] == []

    ask()
    assert app.parts.search_index.generation == 0


def test_a_plain_question_recalls_from_memory(app):
    for content in ("We deploy on Tuesdays", "Tabs, not spaces"):
        app.call("memory.remember", scope="s", content=content)

    def recalled(query, **params):
        found = app.call("memory.recall", scope="s", query=query, **params)
        return contents(found["items"]), found["exact"]

    for question in ("Which day do we deploy?", "which day do we deploy", "the day to deploy?"):
        assert recalled(question) == (["We deploy on Tuesdays"], 0)
    assert recalled("When do we deploy?") == (["We deploy on Tuesdays"], 1)
    assert recalled("deploy day") == recalled("Which day do we deploy?", mode="words") == ([], 0)
    assert recalled("deploy day", mode="best") == (["We deploy on Tuesdays"], 0)
