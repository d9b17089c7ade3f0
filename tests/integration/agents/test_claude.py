"""Claude Code's transcripts: its queue, who wrote what, its branches, usage, saved outputs and folders."""

import json
import os
import shutil
from pathlib import Path

import pytest

from sessiond.storage.agents.builtin.claude import tool_results
from sessiond.storage.agents.builtin.claude.spec import SPEC
from support.images import image_block, png
from support.talk import assistant, calling, result, user
from support.transcripts import (
    ONE,
    TWO,
    claude,
    claude_chat,
    claude_path,
    prompts,
    put,
    texts,
    tool_result,
    tool_use,
)

NOTICE = "<task-notification>\n<status>done</status>\n</task-notification>"


def chained(*records):
    """The records a second apart. One whose parent is "" follows the one before it."""
    parent = None
    linked = []
    for second, record in enumerate(records):
        record = record | {"sessionId": ONE, "timestamp": f"2026-04-06T07:50:{second:02}.000Z"}
        if record.get("parentUuid") == "":
            record["parentUuid"] = parent
        parent = record.get("uuid", parent)
        linked.append(record)
    return linked


def says(text, parent="", name=None, **fields):
    return claude("user", name or text, parent, text, **fields)


def answers(text):
    return claude("assistant", text, "", text)


def calls(name):
    return claude("assistant", name, "", tool_use(name))


def returns(name, content="output"):
    return claude("user", f"{name}-result", "", tool_result(name, content))


def aside(kind, name, parent="", **fields):
    return {"type": kind, "uuid": name, "parentUuid": parent, **fields}


def queue(operation, content=None, **fields):
    return {"type": "queue-operation", "operation": operation, **({"content": content} if content else {}), **fields}


def attached(text):
    return aside("attachment", f"{text}-attached", attachment={"type": "queued_command", "prompt": text})


def imported(app, home, *records):
    assert app.take_in(put(claude_path(home), chained(*records)))["problems"] == []
    return app.read(ONE)


def followed(app, home, *records):
    for record in chained(*records):
        put(claude_path(home), [record], "a")
        assert app.call("follow.add", agents=["claude"])["problems"] == []
    return app.read(ONE)


def usage(app, session):
    return tuple(app.call("session.describe", session=session)["usage"].values())


both_ways = pytest.mark.parametrize("take", [imported, followed])
pytestmark = pytest.mark.one_backend

A, B = queue("enqueue", "A"), queue("enqueue", "B")
REMOVE, DEQUEUE = queue("remove"), queue("dequeue")
QUEUES = {
    "removed": ([A, REMOVE], ["A"]),
    "two in order": ([A, B, REMOVE, REMOVE], ["A", "B"]),
    "the same twice": ([A, A, REMOVE, REMOVE], ["A", "A"]),
    "named": ([A, B, queue("remove", "B", reason="absorbed_mid_turn")], ["B"]),
    "named only when removed": ([queue("enqueue"), queue("remove", "A")], ["A"]),
    "in blocks": ([queue("enqueue", [{"type": "text", "text": "A"}]), REMOVE], ["A"]),
    "across a reply": ([A, calls("d"), returns("d"), REMOVE], ["", "output", "A"]),
    "a notice across a reply": ([queue("enqueue", NOTICE), calls("d"), returns("d"), REMOVE], ["", "output", NOTICE]),
    "attached after": ([A, REMOVE, attached("A")], ["A"]),
    "attached before": ([A, attached("A"), REMOVE], ["A"]),
    "dequeued": ([A, DEQUEUE, says("A"), B, REMOVE], ["A", "B"]),
    "removed and written": ([A, REMOVE, says("A")], ["A"]),
    "dequeued in other words": ([A, DEQUEUE, says("A, expanded"), B, REMOVE], ["A, expanded", "B"]),
    "past a notice": ([queue("enqueue", NOTICE), A, REMOVE, DEQUEUE, says(NOTICE)], ["A", NOTICE]),
    "after a notice": ([queue("enqueue", NOTICE), A, DEQUEUE, says(NOTICE), REMOVE], [NOTICE, "A"]),
    "past a command": ([queue("enqueue", "/compact"), A, REMOVE], ["A"]),
    "edited": ([A, queue("popAll", "A"), B, REMOVE], ["B"]),
    "the last edited": ([A, B, queue("popOne"), REMOVE], ["A"]),
    "dropped": ([A, queue("remove", reason="dropped_by_hook"), B, REMOVE], ["B"]),
    "lost in a crash": ([A, says("Back"), B, REMOVE], ["Back", "B"]),
}


@both_ways
@pytest.mark.parametrize("case", QUEUES)
def test_what_is_queued_is_stored_once_where_the_model_got_it(app, home, take, case):
    records, wanted = QUEUES[case]
    messages = take(app, home, says("Go"), calls("c"), returns("c"), *records, answers("Done"), says("Next"))
    assert texts(messages) == ["Go", "", "output", *wanted, "Done", "Next"]
    assert prompts(messages) == ["Go", *(text for text in wanted if text not in ("", "output", NOTICE)), "Next"]
    assert app.take_in(claude_path(home))["sessions"][0]["outcome"] == "unchanged"


@both_ways
def test_a_queued_prompt_is_kept_if_nothing_follows_and_goes_with_its_turn(app, home, take):
    records = [says("Go"), answers("Yes"), says("More"), calls("c"), returns("c"), A, REMOVE]
    assert prompts(take(app, home, *records)) == ["Go", "More", "A"]
    assert prompts(imported(app, home, *records, says("Other", parent="Yes"))) == ["Go", "Other"]


def test_an_operation_that_is_not_known_is_kept(app, home):
    imported(app, home, says("Go"), queue("defer", "A"), queue("remove", "B", reason="expired"))
    kept = {line["unknown"]: line["record"]["content"] for line in app.lines(ONE) if "unknown" in line}
    assert kept == {"queue-operation/defer": "A", "queue-operation/remove/expired": "B"}


def test_attachments_and_system_records_are_kept_unless_known_as_bookkeeping(app, home):
    records = [
        aside("attachment", "dictated", attachment={"type": "voice_note", "text": "Use tabs"}),
        aside("attachment", "mentioned", attachment={"type": "file", "filename": "a.py"}),
        aside("attachment", "reminder", attachment={"type": "todo_reminder"}),
        aside("system", "told", subtype="operator_notice", content="Stop at five"),
        aside("system", "timed", subtype="turn_duration"),
    ]
    assert texts(imported(app, home, says("Go"), *records, answers("Gone"))) == ["Go", "Gone"]
    kept = {line["record"]["uuid"]: line.get("unknown") for line in app.lines(ONE) if "record" in line}
    assert kept == {"dictated": "attachment/voice_note", "mentioned": None, "told": "system/operator_notice"}


def command(name, arguments, is_local=False):
    tags = [f"<command-message>{name}</command-message>", f"<command-name>/{name}</command-name>"]
    return "\n".join([*(tags[::-1] if is_local else tags), f"<command-args>{arguments}</command-args>"])


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (command("lint", "src\nand <b>docs</b>"), "/lint src\nand <b>docs</b>"),
        (command("init", ""), "/init"),
        (command("plan", "a cache", is_local=True), "/plan a cache"),
        (command("model", "opus", is_local=True), None),
        (command("exit", "", is_local=True), None),
        ("<command-message>pdf</command-message>\n<command-name>pdf</command-name>", None),
        ("<ide_selection>x</ide_selection> Why?", "Why?"),
        ("<ide_opened_file>a</ide_opened_file>\n<ide_selection>x</ide_selection>\nWhy?", "Why?"),
        ("Why?\n<ide_diagnostics>x</ide_diagnostics>", "Why?"),
        ("<local-command-stdout>ok</local-command-stdout>\nWhy?", "Why?"),
        ('<teammate-message teammate_id="a">Hi</teammate-message>\nWhy?', "Why?"),
        ("[Request interrupted by user]\nWhy?", "Why?"),
        ("[Request interrupted by user] is all I get", "[Request interrupted by user] is all I get"),
        ("Explain <bash-input>x</bash-input>", "Explain <bash-input>x</bash-input>"),
        ("<channel><title>News</title></channel> is invalid", "<channel><title>News</title></channel> is invalid"),
        ("Operation stopped by hooks, why?", "Operation stopped by hooks, why?"),
        ("<bash-stdout>a </bash-stdout> b</bash-stdout><bash-stderr></bash-stderr>", None),
        (f"{NOTICE}\nFull transcript available at: /tmp/a", None),
        ('<channel source="chat">Hi</channel>', None),
        ("Operation stopped by hook: no", None),
        ("Stop hook feedback:\nRun the tests", None),
        ("UserPromptSubmit operation blocked by hook:\nno", None),
        ("Unknown skill: lnit", None),
    ],
)
def test_only_what_was_typed_is_a_prompt_or_a_title(app, home, text, typed):
    messages = imported(app, home, says(text, name="u"), says("Last"))
    assert prompts(messages) == ([typed, "Last"] if typed else ["Last"])
    assert typed or app.get(ONE)["title"] == "Last"
    assert messages[-2]["id"] == "u"
    if not text.startswith("<command-"):
        assert sorted("".join(texts(messages[:-1])).replace("\n", "").replace(" ", "")) == sorted("".join(text.split()))


def test_a_records_marks_and_a_caveat_outweigh_its_text(app, home):
    pasted = "Stop hook feedback: what is this?"
    caveat = says("<local-command-caveat>Local</local-command-caveat>", isMeta=True)
    records = [caveat, says(command("new-setting", "on", is_local=True)), says(pasted, origin={"kind": "human"})]
    assert prompts(imported(app, home, *records)) == [pasted]


@pytest.mark.parametrize("title", ["API Error: 401 {}", "<local-command-caveat>Caveat: The mess"])
def test_machine_text_is_no_title(app, home, title):
    imported(app, home, says("Deploy"), {"type": "summary", "summary": title, "leafUuid": "Deploy"})
    assert app.get(ONE)["title"] == "Deploy"


TURNS = [says("One"), calls("c"), returns("c"), answers("1"), says("Two"), answers("2")]
BOUNDARY = {"subtype": "compact_boundary", "logicalParentUuid": "1"}
FALSE_BRANCHES = {
    "late progress": [aside("progress", "x", "1", data={"type": "agent_progress"}), says("Three")],
    "a stop hook": [aside("system", "x", "Two", subtype="stop_hook_summary"), says("Three")],
    "a retried request": [aside("system", "x", "1", subtype="api_error"), says("Three")],
    "a late attachment": [aside("attachment", "x", "c", attachment={"type": "hook_success"}), says("Three")],
    "a late notice": [says(NOTICE, parent="c-result"), says("Three")],
    "a notice with no parent": [says(NOTICE, parent=None), says("Three")],
    "a prompt beside a reply": [says("Three", parent="Two")],
    "a compaction": [aside("system", "x", None, compactMetadata={"trigger": "auto"}, **BOUNDARY), says("Three")],
}


@both_ways
@pytest.mark.parametrize("case", FALSE_BRANCHES)
def test_a_branch_that_is_no_rewind_takes_nothing_back_then_or_later(app, home, take, case):
    records = chained(*TURNS, *FALSE_BRANCHES[case])
    again = says("Four", parent=records[-1]["parentUuid"])
    said = [text for text in texts(take(app, home, *records, again)) if text != NOTICE]
    assert said == ["One", "", "output", "1", "Two", "2", "Four"]


@both_ways
@pytest.mark.parametrize(
    "first",
    [
        aside("attachment", "x", "1", attachment={"type": "date"}),
        aside("progress", "x", "1", data={"hookEvent": "SessionStart"}),
        aside("system", "x", None, compactMetadata={"trigger": "manual"}, **BOUNDARY),
    ],
)
def test_a_rewind_can_begin_with_a_record_that_is_no_prompt(app, home, take, first):
    assert texts(take(app, home, *TURNS, first, says("Three"))) == ["One", "", "output", "1", "Three"]


def test_usage_has_the_iterations_that_a_replys_counts_leave_out(app, home):
    reply = answers("Yes")
    steps = [("message", 10, 2), ("advisor_message", 300, 40), ("compaction", 5000, 600)]
    reply["message"]["usage"]["iterations"] = [
        {"type": kind, "input_tokens": read, "output_tokens": written} for kind, read, written in steps
    ]
    unfinished = claude("assistant", "late", "", "And", reply=reply["message"]["id"])
    imported(app, home, says("Go"), reply, unfinished)
    assert usage(app, ONE) == (5310, 642)


@pytest.mark.parametrize("order", [["parent", "side"], ["side", "parent"], ["early", "side", "parent"]])
def test_replies_that_a_side_question_repeats_count_once(app, home, order):
    side = claude_chat("One", "1", "Two", "2", "Aside", "3", isSidechain=True, agentId="aside")
    files = {
        "early": (claude_path(home), claude_chat("One", "1")),
        "parent": (claude_path(home), claude_chat("One", "1", "Two", "2")),
        "side": (claude_path(home).with_suffix("") / "subagents/agent-aside.jsonl", side),
    }
    for name in order:
        app.take_in(put(*files[name]))
    assert (usage(app, ONE), usage(app, "agent-aside")) == ((20, 4), (10, 2))


def preview(path):
    return f"<persisted-output>\nOutput too large (90KB). Full output saved to: {path}\nrow\n</persisted-output>"


def outputs_folder(home, session=ONE):
    return claude_path(home, session).with_suffix("") / "tool-results"


@both_ways
@pytest.mark.parametrize(
    "pointer",
    [
        preview(f"/an old home/{ONE}/tool-results/c.txt"),
        preview(rf"C:\Users\a\{ONE}\tool-results\c.txt"),
        f"Error: result (9 characters) is too long. Output has been saved to /{ONE}/tool-results/c.txt.\n",
    ],
)
def test_a_saved_output_is_kept_whole_after_its_file_is_gone(app, home, take, pointer):
    output = "row é\r\n" * 9000 + "zebra"
    put(outputs_folder(home) / "c.txt", "").write_bytes(output.encode())
    records = [says("Go"), calls("c"), returns("c", pointer)]
    assert texts(take(app, home, *records))[2] == f"{pointer}\n{output}"
    shutil.rmtree(outputs_folder(home))
    assert texts(imported(app, home, *records, answers("Done")))[2:] == [f"{pointer}\n{output}", "Done"]


def test_a_later_reader_keeps_a_saved_output_whose_file_is_gone(app, home, monkeypatch):
    pointer = preview(put(outputs_folder(home) / "c.txt", "All of it"))
    before = imported(app, home, says("Go"), calls("c"), returns("c", pointer), answers("Done"))
    shutil.rmtree(outputs_folder(home))
    monkeypatch.setattr(SPEC, "reader_version", SPEC.reader_version + 1)
    app.run(app.parts.rereader.catch_up())
    assert app.read(ONE) == before


def test_a_saved_output_does_not_crowd_out_the_conversation_in_a_move(app, home):
    pointer = preview(put(outputs_folder(home) / "c.txt", "row 1234\n" * 9000))
    imported(app, home, says("Go"), calls("c"), returns("c", pointer), answers("Done"))
    ready = app.call("session.resume", session=ONE, agent="claude", cwd=str(home), budget=2000)
    records = map(json.loads, Path(ready["path"]).read_text().splitlines())
    _, asked, _, returned, _ = (record["message"]["content"] for record in records if "message" in record)
    assert (asked, returned[0]["content"]) == ("Go", pointer)


def test_a_sub_agents_saved_output_is_in_its_parents_folder(app, home):
    path = put(outputs_folder(home) / "c.txt", "All of it")
    records = [record | {"isSidechain": True, "agentId": "a"} for record in (calls("c"), returns("c", preview(path)))]
    app.take_in(put(outputs_folder(home).parent / "subagents/workflows/w/agent-a.jsonl", chained(*records)))
    assert texts(app.read("agent-a"))[1].endswith("\nAll of it")


@pytest.mark.parametrize("way", ["path", "dots", "file link", "folder link", "session link", "pipe"])
def test_no_file_outside_the_sessions_folder_is_read(app, home, way):
    foreign = put(outputs_folder(home, TWO) / "c.txt", "Another's")
    own = outputs_folder(home) / "c.txt"
    links = {"file link": (own, foreign), "folder link": (own.parent, foreign.parent)}
    links["session link"] = (own.parents[1], foreign.parents[1])
    if way in links:
        link, target = links[way]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    else:
        own.parent.mkdir(parents=True)
    if way == "pipe":
        os.mkfifo(own)
    pointer = preview({"path": foreign, "dots": own.parent / f"../../{TWO}/tool-results/c.txt"}.get(way, own))
    done = app.take_in(put(claude_path(home), chained(calls("c"), returns("c", pointer))))
    assert texts(app.read(ONE)) == ["", pointer]
    assert "previews" in done["notes"][0]["message"]


def test_an_output_that_no_message_can_hold_is_cut_and_reported(app, home, monkeypatch):
    monkeypatch.setattr(tool_results, "_MOST_BYTES", 1000)
    pointer = preview(put(outputs_folder(home) / "c.txt", "x" * 5000))
    done = app.take_in(put(claude_path(home), chained(calls("c"), returns("c", pointer))))
    assert "only the start" in done["problems"][0]["message"]
    assert app.read(ONE)[1]["content"][1]["text"] == "x" * 900


@both_ways
def test_a_session_is_resumed_in_the_folder_that_it_moved_to(app, home, take):
    moves = [{"type": "relocated", "relocatedCwd": str(home / name)} for name in ("first", "second")]
    records = [says("Go"), moves[0], answers("Yes"), moves[1], says("More"), answers("Done")]
    take(app, home, *records)
    app.take_in(put(home / "old" / f"{ONE}.jsonl", chained(*records[:3])))
    assert app.call("session.resume", session=ONE)["cwd"] == str(home / "second")
    assert app.call("daemon.status")["unknown_records"] == []


def test_a_move_to_claude_has_a_note_for_what_anthropic_refuses(app, home):
    good, tall = image_block(png(8, 8)), image_block(png(8, 9000))
    asked = user([{"type": "text", "text": "Look"}, good, tall])
    app.append("k", asked, calling("c"), result("c", "", is_error=True), assistant("Seen"))
    ready = app.call("session.resume", session="k", agent="claude", cwd=str(home))
    records = map(json.loads, Path(ready["path"]).read_text().splitlines())
    _, looked, _, failed, _ = (record["message"]["content"] for record in records if "message" in record)
    assert looked == [{"type": "text", "text": "Look\n[image left out: over 8000 pixels]"}, good]
    assert (failed[0]["content"], failed[0]["is_error"]) == ("[The tool failed, with no output.]", True)


@pytest.mark.one_backend
@pytest.mark.parametrize("is_read_before", [True, False])
def test_lists_do_not_quote_a_prompt_that_was_rewound(app, home, is_read_before):
    records = claude_chat("The wrong question, alas", "An answer to the wrong question.")
    if is_read_before:
        app.take_in(put(claude_path(home), records))
    records += [claude("user", "n0", None, "Right question"), claude("assistant", "n1", "n0", "Yes")]
    app.take_in(put(claude_path(home), records))
    assert texts(app.read(ONE)) == ["Right question", "Yes"]
    assert [app.get(ONE)[name] for name in ("title", "summary")] == ["Right question", "Answered: Right question"]

    app.take_in(put(claude_path(home), [*records, claude("user", "m2", "m1", "Back again")]))
    assert app.get(ONE)["title"] == "The wrong question, alas"
