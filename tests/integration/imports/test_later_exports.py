"""A later export of ours, imported where the session is already."""

import json

import pytest

from support.everything import fill
from support.talk import assistant, chat, contents, user
from support.transcripts import ONE, claude_chat, claude_path, jsonl, texts

# Each store makes its own.
OWN_EVENTS = ("state", "import", "restored", "learning_due", "learned")


@pytest.fixture
def carry(app, other, write):
    """Import a session's log as it now is in `other`, and give the result."""

    def take_in(session="k", through=None):
        lines = other.lines(other.get(session)["id"])[:through]
        done = app.take_in(write(jsonl(lines), "export.jsonl"))
        assert done["problems"] == []
        return done

    return take_in


def outcome(done):
    (entry,) = done["sessions"]
    return entry["outcome"]


def shift_seqs(app, session="k"):
    """Give the log lines of its own, so that no later seq is the export's."""
    for number in range(3):
        app.call("session.checkpoint", session=session, task=f"Only here {number}")


def line_at(daemon, seq, session="k"):
    (line,) = daemon.call("session.log", session=session, after=seq - 1, through=seq)["lines"]
    return line


def events_of(daemon, kind, session="k"):
    return [line for line in daemon.lines(daemon.get(session)["id"]) if line.get("type") == kind]


@pytest.mark.parametrize("first_part", [2, 6, 20, 27])
def test_every_kind_of_event_comes_along_once(app, other, carry, first_part):
    fill(other)
    carry("everything", through=first_part)
    assert [outcome(carry("everything")) for _ in "12"] == ["extended", "unchanged"]

    def summary(daemon):
        described = daemon.call("session.describe", session="everything")
        lines = daemon.lines(described["session"]["id"])
        kinds = [line.get("type") for line in lines if line.get("type") not in OWN_EVENTS]
        entry = [described["session"][name] for name in ("title", "status", "messageCount")]
        return kinds, entry, described["pinned"], described["usage"], contents(daemon.context("everything"))[-1]

    assert summary(app) == summary(other)


def test_the_seqs_that_events_point_at_are_translated(app, other, carry):
    other.append("k", user("First"))
    carry()
    shift_seqs(app)
    other.append("k", assistant("Keep this"), user("Wrong"), assistant("Wrong too"))
    other.call("session.pin", session="k", seq=4)
    other.call("session.rewind", session="k", last=2)
    task = other.call("record.add", session="k", kind="task", content="Paint it")["id"]
    other.call("task.update", id=task, status="blocked")
    other.call("record.add", session="k", kind="flag", content="May I?")
    other.call("session.checkpoint", session="k", task="Painting")
    other.call("context.build", session="k", record=True)
    carry()
    other.call("task.update", id=task, status="todo")
    carry()

    assert contents(app.read("k")) == ["First", "Keep this"]
    assert app.get("k")["messageCount"] == 2
    assert line_at(app, events_of(app, "pin_message")[0]["message"])["content"] == "Keep this"
    blocked, reopened = events_of(app, "record_status")
    assert line_at(app, blocked["of"])["content"] == "Paint it"
    assert (blocked["previous"], reopened["previous"]) == (blocked["of"], blocked["seq"])
    *_, own, brought = events_of(app, "checkpoint")
    assert (brought["task"], brought["previous"]) == ("Painting", own["seq"])
    spans = events_of(app, "assembly")[0]["seqs"]
    assembled = [line_at(app, seq) for first, last in spans for seq in range(first, last + 1)]
    assert [line["content"] for line in assembled if "role" in line] == ["First", "Keep this"]
    assert "May I?" in str(app.call("session.brief", session="k"))


def test_a_compaction_comes_along_and_cites_our_seqs(app, other, carry):
    other.append("k", user("Hello"))
    carry()
    shift_seqs(app)
    other.append("k", user("Never push to main."), *chat(30))
    other.call("session.compact", session="k", keep_messages=2)
    carry()
    assert contents(app.context("k"))[1:] == contents(other.context("k"))[1:]
    assert "[7] Never push to main." in events_of(app, "compaction")[0]["summary"]
    assert line_at(app, 7)["content"] == "Never push to main."


def test_what_was_done_here_is_not_undone(app, other, carry):
    other.append("k", user("One"), assistant("Two"))
    other.call("session.title", session="k", title="Theirs")
    carry(through=4)
    app.call("session.rewind", session="k", last=1)
    app.call("session.title", session="k", title="Ours")
    other.append("k", user("Three"), assistant("Four"))
    other.call("session.rewind", session="k", last=1)
    carry()
    assert (contents(app.read("k")), app.get("k")["title"]) == (["One", "Three"], "Ours")
    assert outcome(carry(through=5)) == "unchanged"
    assert contents(app.read("k")) == ["One", "Three"]


def test_events_come_although_the_session_has_gone_on_here(app, other, carry):
    other.append("k", user("One"))
    carry()
    other.call("record.add", session="k", kind="record", content="Use tabs")
    other.call("session.archive", session="k")
    app.append("k", assistant("Two"))
    assert outcome(carry()) == "extended"
    assert (len(events_of(app, "record")), app.get("k")["status"]) == (1, "active")


@pytest.mark.parametrize("method", ["archive", "complete", "interrupt", "clear"])
def test_a_request_to_the_lifecycle_comes_along(app, other, carry, method):
    session = other.append("k", user())["id"]
    carry()
    for request in (method, "restore"):
        other.call(f"session.{request}", session=session)
        assert [outcome(carry(session)) for _ in "12"] == ["extended", "unchanged"]
        assert app.get(session) == other.get(session)


@pytest.mark.parametrize("as_export", [False, True])
def test_a_followed_session_brings_its_amendments_and_can_be_followed_on(app, other, home, write, as_export):
    def carry():
        lines = other.call("session.log", session=ONE)["lines"] if as_export else other.lines(ONE)
        return outcome(app.take_in(write(jsonl(lines))))

    path = claude_path(home)
    path.parent.mkdir(parents=True)
    for said in (["One", "Tw"], ["One", "Two", "Three", "Fo"]):
        path.write_text(jsonl(claude_chat(*said)))
        other.take_in(path)
        carry()
    path.write_text(jsonl(claude_chat("One", "Two", "Three", "Four")))
    other.take_in(path)
    assert [carry(), carry()] == ["extended", "unchanged"]
    assert texts(app.read(ONE)) == ["One", "Two", "Three", "Four"]
    assert app.call("session.describe", session=ONE)["usage"] == other.call("session.describe", session=ONE)["usage"]
    path.write_text(jsonl(claude_chat("One", "Two", "Three", "Four", "Five")))
    assert (outcome(app.take_in(path)), len(app.entries())) == ("extended", 1)


def test_an_import_says_that_its_key_is_taken(app, other, carry):
    app.append("k", user("Mine"))
    session = other.append("k", user("Theirs"))["id"]
    assert [note["message"] for note in carry()["notes"]] == [f'another session has taken the key of {session}, "k"']
    assert (contents(app.read("k")), app.get(session)["key"]) == (["Mine"], None)


def test_so_does_one_that_comes_back_from_the_trash(app, other, carry):
    other.append("k", user("Theirs"))
    carry()
    app.call("session.delete", session="k")
    app.append("k", user("Mine"))
    assert "has taken the key" in json.dumps(carry()["notes"])


def log_before_and_after_correction():
    """A log that lacks a prompt, and then the same with the lines from there on withdrawn and written again."""

    def line(seq, fields, second=0):
        return {"seq": seq, "timestamp": f"2026-04-06T08:00:{second:02}Z", **fields}

    usage = {"input_tokens": 5, "output_tokens": 1}
    remainder = {"title": "One", "title_source": "prompt", "summary": "One", "model": None, "usage": [0, 0]}
    remainder |= {"unknown": {}, "last_message_at": "2026-04-06T08:00:01Z"}
    again = {"_sd": {"reread": True}}
    before = [
        line(1, {"type": "session", "format": 1, "id": "talk", "key": "k"}),
        line(2, {"type": "state", "from": "new", "to": "active", "reason": "message"}),
        line(3, user("One"), 1),
        line(4, assistant("Two", usage=usage), 2),
        line(5, assistant("Four", usage=usage), 4),
    ]
    correction = [
        line(6, {"type": "reread", "reader": 2, "superseded": [[4, 5]], "remainder": remainder}, 9),
        line(7, {"type": "rewind", "spans": [[4, 5]], "messages": 1, "tokens": 5}, 9),
        line(8, assistant("Two", usage=usage) | again, 2),
        line(9, user("Three") | again, 3),
        line(10, assistant("Four", usage=usage) | again, 4),
    ]
    return before, before + correction


@pytest.mark.parametrize("as_export", [False, True])
@pytest.mark.parametrize("is_corrected_first", [False, True])
def test_a_log_that_was_corrected_in_between_doubles_nothing(app, other, write, as_export, is_corrected_first):
    before, after = log_before_and_after_correction()
    other.take_in(write(jsonl(after)))
    if as_export:
        after = other.call("session.log", session="k")["lines"]
    first, second = (after, before) if is_corrected_first else (before, after)
    app.take_in(write(jsonl(first)))
    shift_seqs(app)
    app.take_in(write(jsonl(second)))
    assert outcome(app.take_in(write(jsonl(after)))) == "unchanged"
    assert contents(app.read("k")) == ["One", "Two", "Three", "Four"]
    assert [entry["messageCount"] for entry in app.entries()] == [4]
    assert app.call("session.describe", session="k")["usage"] == other.call("session.describe", session="k")["usage"]
