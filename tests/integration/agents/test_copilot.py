"""Copilot CLI's transcripts: what they come to, how they are followed, and what is written back."""

import gzip
import json
import random
import shutil
from pathlib import Path

import pytest

from sessiond.storage.imports.source import Source
from support.copilot import (
    COUNTS,
    HELPER,
    USAGE,
    event,
    forked,
    notice,
    path_of,
    prompt,
    replace,
    reply,
    result,
    start,
    turn,
)
from support.followed import abandoned, catch_up, events, family, output_tokens, said
from support.talk import assert_paired, chat
from support.transcripts import ONE, TWO, jsonl, prompts, put, texts, with_wrong_types

pytestmark = pytest.mark.one_backend

THREE = "dddddddd-0000-4000-8000-000000000004"
DELEGATION = [
    prompt(1, "Delegate"),
    *reply(2, "Asking", "task"),
    event("subagent.started", 3, HELPER, agentDescription="Count lines"),
    prompt(4, "Count", HELPER, source=f"agent-{ONE}"),
    *reply(5, "", "wc", agent=HELPER),
    result(6, "wc", "2", HELPER),
    *reply(7, "Two", agent=HELPER),
    result(8, "task", "Two lines"),
    event("session.compaction_complete", 9, success=True, summaryContent="The gist", compactionTokensUsed=COUNTS),
]


def taken(app, home, *records):
    done = app.take_in(put(path_of(home), [start(), *records]))
    assert done["problems"] == []
    return app.read(ONE)


def test_a_conversation_is_its_prompts_replies_and_results(app, home):
    messages = taken(
        app,
        home,
        prompt(1, "Look"),
        event("system.message", 2, role="system", content="You are Copilot"),
        *reply(3, "Looking", "ls", "cat x", "rm y", reasoningText="Hm"),
        event("model.message", 4, role="user", content="Look"),
        result(5, "cat x", "no", shellExecution={"exitCode": 1}),
        result(6, "ls", "cart.py", shellExecution={"exitCode": 0}),
        result(7, "rm y", None, success=False, error={"message": "Denied"}),
        event("session.shutdown", 8, modelMetrics={"gpt-9": {"usage": COUNTS}}),
    )
    assert texts(messages) == ["Look", "Looking", "no", "cart.py", "Denied"]
    _, called, *results = messages
    assert called["content"][0] == {"type": "reasoning", "text": "Hm"}
    assert called["tool_calls"][0] == {"id": "ls", "name": "bash", "arguments": {"command": "ls"}}
    assert (called["model"], called["usage"], output_tokens(app, ONE)) == ("gpt-9", USAGE, 20)
    assert [(one["tool_call_id"], one["name"], one["is_error"]) for one in results] == [
        ("cat x", "bash", True),
        ("ls", "bash", False),
        ("rm y", "bash", True),
    ]
    assert (app.get(ONE)["agent"], app.call("daemon.status")["unknown_records"]) == ("copilot-cli", [])


@pytest.mark.parametrize(("code", "has_failed"), [(0, False), (127, True)])
def test_an_older_version_gives_the_exit_code_only_in_the_output(app, home, code, has_failed):
    messages = taken(app, home, *reply(1, "", "x"), result(2, "x", f"out\n<exited with exit code {code}>"))
    assert messages[-1]["is_error"] is has_failed


@pytest.mark.parametrize(
    "record",
    [
        prompt(1, "Zebra", source="skill-pdf"),
        prompt(1, "Zebra", source=f"agent-{HELPER}"),
        prompt(1, "Zebra", source="schedule-3"),
        prompt(1, "Zebra", isAutopilotContinuation=True),
        event("system.notification", 1, content="Zebra"),
    ],
)
def test_text_that_was_not_typed_is_kept_apart(app, home, record):
    messages = taken(app, home, record, prompt(2, "Deploy", source="user"), prompt(3, "Deploy"))
    assert (messages[0]["content"], messages[0]["origin"]) == ("Zebra", "injected")
    assert (prompts(messages), app.get(ONE)["title"]) == (["Deploy", "Deploy"], "Deploy")


@pytest.mark.parametrize(
    ("workspace", "title"),
    [
        ("name: Shop\n", "Shop"),
        ("name: |-\n  Shop: 'a'\n  # b\nuser_named: false\n", "Shop: 'a' # b"),
        ("name: 007\n", "007"),
        ("summary: Older\n", "Older"),
        ("name: <moved_conversation> What follows\n", "Fix the cart"),
        ("name: [\n", "Fix the cart"),
        ("[" * 5000, "Fix the cart"),
    ],
    ids=range(7),
)
def test_the_title_is_in_the_file_beside_it(app, home, workspace, title):
    put(path_of(home).with_name("workspace.yaml"), workspace)
    taken(app, home, prompt(1, "Fix the cart"))
    assert app.get(ONE)["title"] == title


def test_a_picture_is_kept_also_where_a_later_prompt_only_refers_to_it(app, home):
    picture = {"assetId": "sha256:1", "mimeType": "image/png"}
    first = [event("session.binary_asset", 1, data="AAAA", **picture), prompt(2, "See", attachments=[picture])]
    path = put(path_of(home), [start(), *first, *reply(3, "Seen")])
    catch_up(app)
    put(path, [prompt(4, "Again", attachments=[picture, {"type": "file", "path": "/a"}])], "a")
    catch_up(app)
    seen, _, again = app.read(ONE)
    assert seen["content"][1]["source"]["data"] == again["content"][1]["source"]["data"] == "AAAA"
    assert again["attachments"][1] == {"type": "file", "path": "/a"}


def test_unknown_records_are_kept_and_counted_and_the_users_own_commands_are_events(app, home):
    own_command = [event("tool.user_requested", 2, toolCallId="u"), result(3, "u", "out", isUserRequested=True)]
    messages = taken(app, home, prompt(1, "Hi"), *own_command, event("session.dream", 4, of="sheep"))
    assert texts(messages) == ["Hi"]
    assert [line["record"] for line in events(app, ONE, "source_record")][:2] == own_command
    unknown = [{"agent": "copilot-cli", "type": "session.dream", "count": 1}]
    assert app.call("daemon.status")["unknown_records"] == unknown


def test_a_request_that_left_no_reply_counts_on_an_event(app, home):
    usage_record, _ = reply(2, "Lost")
    messages = taken(app, home, prompt(1, "Hi"), usage_record, *reply(3, ""), *turn(4, "Again", "Yes"))
    assert (texts(messages), output_tokens(app, ONE)) == (["Hi", "Again", "Yes"], 60)


def test_an_older_file_has_its_id_for_a_name_and_only_totals_of_usage(app, home):
    def shutdown(second, requests):
        totals = {name: count * requests for name, count in COUNTS.items()}
        return event("session.shutdown", second, modelMetrics={"gpt-9": {"usage": totals}})

    path = home / f".copilot/session-state/{ONE}.jsonl"
    put(path, [start(), event("session.model_change", 1, newModel="gpt-9"), prompt(2, "Hi"), reply(3, "Yes")[1]])
    compaction = event("session.compaction_complete", 5, summaryContent="The gist", compactionTokensUsed=COUNTS)
    runs = [[shutdown(4, 2)], [compaction, shutdown(6, 3)], [prompt(7, "More"), shutdown(8, 4)], [shutdown(9, 1)]]
    for run, total in zip(runs, (40, 60, 80, 100), strict=True):
        put(path, run, "a")
        catch_up(app)
        assert output_tokens(app, ONE) == total
    assert app.read(ONE)[1]["model"] == "gpt-9"
    assert app.call("session.resume", session=ONE)["path"] == str(path)


@pytest.mark.parametrize("saved", ["plain", "crlf", "utf-16", "bom", "gzip", "indented"])
def test_a_sub_agent_in_its_parents_file_is_a_session_of_its_own(app, home, saved):
    text = jsonl(records := [start(), *DELEGATION])
    (home / "copy.jsonl").write_bytes({
        "plain": text.encode(),
        "crlf": text.replace("\n", "\r\n\r\n").encode(),
        "utf-16": text.encode("utf-16"),
        "bom": text.strip().encode("utf-8-sig"),
        "gzip": gzip.compress(text.encode()),
        "indented": json.dumps(records, indent=2).encode(),
    }[saved])  # fmt: skip
    assert app.take_in(home / "copy.jsonl")["problems"] == []
    assert family(app) == {ONE: (None, None), HELPER: (ONE, "subagent")}
    assert texts(app.read(ONE)) == ["Delegate", "Asking", "Two lines"]
    assert (texts(app.read(HELPER)), prompts(app.read(HELPER))) == (["Count", "", "2", "Two"], ["Count"])
    assert (app.get(HELPER)["title"], output_tokens(app, HELPER), output_tokens(app, ONE)) == ("Count lines", 40, 40)
    assert [line["summary"] for line in events(app, ONE, "agent_compaction")] == ["The gist"]
    assert {entry["outcome"] for entry in app.take_in(home / "copy.jsonl")["sessions"]} == {"unchanged"}


def test_a_large_file_that_is_built_ahead_has_its_sub_agents_too(app, other, home):
    put(path_of(home), [start(), *DELEGATION, event("model.message", 10, content="x" * 3_000_000)])
    catch_up(app)
    other.take_in(home / ".copilot")
    assert family(app) == family(other) == {ONE: (None, None), HELPER: (ONE, "subagent")}


def test_sub_agents_can_interleave_nest_and_be_named_only_by_their_call(app, home):
    taken(
        app,
        home,
        *DELEGATION,
        event("subagent.started", 10, "agent#0", parentId=HELPER),
        reply(11, "Older", parentToolCallId="c9")[1],
        reply(12, "Inner", agent="agent#0")[1],
        prompt(13, "Also this", HELPER, source=f"agent-{ONE}"),
    )
    last_words = {texts(app.read(session))[-1]: parent for session, (parent, _) in family(app).items()}
    assert last_words == {"Two lines": None, "Also this": ONE, "Inner": HELPER, "Older": ONE}
    assert prompts(app.read(HELPER)) == ["Count"]


def test_a_new_line_has_neither_the_file_nor_a_finished_sub_agent_read_again(app, home, monkeypatch):
    filler = [event("hook.start", 10, number=number) for number in range(1000)]
    path = put(path_of(home), [start(), *DELEGATION, *filler, *turn(11, "More", "Yes")])
    catch_up(app)
    parsed, parse = [], Source.parse
    monkeypatch.setattr(Source, "parse", lambda self, line, *rest: parsed.append(line) or parse(self, line, *rest))
    put(path, [prompt(13, "Last")], "a")
    assert said(app, ONE)[-1] == "Last"
    # The first lines tell whose file it is.
    assert not [line for line in parsed if 100 < line < 1000]


@pytest.mark.parametrize("order", [(ONE, TWO, THREE), (THREE, TWO, ONE)])
def test_a_fork_has_its_parents_history_but_neither_its_usage_nor_its_sub_agents(app, home, order):
    second_part = [forked(20, ONE, TWO), *turn(21, "Other way", "Forked")]
    files = {
        ONE: [start(), *DELEGATION, notice(20, "fork", f'Forked this session into "Shop (fork)" ({TWO}).')],
        TWO: [start(TWO, 20), *DELEGATION, *second_part],
        THREE: [start(THREE, 30), *DELEGATION, *second_part, forked(30, TWO, THREE)],
    }
    for session in order:
        app.take_in(put(path_of(home, session), files[session]))
    assert family(app) == {ONE: (None, None), HELPER: (ONE, "subagent"), TWO: (ONE, "fork"), THREE: (TWO, "fork")}
    assert [output_tokens(app, session) for session in (ONE, HELPER, TWO, THREE)] == [40, 40, 20, 0]
    assert app.read(TWO)[1]["inherited_usage"] == USAGE
    assert texts(app.read(THREE)) == ["Delegate", "Asking", "Two lines", "Other way", "Forked"]


def test_a_rewind_takes_back_what_it_removed_and_an_old_copy_undoes_nothing(app, home):
    kept, wrong = [start(), *turn(1, "First", "Yes")], turn(3, "Second", "Wrong")
    path = put(path_of(home), kept + wrong)
    catch_up(app)
    rewound = [*kept, notice(5, "rewind")]
    replace(path, rewound)
    assert (said(app, ONE), abandoned(app, ONE)) == (["First", "Yes"], ["Second", "Wrong"])
    put(path, turn(6, "Second", "Right"), "a")
    catch_up(app)
    for old_copy in (kept, kept + wrong, rewound):
        app.take_in(put(home / "old.jsonl", old_copy))
        assert texts(app.read(ONE)) == ["First", "Yes", "Second", "Right"]
    assert output_tokens(app, ONE) == 60
    assert app.call("session.resume", session=ONE)["written"] is None


def test_a_rewind_that_left_no_notice_shows_with_the_next_prompt(app, home):
    kept = [start(), *turn(1, "First", "Yes")]
    path = put(path_of(home), kept + turn(3, "Second", "Wrong"))
    catch_up(app)
    replace(path, kept)
    catch_up(app)
    put(path, [event("session.resume", 5)], "a")
    catch_up(app)
    put(path, [prompt(6, "Right")], "a")
    assert (said(app, ONE), abandoned(app, ONE)) == (["First", "Yes", "Right"], ["Second", "Wrong"])
    assert "bookmark" in events(app, ONE, "cursor")[-1]


def test_a_line_that_is_damaged_in_a_copy_is_not_taken_for_a_rewind(app, home):
    text = jsonl([start(), *turn(1, "First", "Yes"), prompt(3, "Second")])
    app.take_in(put(home / "whole.jsonl", text))
    assert app.take_in(put(home / "damaged.jsonl", text.replace('"Yes"', '"Ye')))["problems"]
    assert texts(app.read(ONE)) == ["First", "Yes", "Second"]


def test_its_branches_files_and_commits_are_known(app, home):
    command = "git commit -m Tax"
    create = {"toolCallId": "c", "name": "create", "arguments": {"path": "/work/shop/tax.py"}}
    patch = {"toolCallId": "p", "name": "apply_patch", "arguments": "*** Begin Patch\n*** Add File: a.py\n+x"}
    work = [
        event("assistant.message", 20, toolRequests=[create, patch]),
        result(21, "c", "Created"),
        result(22, "p", "Done"),
    ]
    work += [*reply(23, "", command), result(24, command, "[fix/tax 3f9a1c2] Tax")]
    resumed = event("session.resume", 0, context={"cwd": "/work/shop", "branch": "spike"})
    moved = event("session.context_changed", 10, cwd="/work/shop", branch="fix/tax")
    app.take_in(put(path_of(home), [start(branch="main"), resumed, *DELEGATION, moved, *work]))
    found = app.call("session.footprint", session=ONE)
    assert sorted(found["branches"]) == ["fix/tax", "main", "spike"]
    assert sorted(file["path"] for file in found["files"]) == ["/work/shop/a.py", "/work/shop/tax.py"]
    assert [commit["hash"] for commit in found["commits"]] == ["3f9a1c2"]
    assert (app.get(ONE)["branch"], app.get(HELPER)["branch"]) == ("fix/tax", "spike")


def test_a_file_that_is_only_cut_short_takes_nothing_back(app, home):
    records = [start(), *turn(1, "First", "Yes"), *turn(3, "Second", "Too")]
    put(path_of(home), records)
    catch_up(app)
    replace(path_of(home), records[:4])
    assert said(app, ONE) == ["First", "Yes", "Second", "Too"]


def test_a_file_that_has_lost_its_first_line_is_known_by_the_one_beside_it(app, home):
    put(path_of(home).with_name("workspace.yaml"), f"id: {ONE}\ncwd: /work/shop\n")
    done = app.take_in(put(path_of(home), '{"type": "sess\n' + jsonl(DELEGATION)))
    assert [problem["line"] for problem in done["problems"]] == [1]
    assert family(app) == {ONE: (None, None), HELPER: (ONE, "subagent")}


def test_a_deleted_session_and_its_sub_agent_stay_deleted_as_the_file_grows(app, home):
    path = put(path_of(home), [start(), *DELEGATION])
    catch_up(app)
    app.call("session.delete", session=ONE)
    put(path, [prompt(10, "More"), *reply(11, "More", agent=HELPER), *reply(12, "New", agent=TWO)], "a")
    catch_up(app)
    assert app.entries() == []


def test_no_value_of_a_wrong_type_stops_an_import(app, home):
    chance = random.Random(4)
    totals = event("session.shutdown", 0, modelMetrics={"gpt-9": {"usage": COUNTS}})
    picture = prompt(11, "See", attachments=[{"mimeType": "image/png", "data": "AAAA", "assetId": "a"}])
    for n in range(120):
        records = [start(f"s{n}"), totals, *DELEGATION, forked(10, TWO, ONE), picture, notice(12, "rewind")]
        put(home / f"in/{n}.jsonl", with_wrong_types(records, chance, 12))
    assert len(app.take_in(home / "in")["sessions"]) > 200
    assert app.call("daemon.status")["problems"] == []


def test_it_is_reopened_and_once_lost_written_back_as_the_same_session(app, other, home):
    path = put(
        path_of(home), [start(), prompt(1, "Look"), *reply(2, "Looking", "x"), result(3, "x", "no", success=False)]
    )
    catch_up(app)
    ready = app.call("session.resume", session=ONE)
    assert (ready["commands"], ready["written"]) == ([["copilot", f"--resume={ONE}"]], None)
    path.unlink()
    assert app.call("session.resume", session=ONE)["path"] == str(path)
    other.take_in(path)
    assert_paired(other.read(ONE))
    assert (texts(other.read(ONE)), other.read(ONE)[-1]["is_error"]) == (["Look", "Looking", "no"], True)
    put(path, turn(10, "More", "Yes"), "a")
    assert said(app, ONE) == ["Look", "Looking", "no", "More", "Yes"]


def test_its_title_is_written_back_too_but_over_no_file(app, other, home):
    title = "Shop: 'a' # 发布日"
    workspace = put(path_of(home).with_name("workspace.yaml"), original := f"name: {json.dumps(title)}\n")
    put(path_of(home), [start(), *turn(1, "Fix the cart", "Fixed")])
    catch_up(app)
    path_of(home).unlink()
    app.call("session.resume", session=ONE)
    assert workspace.read_text() == original
    shutil.rmtree(workspace.parent)
    other.take_in(app.call("session.resume", session=ONE)["path"])
    assert other.get(ONE)["title"] == title


def rewind_last_turn(path):
    records = list(map(json.loads, path.read_text().splitlines()))
    replace(path, [*records[:-2], notice(0, "rewind") | {"timestamp": "2099-01-01T00:00:00.000Z"}])


def test_a_rewind_in_what_was_written_back_spares_what_did_not_fit_into_it(app, home):
    turns = [record for n in range(25) for record in turn(2 * n + 1, f"Ask {n} " + "word " * 100, f"Answer {n}")]
    path = put(path_of(home), [start(), *turns])
    before = said(app, ONE)
    path.unlink()
    assert app.call("session.resume", session=ONE, budget=2000)["written"]["summarized"]
    rewind_last_turn(path)
    assert said(app, ONE) == before[:-2]


def test_a_rewind_reaches_behind_a_move(app, other, home):
    app.append("ours", *chat(2))
    ready = app.call("session.resume", session="ours", agent="copilot-cli")
    moved = ready["session"]["id"]
    rewind_last_turn(Path(ready["path"]))
    assert said(app, moved) == []
    (entry,) = other.take_in(app.call("session.resume", session=moved, agent="pi")["path"])["sessions"]
    assert prompts(other.read(entry["id"])) == prompts(chat(1))
