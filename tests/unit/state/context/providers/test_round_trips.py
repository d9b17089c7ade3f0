"""What a provider accepts comes back as it was given. The conversations are made from the SDKs' own types."""

from random import Random

import pytest
from anthropic import types as anthropic
from openai.types import chat, responses
from pydantic import TypeAdapter

from support.formats import rendered, text
from support.images import image_block, png
from support.sdk_types import conforms, example, fields_of, options, type_name, without_nulls
from support.talk import user

SEEDS = range(60)
ARGUMENTS = ('{"a":1}', '{"a": null, "b": [1.50]}', '{"a": ', "")
BUDGETS = (60, 120, 250, 500)
CALLERS_ITEMS = ("mcp_approval_response", "additional_tools", "configuration_update", "compaction_trigger")
# The SDK's types allow values of these in a response that no request can have.
WIDER_IN_RESPONSES = (
    "additional_tools",
    "computer_call_output",
    "custom_tool_call_output",
    "function_call_output",
    "video_read_call",
    "video_read_call_output",
)


def dumps_of(kind, value):
    """A response's object, as the client dumps it and as a caller does."""
    model = TypeAdapter(kind).validate_python(value)
    return model.model_dump(mode="json", exclude_none=True), model.model_dump()


def assert_conform(values, kind):
    assert [value for value in values if not conforms(value, kind)] == []


def anthropic_block(random, kinds):
    """A block of one of these types, with a picture that is one, and no cache mark."""

    def valid(value):
        if isinstance(value, list):
            return [valid(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("type") == "image":
            value = value | image_block(png())
        return {name: valid(item) for name, item in value.items() if name != "cache_control"}

    return valid(example(random.choice(kinds), random))


def anthropic_conversation(random):
    by_name = {type_name(kind): kind for kind in options(anthropic.ContentBlockParam)}
    users = [by_name[name] for name in ("text", "image", "document", "search_result", "container_upload")]
    replies = [by_name[type_name(kind)] for kind in options(anthropic.ContentBlock)] + [by_name["tool_use"]] * 4
    turns = []
    results = []
    for turn in range(3):
        turns.append(user([*results, anthropic_block(random, users)]))
        reply = [anthropic_block(random, replies) for _ in range(random.randint(1, 5))]
        calls = [block for block in reply if block["type"] == "tool_use"]
        for number, call in enumerate(calls):
            call.update(id=f"toolu_{turn}_{number}", name="look_up")
        results = [
            {"content": ""} | anthropic_block(random, [by_name["tool_result"]]) | {"tool_use_id": call["id"]}
            for call in calls
        ]
        for result in results:
            result["content"] = result["content"] or "found"
        turns.append({"role": "assistant", "content": reply})
    turns.append(user([*results, text("Go on.")]))
    for turn in random.sample(turns, 4):
        if "thinking" not in turn["content"][-1]["type"]:
            turn["content"][-1]["cache_control"] = {"type": "ephemeral"}
    return turns


def chat_conversation(random):
    messages = [{"role": random.choice(["system", "developer"]), "content": "Be brief."}]
    for turn in range(3):
        parts = [
            example(chat.ChatCompletionContentPartParam, random),
            example(chat.ChatCompletionContentPartImageParam, random),
        ]
        messages.append(user(random.choice(["Hello", parts])))
        reply = example(chat.ChatCompletionAssistantMessageParam, random)
        reply.pop("function_call", None)
        reply["content"] = random.choice(["Well.", [{"type": "refusal", "refusal": "No."}]])
        if reply.get("tool_calls") or reply.get("refusal"):
            reply["content"] = random.choice([reply["content"], None])
        if "name" in reply:
            reply["name"] = "Ann"
        messages.append(reply)
        for number, call in enumerate(reply.get("tool_calls", ())):
            call["id"] = f"call_{turn}_{number}"
            call[call["type"]]["name"] = "look_up"
            if call["type"] == "function":
                call["function"]["arguments"] = random.choice(ARGUMENTS)
            messages.append({"role": "tool", "content": "found", "tool_call_id": call["id"]})
    return messages


def responses_conversation(random, union):
    """Turns of a reasoning model, with items of every type in the union. Each call has its result."""
    kinds = [kind for kind in options(union) if "type" in fields_of(kind)]
    names = {kind: type_name(kind) for kind in kinds}
    numbers = iter(range(1000))

    def item(name):
        kind = random.choice([kind for kind in kinds if names[kind] == name and is_reply(kind)])
        made = example(kind, random) | {"type": name}
        if "id" in made:
            made["id"] = f"item_{next(numbers)}"
        if name in ("function_call", "custom_tool_call"):
            made["name"] = "look_up"
        if name == "function_call":
            made["arguments"] = random.choice(ARGUMENTS)
        return made

    def is_reply(kind):
        return names[kind] != "message" or kind.__name__.startswith("ResponseOutputMessage")

    def result_of(call):
        name = "tool_search_output" if call["type"] == "tool_search_call" else f"{call['type']}_output"
        id_field = "id" if name == "local_shell_call_output" else "call_id"
        return item(name) | {id_field: call["call_id"]}

    replies = sorted({name for name in names.values() if not name.endswith("_output")})
    replies += ["message", "function_call", "custom_tool_call"] * 3
    items = [{"role": "developer", "content": "Be brief."}]
    for _ in range(3):
        items.append(user(example(responses.EasyInputMessageParam, random)["content"]))
        response = [item("reasoning"), item("message"), *map(item, random.choices(replies, k=3)), item("message")]
        response = [made for made in response if made["type"] != "reasoning" or made is response[0]]
        calls = [made for made in response if made.get("call_id")]
        for call in calls:
            call["call_id"] = f"call_{next(numbers)}"
        callers = [made for made in response if made["type"] in CALLERS_ITEMS]
        items += [made for made in response if made not in callers]
        items += [result_of(call) for call in random.sample(calls, len(calls))] + callers
    return items


FORMATS = {
    "anthropic": (anthropic_conversation, anthropic.MessageParam),
    "openai": (chat_conversation, chat.ChatCompletionMessageParam),
    "openai-responses": (
        lambda random: responses_conversation(random, responses.ResponseInputItemParam),
        responses.ResponseInputItemParam,
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_request_comes_back_as_it_was_given(name):
    conversation, request_type = FORMATS[name]
    for seed in SEEDS:
        given = conversation(Random(seed))
        assert_conform(given, request_type)
        built = rendered(name, *given)["messages"]
        assert without_nulls(built) == without_nulls(conversation(Random(seed))), seed
        assert_conform(built, request_type)


@pytest.mark.parametrize("name", FORMATS)
def test_a_request_that_is_cut_or_in_another_format_is_still_valid(name):
    for seed in SEEDS[:12]:
        given = FORMATS[name][0](Random(seed))
        for other, (_, request_type) in FORMATS.items():
            for budget in (BUDGETS[seed % len(BUDGETS)], 100_000):
                assert_conform(rendered(other, *given, budget=budget)["messages"], request_type)


def test_anthropics_response_objects_come_back_as_requests():
    for seed in SEEDS:
        response = example(anthropic.Message, Random(seed))
        response["content"] = [example(anthropic.ContentBlock, Random(seed + step)) for step in (0, 1000)]
        for dump in dumps_of(anthropic.Message, response | {"container": None}):
            turns = rendered("anthropic", user(), dump, user())["messages"]
            assert_conform(turns, anthropic.MessageParam)
            assert [block["type"] for block in turns[1]["content"]] == [block["type"] for block in response["content"]]


def test_chat_response_objects_come_back_as_requests():
    for seed in SEEDS:
        response = example(chat.ChatCompletionMessage, Random(seed)) | {"content": "Well.", "function_call": None}
        for dump in dumps_of(chat.ChatCompletionMessage, response):
            messages = rendered("openai", user(), dump)["messages"]
            assert_conform(messages, chat.ChatCompletionMessageParam)
            assert messages[1].get("refusal") == response.get("refusal")
            assert [call["type"] for call in messages[1].get("tool_calls", ())] == [
                call["type"] for call in response.get("tool_calls") or ()
            ]


def test_responses_output_objects_come_back_as_requests():
    for seed in SEEDS:
        given = responses_conversation(Random(seed), responses.ResponseOutputItem)
        both = [dumps_of(responses.ResponseOutputItem, item) if "type" in item else (item, item) for item in given]
        for dumps in zip(*both, strict=True):
            built = rendered("openai-responses", *dumps)["messages"]
            assert [(item.get("type"), item.get("id")) for item in built] == [
                (item.get("type"), item.get("id")) for item in given
            ]
            checked = [item for item in built if item.get("type") not in WIDER_IN_RESPONSES]
            assert_conform(checked, responses.ResponseInputItemParam)
