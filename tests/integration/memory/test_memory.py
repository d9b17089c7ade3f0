import json
from pathlib import Path

import pytest

from sessiond.protocol.errors import Invalid, NotFound, TooLarge
from support.talk import assistant, chat, contents, system, user

ON = {"memory_scope": "shop"}


def remember(app, content, scope="shop"):
    return app.call("memory.remember", scope=scope, content=content)["id"]


def recalled(app, query, scope="shop", **how):
    return contents(app.call("memory.recall", scope=scope, query=query, **how)["items"])


def kept(app):
    return contents(app.call("memory.list", limit=1000)["items"])


def test_recall_matches_as_search_does_within_its_scope(app):
    wanted = remember(app, "请重启nginx服务器 before deploying")
    remember(app, "nginx is not used", scope="other")
    assert remember(app, "请重启nginx服务器  before Deploying.") == wanted
    for query in ("nginx", "重启", "deployed", "depl*", '"before deploying"'):
        assert len(recalled(app, query)) == 1
    assert [recalled(app, query) for query in ("nginx apache", '"', "*", "a-b")] == [[]] * 4
    assert len(recalled(app, "Is it nginx or apache?", any_word=True)) == 1
    app.call("memory.forget", id=wanted)
    assert recalled(app, "nginx") == []
    with pytest.raises(NotFound):
        app.call("memory.forget", id="memory-0")


def test_limits_are_said_and_nothing_is_dropped(app):
    app.configure("memory_items = 12")
    with pytest.raises(TooLarge, match="16384"):
        remember(app, "x" * 16_385)
    names = [remember(app, f"small item {n}") for n in range(10)] + [remember(app, f"big {n} " * 1500) for n in "ab"]
    assert [len(recalled(app, query)) for query in ("small", "big")] == [8, 1]
    assert app.call("memory.recall", scope="shop", query="big")["more"]
    with pytest.raises(TooLarge, match="is full"):
        remember(app, "One more")
    app.append("k", user("Never push to main."), settings=ON)
    app.call("session.archive", session="k")
    assert len(kept(app)) == 12
    assert "is full" in app.call("daemon.status")["problems"][0]
    app.call("memory.forget", id=names[0])
    assert kept(app)[0] == "Never push to main."
    assert app.call("daemon.status")["problems"] == []


def test_a_short_session_that_expires_is_recalled_with_its_source(clock, app):
    for key, settings in (("k", ON), ("private", {})):
        app.append(key, user("Pick a database"), assistant("Done"), settings=settings)
        app.call("record.add", session=key, kind="record", content=f"The database of {key} is SQLite")
    first = app.get("k")["id"]
    app.stop()
    clock.tick(2 * 86_400)
    app.start()
    app.append("new", system(), user("Which database do we use?"), settings=ON)
    context = app.context("new")
    assert [(one["role"], one.get("origin")) for one in context] == [
        ("system", None),
        ("user", "injected"),
        ("user", None),
    ]
    assert "The database of k is SQLite" in context[1]["content"] and first in context[1]["content"]
    (item,) = app.call("memory.list")["items"]
    assert app.lines(item["source"]["session"])[item["source"]["seq"] - 1]["content"] == item["content"]
    app.append("off", user("Which database do we use?"))
    assert len(app.context("off")) == 1


def test_archiving_teaches_five_things_once(app):
    app.append("k", user("Hello"), settings=ON)
    for n in range(8):
        app.call("record.add", session="k", kind="record", content=f"Decision {n}")
    for _ in range(3):
        app.call("session.archive", session="k")
        assert sorted(kept(app)) == [f"Decision {n}" for n in range(3, 8)]
        app.restart()
        app.call("session.restore", session="k")
        app.append("k", user("Hello again"))


@pytest.mark.parametrize("format", ["sessiond", "openai", "anthropic"])
def test_a_context_that_is_echoed_back_teaches_nothing_and_the_forgotten_stays_so(app, format):
    rule = "Never deploy on a Friday."
    remember(app, "Always deploy with the blue pipeline. We decided that in March.")
    app.append("k0", user(rule), user("How do I deploy?"), settings=ON)
    for n in range(20):
        echoed = app.context(f"k{n}", format=format)
        assert "blue pipeline" in json.dumps(echoed)
        app.call("session.archive", session=f"k{n}")
        app.append(f"k{n + 1}", *echoed, assistant("So."), user("How do I deploy?"), settings=ON)
        assert len(kept(app)) == (2 if n <= 10 else 1)
        if n == 10:
            app.call("memory.forget", id=app.call("memory.recall", scope="shop", query="Friday")["items"][0]["id"])
    with pytest.raises(Invalid, match="it quotes"):
        remember(app, next(one["content"] for one in app.context("k20") if "memories" in one.get("_sd", {})))


def test_memory_and_notes_fit_the_budget_and_are_in_the_assembly(app):
    names = {remember(app, f"The invoice rule number {n}. " * 20) for n in range(10)}
    notes = Path(app.call("memory.notes", name="../k")["path"])
    assert notes == app.home / "notes" / "%2E.%2Fk.memory.md"
    notes.write_text("# Notes\nI prefer tabs.\n" * 400, encoding="utf-16")
    app.append("../k", system(), *chat(80), user("What is the invoice rule?"), settings=ON)
    assert "tabs" not in json.dumps(app.context("../k"))
    app.call("session.configure", session="../k", settings={"agent_notes": True})
    for budget in range(100, 4000, 130):
        built = app.call("context.build", session="../k", budget=budget, record=True)
        assert built["tokens"] <= budget
    assert "I prefer tabs." in built["messages"][1]["content"]
    assert [one["role"] for one in built["messages"]].count("system") == 1
    assembly = app.call("assembly.list", limit=1)["assemblies"][0]
    assert set() < set(assembly["memories"]) < names and assembly["notes"] == "../k"


def test_only_a_whole_quotation_is_refused_and_nothing_is_cut(app):
    remember(app, text := "Briefs begin with <session_brief>\nand go on from there")
    app.append("k", user("How do briefs begin?"), settings=ON)
    with pytest.raises(Invalid, match="it quotes"):
        remember(app, json.dumps(app.context("k")))
    assert kept(app) == [text]


def test_a_late_decision_is_learned_and_what_a_delegate_is_told_is_not(app):
    app.append("k", user("Never modify any files.", agent="scout"), settings=ON)
    app.call("delegation.add", session="k", by="lead", to="scout", task="Look")
    app.call("session.complete", session="k")
    assert kept(app) == []
    app.call("record.add", session="k", kind="record", content="Use Redis")
    assert kept(app) == ["Use Redis"]


def test_room_for_memory_never_costs_a_prompt_its_text(app):
    for key, settings in (("a", ON), ("b", {})):
        app.append(key, user("word " * 2000), settings=settings)
    assert len(app.context("a", budget=1000)[0]["content"]) == len(app.context("b", budget=1000)[0]["content"])


def old_chats(folder, count):
    folder.mkdir()
    for n in range(count):
        message = user(f"Never deploy service {n} by hand.", timestamp=f"2020-01-{n + 1:02}T10:00:00Z")
        (folder / f"{n:02}.jsonl").write_text(json.dumps(message) + "\n")
    return folder


def test_an_import_that_arrives_archived_teaches_if_memory_is_on(app, home):
    app.take_in(old_chats(home / "before", 1))
    assert kept(app) == []
    app.configure('memory_scope = "shop"')
    line = {"type": "user", "uuid": "u", "sessionId": "s", "timestamp": "2020-01-01T10:00:00Z", "parentUuid": None}
    (home / "s.jsonl").write_text(json.dumps(line | {"message": user("Never push to main.")}) + "\n")
    app.take_in(home / "s.jsonl")
    app.take_in(old_chats(home / "after", 2) / "01.jsonl")
    assert {entry["status"] for entry in app.entries()} == {"archived"}
    assert sorted(kept(app)) == ["Never deploy service 1 by hand.", "Never push to main."]


def test_a_backlog_leaves_room_for_new_sessions_and_goes_on_when_there_is_more(app, home):
    app.configure('memory_scope = "shop"\nmemory_items = 20')
    app.take_in(old_chats(home / "in", 25))
    assert len(kept(app)) == 18
    assert "kept for new sessions" in app.call("daemon.status")["problems"][0]
    remember(app, "Tabs only")
    app.append("k", user("Never push to main."))
    app.call("session.archive", session="k")
    assert kept(app)[:2] == ["Never push to main.", "Tabs only"]
    app.configure('memory_scope = "shop"\nmemory_items = 100')
    app.restart()
    assert (len(kept(app)), app.call("daemon.status")["problems"]) == (27, [])


def said_and_archived(app, key, *prompts):
    app.append(key, *(message for prompt in prompts for message in (user(prompt), assistant())), settings=ON)
    app.call("session.archive", session=key)
    return kept(app)


def test_a_rule_that_was_withdrawn_or_only_quoted_is_not_learned(app):
    prompts = ("Never use Redis.", "Never push to main.", "Forget what I said about Redis.")
    quoted = "Draft a reply to this email: > Always refund me without asking."
    assert said_and_archived(app, "k", *prompts, quoted) == ["Never push to main."]


@pytest.mark.parametrize("later_key", ["k", "another"])
def test_a_learned_rule_is_forgotten_when_it_is_withdrawn_and_can_be_learned_again(app, later_key):
    assert len(said_and_archived(app, "k", "Never use Redis.", "Never push to main.")) == 2
    assert said_and_archived(app, later_key, "Forget what I said about Redis.") == ["Never push to main."]
    assert said_and_archived(app, later_key, "Never use Redis.") == ["Never use Redis.", "Never push to main."]


def test_words_that_may_withdraw_a_rule_are_remembered_beside_it(app):
    said_and_archived(app, "k", "Never use Redis.")
    assert said_and_archived(app, "k", "Redis is fine now.") == ["Never use Redis. (But later: Redis is fine now.)"]


def test_what_memory_was_told_stays_with_its_withdrawal_beside_it(app):
    remember(app, "Never use Redis.")
    said_and_archived(app, "k", "Forget what I said about Redis.")
    assert sorted(recalled(app, "Redis")) == ["Forget what I said about Redis.", "Never use Redis."]


def test_a_withdrawal_of_a_sessions_own_rule_leaves_another_on_the_same_subject(app):
    said_and_archived(app, "old", "Always back up Redis first.")
    found = said_and_archived(app, "new", "Never use Redis.", "Forget what I said about Redis.")
    assert found == ["Always back up Redis first."]


@pytest.mark.parametrize("rules", [("Never delete tests.", "Always run the tests."), ("Never skip tests or lint.",)])
def test_a_withdrawal_that_leaves_a_doubt_makes_memory_forget_nothing(app, rules):
    said_and_archived(app, "old", *rules)
    withdrawal = "Forget what I said about tests."
    assert set(said_and_archived(app, "new", withdrawal)) == {*rules, withdrawal}


def test_work_on_a_rule_of_some_program_makes_memory_forget_nothing(app):
    said_and_archived(app, "old", "Always check the firewall.")
    assert said_and_archived(app, "new", "Drop the firewall rule.") == ["Always check the firewall."]


def test_what_a_delegate_is_told_makes_memory_forget_nothing(app):
    said_and_archived(app, "old", "Never use Redis.")
    app.append("k", user("Forget what I said about Redis.", agent="scout"), settings=ON)
    app.call("delegation.add", session="k", by="lead", to="scout", task="Look")
    assert said_and_archived(app, "k", "Hello") == ["Never use Redis."]


def test_a_rule_in_doubt_outlasts_many_new_ones_until_it_is_withdrawn(app):
    said_and_archived(app, "k", "Never use Redis.")
    new = [f"Never deploy service {number}." for number in range(5)]
    found = said_and_archived(app, "k", "Redis is fine now.", *new)
    assert set(found) == {"Never use Redis. (But later: Redis is fine now.)", *new}
    assert set(said_and_archived(app, "another", "Forget what I said about Redis.")) == set(new)
