"""The context of an agent's session is as large as the agent said."""

from support.talk import user
from support.transcripts import ONE, TIME, claude, claude_chat, claude_path, codex, codex_count, codex_says, put
from support.usage import paid


def gauge(app, session=ONE):
    context = app.call("session.describe", session=session)["context"]
    return context["tokens"], context["window"], context["reported"]


def test_it_is_the_prompt_of_the_latest_reply_that_stands(app, home):
    records = claude_chat("Why?", "Because.", "And?", "So.")
    advisor = {"type": "advisor_message", "input_tokens": 5000}
    records[3]["message"]["usage"] |= {"cache_read_input_tokens": 90_000, "iterations": [advisor]}
    path = put(claude_path(home), records)
    app.call("follow.add", paths=[str(path)])
    assert gauge(app) == (90_006, 200_000, ["tokens"])
    put(path, [claude("user", "again", "m1", "Or else?")], "a")
    app.call("follow.add", paths=[str(path)])
    assert gauge(app) == (10, 200_000, ["tokens"])


def test_codex_tells_its_window_too(app, home):
    header = codex("session_meta", id=ONE, timestamp=TIME, cwd="/work/shop")
    start = codex("event_msg", type="task_started", model_context_window=258_400)
    records = [header, start, codex_says("user", "Why?"), codex_says("assistant", "Because."), codex_count(12)]
    app.take_in(put(home / "rollout.jsonl", records))
    assert gauge(app) == (10, 258_400, ["tokens", "window"])


def test_it_is_our_estimate_before_a_reply_and_for_a_program(app, home):
    app.take_in(put(claude_path(home), claude_chat("Why?")))
    assert gauge(app)[2] == []
    app.append("k", user(), paid(input=9000))
    tokens, _, reported = gauge(app, "k")
    assert (tokens < 100, reported) == (True, [])
