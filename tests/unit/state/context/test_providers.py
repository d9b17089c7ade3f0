from sessiond.state.context.providers import FORMATS, with_valid_ids
from support.talk import assistant, calling, result, system, user

PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}
PICTURE_URL = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}


def text(content):
    return {"type": "text", "text": content}


def rendered(format_name, *messages):
    provider = FORMATS[format_name]
    return provider.render([provider.prepare(message) for message in messages])


def test_call_ids_are_made_well_formed_and_unique():
    messages = [calling("a.b", "a b"), result("a.b"), result("a b"), calling("x" * 50), result("x" * 50)]
    valid = list(with_valid_ids(messages, 40))
    assert [call["id"] for message in valid for call in message.get("tool_calls", ())] == ["a_b", "a_b_1", "x" * 40]
    assert [message["tool_call_id"] for message in valid if message["role"] == "tool"] == ["a_b", "a_b_1", "x" * 40]


def test_our_own_format_drops_only_the_bookkeeping():
    message = user(seq=1, _sd={"once": "key", "own": 1})
    assert rendered("sessiond", message) == {"messages": [user(seq=1, _sd={"own": 1})]}


def test_openai_gets_calls_as_functions_and_no_empty_turn():
    call = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": '{"command":"ls"}'}}
    assert rendered("openai", user("Hi", name="Ann Lee", seq=1), assistant(""), calling("a"), result("a", "")) == {
        "messages": [user("Hi", name="Ann_Lee"), assistant(None, tool_calls=[call]), result("a", "")]
    }


def test_openai_gets_pictures_only_from_the_user_and_no_reasoning():
    answer = assistant([{"type": "reasoning", "text": "Hm."}, text("See:"), PICTURE])
    assert rendered("openai", user([text("Look"), PICTURE]), answer) == {
        "messages": [user([text("Look"), PICTURE_URL]), assistant("See:\n[image left out]")]
    }


def test_anthropic_gets_each_system_prompt_once_where_it_was_last_sent():
    context = rendered("anthropic", system("A"), system("B"), user("Hi"), system("A"))
    assert context == {"messages": [user([text("Hi")])], "system": "B\n\nA"}


def test_anthropic_gets_turns_that_alternate_and_begin_with_the_user():
    context = rendered("anthropic", calling("a"), result("a", "", is_error=True), user([PICTURE_URL]))
    assert context == {
        "messages": [
            user([text("[The conversation goes on.]")]),
            assistant([{"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "ls"}}]),
            user([{"type": "tool_result", "tool_use_id": "a", "content": "", "is_error": True}, PICTURE]),
        ]
    }


def test_anthropic_gets_reasoning_only_with_its_signature():
    answer = assistant([{"type": "reasoning", "text": "A"}, {"type": "reasoning", "text": "B", "signature": "s"}])
    turns = rendered("anthropic", user(), answer, user())["messages"]
    assert turns[1] == assistant([{"type": "thinking", "thinking": "B", "signature": "s"}])


def test_a_prefill_for_anthropic_ends_in_neither_white_space_nor_reasoning():
    reasoning = {"type": "reasoning", "text": "Hm.", "signature": "s"}
    prompt = user([text("Hi")])
    assert rendered("anthropic", prompt, assistant([reasoning]))["messages"] == [prompt]
    turns = rendered("anthropic", prompt, assistant([text("So \n"), reasoning]))["messages"]
    assert turns == [prompt, assistant([text("So")])]
