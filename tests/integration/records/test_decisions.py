import json

import pytest

from sessiond.daemon.memory.withdrawals import Withdrawals
from sessiond.protocol.errors import Conflict, Invalid, NotFound
from support.talk import assistant, chat, contents, user

ON = {"memory_scope": "shop"}


@pytest.fixture
def app(clock, app):
    app.append("k", user("Move billing to a queue"), assistant("I will."), settings=ON)
    return app


def add(app, content, session="k", kind="record", **fields):
    return app.call("record.add", session=session, kind=kind, content=content, **fields)["id"]


def decisions(app, session="k"):
    brief = app.call("session.brief", session=session)
    standing = contents(brief["decisions"])
    assert all(text in brief["text"] for text in standing)
    return standing


def shown(app, session="k"):
    """All that a model is given of a session."""
    return json.dumps([app.context(session), app.call("session.brief", session=session)])


def remembered(app):
    return contents(app.call("memory.list")["items"])


def test_a_retracted_decision_leaves_briefs_and_stored_summaries_and_stays_in_the_log(app):
    redis, _ = add(app, "Use Redis", confidence=0.5), add(app, "Retry twice")
    app.append("k", *chat(30))
    assert "Use Redis" in app.call("session.compact", session="k", keep_messages=2)["summary"]
    retracted = app.call("record.retract", id=redis, note="Never agreed")
    assert app.call("record.retract", id=redis) == retracted
    for _ in range(2):
        assert "Redis" not in shown(app) and "Retry twice" in json.dumps(app.context("k"))
        assert decisions(app) == contents(app.call("record.list", status="standing")["records"]) == ["Retry twice"]
        (step,) = app.call("record.get", id=redis)["history"]
        assert (step["status"], step["note"]) == ("retracted", "Never agreed")
        app.call("daemon.reindex")
        app.restart()
    app.append("k", user("Some other long message that happens to mention Redis"))
    assert [hit.get("status") for hit in app.call("search", query="redis")["hits"]] == [None, "retracted"]


def test_superseding_reaches_every_copy_and_the_brief_that_an_heir_began_with(app):
    redis = add(app, "Use Redis, " + "since we run it " * 200)
    add(app, "Retry twice")
    for heir in ("heir", "other"):
        app.append(heir, user("Go on"), brief_of="k")
    sqs = add(app, "Use SQS", session="heir", supersedes=redis, once="a")
    assert add(app, "Use SQS", session="heir", supersedes=redis, once="a") == sqs
    app.append("late", user("Go on"), brief_of="k")
    for session in ("k", "heir", "other", "late"):
        assert "Redis" not in shown(app, session) and "Retry twice" in decisions(app, session)
    assert "Retry twice" in contents(app.context("other"))[0] and "Use SQS" in decisions(app, "heir")
    old, new = (app.call("record.get", id=one) for one in (redis, sqs))
    assert (old["status"], old["superseded_by"], new["status"], new["supersedes"]) == ("superseded", sqs, None, redis)


def test_what_cannot_be_withdrawn_is_refused_and_writes_nothing(app):
    old, task = add(app, "Use Redis"), add(app, "Write it", kind="task")
    new = add(app, "Use SQS", supersedes=old)
    before = app.lines(app.get("k")["id"])
    for error, text, attempt in (
        (Conflict, new, lambda: add(app, "Use Kafka", supersedes=old)),
        (Conflict, new, lambda: app.call("record.retract", id=old)),
        (Invalid, "is no decision", lambda: app.call("record.retract", id=task)),
        (Invalid, "is no decision", lambda: add(app, "Use Kafka", supersedes=task)),
        (Invalid, "only a decision", lambda: add(app, "Use Kafka", kind="task", supersedes=new)),
        (NotFound, "supersedes", lambda: add(app, "Use Kafka", supersedes="record-0")),
    ):
        with pytest.raises(error, match=text):
            attempt()
    assert app.lines(app.get("k")["id"]) == before


def test_memory_neither_learns_nor_keeps_a_withdrawn_decision_until_it_is_made_again(app):
    app.append("k", user("We decided to use Kafka."), user("We decided to use Redis."), user("Never use Kafka alone."))
    app.call("record.retract", id=add(app, "Use Kafka"))
    redis = add(app, "Use Redis")
    app.call("session.archive", session="k")
    assert sorted(remembered(app)) == ["Never use Kafka alone.", "Use Redis", "We decided to use Redis."]
    add(app, "Use SQS", supersedes=redis)
    assert sorted(remembered(app)) == ["Never use Kafka alone.", "Use SQS"]
    add(app, "Use Redis")
    assert remembered(app)[0] == "Use Redis"
    app.restart()
    assert remembered(app)[0] == "Use Redis"


def test_memory_forgets_after_a_crash_and_when_the_original_is_deleted(app, monkeypatch):
    redis, twice = add(app, "Use Redis"), add(app, "Retry twice")
    app.append("heir", user("Go on"), brief_of="k")
    app.call("session.archive", session="k")
    assert len(remembered(app)) == 2
    with monkeypatch.context() as patch:
        patch.setattr(Withdrawals, "carry_out", lambda self: self._engine.count("none"))
        app.call("record.retract", id=redis)
        app.stop()
    app.start()
    assert remembered(app) == ["Retry twice"]
    app.call("session.delete", session="k")
    app.call("record.retract", id=twice)
    assert remembered(app) == []


def test_a_fork_carries_what_was_open_at_its_point(app):
    add(app, "Use Redis")
    wrong, flag, task = add(app, "Drop it"), add(app, "May I?", kind="flag"), add(app, "Write it", kind="task")
    app.call("task.update", id=task, status="blocked")
    delegation = app.call("delegation.add", session="k", by="lead", to="scout", task="Count")["id"]
    app.call("session.checkpoint", session="k", task="Writing")
    point = app.append("k", user("Go on"))["seq"]
    add(app, "Retry twice")
    app.call("record.retract", id=wrong)
    app.call("flag.review", id=flag, verdict="You may")
    app.call("task.update", id=task, status="done")

    app.call("session.fork", session="k", at=point, key="early")
    app.call("session.fork", session="k", key="whole")
    app.call("session.fork", session="whole", at=app.read("whole")[-1]["seq"], key="again")
    app.call("delegation.update", id=delegation, status="done", result="Twelve")
    for key in ("early", "again"):
        brief = app.call("session.brief", session=key)
        assert (decisions(app, key), brief["flags"]) == (["Use Redis"], [])
        assert [one["status"] for one in brief["tasks"] + brief["delegations"]] == ["blocked", "pending"]
        assert "You may" in brief["text"] and "Twelve" not in shown(app, key)
    assert app.call("session.brief", session="early")["checkpoint"]["task"] == "Writing"
    assert sorted(decisions(app, "whole")) == ["Retry twice", "Use Redis"]
    assert app.call("session.brief", session="whole")["tasks"] == []
    assert len(app.call("record.list")["records"]) == 5


def test_a_fork_can_go_another_way_and_a_retraction_reaches_it(app):
    redis, twice = add(app, "Use Redis"), add(app, "Retry twice")
    app.call("session.archive", session="k")
    app.call("session.fork", session="k", key="fork")
    add(app, "Use SQS", session="fork", supersedes=redis)
    app.call("record.retract", id=twice)
    assert (decisions(app), decisions(app, "fork"), remembered(app)) == (["Use Redis"], ["Use SQS"], ["Use Redis"])


def test_what_memory_was_told_goes_with_the_decision_unless_it_is_told_again(app, clock):
    redis = add(app, "Use Redis")
    app.call("memory.remember", scope="shop", content="Use Redis.", session="k")
    app.call("record.retract", id=redis)
    clock.tick(1)
    app.call("memory.remember", scope="shop", content="Use Redis", session="k")
    app.restart()
    assert remembered(app) == ["Use Redis"]
