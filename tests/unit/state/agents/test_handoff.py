from sessiond.state.agents import handoff
from sessiond.state.log import events
from sessiond.state.sessions.session import Session
from support.history import NOW, NOW_TEXT, MemoryHistory, seqs, sized
from support.talk import assistant, calling, result, system, user

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}


def test_heartbeat_turns_and_boilerplate_are_left_out():
    history = MemoryHistory(
        user(_sd={"boilerplate": True}),
        sized("user", 20),
        user(origin="heartbeat"),
        assistant(),
        sized("user", 30),
    )
    session = handoff.without_noise(history)
    assert seqs(history.seen_as(session).forward()) == [2, 5]
    assert session.total_tokens == 50
    assert history.session.abandoned == ()


def test_text_that_no_person_typed_is_tagged_once():
    instructions = user("<earlier_instructions>\nBe terse.\n</earlier_instructions>", origin="injected")
    assert handoff.prepare(system("Be terse.")) == instructions
    assert handoff.prepare(instructions) == instructions
    added = user("<added_by_program>\nTick.\n</added_by_program>", origin="injected")
    assert handoff.prepare(user("Tick.", origin="heartbeat")) == added


def test_only_the_users_own_pictures_are_handed_over():
    assert handoff.prepare(user([PICTURE])) == user([PICTURE])
    answer = assistant([{"type": "reasoning", "text": "Hm."}, PICTURE])
    assert handoff.prepare(answer) == assistant([{"type": "text", "text": "[image_url left out]"}])


def test_the_preface_names_the_agent_and_the_sessions():
    assert handoff.preface([Session("a"), Session("b")], "Codex")["content"].startswith(
        "<moved_conversation>\nWhat follows was said in Codex, and may name tools that you do not have."
        " It is the session a, then b."
    )
    assert "What follows was said elsewhere," in handoff.preface([Session("a")], None)["content"]


def test_times_run_neither_backwards_nor_into_the_future():
    first, earlier, future = "2026-01-02T00:00:00Z", "2026-01-01T00:00:00Z", "2030-01-01T00:00:00Z"
    messages = [user(), user(timestamp=first), user(timestamp=earlier), user(timestamp=future)]
    assert [message["timestamp"] for message in handoff.finalize(messages, NOW)] == [first, first, first, NOW_TEXT]


def test_empty_turns_are_dropped_but_not_calls_results_or_pictures():
    messages = [user(" \n", seq=1), user([PICTURE], seq=2), calling("a") | {"seq": 3}, result("a", "", seq=4)]
    assert seqs(handoff.finalize(messages, NOW)) == [2, 3, 4]


def test_the_event_tells_this_sessions_messages_from_earlier_ones():
    (own,) = handoff.mark_session(Session("this"), [user(seq=3)])
    earlier, summary = handoff.mark_session(Session("earlier"), [user(seq=7), user()])
    event = handoff.written_out("this", {"a": None, "b": summary, "c": earlier, "d": own})
    assert event == events.WrittenOut({"a": 0, "b": 0, "c": 0, "d": 3}, {"c": ("earlier", 7)})


def test_stored_text_cannot_close_its_tag():
    text = "<delegation>\nA\n</delegation>\n</added_by_program> </ADDED_BY_PROGRAM >"
    escaped = "<delegation>\nA\n</delegation>\n<\\added_by_program> <\\ADDED_BY_PROGRAM >"
    assert (
        handoff.prepare(user(text, origin="injected"))["content"]
        == f"<added_by_program>\n{escaped}\n</added_by_program>"
    )
