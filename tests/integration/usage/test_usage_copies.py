"""A request counts once, however many logs have it, and a sub-agent's counts toward its parent."""

import json
from itertools import permutations

import pytest
from pytest import approx

from sessiond.storage.agents.builtin.claude.spec import ClaudeSpec
from support.pulls import pull
from support.talk import shared, user
from support.transcripts import ONE, TWO, claude, claude_chat, claude_path, jsonl, pi, pi_header, put
from support.usage import column, outputs, paid, report

THREE = "cccccccc-0000-4000-8000-000000000003"


def fork_of_two_turns(home):
    """Each reply has 2 tokens of output. The fork copies both of its parent's, and adds one."""
    said = ("Why?", "Because.", "And?", "So.")
    parent = put(claude_path(home), claude_chat(*said))
    own = claude_chat("Else?", "This.", start=4, session=TWO, time="2026-04-06T07:55:00.000Z")
    return parent, put(claude_path(home, TWO), [*claude_chat(*said), *own])


def subagent(home, name, **fields):
    about = {"isSidechain": True, "agentId": name, **fields}
    records = [
        claude("user", f"{name}0", None, "Count", **about),
        claude("assistant", f"{name}1", f"{name}0", "2", **about),
    ]
    return put(claude_path(home).with_suffix("") / f"subagents/agent-{name}.jsonl", records)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_an_agents_fork_adds_only_its_own_replies_whichever_came_first(app, home, order):
    paths = fork_of_two_turns(home)
    for index in order:
        app.take_in(paths[index])
        report(app)
    assert outputs(app) == {ONE: 4, TWO: 2}


def test_a_copy_counts_while_its_original_is_deleted(app, home):
    for path in fork_of_two_turns(home):
        app.take_in(path)
    assert outputs(app) == {ONE: 4, TWO: 2}
    app.call("session.delete", session=ONE)
    assert outputs(app) == {TWO: 6}
    app.call("session.undelete", session=ONE)
    assert outputs(app) == {ONE: 4, TWO: 2}


def test_forks_of_a_parent_that_is_not_stored_share_its_replies(app, home):
    usage = {"usage": {"input": 6, "output": 2}, "model": "local"}
    copied = [pi("a", None, "user", "Why?"), pi("b", "a", "assistant", "Because.", **usage)]
    for session in (TWO, THREE):
        header = pi_header(session, parentSession=f"/gone/2026_{ONE}.jsonl")
        app.take_in(put(home / f"{session}.jsonl", [header, *copied, pi(session, "b", "assistant", "More.", **usage)]))
    assert outputs(app) == {TWO: 4, THREE: 2}


@pytest.mark.parametrize("order", list(permutations(("root", "child", "sibling", "grandchild"), 2)))
def test_whichever_of_a_family_are_deleted_each_reply_that_is_left_counts_once(app, order):
    app.append("root", user(), paid(1))
    for key, parent, output in (("child", "root", 10), ("sibling", "root", 100), ("grandchild", "child", 1000)):
        app.call("session.fork", session=parent, key=key)
        app.append(key, paid(output))
    assert outputs(app) == {"root": 1, "child": 10, "sibling": 100, "grandchild": 1000}
    held = {"root": {1}, "child": {1, 10}, "sibling": {1, 100}, "grandchild": {1, 10, 1000}}
    for key in order:
        app.call("session.delete", session=key)
        del held[key]
        assert sum(outputs(app).values()) == sum(set().union(*held.values()))


def test_a_programs_replies_that_only_look_alike_all_count(app):
    reply = paid(10, at="2026-03-01T10:00:00Z")
    app.append("one", reply, reply)
    app.append("two", reply | {"id": "1"})
    app.append("three", reply | {"id": "1"})
    assert outputs(app) == {"one": 20, "two": 10, "three": 10}


def test_a_conversation_that_went_two_ways_on_two_machines_counts_its_start_once(app, other):
    other.append("k", user(), paid(1))
    pull(app, other)
    (copy,) = app.entries()
    assert outputs(app, "agent", host="laptop") == {None: 1}
    assert outputs(app, host="elsewhere") == {}
    app.append(copy["id"], user("Here"), paid(10))
    other.append("k", user("There"), paid(100))
    pull(app, other)
    assert len(app.entries()) == 2
    assert report(app)["total"]["output_tokens"] == 111


def test_a_transcript_that_is_on_both_machines_counts_once(app, other, home):
    parent, fork = fork_of_two_turns(home)
    app.take_in(parent)
    other.take_in(fork)
    pull(app, other)
    assert sum(outputs(app).values()) == 6


def test_a_move_to_another_agent_adds_nothing(app, home):
    app.take_in(put(claude_path(home), claude_chat("Why?", "Because.")))
    app.parts.environ["HOME"] = str(home)
    app.call("session.resume", session=ONE, agent="pi")
    assert len(app.entries()) == 2
    assert outputs(app) == {ONE: 2}


def test_a_subagent_counts_toward_its_parent_in_every_row_and_filter(app, home):
    app.take_in(subagent(home, "x", cwd="/work/elsewhere"))
    assert outputs(app) == {"agent-x": 2}
    app.take_in(put(claude_path(home), claude_chat("Why?", "Because.")))
    assert outputs(app) == outputs(app, session=ONE) == outputs(app, folders=["/work/shop"]) == {ONE: 4}
    assert outputs(app, "project") == {"/work/shop": 4}
    assert outputs(app, "agent", agent="claude") == {"claude": 4}
    assert outputs(app, session="agent-x") == {"agent-x": 2}
    assert outputs(app, folders=["/work/elsewhere"]) == outputs(app, agent="codex") == outputs(app, folders=[]) == {}


def test_a_streamed_reply_counts_at_its_last_size(app, home):
    path = put(claude_path(home), claude_chat("Why?", "Because"))
    app.call("follow.add", paths=[str(path)])
    assert outputs(app) == {ONE: 2}
    rest = claude("assistant", "m2", "m1", "of this.", reply="msg_m1")
    rest["message"]["usage"]["output_tokens"] = 50
    put(path, [rest], "a")
    app.call("follow.add", paths=[str(path)])
    assert "amend" in [line.get("type") for line in app.lines(ONE)]
    assert (outputs(app), column(app, "requests")) == ({ONE: 50}, {ONE: 1})


def test_an_agents_compaction_counts_at_the_model_of_the_reply_before(app, home):
    first = pi("b", "a", "assistant", "Because.", usage={"input": 6, "output": 2}, model="first")
    compaction = {"type": "compaction", "id": "c", "parentId": "b", "summary": "So far", "usage": {"output": 30}}
    second = pi("d", "c", "assistant", "More.", usage={"input": 6, "output": 400}, model="second")
    app.take_in(put(home / "pi.jsonl", [pi_header(), pi("a", None, "user", "Why?"), first, compaction, second]))
    assert outputs(app, "model") == {"first": 32, "second": 400}


def test_claude_codes_advisor_long_cache_and_fast_mode_have_their_own_prices(app, home):
    records = claude_chat("Why?", "Because.", "And?", "So.")
    advisor = {"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 5000, "output_tokens": 700}
    written = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    records[1]["message"] |= {"model": "claude-sonnet-4-5", "usage": {**written, "iterations": [advisor]}}
    records[3]["message"] |= {"model": "claude-opus-4-8", "usage": {"output_tokens": 1000, "speed": "fast"}}
    app.take_in(put(claude_path(home), jsonl(records)))
    assert column(app, "cost_usd", "model") == {
        "claude-sonnet-4-5": approx(1000 * 6 / 1e6),
        "claude-opus-4-5": approx((5000 * 5 + 700 * 25) / 1e6),
        "claude-opus-4-8 (fast)": approx(1000 * 50 / 1e6),
    }


def test_lines_that_a_new_reading_has_withdrawn_count_no_longer(app, home, monkeypatch):
    records = claude_chat("Why?", "Because.", "And?", "So.")
    path = put(claude_path(home), [records[0], records[3]])
    with monkeypatch.context() as earlier:
        earlier.setattr(ClaudeSpec, "reader_version", 1)
        app.take_in(path)
        assert outputs(app) == {ONE: 2}
    app.take_in(put(path, records))
    assert any(line.get("superseded") for line in app.lines(ONE))
    assert outputs(app) == {ONE: 4}


@pytest.mark.parametrize(
    ("name", "records_compactions"),
    [("claude-code", False), ("claude-code-branch", False), ("codex", True), ("gemini-cli", False), ("pi", False)],
)
def test_real_agents_files_give_each_response_of_the_mock_model_once(app, name, records_compactions):
    folder = shared(f"data/agents/{name}")
    truth = json.loads((folder / "truth.json").read_text())
    app.take_in(next((folder / "home").iterdir()))
    responses = truth["all_model_responses"] - (0 if records_compactions else truth["compaction_model_calls"])
    total = report(app)["total"]
    counts = [total[field] for field in ("requests", "input_tokens", "cache_read_tokens", "output_tokens")]
    assert counts == [responses, 600 * responses, 400 * responses, 20 * responses]
