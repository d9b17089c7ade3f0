import errno
import threading

import pytest

from sessiond.protocol.errors import Invalid, TooLarge, Unavailable
from sessiond.state.tokens.counter import ROUGH
from support.damage import rewrite
from support.talk import assert_paired, assistant, calling, chat, contents, result, system, user


def compactions(app, session_id):
    app.settle()
    return [line for line in app.lines(session_id) if line.get("type") == "compaction"]


def fill(app, key):
    return app.call("session.describe", session=key)["context"]


@pytest.fixture
def held(app, monkeypatch):
    """A summarizer that waits until this event is set."""
    release, real = threading.Event(), app.parts.summaries.notes
    monkeypatch.setattr(app.parts.summaries, "notes", lambda *given: release.wait(20) and real(*given))
    yield release
    release.set()


def test_compaction_bounds_the_context_and_only_appends_to_the_log(app):
    session = app.append("k", system(), *chat(60))["id"]
    log, messages = app.logs.read(session), app.read("k")
    done = app.call("session.compact", session="k", keep_messages=6, summary_tokens=300)
    assert done["tokens_after"] < done["tokens_before"] / 4
    context = app.call("context.build", session="k")
    first, summary, *recent = context["messages"]
    assert (first, recent) == (messages[0], messages[-6:])
    assert done["summary"] in summary["content"]
    assert ROUGH.messages(context["messages"]) == done["tokens_after"] == fill(app, "k")["tokens"]
    assert app.logs.read(session).startswith(log)
    assert app.read("k") == messages
    assert [state for state, *_ in app.states(session)] == ["active", "compacting", "active"]


def test_with_nothing_new_it_writes_nothing(app):
    session = app.append("k", *chat(60))["id"]
    first = app.call("session.compact", session="k", keep_turns=2, summary_characters=900)
    log = app.logs.read(session)
    for sizes in ({}, {"keep_turns": 2, "summary_characters": 900}):
        again = app.call("session.compact", session="k", **sizes)
        assert (again["compacted"], again["summary"]) == (False, first["summary"])
    assert app.logs.read(session) == log
    assert len(first["summary"]) <= 900
    assert len(app.context("k")) == 5


@pytest.mark.parametrize(("mode", "least", "most"), [("auto", 2, 9), ("never", 0, 0), ("always", 55, 55)])
def test_the_three_modes(app, mode, least, most):
    app.configure(f'compact_mode = "{mode}"\ncontext_window = 3000\nkeep_messages = 10')
    for turn in range(60):
        for message in chat(1, turn):
            session = app.append("k", message)["id"]
            app.run(app.parts.compactor.wait_for_all())
    done = compactions(app, session)
    assert least <= len(done) <= most
    assert all(event["tokens_after"] < 1200 for event in done)
    assert app.call("context.build", session="k")["tokens"] <= 3000


def test_history_of_ten_windows_and_a_last_message_over_one(app):
    app.configure("context_window = 2000")
    session = app.append("k", *chat(250), user("START " + "word " * 9000 + "END"))["id"]
    assert compactions(app, session)[0]["tokens_after"] < 800
    context = app.call("context.build", session="k")
    assert context["tokens"] < 800
    last = context["messages"][-1]
    assert last["content"].startswith("START")
    assert last["content"].endswith("END")
    assert f"seq {last['seq']}" in last["content"]


def test_pinned_text_past_the_trigger_causes_no_loop(app):
    app.configure("context_window = 2000")
    session = app.append("k", user("rule " * 3000, pinned=True))["id"]
    for message in chat(25):
        app.append("k", message)
    assert compactions(app, session) == []
    assert "pinned" in fill(app, "k")["problem"]
    with pytest.raises(TooLarge, match="pinned"):
        app.context("k")
    app.call("session.pin", session="k", seq=3, pinned=False)
    app.append("k", user())
    assert len(compactions(app, session)) == 1


def test_appends_go_on_during_a_compaction(app, held):
    session = app.append("k", *chat(40))["id"]
    app.call("session.archive", session="k")
    running = app.begin("session.compact", session="k", keep_messages=2)
    app.until(lambda: app.parts.compacting_ids)
    assert [app.append("k", user(word))["status"] for word in "xyz"] == ["compacting"] * 3
    assert contents(app.context("k"))[-3:] == list("xyz")
    held.set()
    app.until(running.done)
    assert contents(app.context("k"))[3:] == list("xyz")
    assert running.result()["tokens_after"] == ROUGH.messages(app.context("k"))
    assert (app.get("k")["status"], app.logs.is_compressed(session)) == ("active", False)


def test_an_archive_asked_for_meanwhile_happens_at_the_end(app, held, monkeypatch):
    monkeypatch.setattr("sessiond.daemon.sessions.methods.updates._COMPACTION_TIMEOUT_SECONDS", 0)
    session = app.append("k", *chat(40))["id"]
    running = app.begin("session.compact", session="k")
    app.until(lambda: app.parts.compacting_ids)
    assert app.call("session.archive", session="k")["status"] == "compacting"
    held.set()
    app.until(running.done)
    assert app.states(session)[-1][:2] == ("archived", "archive")
    assert app.logs.is_compressed(session)


def test_a_compaction_that_times_out_says_so_and_loses_nothing(app, held):
    session = app.append("k", *chat(40))["id"]
    with pytest.raises(Unavailable, match=r"over 0\.05s"):
        app.call("session.compact", session="k", compact_timeout="50ms")
    assert app.states(session)[-1][:2] == ("active", "timed_out")
    assert "0.05s" in fill(app, "k")["problem"]
    assert len(app.context("k")) == 80


def test_a_compaction_cut_off_by_a_crash_is_ended_at_the_next_start(app):
    session = app.append("k", *chat(40))["id"]
    app.call("session.compact", session="k")
    app.stop()
    rewrite(app.home, app.kind, session, lambda data: b"".join(data.splitlines(keepends=True)[:-2]))
    app.start()
    app.settle()
    assert app.states(session)[-1][:2] == ("active", "interrupted")


def test_a_call_sets_only_compaction_settings(app):
    app.append("k", user())
    for bad in ({"idle_after": "1s"}, {"autostart": False}, {"keep_messages": -1}, {"keep": 1}):
        with pytest.raises(Invalid, match=next(iter(bad))):
            app.call("session.compact", session="k", **bad)


def test_a_pinned_result_brings_its_call(app):
    app.append(
        "k", user(), calling("a", "b"), result("a", "the password is tulip"), result("b"), assistant(), *chat(40)
    )
    app.call("session.pin", session="k", seq=5)
    app.call("session.compact", session="k", keep_messages=2)
    context = app.context("k")
    assert_paired(context)
    assert context[1]["content"] == "the password is tulip"


def test_a_system_prompt_sent_with_every_turn_counts_once(app):
    for turn in range(30):
        app.append("k", system("Be brief. " * 50), *chat(1, turn))
    context = app.context("k", budget=500)
    assert (context[0]["seq"], context[-1]["content"][:9]) == (3, "Answer 29")


def test_an_outdated_system_message_can_be_let_go(app):
    app.append("k", system("old " * 400), system("new"), *chat(20))
    with pytest.raises(TooLarge):
        app.context("k", budget=300)
    app.call("session.pin", session="k", seq=3, pinned=False)
    assert app.context("k", budget=300)[0]["content"] == "new"


def test_the_smallest_window_still_leaves_the_last_message(app):
    session = app.append("k", *chat(9), settings={"context_window": 100})["id"]
    assert compactions(app, session)
    assert app.context("k", budget=8000)[-1]["content"].startswith("Answer 8")


def test_one_whose_end_the_disk_refused_does_not_stand_in_the_way_of_the_next(app, monkeypatch):
    async def refusing(head, batch, *rest):
        if any(line.get("from") == "compacting" for line in batch) and batch[-1].get("to") != "compacting":
            raise OSError(errno.ENOSPC, "No space left on device")
        return await real(head, batch, *rest)

    session, real = app.append("k", *chat(60))["id"], app.parts.store.append
    with monkeypatch.context() as patched:
        patched.setattr(app.parts.store, "append", refusing)
        for _ in range(2):
            with pytest.raises(Unavailable, match="No space"):
                app.call("session.compact", session="k", keep_messages=2)
    assert app.call("session.compact", session="k", keep_messages=2)["compacted"]
    assert app.states(session)[-1][:2] == ("active", "done")
