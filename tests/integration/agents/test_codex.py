"""Codex's rollouts: who said what, what it cost, and what is written back."""

import json
from pathlib import Path

import pytest

from support.talk import assert_paired
from support.transcripts import EVERY_TRAP, ONE, TWO, codex, codex_count, codex_says, prompts, put, texts

# The subject is the reading of a format, which is the same on any backend.
pytestmark = pytest.mark.one_backend

HEADER = codex("session_meta", id=ONE, cwd="/work/shop")
DONE = codex("event_msg", type="task_complete")
EDITOR = "# Context from my IDE setup:\n\n## Active file: a.py\n\n"


def read(app, home, *records):
    done = app.take_in(put(home / "rollout.jsonl", [HEADER, *records]))
    assert done["problems"] == []
    return app.read(ONE)


def usage(app, session=ONE):
    return tuple(app.call("session.describe", session=session)["usage"].values())


def replies(messages):
    return texts(one for one in messages if one["role"] == "assistant" and "origin" not in one)


def reply(text, **fields):
    record = codex_says("assistant", text)
    record["payload"] |= fields
    return record


def shown(text, **fields):
    return codex("event_msg", type="agent_message", message=text, **fields)


def completed(text, **fields):
    item = {"type": "AgentMessage", "content": [{"type": "Text", "text": text}], **fields}
    return codex("event_msg", type="item_completed", item=item)


def call(name="c", **fields):
    return codex("response_item", type="function_call", name="look", arguments="{}", call_id=name, **fields)


def output(name="c"):
    return codex("response_item", type="function_call_output", call_id=name, output="seen")


def usage_record(name, tokens=10):
    return codex("token_usage_record", response_id=name, usage={"input_tokens": tokens, "output_tokens": 2})


def mail(text):
    content = [{"type": "input_text", "text": text}]
    return codex("response_item", type="agent_message", author="/root", recipient="/root/a", content=content)


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (f"{EDITOR}## My request for Codex:\nFix it\n", "Fix it"),
        (f"{EDITOR}## Selection:\n## My request for Codex:\nNo\n\n## My request for Codex:\n  Yes", "  Yes"),
        ("\n# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\nLook", "Look"),
        ("<in-app-browser-context>a page</in-app-browser-context>\n\n## My request for Codex:\nClick", "Click"),
        ("<realtime_delegation>\n<input>Tea &amp; cake</input>\n</realtime_delegation>", "Tea & cake"),
        (f"{EDITOR}## My request for Codex:\n", None),
        ("# AGENTS.md instructions for /work\n\n<INSTRUCTIONS>\nBe brief\n</INSTRUCTIONS>", None),
        ('<hook_prompt hook_run_id="1">Run the tests</hook_prompt>', None),
        ('<codex_internal_context source="goal">Go on</codex_internal_context>', None),
        ("<external_page>Home</external_page>", None),
        ("<heartbeat>\n<instructions>Check</instructions>\n</heartbeat>", None),
        ("<permissions instructions>None</permissions instructions>", None),
        ("Warning: The maximum number of unified exec processes you can keep open is 60.", None),
    ],
)
def test_machine_text_is_kept_apart_from_the_prompt(app, home, text, typed):
    messages = read(app, home, codex_says("user", text), codex_says("user", "Deploy"))
    assert prompts(messages) == ([typed] if typed else []) + ["Deploy"]
    assert typed or app.get(ONE)["title"] == "Deploy"
    assert text.strip().startswith(texts(messages)[0].strip())
    assert "origin" in messages[0]


@pytest.mark.parametrize(
    "text",
    [
        "# AGENTS.md is too long",
        "# AGENTS.md instructions are ignored. Why?",
        "<image> does not load",
        "<skill> is a tag, but whose?",
        "<task>Sort the list</task>",
        "<environment_context>x</environment_context> shows in my prompts",
        "Why do I see\n## My request for Codex:\nin the log?",
        "# Background\nIt is slow.\n## My request:\nMake it fast",
        "# Diff comments:\nRename this\n\n## My request for Codex:\n",
    ],
)
def test_a_prompt_that_looks_like_machine_text_stays_whole(app, home, text):
    assert prompts(read(app, home, codex_says("user", text))) == [text]


def test_a_new_kind_of_context_is_known_by_the_company_it_keeps(app, home):
    context = codex_says("user", "<novelty>x</novelty>", "<environment_context>y</environment_context>")
    assert prompts(read(app, home, context, codex_says("user", "Hi"))) == ["Hi"]


@pytest.mark.parametrize("event", [shown, completed])
@pytest.mark.parametrize("is_event_first", [True, False])
def test_a_reply_counts_once_whether_it_is_an_event_an_item_or_both(app, home, event, is_event_first):
    def both(text, hidden=""):
        return [event(text), reply(text + hidden)][:: 1 if is_event_first else -1]

    cited = "<oai-mem-citation>notes</oai-mem-citation>"
    messages = read(
        app,
        home,
        *(codex_says("user", "One"), *both("OK"), DONE),
        *(codex_says("user", "Two"), event("OK"), codex_count(12), DONE),
        *(codex_says("user", "Three"), event("Wait"), *both("Found", cited), DONE),
        *(codex_says("user", "Four"), event("Compact task completed"), event("Last")),
    )
    assert replies(messages) == ["OK", "OK", "Wait", f"Found{cited}", "Last"]
    assert messages[3]["usage"]["output_tokens"] == 2
    assert usage(app) == (10, 2)


def test_a_reply_sent_during_a_call_does_not_part_it_from_its_result(app, home):
    during = [call(), usage_record("r"), completed("Which one?", delivery="async"), output()]
    messages = read(app, home, codex_says("user", "Go"), *during)
    assert texts(messages) == ["Go", "Which one?", "seen"]
    assert_paired(messages)


def test_a_rollout_followed_line_by_line_comes_out_as_if_imported(app, other, home):
    thought = codex("response_item", type="reasoning", summary=[{"text": "Hm"}])
    records = [
        *(HEADER, codex_says("user", "Go"), completed("Aside"), call(), usage_record("a"), output()),
        *(thought, completed("Plan:"), reply("Plan:<proposed_plan>x</proposed_plan>"), usage_record("b"), DONE),
        *(usage_record("c"), codex("compacted", message=""), mail("News"), completed("Only shown"), DONE),
        *(codex_says("user", "More"), completed("Yes"), reply("Yes"), usage_record("d"), DONE),
    ]
    for record in records:
        path = put(home / EVERY_TRAP["codex"][0], [record], "a")
        app.call("follow.add", agents=["codex"])
    other.take_in(path)
    assert [one | {"seq": 0} for one in app.read(ONE)] == [one | {"seq": 0} for one in other.read(ONE)]
    assert usage(app) == usage(other) == (40, 8)


@pytest.mark.parametrize(
    "task",
    [
        mail("Message Type: NEW_TASK\nTask name: /root/a\nSender: /root\nPayload:\nCount"),
        codex("inter_agent_communication", author="/root", recipient="/root/a", content="Count", trigger_turn=True),
        reply(json.dumps({"author": "/root", "recipient": "/root/a", "content": "Count", "trigger_turn": True})),
    ],
)
def test_a_sub_agents_task_is_its_prompt_and_other_mail_is_injected(app, home, task):
    messages = read(app, home, task, reply("Four"), mail("Message Type: MESSAGE\nPayload:\nThanks"))
    assert (prompts(messages), replies(messages), app.get(ONE)["title"]) == (["Count"], ["Four"], "Count")
    assert (messages[-1]["origin"], texts(messages)[-1][-6:]) == ("injected", "Thanks")


@pytest.mark.parametrize(
    ("opening", "live"),
    [
        (mail("News"), ["One", "1", "Two", "2"]),
        (codex_says("user", "<user_action>A review</user_action>"), ["One", "1", "Two", "2"]),
        (codex_says("user", "<skill> broke"), ["One", "1", "Two", "2"]),
        (codex_says("user", '<hook_prompt hook_run_id="1">Again</hook_prompt>'), ["One", "1"]),
    ],
)
def test_a_rollback_counts_turns_as_codex_does(app, home, opening, live):
    turns = [codex_says("user", "One"), reply("1"), codex_says("user", "Two"), reply("2"), opening, reply("3")]
    assert texts(read(app, home, *turns, codex("event_msg", type="thread_rolled_back", num_turns=1))) == live


def test_the_headers_and_not_the_names_say_which_files_are_one_threads(app, home):
    put(home / "in/try_1.jsonl", [HEADER, codex_says("user", "One")])
    put(home / "in/try_2.jsonl", [codex("session_meta", id=TWO), codex_says("user", "Two")])
    put(home / "in/try_copy.jsonl", [HEADER, codex_says("user", "One"), reply("1")])
    app.take_in(home / "in")
    assert {entry["id"]: texts(app.read(entry["id"])) for entry in app.entries()} == {ONE: ["One", "1"], TWO: ["Two"]}


def totals(tokens_in, tokens_out):
    info = {"total_token_usage": {"input_tokens": tokens_in, "output_tokens": tokens_out}}
    return codex("event_msg", type="token_count", info=info)


@pytest.mark.parametrize(
    ("records", "counted"),
    [
        ([reply("1"), usage_record("a"), usage_record("a"), codex_count(12)], (10, 2)),
        ([reply("1"), codex_count(12), codex_says("user", "Two"), reply("2"), usage_record("a", 30)], (40, 4)),
        ([reply("1"), usage_record("a"), usage_record("b", 500), codex("compacted", message="")], (510, 4)),
        ([reply("1"), codex_count(12), codex_count(24), codex_count(36), DONE], (30, 6)),
        ([codex_count(12), codex_says("user", "Two"), codex_count(24), reply("2")], (20, 4)),
        ([reply("1"), totals(10, 2), reply("2"), totals(25, 5), reply("3"), totals(7, 1)], (32, 6)),
    ],
)
def test_each_request_counts_once_even_if_it_left_no_reply(app, home, records, counted):
    for _ in range(2):
        read(app, home, codex_says("user", "One"), *records)
        assert usage(app) == counted


def test_an_unmarked_summary_is_no_reply(app, home):
    compaction = [reply("The gist"), codex_count(24), codex("compacted", message="Here is the summary:\nThe gist")]
    assert replies(read(app, home, codex_says("user", "One"), reply("1"), codex_count(12), *compaction)) == ["1"]
    assert usage(app) == (20, 4)


def id_at(second):
    return f"01900000-{second:04}-7000-8000-000000000000"


@pytest.mark.parametrize(
    ("fields", "copied_header"),
    [
        ({"id": id_at(5), "forked_from_id": ONE}, []),
        ({"id": id_at(5)}, [HEADER]),
        ({"id": TWO, "subagent_history_start_ordinal": 7}, []),
    ],
)
def test_a_sub_agent_does_not_pay_for_its_copy_of_its_parents_turns(app, home, fields, copied_header):
    def turn(second):
        return codex("event_msg", type="task_started", turn_id=id_at(second))

    copy = [turn(1), codex_says("user", "One"), codex_count(12), shown("Looking"), reply("1"), codex_count(24)]
    own = [turn(6), codex_says("user", "Check"), reply("Right"), codex_count(36)]
    records = [codex("session_meta", parent_thread_id=ONE, **fields), *copied_header, *copy, *own]
    app.take_in(put(home / "sub.jsonl", [record | {"ordinal": n} for n, record in enumerate(records)]))
    assert (texts(app.read(fields["id"])), usage(app, fields["id"])) == (["One", "1", "Check", "Right"], (10, 2))


def test_unknown_events_items_and_roles_are_kept_and_counted(app, home):
    novelties = [
        codex("event_msg", type="novelty"),
        codex("event_msg", type="item_completed", item={"type": "Novelty"}),
        codex_says("critic", "No"),
    ]
    read(app, home, codex_says("user", "One"), codex("event_msg", type="task_started"), *novelties)
    assert [line["record"] for line in app.lines(ONE) if line.get("unknown")] == novelties
    assert len(app.call("daemon.status")["unknown_records"]) == 3


def test_phase_and_namespace_are_kept_and_written_back(app, home):
    said = [
        *(reply("Looking", phase="commentary"), call(namespace="mcp__shop"), output()),
        *(reply("Nearly", phase="commentary"), reply("Done", phase="final_answer")),
    ]
    path = put(home / EVERY_TRAP["codex"][0], [HEADER, codex_says("user", "Go"), *said])
    app.call("follow.add", agents=["codex"])
    stored = app.read(ONE)
    assert [one.get("phase") for one in stored] == [None, "commentary", None, "commentary", "final_answer"]
    assert stored[1]["tool_calls"] == [{"id": "c", "name": "look", "arguments": {}, "namespace": "mcp__shop"}]
    path.unlink()
    written = map(json.loads, Path(app.call("session.resume", session=ONE)["path"]).read_text().splitlines())
    items = [record["payload"] for record in written if record["type"] == "response_item"]
    assert items[1:] == [record["payload"] for record in said]
    assert app.read(ONE) == stored
