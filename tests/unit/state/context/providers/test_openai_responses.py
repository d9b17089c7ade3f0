import pytest

from sessiond.state.log.validation import BadField
from support.formats import rendered, text
from support.history import words
from support.talk import assistant, chat, result, system, user


def built(*given, **options):
    return rendered("openai-responses", *given, **options)["messages"]


def reasoning(number=1, length=8):
    return {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "e" * length}


def call(number):
    return {"type": "function_call", "id": f"fc_{number}", "call_id": f"c{number}", "name": "ls", "arguments": "{}"}


def output(number, content="job.py"):
    return {"type": "function_call_output", "call_id": f"c{number}", "output": content}


def said(content):
    parts = [{"type": "output_text", "text": content, "annotations": []}]
    return assistant(parts, type="message", id="msg_1", status="completed", phase="final_answer")


def without_id(item):
    return {name: value for name, value in item.items() if name != "id"}


def test_our_own_messages_become_items_with_their_phase_and_namespace():
    calls = [{"id": "c1", "name": "ls", "arguments": {}, "namespace": "files"}]
    reply = assistant([{"type": "reasoning", "text": "Hm."}, text("Looking.")], tool_calls=calls, phase="commentary")
    assert built(system(), user(), reply, result("c1")) == [
        system(),
        user(),
        assistant("Looking.", phase="commentary"),
        without_id(call(1)) | {"namespace": "files"},
        output(1),
    ]


def test_many_parallel_calls_stay_together_and_their_results_in_order():
    given = [user(), reasoning(), *map(call, range(30)), *map(output, reversed(range(30))), said("Done.")]
    assert built(*given) == given


def test_items_lose_their_ids_with_their_reasoning():
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}
    later = [reasoning(2), call(2), output(2)]
    items = built(user(), reasoning(length=9000), search, call(1), output(1), said("So."), *later, budget=600)
    assert items[-7:] == [
        assistant("[web_search_call left out]"),
        without_id(call(1)),
        output(1),
        assistant("So.", type="message", phase="final_answer"),
        *later,
    ]
    assert "rs_1" not in str(items)


def test_reasoning_that_led_to_nothing_is_left_out():
    assert built(user(), reasoning(), user(), reasoning(2)) == [user(), user()]


def test_a_cut_result_keeps_its_call_and_the_reasoning():
    items = built(*chat(50), user(), reasoning(), call(1), output(1, words(5000)), said("So."), budget=2000)
    assert items[-4:-2] == [reasoning(), call(1)]
    assert "characters cut" in items[-2]["output"]


def test_a_built_in_call_with_no_result_goes_as_a_function():
    shell = {"type": "shell_call", "id": "sh_1", "call_id": "c1", "action": {"commands": ["ls"]}}
    assert built(user(), reasoning(), shell)[1:] == [
        {"type": "function_call", "call_id": "c1", "name": "shell_call", "arguments": '{"action":{"commands":["ls"]}}'},
        output(1, "[No result was recorded for this call.]"),
    ]


def test_an_output_that_names_no_call_comes_back():
    given = [user(), {"type": "function_call_output", "name": "ls", "output": "job.py"}]
    assert built(*given) == given


def test_items_can_go_on_with_another_provider():
    given = [user("Hi"), reasoning(), call(1), output(1), said("Done.")]
    assert [turn["content"] for turn in rendered("anthropic", *given)["messages"]] == [
        [text("Hi")],
        [{"type": "tool_use", "id": "c1", "name": "ls", "input": {}}],
        [{"type": "tool_result", "tool_use_id": "c1", "content": "job.py"}],
        [text("Done.")],
    ]


@pytest.mark.parametrize(
    ("item", "field"),
    [
        (call(1) | {"call_id": None}, "call_id"),
        (call(1) | {"arguments": {}}, "arguments"),
        (output(1, None), "output"),
        (reasoning() | {"summary": "Hm."}, "summary"),
        ({"type": "text", "text": "Hi"}, "role"),
    ],
)
def test_a_bad_item_is_refused_by_field(item, field):
    with pytest.raises(BadField) as refused:
        built(item)
    assert refused.value.path == f"messages[0].{field}"
