from sessiond.state.context.providers.calls import with_valid_ids
from support.talk import calling, result


def test_call_ids_are_made_well_formed_and_unique():
    messages = [calling("a.b", "a b"), result("a.b"), result("a b"), calling("x" * 50), result("x" * 50)]
    valid = list(with_valid_ids(messages, 40))
    assert [call["id"] for message in valid for call in message.get("tool_calls", ())] == ["a_b", "a_b_1", "x" * 40]
    assert [message["tool_call_id"] for message in valid if message["role"] == "tool"] == ["a_b", "a_b_1", "x" * 40]
