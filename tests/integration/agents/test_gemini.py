"""Gemini CLI's chats: who said what, and what it cost."""

import pytest

from support.transcripts import GEMINI_HEADER, ONE, gemini, prompts, put, texts

# The subject is the reading of a format, which is the same on any backend.
pytestmark = pytest.mark.one_backend

HOOK = "<hook_context>On main</hook_context>"
STEERING = "User steering update:\n<user_input>\nUse tabs\n</user_input>\nInternal instruction: plan again."


@pytest.mark.parametrize(
    ("sent", "displayed", "typed"),
    [
        ([f"{HOOK}\n\nFix it"], None, "Fix it"),
        ([f"{HOOK}\n\nFix it", HOOK], f"{HOOK}\n\nFix it", "Fix it"),
        ([f"{HOOK}\n\nRead @a", "--- Content from referenced files ---", "x"], f"{HOOK}\n\nRead @a", "Read @a"),
        (["<session_context>\nA folder\n</session_context>\nFix it"], None, "Fix it"),
        ([STEERING], None, "Use tabs"),
        ([HOOK], None, None),
        (["Please continue."], "An earlier prompt", None),
        (["System: Potential loop detected. Step back."], "An earlier prompt", None),
        (["[System: You returned an empty response.]"], None, None),
        (["- **Workspace Directories:**\n  - /work"], None, None),
        (["Here is a summary of changes in the user's editor context, in JSON format."], None, None),
    ],
)
def test_machine_text_is_kept_apart_from_the_prompt(app, home, sent, displayed, typed):
    message = gemini("a", "user", [{"text": text} for text in sent], displayContent=displayed)
    app.take_in(put(home / "chat.jsonl", [GEMINI_HEADER, message, gemini("b", "user", "Deploy")]))
    messages = app.read(ONE)
    assert prompts(messages) == ([typed] if typed else []) + ["Deploy"]
    assert messages[0]["origin"] == "injected"
    assert typed or app.get(ONE)["title"] == "Deploy"


@pytest.mark.parametrize(
    "text", ["Please continue.", "Here is a summary of changes that I want", "<hook_context> shows up. Why?"]
)
def test_a_prompt_that_looks_like_machine_text_stays_whole(app, home, text):
    app.take_in(put(home / "chat.jsonl", [GEMINI_HEADER, gemini("a", "user", text)]))
    assert prompts(app.read(ONE)) == [text]


def test_thoughts_count_as_output_and_tools_prompts_as_input(app, home):
    tokens = {"input": 100, "cached": 60, "tool": 7, "output": 2, "thoughts": 30}
    app.take_in(put(home / "chat.jsonl", [GEMINI_HEADER, gemini("a", "gemini", "Hi") | {"tokens": tokens}]))
    assert app.call("session.describe", session=ONE)["usage"] == {"input_tokens": 107, "output_tokens": 32}


def test_an_older_sub_agent_that_has_its_parents_id_is_a_session_of_its_own(app, home):
    chats = home / ".gemini/tmp/shop/chats"
    put(chats / "session-1.json", [GEMINI_HEADER | {"messages": [gemini("a", "user", "Delegate")]}])
    for minute, task in ((1, "Count"), (2, "Measure")):
        header = GEMINI_HEADER | {"kind": "subagent", "startTime": f"2026-04-06T07:5{minute}:00.000Z"}
        put(chats / f"session-1{minute}.json", [header | {"messages": [gemini(task, "user", task)]}])
    app.take_in(home / ".gemini")
    found = {texts(app.read(entry["id"]))[-1]: entry["parentId"] for entry in app.entries()}
    assert found == {"Delegate": None, "Count": ONE, "Measure": ONE}
