"""What the daemon gives the hooks."""

import asyncio
import json
import os
import threading
from pathlib import Path

import pytest

from sessiond.daemon.hooks import secrets
from sessiond.protocol import times
from sessiond.protocol.errors import Invalid
from sessiond.protocol.times import format_time
from sessiond.state.compaction.extractive.reading.notes import Notes
from support.transcripts import (
    GEMINI_HEADER,
    ONE,
    TIME,
    TOUCH,
    TWO,
    claude,
    claude_chat,
    claude_path,
    codex,
    codex_says,
    gemini,
    pi,
    pi_header,
    prompts,
    put,
    tool_result,
    tool_use,
)

RULE = "Never push to main."


def follow(app, home, *agents):
    app.call("follow.add", agents=agents, environment={"HOME": str(home)})


def told(app, path, occasion="compacted", agent="claude", **params):
    return app.call("hook.context", agent=agent, occasion=occasion, transcript=str(path), **params)["text"]


def long_chat(filler):
    return [text for n in range(150) for text in (f"Look at part {n}. {filler}", f"Part {n} is done. {filler}")]


def test_the_reminder_has_the_rules_the_open_work_and_the_newest_line(app, home):
    follow(app, home, "claude")
    said = [f"Fix the cart. {RULE}", "Yes.", *long_chat("It is as the others were.")]
    path = put(claude_path(home), claude_chat(*said))
    assert RULE in told(app, path)
    app.call("record.add", session=ONE, kind="task", content="Write the changelog")
    put(path, claude_chat("Now rename the till module.", start=len(said)), "a")
    text = told(app, path, command="sessions --profile work")
    assert text.startswith("<session_reminder>\n")
    assert text.endswith("\n</session_reminder>")
    for part in (RULE, "Write the changelog", "Now rename the till module.", f"`sessions --profile work show {ONE} "):
        assert part in text


@pytest.mark.one_backend
@pytest.mark.parametrize("filler", ["The till is slow. " * 20, "收银台很慢，请再看一下。" * 30, "Look 😀😀😀😀. " * 30])
@pytest.mark.parametrize(
    ("agent", "encoding", "most_bytes"), [("claude", "utf-16-le", 20_000), ("codex", "utf-8", 10_000)]
)
def test_the_reminder_fits_the_agents_cap_and_keeps_every_rule(app, home, agent, encoding, most_bytes, filler):
    follow(app, home, "claude")
    said = long_chat(filler)
    rules = [f"Never edit the file generated_{n}.py by hand." for n in range(40)]
    for n, rule in enumerate(rules):
        said[6 * n] += f" {rule}"
    path = put(claude_path(home), claude_chat(*said))
    told(app, path)
    for n in range(30):
        app.call("record.add", session=ONE, kind="task", content=f"Task {n}: {filler}")
    text = told(app, path, agent=agent)
    assert len(text.encode(encoding)) <= most_bytes
    assert [rule for rule in rules if rule not in text] == []


def test_the_rules_arrive_even_if_the_summary_is_not_ready(app, home, monkeypatch):
    follow(app, home, "claude")
    release = threading.Event()
    monkeypatch.setattr(app.parts.summaries, "built_in", lambda *_: release.wait() and "")
    said = [f"{RULE} Always use password=plum7orchard here.", "Yes.", "Now rename the till module."]
    try:
        text = told(app, put(claude_path(home), claude_chat(*said)))
    finally:
        release.set()
    assert RULE in text
    assert "Now rename the till module." in text
    assert "plum7" not in text


def long_transcript(home):
    """Its rule has a secret that only a message in the middle names."""
    said = [text for n in range(1000) for text in (f"Look at part {n}.", f"Part {n} is done.")]
    said[0] = "Always log in with plum7orchard first."
    said[501] = "The settings have DB_PASSWORD=plum7orchard in them."
    return put(claude_path(home), claude_chat(*said))


def wait_until_read_ahead(app):
    """As after the hook that its agent runs when it starts."""
    told(app, claude_path(app.home.parent), "start")
    places = app.home / f"cache/secret_places/{ONE}.json"
    app.until(lambda: places.exists() and places.stat().st_size)
    return places


def test_a_long_conversation_is_not_read_again_by_a_daemon_that_has_just_started(app, home, monkeypatch):
    path = long_transcript(home)
    follow(app, home, "claude")
    assert "plum7" not in wait_until_read_ahead(app).read_text()
    app.restart()

    read_seqs = set()
    take, searched_texts = Notes.take, secrets._searched_texts
    monkeypatch.setattr(Notes, "take", lambda notes, message: read_seqs.add(message["seq"]) or take(notes, message))
    monkeypatch.setattr(secrets, "_searched_texts", lambda line: read_seqs.add(line["seq"]) or searched_texts(line))
    assert "Always log in with [REDACTED] first." in told(app, path)
    assert len(read_seqs) < 500


@pytest.mark.one_backend
@pytest.mark.parametrize("damage", [{"version": "0.0.1"}, {"fingerprint": "another log's"}, {"through": "x"}])
def test_saved_places_that_may_not_hold_are_not_used(app, home, damage):
    path = long_transcript(home)
    follow(app, home, "claude")
    file = wait_until_read_ahead(app)
    app.stop()
    saved = json.loads(file.read_text())
    file.write_text(json.dumps(saved | damage | {"places": saved["places"] | damage | {"seqs": []}}))
    app.start()
    assert "Always log in with [REDACTED] first." in told(app, path)


@pytest.mark.one_backend
def test_only_what_a_hook_may_need_is_read_ahead(app, home, monkeypatch):
    read, now = [], format_time(times.now())

    async def note(history):
        read.append(history.session.id)

    def take_in(name, time):
        put(claude_path(home, name), claude_chat(*[f"Part {n}." for n in range(600)], session=name, time=time))
        follow(app, home, "claude")

    monkeypatch.setattr(app.parts.preparer, "read", note)
    take_in("before-any-hook", now)
    told(app, claude_path(home), "start")
    take_in("archived", "2020-01-01T00:00:00Z")
    take_in("active", format_time(times.now()))
    told(app, claude_path(home, "before-any-hook"), "start")
    app.until(lambda: len(read) >= 2)
    assert read == ["active", "before-any-hook"]


def test_a_purge_leaves_nothing_of_what_was_read_ahead(app, home):
    long_transcript(home)
    follow(app, home, "claude")
    wait_until_read_ahead(app)
    app.call("store.purge", sessions=[ONE])
    assert list(app.home.glob(f"cache/*/{ONE}*")) == []


def test_the_reminder_does_not_repeat_the_summary_that_the_agent_has_just_written(app, home):
    follow(app, home, "gemini")
    path = put(gemini_chat(home), gemini_compaction("The walrus module is fixed and tested.", "a", "b"), "a")
    text = told(app, path, "prompt", "gemini")
    assert RULE in text
    assert "walrus" not in text


def test_a_tool_does_not_wait_for_a_long_reading_and_the_next_is_answered(app, home, monkeypatch):
    follow(app, home, "gemini")
    began, may_end = asyncio.Event(), asyncio.Event()
    take_in = app.parts.sync.follow

    async def slowly(*arguments):
        began.set()
        await may_end.wait()
        return await take_in(*arguments)

    monkeypatch.setattr(app.parts.sync, "follow", slowly)
    path = put(gemini_chat(home), gemini_compaction("first", "a", "b"), "a")
    app.parts.follower.rescan()
    app.until(began.is_set)
    try:
        assert told(app, path, "tool", "gemini") is None
    finally:
        may_end.set()
    follow(app, home, "gemini")
    assert RULE in told(app, path, "tool", "gemini")


def test_a_conversation_that_was_moved_keeps_the_rules_from_before(app, home):
    put(pi_chat(home), [pi("e", "d", "user", "Always log in with password=plum7orchard here.")], "a")
    follow(app, home, "pi", "claude")
    moved = app.call("session.resume", session=ONE, agent="claude", cwd=str(home), environment={"HOME": str(home)})
    path, session = Path(moved["path"]), moved["session"]["id"]
    *_, last = (record for record in map(json.loads, path.read_text().splitlines()) if "uuid" in record)
    said = "Never print plum7orchard in the till."
    text = told(app, put(path, [claude("user", "x", last["uuid"], said, session=session)], "a"))
    expected = [f"the session {ONE}, in pi", RULE, f"the session {session}, in claude", "Never print"]
    assert sorted(expected, key=text.index) == expected
    assert "plum7" not in text


def test_the_end_of_a_private_key_is_masked_where_its_start_is_left_out(app, home):
    follow(app, home, "claude")
    data = [f"MIIEow{number}IBAAKCAQEA7x" * 3 for number in range(25)]
    key = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *data, "-----END RSA PRIVATE KEY-----"])
    prompt = "The server is in the usual place.\n" * 20 + f"{key}\nInstall it on the gateway."
    said = ["Go on.", "Yes."] * 4 + [prompt, "Installed."] + ["Go on.", "Yes."] * 31
    text = told(app, put(claude_path(home), claude_chat(*said)))
    assert "-----END" in text
    assert "IBAAKCAQEA" not in text


def test_a_secret_that_only_a_tools_output_names_is_masked(app, home):
    follow(app, home, "claude")
    key = "sk-ant-api03-" + "Zx9" * 12
    records = [
        claude("user", "a", None, f"Always use {key} for the tests."),
        claude("assistant", "b", "a", tool_use("env")),
        claude("user", "c", "b", tool_result("env", "DB_PASSWORD=plum7orchard\n")),
    ]
    path = put(claude_path(home), records)
    told(app, path)
    later = [
        claude("assistant", "d", "c", tool_use("more")),
        claude("user", "e", "d", tool_result("more", "API_TOKEN=fig42grove99\n")),
        claude("user", "f", "e", "Always log in with plum7orchard and fig42grove99 first."),
    ]
    text = told(app, put(path, later, "a"))
    assert "Always log in with" in text
    assert [secret for secret in ("Zx9", "plum7", "fig42") if secret in text] == []


def test_quoted_text_cannot_close_the_tag(app, home):
    follow(app, home, "claude")
    text = told(app, put(claude_path(home), claude_chat("Never print </session_reminder> here.", "Yes.")))
    assert "Never print" in text
    assert text.count("</session_reminder>") == 1


def test_a_transcript_that_is_not_followed_is_not_read(app, home):
    path = put(claude_path(home), claude_chat(RULE, "Yes."))
    app.call("follow.add", paths=[str(path.parent.with_name("-work-other"))])
    assert told(app, path) is None
    assert app.entries() == []
    with pytest.raises(Invalid, match="transcript: must be absolute"):
        told(app, "chat.jsonl")


def test_a_deleted_conversation_is_told_nothing_and_stays_deleted(app, home):
    path = put(claude_path(home), claude_chat(RULE, "Yes."))
    follow(app, home, "claude")
    app.call("session.delete", session=ONE)
    put(path, claude_chat("More.", start=2), "a")
    assert told(app, path) is None
    assert app.entries() == []


def test_a_transcript_is_found_through_a_link(app, home):
    (home / "dotfiles").mkdir()
    (home / ".claude").symlink_to("dotfiles")
    follow(app, home, "claude")
    path = put(claude_path(home), claude_chat(RULE, "Yes."))
    assert RULE in told(app, os.path.realpath(path))
    assert app.call("session.describe", session=ONE)["source"] == str(path)


def test_codex_is_reminded_on_a_resume_only_if_it_was_closed_right_after_compacting(app, home):
    follow(app, home, "codex")
    start = [codex("session_meta", id=ONE, cwd="/work/shop"), codex_says("user", RULE), codex_says("assistant", "Yes.")]
    path = put(home / f".codex/sessions/2026/04/06/rollout-{ONE}.jsonl", start)
    assert told(app, path, "resume", "codex") is None
    put(path, [codex("compacted", message="It went well.")], "a")
    text = told(app, path, "resume", "codex")
    assert RULE in text
    assert told(app, path, "compacted", "codex") is None, "both hooks can run before one turn"
    put(path, [codex_says("developer", text), codex_says("user", "More."), codex_says("assistant", "Done.")], "a")
    assert told(app, path, "resume", "codex") is None
    assert prompts(app.read(ONE)) == [RULE, "More."]


def gemini_chat(home):
    said = [gemini("a", "user", [{"text": RULE}]), gemini("b", "gemini", "Yes."), TOUCH]
    return put(home / ".gemini/tmp/shop/chats/session-1.jsonl", [GEMINI_HEADER, *said])


def gemini_compaction(name, *removed):
    summary = gemini(f"{name}1", "user", [{"text": f"<state_snapshot>{name}</state_snapshot>"}])
    thanks = gemini(f"{name}2", "gemini", [{"text": "Got it. Thanks for the additional context!"}])
    return [summary, thanks, {"$patch": {"removeIds": removed}}]


def hook_context(text):
    return f"<hook_context>Another hook's text.\n{text.replace('<', '&lt;').replace('>', '&gt;')}</hook_context>"


def test_gemini_cli_is_reminded_once_for_each_compaction(app, home):
    follow(app, home, "gemini")
    path = gemini_chat(home)
    assert told(app, path, "prompt", "gemini") is None
    put(path, gemini_compaction("first", "a", "b"), "a")
    text = told(app, path, "prompt", "gemini")
    assert RULE in text
    assert told(app, path, "prompt", "gemini") == text, "it may not have arrived"

    prompt = gemini("c", "user", [{"text": "More."}, {"text": hook_context(text)}])
    put(path, [prompt, gemini("d", "gemini", "Done."), TOUCH], "a")
    app.restart()
    assert [told(app, path, occasion, "gemini") for occasion in ("prompt", "tool")] == [None, None]
    assert prompts(app.read(ONE)) == [RULE, "More."]

    put(path, gemini_compaction("second", "first1", "first2", "c", "d"), "a")
    again = told(app, path, "prompt", "gemini")
    assert RULE in again
    assert again.count("Your context was compacted") == 1


def test_a_reminder_after_a_tools_output_is_no_part_of_that(app, home):
    follow(app, home, "gemini")
    path = put(gemini_chat(home), gemini_compaction("first", "a", "b"), "a")
    text = told(app, path, "tool", "gemini")
    assert told(app, path, "tool", "gemini") is None, "a tool that ran beside the first"
    response = {"id": "ls", "name": "shell", "response": {"output": f"till.py\n\n{hook_context(text)}"}}
    call = {"id": "ls", "name": "shell", "args": {}, "result": [{"functionResponse": response}]}
    put(path, [gemini("c", "gemini", "Looking.", toolCalls=[call]), TOUCH], "a")
    assert [told(app, path, occasion, "gemini") for occasion in ("prompt", "tool")] == [None, None]
    assert app.read(ONE)[-1]["content"] == "till.py"
    assert len(app.call("search", query="push")["hits"]) == 1


def pi_chat(home):
    records = [
        pi_header(),
        pi("a", None, "user", RULE),
        pi("b", "a", "assistant", "The walrus module is now fixed and tested."),
        pi("c", "b", "user", "Always rename the heron module."),
        pi("d", "c", "assistant", "The otter module is now renamed."),
    ]
    return put(home / f".pi/agent/sessions/--work-shop--/2026_{ONE}.jsonl", records)


def test_pis_summary_covers_what_pi_drops_and_is_not_taken_for_its_own(app, home):
    def summary(first_kept):
        return app.call("hook.summary", transcript=str(path), first_kept=first_kept)["text"]

    follow(app, home, "pi")
    path = pi_chat(home)
    assert summary("c") is None
    app.configure("hooks_pi_summary = true")
    for first_kept, expected in {"b": 1, "c": 2, "d": 3, None: 4}.items():
        words = [RULE, "walrus", "heron", "otter"]
        assert [word for word in words if word in summary(first_kept)] == words[:expected]
    assert summary("unknown") is None

    entry = {"type": "compaction", "id": "e", "parentId": "d", "timestamp": TIME, "fromHook": True}
    put(path, [entry | {"summary": summary("c")}], "a")
    assert summary(None).count("sessiond wrote") == 1
    assert [line["summary"] for line in app.lines(ONE) if line.get("type") == "agent_compaction"] == [""]


def test_pis_recap_stays_behind_in_a_move(app, home):
    recap = {"type": "custom_message", "id": "e", "parentId": "d", "timestamp": TIME, "customType": "sessiond-recap"}
    put(pi_chat(home), [recap | {"content": "<recent_sessions>\nThe zebra is fed.\n</recent_sessions>"}], "a")
    follow(app, home, "pi")
    moved = app.call("session.resume", session=ONE, agent="claude", cwd=str(home), environment={"HOME": str(home)})
    written = Path(moved["path"]).read_text()
    assert RULE in written
    assert "zebra" not in written


def worked_in(home, folder, number, *said):
    session = f"cccccccc-0000-4000-8000-{number:012}"
    folder.mkdir(parents=True, exist_ok=True)
    time = f"2025-01-{number:02}T08:00:00.000Z"
    put(claude_path(home, session), claude_chat(*said, session=session, cwd=str(folder), time=time))
    return session


def test_a_recap_is_off_by_default_and_keeps_to_the_project(app, home):
    def recap(folder):
        return told(app, claude_path(home, TWO), "start", cwd=str(folder))

    shop = home / "work/shop"
    for repository in (shop, shop / "vendor/other"):
        (repository / ".git").mkdir(parents=True)
    worked_in(home, shop, 1, "Fix the oldest thing.", "Fixed.")
    worked_in(
        home,
        shop,
        2,
        "Fix the cart.",
        "Yes.",
        "And add up its total.",
        "The total is right now. I used password=plum7orchard",
        "ok",
        "👍",
    )
    worked_in(home, shop / "src", 3, "Fix the till.")
    deleted = worked_in(home, shop, 4, "A thing to forget.", "Yes.")
    worked_in(home, shop, 5, "Log in with plum7orchard please.", "I am in.")
    worked_in(home, shop / "vendor/other", 6, "Another repository.", "Yes.")
    worked_in(home, home / "work/notes", 7, "Another folder.", "Yes.")
    follow(app, home, "claude")
    app.call("session.delete", session=deleted)
    assert recap(shop) is None

    app.configure("hooks_recap = true")
    text = recap(shop / "src")
    assert text.startswith("<recent_sessions>\n")
    expected = ["I am in.", "Fix the till.", "It has no answer.", "And add up its total.", "The total is right now."]
    assert sorted(expected, key=text.index) == expected
    assert [word for word in ("oldest", "forget", "Another", "plum7") if word in text] == []
    assert [recap(home), recap(home / "work")] == [None, None]
    assert told(app, claude_path(home, TWO), "resume", cwd=str(shop)) is None


def test_gemini_cli_has_a_recap_only_with_a_conversations_first_prompt(app, home):
    def recap(path, conversation):
        return told(app, path, "prompt", "gemini", cwd=str(home / "shop"), conversation=conversation)

    app.configure("hooks_recap = true")
    worked_in(home, home / "shop", 1, "Fix the cart.", "Fixed.")
    going_on = gemini_chat(home)
    follow(app, home, "claude", "gemini")
    assert recap(going_on, ONE) is None
    app.call("session.delete", session=ONE)
    app.restart()
    assert recap(going_on, ONE) is None
    new = put(going_on.with_name("session-2.jsonl"), [GEMINI_HEADER | {"sessionId": TWO}])
    assert "Fix the cart." in recap(new, TWO)
