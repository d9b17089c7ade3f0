import pytest

from sessiond.state.log.normalization import normalize
from sessiond.state.log.validation import BadField
from support.talk import assistant, user


def test_openai_calls_get_parsed_arguments_unless_the_model_garbled_them():
    calls = [
        {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}},
        {"id": "b", "type": "function", "function": {"name": "f", "arguments": '{"x": '}},
    ]
    assert normalize(assistant(None, tool_calls=calls, refusal=None, name=None)) == [
        assistant(
            "",
            tool_calls=[
                {"id": "a", "name": "f", "arguments": {"x": 1}},
                {"id": "b", "name": "f", "arguments": '{"x": '},
            ],
            refusal=None,
            _sd={"given": {"arguments": {"0": '{"x": 1}'}}},
        )
    ]
    assert normalize({"role": "developer", "content": "x"})[0]["role"] == "system"


def test_an_anthropic_reply_keeps_its_reasoning_and_its_own_type():
    parts = [
        {"type": "thinking", "thinking": "hm", "signature": "s"},
        {"type": "tool_use", "id": "t", "name": "f", "input": {"x": 1}},
    ]
    assert normalize(assistant(parts, type="message")) == [
        assistant(
            [{"type": "reasoning", "text": "hm", "signature": "s"}],
            tool_calls=[{"id": "t", "name": "f", "arguments": {"x": 1}}],
            _sd={"caller": {"type": "message"}},
        )
    ]


def test_anthropic_results_become_tool_messages_each_with_an_id():
    parts = [
        {"type": "tool_result", "tool_use_id": "a", "content": "one", "is_error": True},
        {"type": "tool_result", "tool_use_id": "b"},
        {"type": "text", "text": "go on"},
    ]
    assert normalize(user(parts, id="m")) == [
        {"role": "tool", "content": "one", "tool_call_id": "a", "is_error": True, "id": "m#1"},
        {"role": "tool", "content": "", "tool_call_id": "b", "id": "m#2"},
        user([{"type": "text", "text": "go on"}], id="m"),
    ]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("2026-04-06T08:00:00.000Z", "2026-04-06T08:00:00.000Z"),
        ("2026-04-06T10:00:00+02:00", "2026-04-06T08:00:00Z"),
        ("2026-04-06 08:00Z", "2026-04-06T08:00:00Z"),
        (1775462400, "2026-04-06T08:00:00Z"),
        (1775462400250, "2026-04-06T08:00:00.250Z"),
    ],
)
def test_times_are_stored_in_utc(given, stored):
    assert normalize(user(timestamp=given))[0]["timestamp"] == stored


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ({"content": "x"}, "role"),
        ({"role": "wizard", "content": "x"}, "role"),
        ({"role": ["user"], "content": "x"}, "role"),
        ({"role": "user"}, "content"),
        (user(5), "content"),
        (user([5]), "content[0]"),
        (user([{"type": "text"}]), "content"),
        (user(timestamp="soon"), "timestamp"),
        (user(timestamp="0001-01-01T00:00:00+09:00"), "timestamp"),
        (user(origin="mars"), "origin"),
        (assistant(tool_calls=[{"id": "a"}]), "tool_calls[0].name"),
        (user(tool_calls=[{"id": "a", "name": "f"}]), "tool_calls"),
    ],
)
def test_a_bad_message_is_refused_by_field(message, field):
    with pytest.raises(BadField) as refused:
        normalize(message)
    assert refused.value.path == field
