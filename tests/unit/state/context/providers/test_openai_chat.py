from support.formats import rendered, text
from support.history import words
from support.images import image_block, png
from support.talk import assistant, calling, result, user

CALL = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": '{"command":"ls"}'}}


def built(*given, **options):
    return rendered("openai", *given, **options)["messages"]


def test_calls_are_functions_and_no_turn_is_empty():
    assert built(user("Hi", name="Ann Lee"), assistant(""), calling("a"), result("a", "")) == [
        user("Hi", name="Ann_Lee"),
        assistant(None, tool_calls=[CALL]),
        result("a", ""),
    ]


def test_only_the_user_has_pictures_and_reasoning_parts_are_left_out():
    picture = image_block(png())
    answer = assistant([{"type": "reasoning", "text": "Hm."}, text("See:"), picture])
    assert built(user([text("Look"), picture]), answer) == [
        user([text("Look"), {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png()}"}}]),
        assistant("See:\n[image left out]"),
    ]


def test_what_other_providers_want_back_comes_back_and_a_callers_own_fields_do_not():
    signature = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    details = [{"type": "reasoning.encrypted", "data": "ZW5j"}]
    reply = assistant(None, tool_calls=[CALL | signature], reasoning_content="", reasoning_details=details, **signature)
    assert built(user(), reply | {"mood": "calm"}, result("a")) == [user(), reply, result("a")]


def test_reasoning_content_counts_against_the_budget():
    reply = assistant(None, tool_calls=[CALL], reasoning_content=words(2000))
    assert built(user(), reply, result("a"), budget=5000)[1] == reply
    assert built(user(), reply, result("a"), budget=500)[-2] == reply | {"reasoning_content": ""}


def test_a_refusal_is_text_for_the_other_providers():
    for reply in (assistant(None, refusal="No."), assistant([{"type": "refusal", "refusal": "No."}])):
        assert built(user(), reply) == [user(), reply]
        assert rendered("anthropic", user(), reply)["messages"][1] == assistant([text("No.")])
        assert rendered("openai-responses", user(), reply)["messages"][1] == assistant("No.")


def test_a_spoken_reply_goes_by_its_id_until_that_expires():
    audio = {"id": "audio_1", "data": "UklG", "transcript": "Hello.", "expires_at": 1_775_466_000}
    reply = assistant(None, audio=audio)
    assert built(user(), reply, user(timestamp=1_775_465_000))[1] == assistant(None, audio={"id": "audio_1"})
    assert built(user(), reply, user(timestamp=1_775_467_000))[1] == assistant("Hello.")
