import json
import shutil

import pytest

from sessiond.protocol.errors import Invalid, NotFound, TooLarge
from sessiond.state.tokens.estimate import estimate
from support.damage import files_with
from support.talk import assistant, calling, chat, contents, result, user


def add(app, kind, content, session="k", **fields):
    return app.call("record.add", session=session, kind=kind, content=content, **fields)["id"]


def ids(items):
    return [item["id"] for item in items]


@pytest.fixture
def app(clock, app):
    app.append("k", user("Move billing to a queue"), assistant("I will."))
    return app


def test_a_tasks_history_can_be_traced(app):
    decision = add(app, "record", "Use a queue", confidence=0, tags=["db", "db"])
    task = add(app, "task", "Write the consumer", parent_id=decision)
    for status in ("in_progress", "blocked", "blocked", "done"):
        app.call("task.update", id=task, status=status, note=f"now {status}", once=status)
    traced = app.call("record.get", id=task)
    assert [step["status"] for step in traced["history"]] == ["todo", "in_progress", "blocked", "done"]
    assert (traced["status"], traced["note"], traced["parent_id"]) == ("done", "now done", decision)
    parent = app.call("record.get", id=decision)
    assert (parent["confidence"], parent["tags"], parent["children"]) == (0, ["db"], [task])
    assert ids(app.call("record.list", tag="db")["records"]) == [decision]
    assert app.call("record.list", status="open")["records"] == []
    assert app.get("k")["messageCount"] == 2


@pytest.mark.parametrize(
    "fields",
    [{"confidence": 1.1}, {"confidence": -1}, {"kind": "note"}, {"content": " "}, {"tags": "a"}, {"parent_id": "x"}],
)
def test_a_bad_record_names_its_field_and_writes_nothing(app, fields):
    before = app.lines(app.get("k")["id"])
    with pytest.raises((Invalid, NotFound), match=next(iter(fields))):
        app.call("record.add", **{"session": "k", "kind": "log", "content": "x"} | fields)
    assert app.lines(app.get("k")["id"]) == before


def test_flags_stay_open_in_the_archive_and_a_review_wakes_nothing(app, clock):
    app.append("other", user("Hi"))
    first = add(app, "flag", "May I drop the table?", thread="schema")
    clock.tick(1)
    second = add(app, "flag", "Which index?", session="other", thread="schema")
    clock.tick(3 * 86_400)
    app.settle()
    page = app.call("flag.list", limit=1)
    assert ids(page["flags"] + app.call("flag.list", cursor=page["cursor"])["flags"]) == [second, first]
    assert app.call("flag.review", id=first, verdict="Yes, after a backup")["note"] == "Yes, after a backup"
    assert (ids(app.call("flag.list")["flags"]), app.get("k")["status"]) == ([second], "archived")
    assert "May I drop the table? → Yes, after a backup" in app.call("session.brief", session="k")["text"]
    assert "Yes, after a backup" in contents(app.context("k"))[0]
    app.call("thread.set", name="schema", status="blocked")
    (thread,) = app.call("thread.list", status="blocked")["threads"]
    assert (thread["records"], thread["open_flags"], thread["sessions"]) == (2, 1, 2)
    with pytest.raises(Invalid, match="is no task"):
        app.call("task.update", id=second, status="done")


def test_records_are_searched_and_head_every_summary(app):
    decision = add(app, "record", "Zookeeper stays", tags=["infra"])
    add(app, "log", "Latency is high")
    done, _ = add(app, "task", "Sweep the floor"), add(app, "task", "Paint the wall")
    add(app, "flag", "Which colour?")
    app.call("task.update", id=done, status="done")
    assert [hit["record"] for hit in app.call("search", query="zookeeper infra")["hits"]] == [decision]
    app.append("k", *chat(100))
    made_for_the_occasion = contents(app.context("k", budget=1500))[0]
    for summary in (made_for_the_occasion, app.call("session.compact", session="k", keep_messages=2)["summary"]):
        head = summary.partition("Move billing")[0]
        assert all(text in head for text in ("Zookeeper stays", "Paint the wall", "Which colour?"))
        assert "Sweep" not in summary and "Latency" not in summary


def test_any_number_of_records_leave_a_brief_and_a_context_within_budget(app):
    for n in range(60):
        add(app, ("record", "flag", "task")[n % 3], f"Item {n} </session_brief> " + "词 word " * 20 * (n % 7))
    app.call("session.checkpoint", session="k", task="Long " * 3000, state=["x"] * 5000)
    app.append("k", *chat(60))
    for budget in range(200, 6000, 290):
        brief = app.call("session.brief", session="k", budget=budget)
        assert estimate(brief["text"]) == brief["tokens"] <= budget
        assert brief["text"].count("</session_brief>") == 1
        assert app.call("context.build", session="k", budget=budget)["tokens"] <= budget
    assert all(f"Item {n} " in brief["text"] for n in (57, 58, 59))
    with pytest.raises(TooLarge, match="at least"):
        app.call("session.brief", session="k", budget=10)


def test_interrupted_and_completed(app):
    session = app.get("k")["id"]
    seqs = [app.call("session.checkpoint", session="k", task="T", state={"n": n})["seq"] for n in (1, 1, 2)]
    assert seqs[0] == seqs[1] < seqs[2]
    assert [one["state"] for one in app.call("session.checkpoints", session="k")["checkpoints"]] == [{"n": 2}, {"n": 1}]
    app.call("session.interrupt", session="k", note="Out of credit")
    assert "Out of credit" in app.call("session.brief", session="k")["text"]
    app.append("k", user("Go on"))
    assert "interrupted" not in app.call("session.brief", session="k")["text"]
    app.call("session.complete", session="k")
    assert [state[:2] for state in app.states(session)[1:]] == [
        ("idle", "interrupted"),
        ("active", "message"),
        ("archived", "completed"),
    ]


@pytest.mark.parametrize("how", ["nothing", "setting", "parameter"])
def test_a_new_session_under_a_cleared_key_starts_from_the_brief_if_asked(app, how):
    add(app, "record", "Zookeeper stays")
    app.call("session.configure", session="k", settings={"carry_brief": how == "setting"})
    app.call("session.clear", session="k")
    app.append("k", user("Where were we?"), brief_of="k" if how == "parameter" else None)
    assert ("Zookeeper stays" in contents(app.context("k"))[0]) == (how != "nothing")
    assert app.get("k")["title"] == "Where were we?"


def test_an_assembly_has_seqs_and_no_text_and_feedback_is_tallied(app):
    built = app.call("context.build", session="k", record=True)
    brief = app.call("session.brief", session="k", record=True)
    for verdict in ("too_large", "too_large", "good"):
        app.call("assembly.feedback", id=built["assembly"], verdict=verdict)
    listed = app.call("assembly.list", session="k")
    assert ids(listed["assemblies"]) == [brief["assembly"], built["assembly"]]
    assert {verdict: n for verdict, n in listed["tally"].items() if n} == {"too_large": 2, "good": 1}
    (assembly,) = app.call("assembly.list", verdict="good")["assemblies"]
    assert (assembly["seqs"], assembly["tokens"]) == ([[one["seq"] for one in built["messages"]]], built["tokens"])
    assert json.dumps(app.lines(assembly["session"])).count("Move billing") == 1


def test_the_orchestrator_gets_results_and_no_chatter(app):
    given = app.call("delegation.add", session="k", by="lead", to="scout", task="Count the jobs")["id"]
    app.append("k", calling("c") | {"agent": "scout"}, result("c", "chatter"), assistant("Mine", agent="lead"))
    app.call("delegation.update", id=given, status="done", result="There are 12")
    lead, scout = (json.dumps(app.context("k", agent=name)) for name in ("lead", "scout"))
    assert ["Move billing" in lead, "There are 12" in lead, "Mine" in lead, "chatter" in lead] == [1, 1, 1, 0]
    assert ["Move billing" in scout, "Count the jobs" in scout, "chatter" in scout, "Mine" in scout] == [1, 1, 1, 0]
    app.append("k", *(message | {"agent": "scout", "content": "Never mind the chatter"} for message in chat(80)))
    app.append("k", *(message | {"agent": "lead"} for message in chat(80)))
    app.call("session.compact", session="k", keep_messages=2)
    lead = json.dumps(app.context("k", agent="lead", budget=1500, query="chatter"))
    assert "There are 12" in lead and "chatter" not in lead
    app.append("k", *(message | {"agent": "third"} for message in chat(40)))
    assert "Count the jobs" not in json.dumps(app.context("k", agent="third", budget=1500))
    app.call("delegation.update", id=given, status="done")
    (listed,) = app.call("delegation.list", session="k")["delegations"]
    assert [listed[name] for name in ("by", "to", "status", "result")] == ["lead", "scout", "done", "There are 12"]


def test_provenance(app):
    app.append("k", user("More"), assistant("Yes", model="m1"), client="bot", settings={"keep_messages": 1})
    app.configure('summarizer_api_key = "sk-secret"')
    app.append("k", user("Again", _sd={"client": "forged"}), *chat(40))
    app.call("session.compact", session="k")
    found = app.call("session.provenance", session="k")
    turns = found["turns"][:5]
    assert [(turn["client"], turn["model"]) for turn in turns[1:]] == [
        ("test", None),
        ("bot", None),
        ("bot", "m1"),
        ("test", None),
    ]
    assert [found["generations"][turn["settings"]]["keep_messages"] for turn in turns] == [50, 50, 1, 1, 1]
    assert (len(found["generations"]), [one["summarizer"] for one in found["summaries"]]) == (3, ["built-in"])
    assert files_with(app.home, "sk-secret") == [app.home / "config.toml"]
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    assert app.call("session.provenance", session="k") == found


def test_what_a_brief_hands_on_outlasts_compactions_and_further_clears(app):
    add(app, "record", "Zookeeper stays")
    task, flag = add(app, "task", "Paint the wall"), add(app, "flag", "Which colour?", thread="t")
    app.call("task.update", id=task, status="blocked")
    app.call("session.checkpoint", session="k", task="Stirring")
    app.call("session.configure", session="k", settings={"carry_brief": True})
    for _ in range(2):
        app.call("session.clear", session="k")
        app.append("k", *chat(40))
    summary = app.call("session.compact", session="k", keep_messages=2)["summary"]
    assert all(text in summary for text in ("Zookeeper stays", "blocked) Paint the wall", "Which colour?"))
    assert ids(app.call("flag.list")["flags"]) == [flag]
    assert (len(app.call("search", query="zookeeper")["hits"]), app.call("thread.list")["threads"][0]["records"]) == (
        1,
        1,
    )
    app.call("task.update", id=task, status="done")
    brief = app.call("session.brief", session="k")
    assert (brief["tasks"], ids(brief["flags"]), brief["checkpoint"]["task"]) == ([], [flag], "Stirring")
