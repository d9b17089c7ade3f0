import asyncio
import shutil

import pytest

from sessiond.protocol.errors import Conflict, Invalid, NotFound, Unavailable
from sessiond.state.log.events import Bound
from support.talk import assistant, calling, chat, contents, result, system, user

MORNING = "2026-04-07T07:00:00Z"
PERSONA = "You are Ada, a kind assistant. Today is {}."


@pytest.fixture
def old(clock, app):
    """The id of yesterday's session under the key `k`, which is due a reset."""
    app.configure('archive_after = "never"\n[[rule]]\nkey = "k"\nreset_at = 04:00:00\n')
    first = app.append("k", user("Monday", id="m1"), assistant("Yes"), once="first")
    assert (first["effect"], first["previous"]) == ("new", None)
    clock.move_to(MORNING)
    return first["id"]


def forget_caches(app):
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()


def test_nothing_is_reset_by_default(clock, app):
    first = app.append("k", user())
    assert app.append("k", user())["effect"] == "continued"
    clock.move_to("2026-05-01T00:00:00Z")
    again = app.append("k", user())
    assert (again["id"], again["effect"], again["previous"]) == (first["id"], "woken", None)


def test_the_first_user_message_after_the_time_starts_a_session_once(clock, app, old):
    clock.move_to("2026-04-12T07:00:00Z")
    forget_caches(app)
    reply = app.append("k", user("Sunday"))
    assert (reply["effect"], reply["previous"]) == ("reset", old)
    assert app.append("k", user("More"))["effect"] == "continued"
    assert contents(app.read("k")) == ["Sunday", "More"]
    assert (contents(app.read(old)), app.get(old)["key"]) == (["Monday", "Yes"], None)
    assert app.states(old)[-1][:2] == ("archived", "reset_at")


@pytest.mark.parametrize(
    "batch",
    [
        [assistant("Good morning")],
        [user("Anything to do?", origin="heartbeat"), assistant("No")],
        [user("A notice", origin="injected")],
        [assistant("A late reply"), user("Thanks")],
        [user([{"type": "tool_result", "tool_use_id": "c", "content": "7"}, {"type": "text", "text": "Go on"}])],
        [user([{"type": "functionResponse", "response": 7}])],
        [system("Be brief")],
    ],
)
def test_what_begins_no_turn_puts_the_reset_off_and_does_not_skip_it(clock, app, old, batch):
    assert app.append("k", *batch)["id"] == old
    clock.tick(3600)
    assert app.append("k", user())["previous"] == old


def test_an_append_by_id_or_without_waking_never_resets(clock, app, old):
    assert app.append(old, user())["id"] == app.append("k", user(), wake=False)["id"] == old
    clock.tick(3600)
    assert app.append("k", user())["previous"] == old


@pytest.mark.parametrize("under_way", [[user("Book it")], [user("Book it"), calling("c")], [calling("c"), result("c")]])
def test_a_turn_that_is_under_way_is_not_split(clock, app, old, under_way):
    clock.move_to("2026-04-07T03:59:50Z")
    app.append("k", *under_way)
    clock.tick(20)
    assert app.append("k", user("For two"))["id"] == old
    assert app.append("k", assistant("Booked"))["id"] == old
    assert app.append("k", user("Thanks"))["effect"] == "reset"


def test_heartbeats_that_end_with_no_reply_do_not_hold_the_reset_back(clock, app, old):
    app.append("k", user("Anything due?", origin="heartbeat"), calling("c"), result("c"))
    clock.tick(300)
    assert app.append("k", user("Good morning"))["effect"] == "reset"


def test_a_quiet_message_neither_ends_a_turn_nor_opens_one(clock, app, old):
    app.append("k", calling("c"))
    app.append("k", assistant("Anything else?"), wake=False)
    assert app.append("k", user("Still there?"))["id"] == old
    app.append("k", result("c"), assistant("Done"))
    app.append("k", user("A note from the help desk"), wake=False)
    assert app.append("k", user("Thanks"))["effect"] == "reset"


def test_a_message_with_an_old_timestamp_brings_no_second_reset(app, old):
    assert (
        app.append("k", user("Sent from a tunnel", timestamp="2026-04-01T10:00:00Z"), assistant())["effect"] == "reset"
    )
    assert app.append("k", user("Hello?"))["effect"] == "continued"


@pytest.mark.parametrize(
    ("zone", "reset_at", "steps"),
    [
        # 02:30 is skipped: at 01:00Z the clocks go from 02:00 to 03:00.
        ("Europe/Berlin", "02:30", "03-28T12:00 03-29T00:59 03-29T01:00! 03-29T01:31 03-30T00:29 03-30T00:30!"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "02:30", "03-28T12:00 03-29T00:59 03-29T01:00! 03-29T01:31"),
        # 02:30 comes at 00:30Z and at 01:30Z.
        ("Europe/Berlin", "02:30", "10-24T12:00 10-25T00:29 10-25T00:31! 10-25T01:10 10-25T01:31 10-26T01:30!"),
        ("Europe/Berlin", "02:30", "10-24T12:00 10-25T01:10! 10-25T01:31 10-26T01:29"),
        ("Asia/Kolkata", "midnight", "06-01T12:00 06-01T18:29 06-01T18:30! 06-02T18:29"),
        # The clock is set back past the time.
        ("UTC", "4am", "06-01T12:00 06-02T04:05! 06-02T03:50 06-02T04:10 06-03T04:00!"),
        # The clock was months ahead.
        ("UTC", "4am", "06-01T12:00 12-01T12:00! 06-01T13:00 06-02T03:00 06-02T05:00! 06-02T06:00 06-03T05:00!"),
    ],
)
def test_each_day_has_one_reset(clock, app, local_zone, zone, reset_at, steps):
    local_zone(zone)
    holder = None
    for step in steps.split():
        clock.move_to(f"2026-{step.rstrip('!')}:00Z")
        reply = app.append("k", user(), assistant(), settings={"reset_at": reset_at})
        assert (step, reply["previous"]) == (step, holder if step.endswith("!") else None)
        holder = reply["id"]


def test_a_later_rule_a_session_or_the_request_turns_it_off(app, old):
    assert app.append("k", user(), assistant(), settings={"reset_at": "off"})["id"] == old
    assert app.append("k", user(), assistant())["id"] == old
    assert app.append("k", user(), assistant(), settings={"reset_at": None})["effect"] == "reset"
    with pytest.raises(Invalid, match="reset_at: expected a local time of day"):
        app.append("k", user(), settings={"reset_at": "4h"})


def test_after_archive_starts_a_new_session_for_an_archived_one_only(clock, app):
    app.configure('after_archive = "new"')
    old = app.append("k", user())["id"]
    clock.tick(3600)
    assert app.append("k", user())["effect"] == "woken"
    clock.tick(2 * 86400)
    assert app.append("k", system("Be brief"))["status"] == "archived"
    reply = app.append("k", user("Another matter"))
    assert (reply["effect"], reply["previous"]) == ("reset", old)
    assert contents(app.context("k")) == ["Be brief", "Another matter"]
    assert [line["reason"] for line in app.lines(old) if line.get("type") == "key"] == ["after_archive"]
    app.call("session.archive", session="k")
    app.call("session.restore", session="k")
    assert app.append("k", user())["id"] == reply["id"]


@pytest.mark.parametrize("by", ["once", "id"])
def test_a_resend_gets_its_first_reply_whatever_resets_came_since(clock, app, old, by):
    def send(name):
        reply = app.append("k", user(name, id=name)) if by == "id" else app.append("k", user(name), once=name)
        return {**reply, "status": None}

    clock.move_to("2026-04-07T03:00:00Z")
    replies = {"night": send("night")}
    for day in ("07", "08", "09"):
        clock.move_to(f"2026-04-{day}T07:00:00Z")
        assert {name: send(name) for name in replies} == replies
        replies[day] = send(day)
    forget_caches(app)
    assert {name: send(name) for name in replies} == replies
    assert [reply["effect"] for reply in replies.values()] == ["woken", "reset", "reset", "reset"]
    assert sorted(entry["messageCount"] for entry in app.entries()) == [1, 1, 1, 3]


def test_a_batch_that_repeats_old_messages_stores_only_the_new(app, old):
    batch = [user("Monday", id="m1"), user("Tuesday", id="m2")]
    assert app.append("k", *batch)["effect"] == "reset"
    app.append("k", *batch, assistant("Fine"))
    app.append("k", user("Another, under an id of yesterday's", id="m1"))
    assert contents(app.read("k")) == ["Tuesday", "Fine", "Another, under an id of yesterday's"]


def test_ids_are_free_again_after_a_clear(app, old):
    app.call("session.clear", session="k")
    reply = app.append("k", user("Monday", id="m1"))
    assert (reply["effect"], reply["previous"], contents(app.read("k"))) == ("new", old, ["Monday"])


def test_a_refused_append_resets_nothing(app, old):
    with pytest.raises(Conflict):
        app.append("k", user(), expected_seq=1)
    with pytest.raises(NotFound):
        app.append("k", user(), brief_of="nobody")
    assert app.get("k")["id"] == old
    seq = app.read("k")[-1]["seq"]
    assert app.append("k", user(), expected_seq=seq)["effect"] == "reset"
    with pytest.raises(Conflict, match="started afresh"):
        app.append("k", user("From one who missed that"), expected_seq=seq)


def test_appends_that_race_make_one_reset(app, old):
    calls = [app.begin("session.append", session="k", messages=[user(f"m{n}")]) for n in range(8)]
    app.until(lambda: all(call.done() for call in calls))
    assert sorted(call.result()["effect"] for call in calls) == ["continued"] * 7 + ["reset"]
    assert (sorted(contents(app.read("k"))), len(app.entries())) == ([f"m{n}" for n in range(8)], 2)


def test_a_read_in_the_middle_of_a_reset_waits_for_the_new_session(app, old, monkeypatch):
    create, reads = app.parts.writer.create, []

    async def with_a_read(change):
        reads.extend(asyncio.create_task(app.ask(method, session="k")) for method in ("session.read", "context.build"))
        await asyncio.wait(reads, timeout=0.1)
        await create(change)

    monkeypatch.setattr(app.parts.writer, "create", with_a_read)
    app.append("k", user("Tuesday"))
    app.until(lambda: all(read.done() for read in reads))
    assert [contents(read.result()["messages"]) for read in reads] == [["Tuesday"]] * 2


def test_a_session_that_a_framework_owns_is_never_reset(app, old):
    app.run(app.parts.writer.record(old, Bound("adk", "thread", since=1)))
    with pytest.raises(Conflict, match="kept for adk"):
        app.append("k", user())
    assert app.get("k")["id"] == old


def test_a_session_that_is_compacting_is_archived_when_that_ends(app, old, monkeypatch):
    app.append(old, *chat(60))
    may_end = asyncio.Event()
    summarize = app.parts.summaries.for_compaction

    async def slowly(*arguments):
        await may_end.wait()
        return await summarize(*arguments)

    monkeypatch.setattr(app.parts.summaries, "for_compaction", slowly)
    compaction = app.begin("session.compact", session=old, keep_messages=2)
    app.until(lambda: app.states(old)[-1][0] == "compacting")
    assert app.append("k", user())["previous"] == old
    may_end.set()
    app.until(compaction.done)
    assert compaction.result()["compacted"] and app.states(old)[-1][:2] == ("archived", "reset_at")


def test_a_reset_that_was_cut_short_is_finished_by_the_resend(app, old, monkeypatch):
    app.append(old, system("Be brief"), settings={"keep_messages": 7})
    app.call("session.pin", session="k")

    async def fail(*_):
        raise Unavailable("the disk is full")

    monkeypatch.setattr(app.parts.writer, "create", fail)
    with pytest.raises(Unavailable):
        app.append("k", user("Tuesday"))
    forget_caches(app)
    assert app.append("k", user("Monday", id="m1"))["id"] == old
    reply = app.append("k", user("Tuesday"))
    assert (reply["effect"], reply["previous"]) == ("reset", old)
    assert inheritance(app) == (["Be brief"], True, {"keep_messages": 7})


def inheritance(app):
    prompts = [message["content"] for message in app.read("k") if message["role"] == "system"]
    return prompts, app.get("k")["pinned"], app.call("session.configure", session="k", settings={})["settings"]


@pytest.mark.parametrize("how", ["reset", "clear"])
def test_settings_pin_and_system_message_pass_on_and_on(clock, app, how):
    app.configure('reset_at = "04:00"' if how == "reset" else "")
    app.append("k", system(PERSONA.format("2026-04-05"), id="s"), user(), assistant(), settings={"keep_messages": 7})
    app.append("k", system(PERSONA.format("2026-04-06")), user(), assistant())
    app.call("session.pin", session="k")
    for _ in range(3):
        if how == "clear":
            app.call("session.clear", session="k")
        else:
            clock.tick(86400)
        app.append("k", user(), assistant())
        assert inheritance(app) == ([PERSONA.format("2026-04-06")], True, {"keep_messages": 7})
    assert [entry["pinned"] for entry in app.entries()] == [True] * 4


@pytest.mark.parametrize(
    ("before", "brought", "after"),
    [
        (["Be brief"], ["Be brief"], ["Be brief"]),
        (["Be brief"], ["Be a pirate"], ["Be a pirate"]),
        (["Be brief", "Be kind"], ["Be kind"], ["Be brief", "Be kind"]),
        (["Be brief", "The time is 09:00"], ["The time is 07:00"], ["Be brief", "The time is 07:00"]),
    ],
)
def test_a_system_message_that_the_append_brings_is_not_doubled(clock, app, before, brought, after):
    app.configure('reset_at = "04:00"\ncarry_brief = true')
    app.append("k", *map(system, before), user(), assistant())
    for _ in range(2):
        clock.tick(86400)
        app.append("k", *map(system, brought), user(), assistant())
        assert contents(app.context("k"))[: len(after)] == inheritance(app)[0] == after


def test_notes_for_single_turns_and_what_was_rewound_stay_behind(clock, app):
    app.append("k", system("Be brief"), user(), settings={"reset_at": "04:00"})
    for topic in ("tea", "rain", "trains", "cats"):
        app.append("k", system(f"Found on {topic}"), user(), assistant())
    app.append("k", system("Be rude", pinned=True))
    app.call("session.rewind", session="k", last=1)
    clock.tick(86400)
    app.append("k", user())
    assert inheritance(app)[0] == ["Be brief"]


@pytest.mark.parametrize("is_purged", [False, True])
def test_nothing_passes_on_after_a_delete_not_even_from_the_session_before(app, old, is_purged):
    app.append(old, system("Be brief"), settings={"carry_brief": True})
    app.call("session.pin", session="k")
    deleted = app.append("k", user())["id"]
    app.call("store.purge", sessions=[deleted]) if is_purged else app.call("session.delete", session="k")
    forget_caches(app)
    reply = app.append("k", user("Hello"))
    assert (reply["effect"], reply["previous"], contents(app.read("k"))) == ("new", None, ["Hello"])
    assert inheritance(app) == ([], False, {})


def test_a_purge_names_the_session_that_took_over(app, old):
    heir = app.append("k", user())["id"]
    left = app.call("store.purge", sessions=[old])["left"]
    assert left["sessions"] == [{"id": heir, "relation": "came next under its key"}]


@pytest.mark.parametrize("method", ["session.delete", "store.purge"])
def test_a_purge_names_the_later_sessions_though_those_between_are_gone(clock, app, old, method):
    between = app.append("k", user(), assistant())["id"]
    clock.tick(86400)
    heir = app.append("k", user(), assistant())["id"]
    clock.tick(86400)
    latest = app.append("k", user())["id"]
    app.call(method, **({"session": between} if method == "session.delete" else {"sessions": [between]}))
    assert [left["id"] for left in app.call("store.purge", sessions=[heir])["left"]["sessions"]] == [latest]
    left = app.call("store.purge", sessions=[old])["left"]
    assert left["sessions"] == [{"id": latest, "relation": "came later under its key"}]
