"""Contexts for the providers, over the life of a session."""

import json

import pytest

from support.formats import text
from support.history import words
from support.talk import assistant, chat, result, system, user

pytestmark = pytest.mark.one_backend


def step(number, output=20):
    """A reply of Claude's with thinking and a call, and the call's result."""
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": f"s{number}"}
    call = {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {}}
    return assistant([thinking, call]), result(f"c{number}", words(output))


def request(app, **params):
    return app.call("context.build", session="k", format="anthropic", **params)


def signatures(context):
    return [block["signature"] for turn in context["messages"] for block in turn["content"] if "signature" in block]


class Claude:
    """A model that checks each thinking block against all that preceded it when it was made."""

    def __init__(self):
        self._prefixes = {}

    def reply(self, context, output):
        seen = [context.get("system")]
        for turn in context["messages"]:
            for block in turn["content"]:
                if "signature" in block:
                    assert self._prefixes[block["signature"]] == json.dumps(seen)
                seen.append(block)
        number = len(self._prefixes)
        self._prefixes[f"s{number}"] = json.dumps(seen)
        return step(number, output)


@pytest.mark.parametrize("event", ["overflow", "compaction", "late compaction", "new prompt", "recall", "budget"])
def test_a_tool_loop_never_sends_stale_thinking_and_keeps_most_of_the_rest(app, event):
    claude = Claude()
    app.append("k", system(), user("The key is under the flowerpot."), assistant(), *chat(10), user())
    kept_last = 0
    for number in range(40):
        is_due = number % 10 == 5
        params = {"budget": 4000} if event in ("overflow", "recall") or (event == "budget" and is_due) else {}
        if is_due and event == "compaction":
            app.call("session.compact", session="k", keep_messages=6)
        if is_due and event == "new prompt":
            app.append("k", system(f"It is step {number}."))
        if is_due and event == "recall":
            params["query"] = "Where is the key?"
        context = request(app, **params)
        if is_due and event == "late compaction":
            app.call("session.compact", session="k", keep_messages=6)
        app.append("k", *claude.reply(context, output=100))
        kept_last += f"s{number - 1}" in signatures(context)
    assert kept_last >= 24


def test_without_earlier_contexts_the_log_tells_what_is_stale(app):
    app.append("k", system(), *chat(20), user(), *step(1), *step(2))
    app.call("session.compact", session="k", keep_messages=4)
    app.append("k", *step(3), *step(4))
    assert signatures(request(app)) == ["s3", "s4"]
    assert signatures(request(app, budget=150)) == []


def test_a_system_prompt_that_is_sent_again_changes_nothing_but_a_new_one_does(app):
    app.append("k", system(), user(), *step(1), system(), user(), *step(2))
    assert signatures(request(app)) == ["s1", "s2"]
    app.append("k", system("Be kind."))
    assert signatures(request(app)) == []


def test_thinking_stays_when_a_whole_turn_is_appended_after_its_context(app):
    app.append("k", *chat(100))
    app.call("session.compact", session="k", keep_messages=4)
    request(app)
    app.append("k", user(), *step(1), *step(2))
    assert signatures(request(app)) == ["s1", "s2"]


def test_a_message_that_was_stored_without_its_order_builds_and_its_resend_is_known(app):
    calls = [{"id": "a", "name": "read", "arguments": {}}]
    stored = app.append("k", user(), assistant([text("One"), text("Two")], tool_calls=calls, id="m"))
    use = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
    assert app.append("k", assistant([text("One"), use, text("Two")], id="m")) == stored
    assert request(app)["messages"][1]["content"] == [text("One"), text("Two"), use]


def test_responses_items_outlast_a_resend_and_a_fork(app):
    response = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "ZW5j"},
        {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "read", "arguments": '{"path": "tides.txt"}'},
    ]
    output = {"type": "function_call_output", "call_id": "c", "output": "Twice a day."}
    for items in ([user()], response, response, [output]):
        app.append("k", *items)
    fork = app.call("session.fork", session="k")["id"]
    assert app.call("context.build", session=fork, format="openai-responses")["messages"] == [user(), *response, output]
    assert [message["role"] for message in app.context("k")] == ["user", "assistant", "assistant", "tool"]
