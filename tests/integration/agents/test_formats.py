"""Each agent's transcripts, through `session.import`."""

import gzip
import hashlib
import json
import random
from contextlib import closing

import pytest

from sessiond.state.log.messages import text_of
from support.talk import shared, user
from support.transcripts import (
    EVERY_TRAP,
    GEMINI_HEADER,
    ONE,
    TIME,
    TOUCH,
    TWO,
    OpenClawDatabase,
    claude,
    claude_chat,
    claude_path,
    codex,
    codex_count,
    codex_says,
    gemini,
    jsonl,
    pi,
    pi_header,
    prompts,
    put,
    texts,
    tool_result,
    tool_use,
    with_wrong_types,
)

LATER = "2026-04-06T07:55:00.000Z"


def taken(app, path):
    done = app.take_in(path)
    assert done["problems"] == []
    return app.read(done["sessions"][0]["id"])


def usage(app, session):
    return tuple(app.call("session.describe", session=session)["usage"].values())


@pytest.mark.parametrize("agent", EVERY_TRAP)
def test_a_transcript_with_every_trap(app, home, agent):
    put(home / "in/.gemini/tmp/shop/.project_root", "/work/shop")
    put(home / "in" / EVERY_TRAP[agent][0], EVERY_TRAP[agent][1])
    messages = [one for one in taken(app, home / "in") if "origin" not in one]
    assert [text.split("\n")[0] for text in texts(messages)] == "First Looking no Done Again Same Again Same".split()
    _, called, answered, *_ = messages
    assert called["content"][0].items() >= {"type": "reasoning", "text": "Hm"}.items()
    assert (called["tool_calls"][0]["id"], answered["tool_call_id"], answered["is_error"]) == ("c1", "c1", True)
    lines = app.call("session.log", session=ONE)["lines"]
    assert [line["content"] for line in lines if line.get("abandoned")] == ["Second", "Wrong"]
    assert [line["summary"] for line in lines if line.get("type") == "agent_compaction"] == ["The gist"]
    described = app.call("session.describe", session=ONE)
    assert (described["session"]["agent"], described["session"]["title"], described["cwd"]) == (
        agent,
        "Shop",
        "/work/shop",
    )
    assert (usage(app, ONE), described["model"]) == ((50, 10), called["model"])
    assert described["session"]["messageCount"] == len(app.read(ONE))
    assert app.call("search", query="zebra")["hits"] == app.call("daemon.status")["unknown_records"] == []
    assert [entry["outcome"] for entry in app.take_in(home / "in")["sessions"]] == ["unchanged"]
    assert app.call("session.log", session=ONE)["lines"] == lines


@pytest.mark.parametrize("agent", EVERY_TRAP)
def test_an_old_copy_removes_nothing(app, home, agent):
    records = EVERY_TRAP[agent][1]
    whole = taken(app, put(home / "new.jsonl", records))
    for length in range(3, len(records)):
        app.take_in(put(home / "old.jsonl", records[:length]))
        assert app.read(ONE) == whole, length
        assert app.get(ONE)["title"] == "Shop"


@pytest.mark.parametrize("agent", EVERY_TRAP)
@pytest.mark.parametrize("saved", ["crlf", "utf-16", "bom", "gzip", "indented"])
def test_however_it_was_saved(app, other, home, agent, saved):
    text = jsonl(records := EVERY_TRAP[agent][1])
    (home / "saved").write_bytes({
        "crlf": text.replace("\n", "\r\n\r\n").encode(),
        "utf-16": text.encode("utf-16"),
        "bom": text.strip().encode("utf-8-sig"),
        "gzip": gzip.compress(text.encode()),
        "indented": json.dumps(records, indent=2).encode(),
    }[saved])  # fmt: skip
    assert texts(taken(app, home / "saved")) == texts(taken(other, put(home / "plain", records)))


@pytest.mark.parametrize("agent", EVERY_TRAP)
@pytest.mark.one_backend
def test_no_value_of_a_wrong_type_stops_an_import_or_spoils_a_log(app, home, agent):
    chance = random.Random(4)
    for n in range(120):
        records = json.loads(json.dumps(EVERY_TRAP[agent][1]).replace(ONE, f"s{n}").replace(TIME[:4], str(1900 + n)))
        put(home / f"in/{n}.jsonl", with_wrong_types(records, chance, 12))
    done = app.take_in(home / "in")
    assert len(done["sessions"]) > 100
    before = app.entries()
    app.stop()
    (app.home / "cache/catalog.sqlite").unlink()
    app.start()
    assert (app.entries(), app.call("daemon.status")["problems"]) == (before, [])
    assert app.call("search", query="Again")["hits"]


@pytest.mark.parametrize(
    ("content", "fields", "typed"),
    [
        ("Hello", {"isMeta": True}, []),
        ("Hello", {"promptSource": "system"}, []),
        ("Hello", {"origin": {"kind": "peer"}}, []),
        ("[Request interrupted by user]", {}, []),
        ("<bash-input>ls</bash-input>", {}, []),
        ([{"type": "text", "text": "<ide_opened_file>a.py"}, {"type": "text", "text": "Fix it"}], {}, ["Fix it"]),
        ("What is a <system-reminder> for?", {}, ["What is a <system-reminder> for?"]),
        ("Is <system-reminder>x</system-reminder> a tag?", {}, ["Is <system-reminder>x</system-reminder> a tag?"]),
        ("<div> is broken", {}, ["<div> is broken"]),
        ([*tool_result("c"), {"type": "text", "text": "No, stop"}], {}, ["No, stop"]),
    ],
)
def test_what_a_person_typed_to_claude(app, home, content, fields, typed):
    messages = taken(
        app, put(claude_path(home), [*claude_chat("Hi", "Yes?"), claude("user", "u", "m1", content, **fields)])
    )
    assert prompts(messages) == ["Hi", *typed]
    assert len(messages) == 2 + (len(content) if isinstance(content, list) else 1)


def test_claudes_queued_prompts_made_up_replies_and_inline_sub_agents(app, home):
    def queued(name, **fields):
        return {"type": "attachment", "uuid": name, "attachment": {"type": "queued_command", "prompt": name, **fields}}

    made_up = claude("assistant", "x", "m1", "No response requested.")
    made_up["message"]["model"] = "<synthetic>"
    aside = claude("user", "s", None, "A sub-agent's task", isSidechain=True)
    records = [
        *claude_chat("Hi", "Yes?"),
        aside,
        queued("Also this"),
        queued("n", commandMode="task-notification"),
        made_up,
    ]
    messages = taken(app, put(claude_path(home), records))
    assert [text_of(one) for one in messages if "origin" not in one] == ["Hi", "Yes?", "Also this"]
    assert "A sub-agent's task" in str(app.lines(ONE))


def test_claudes_leaf_takes_back_prompts_but_a_late_one_no_reply(app, home):
    def with_leaf(leaf):
        records = [*claude_chat("One", "1", "Two", "2"), {"type": "last-prompt", "leafUuid": leaf}]
        return texts(taken(app, put(claude_path(home), records)))

    assert with_leaf("m2") == with_leaf("not yet written") == ["One", "1", "Two", "2"]
    assert with_leaf("m1") == ["One", "1"]
    assert with_leaf("m3") == ["One", "1", "Two", "2"]


def test_parallel_calls_are_no_branch_and_a_bad_line_ends_none(app, home):
    records = [
        claude("user", "a", None, "Go"),
        claude("assistant", "b", "a", tool_use("c1"), reply="r"),
        claude("assistant", "c", "b", tool_use("c2"), reply="r"),
        claude("user", "d", "c", tool_result("c2", "two")),
        claude("user", "e", "b", tool_result("c1", "one")),
        claude("user", "f", "d", "Next"),
    ]
    path = put(claude_path(home), jsonl(records) + '{"uuid": "g", "ty\n' + jsonl([claude("user", "h", "g", "Last")]))
    assert [problem["line"] for problem in app.take_in(path)["problems"]] == [7]
    assert texts(app.read(ONE)) == ["Go", "", "two", "one", "Next", "Last"]


@pytest.mark.parametrize("order", [(ONE, TWO), (TWO, ONE)])
def test_a_fork_that_names_no_parent_finds_it_whichever_comes_first(app, home, order):
    began = {"type": "queue-operation", "sessionId": TWO, "timestamp": LATER}
    put(claude_path(home), claude_chat("One", "1", "Two", "2"))
    own = [claude("user", "x", "m1", "Other", TWO, LATER), claude("assistant", "y", "x", "3", TWO, LATER)]
    put(claude_path(home, TWO), [began, *claude_chat("One", "1", session=TWO), *own])
    for session in (*order, *order):
        app.take_in(claude_path(home, session))
    assert (app.get(ONE)["parentId"], app.get(TWO)["parentId"]) == (None, ONE)
    assert texts(app.read(TWO)) == ["One", "1", "Other", "3"]
    assert (usage(app, ONE), usage(app, TWO)) == ((20, 4), (10, 2))
    assert app.read(TWO)[1]["inherited_usage"]["output_tokens"] == 2


def test_a_fork_that_begins_at_the_same_time_never_becomes_its_parents_parent(app, home):
    app.take_in(put(claude_path(home, TWO), claude_chat("One", "1", session=TWO, requestSessionId=ONE)))
    app.take_in(put(claude_path(home), claude_chat("One", "1", "Two")))
    assert (app.get(ONE)["parentId"], app.get(TWO)["parentId"]) == (None, ONE)
    assert (usage(app, ONE), usage(app, TWO)) == ((10, 2), (0, 0))


def test_usage_counts_once_when_a_fork_is_read_ahead_of_its_parent(app, home):
    app.take_in(put(claude_path(home), claude_chat("One", "1")))
    app.take_in(put(claude_path(home, TWO), claude_chat("One", "1", "Two", "2", session=TWO)))
    app.take_in(put(claude_path(home), claude_chat("One", "1", "Two", "2")))
    assert (usage(app, ONE), usage(app, TWO)) == ((20, 4), (0, 0))


def test_a_summary_with_no_parent_takes_nothing_back(app, home):
    records = [
        *claude_chat("One", "1"),
        claude("user", "s", None, "Gist", isCompactSummary=True),
        claude("user", "t", "s", "Two"),
    ]
    assert texts(taken(app, put(claude_path(home), records))) == ["One", "1", "Two"]


@pytest.mark.parametrize(
    "records",
    [
        [{"id": "a", "timestamp": TIME, "instructions": "x", "messages": [user("Hi")]}],
        [{"type": "summary", "sessionId": "a"}, user("Hi")],
    ],
)
def test_plain_chat_that_looks_like_an_agents(app, home, records):
    assert texts(taken(app, put(home / "chat.jsonl", records))) == ["Hi"]


def test_a_sub_agent_of_claudes_and_the_files_around_it(app, home):
    put(claude_path(home), claude_chat("Delegate", "Yes"))
    folder = claude_path(home).with_suffix("") / "subagents"
    put(folder / "agent-a1.jsonl", [claude("user", "s", None, "Count", isSidechain=True, agentId="a1")])
    put(folder / "agent-a1.meta.json", [{"description": "Counting"}])
    for name in ("settings.json", "history.jsonl", "projects/-work-shop/memory/notes.json"):
        put(home / ".claude" / name, [user("not a conversation")])
    done = app.take_in(home / ".claude")
    assert (done["problems"], done["notes"], len(done["sessions"])) == ([], [], 2)
    assert (app.get("agent-a1")["parentId"], app.get("agent-a1")["title"]) == (ONE, "Counting")
    (listed,) = app.call("session.list", top_level=True, detail=True)["sessions"]
    assert (listed["id"], listed["subagents"]) == (ONE, 1)


def numbered(records, start=0):
    return [record | {"ordinal": n} for n, record in enumerate(records, start)]


def test_a_codex_fork_gets_its_history_from_its_parents_file(app, other, home):
    said = [codex_says("user", "One"), codex_says("assistant", "1"), codex_count(12), codex_says("user", "Later")]
    put(home / f".codex/archived_sessions/rollout-1-{ONE}.jsonl", numbered([codex("session_meta", id=ONE), *said]))
    header = codex(
        "session_meta", id=TWO, forked_from_id=ONE, history_base={"end_ordinal_exclusive": 4, "end_byte_offset": 1}
    )
    own = [header, codex_says("user", "Other"), codex_says("assistant", "2"), codex_count(24)]
    put(home / f".codex/sessions/2026/04/06/rollout-2-{TWO}.jsonl", numbered(own, 4))
    put(home / ".codex/session_index.jsonl", [{"id": TWO, "thread_name": "Old"}, {"id": TWO, "thread_name": "Named"}])
    app.take_in(home / ".codex")
    assert texts(app.read(TWO)) == ["One", "1", "Other", "2"]
    assert (app.get(TWO)["parentId"], app.get(TWO)["title"], usage(app, TWO)) == (ONE, "Named", (10, 2))
    done = other.take_in(put(home / "alone/fork.jsonl", own))
    assert texts(other.read(TWO)) == ["Other", "2"]
    assert "only its own turns" in done["notes"][0]["message"]


def test_a_codex_forks_history_comes_first_however_late_it_arrives(app, home):
    parent = numbered(
        [codex("session_meta", id=ONE), codex_says("user", "One"), codex_says("assistant", "1"), codex_count(12)]
    )
    header = codex("session_meta", id=TWO, forked_from_id=ONE, history_base={"end_ordinal_exclusive": 4})
    fork = put(
        home / f"in/{TWO}.jsonl", [header, codex_says("user", "Other"), codex_says("assistant", "2"), codex_count(24)]
    )
    app.take_in(fork)
    for length in (2, 4):
        app.take_in(put(home / f"in/{ONE}.jsonl", parent[:length]))
    assert (texts(app.read(TWO)), app.get(TWO)["messageCount"]) == (["One", "1", "Other", "2"], 4)
    assert (usage(app, TWO), app.take_in(fork)["sessions"][0]["outcome"]) == ((10, 2), "unchanged")
    (home / f"in/{ONE}.jsonl").unlink()
    assert texts(taken(app, put(fork, [codex("event_msg", type="thread_rolled_back", num_turns=1)], "a"))) == [
        "One",
        "1",
    ]


def test_each_of_codexs_rewinds_begins_a_file(app, other, home):
    def turn(word):
        return [codex_says("user", word), codex_says("assistant", "OK")]

    def rewound(edition, base, end, word):
        header = codex("session_meta", id=ONE, history_base={"thread_id": base, "end_ordinal_exclusive": end})
        header["timestamp"] = TIME.replace(":00.", f":0{edition}.")
        return put(first.with_name(f"{first.stem}_{edition}.jsonl"), numbered([header, *turn(word)], end))

    first = put(
        home / EVERY_TRAP["codex"][0], numbered([codex("session_meta", id=ONE), *turn("a"), *turn("b"), *turn("c")])
    )
    app.take_in(first)
    assert texts(taken(app, rewound("1", ONE, 5, "d"))) == "a OK b OK d OK".split()
    assert texts(taken(app, rewound("2", "1", 8, "e"))) == "a OK b OK d OK e OK".split()
    latest = rewound("3", ONE, 3, "f")
    assert texts(taken(app, latest)) == texts(taken(other, latest)) == texts(taken(app, first)) == "a OK f OK".split()
    assert [entry["outcome"] for entry in app.take_in(home / ".codex")["sessions"]] == ["unchanged"] * 4
    assert app.call("session.resume", session=ONE)["path"] == str(latest)
    for path in first.parent.iterdir():
        path.unlink()
    assert app.call("session.resume", session=ONE)["path"] == str(latest)


def test_codex_sub_agents_and_its_oldest_files(app, home):
    put(
        home / "in/a.jsonl",
        [codex("session_meta", id=TWO, session_id=ONE, parent_thread_id=ONE), codex_says("user", "Count")],
    )
    output = json.dumps({"output": "no", "metadata": {"exit_code": 2}})
    put(home / "in/b.jsonl", [
        {"id": ONE, "timestamp": TIME, "instructions": None},
        {"record_type": "state"},
        codex_says("user", "Old")["payload"],
        {"type": "local_shell_call", "call_id": "c", "action": {"command": ["ls"]}},
        {"type": "function_call_output", "call_id": "c", "output": output},
    ])  # fmt: skip
    app.take_in(home / "in")
    assert app.get(TWO)["parentId"] == ONE
    _, called, answered = app.read(ONE)
    assert (called["tool_calls"][0]["arguments"], answered["content"], answered["is_error"]) == (
        {"command": ["ls"]},
        "no",
        True,
    )


def test_geminis_old_document_and_its_migration(app, home):
    mention = gemini(
        "a", "user", [{"text": "Read @a.py"}, {"text": "\n--- Content from referenced files ---"}, {"text": "x = 1"}]
    )
    said = [mention, gemini("b", "gemini", "Read"), gemini("c", "info", "Update available")]
    header = GEMINI_HEADER | {"projectHash": hashlib.sha256(b"/work/shop").hexdigest()}
    put(home / ".gemini/projects.json", [{"projects": {"/other": "other", "/work/shop": "shop"}}])
    path = put(home / ".gemini/tmp/0000/chats/session-1.json", json.dumps(header | {"messages": said}, indent=2))
    assert prompts(taken(app, path)) == ["Read @a.py"]
    assert app.call("session.describe", session=ONE)["cwd"] == "/work/shop"
    put(path.with_suffix(".jsonl"), [header, *said, TOUCH, gemini("d", "user", "More")])
    app.take_in(home / ".gemini")
    assert prompts(app.read(ONE)) == ["Read @a.py", "More"]
    assert app.get(ONE)["messageCount"] == 4


def test_gemini_replaces_its_messages_and_only_copies_are_left_out(app, home):
    first = [gemini("a", "user", "One"), gemini("b", "gemini", "1")]
    again = [
        gemini("a2", "user", [{"text": "One"}]),
        gemini("b2", "gemini", [{"text": "1"}]),
        gemini("c", "user", "Two"),
    ]
    records = [GEMINI_HEADER, *first, {"$set": {"messages": again}}]
    assert texts(taken(app, put(home / "chat.jsonl", records))) == ["One", "1", "Two"]
    assert texts(taken(app, put(home / "chat.jsonl", [{"$rewindTo": "b2"}, {"$rewindTo": "c"}], "a"))) == ["One"]


def test_gemini_resets_its_history_with_a_note_after_each_copy(app, home):
    said = [
        gemini("a", "user", "One"),
        gemini("b", "gemini", "1"),
        gemini("c", "user", "Two"),
        gemini("d", "gemini", "2"),
    ]
    copies = [
        gemini("e", "user", [{"text": "<session_context>"}, {"text": "One"}]),
        gemini("f", "gemini", [{"text": "1"}]),
    ]
    shell = gemini("g", "user", "I ran the following shell command:\n```sh\nls")
    records = [one for record in (*said, *copies) for one in (record, TOUCH)]
    messages = taken(
        app, put(home / "chat.jsonl", [GEMINI_HEADER, *records, {"$patch": {"removeIds": list("abcd")}}, shell])
    )
    assert texts(one for one in messages if "origin" not in one) == ["One", "1", "Two", "2"]


def test_openclaws_side_entries_resets_and_deliveries_take_nothing_back(app, home):
    delivered = pi("s", "b", "assistant", "2", provider="openclaw", model="delivery-mirror") | {"appendMode": "side"}
    records = [
        *(pi_header(), pi("a", None, "user", "One", __openclaw={}), pi("b", "a", "assistant", "1", model="real")),
        *(pi("c", "b", "user", "Two"), delivered, pi("d", "s", "user", "Three")),
        *({"type": "reset", "id": "r", "parentId": "d"}, pi("e", None, "user", "Four"), pi("f", "a", "user", "Five")),
    ]
    messages = taken(app, put(home / "chat.jsonl", records))
    assert texts(one for one in messages if "origin" not in one) == ["One", "1", "Two", "Three", "Four", "Five"]
    assert app.call("session.describe", session=ONE)["model"] == "real"


def test_pi_goes_back_to_a_branch_that_it_had_left(app, home):
    picture = [{"type": "text", "text": "Count"}, {"type": "image", "data": "AA==", "mimeType": "image/png"}]
    records = [
        pi_header(),
        pi("a", None, "user", picture),
        pi("b", "a", "user", "First"),
        pi("c", "a", "user", "Second"),
    ]
    asked, second = taken(app, put(home / "pi.jsonl", records))
    assert asked["content"][1]["source"] == {"type": "base64", "media_type": "image/png", "data": "AA=="}
    assert second["content"] == "Second"
    assert texts(taken(app, put(home / "pi.jsonl", [pi("d", "b", "user", "Back")], "a"))) == ["Count", "First", "Back"]
    assert app.get(ONE)["messageCount"] == len(app.context(ONE)) == 3


def test_counts_in_other_spellings_and_a_part_with_no_text(app, home):
    parts = [{"type": "text", "text": None}, {"type": "text", "text": "Yes"}]
    reply = pi("a", None, "assistant", parts, usage={"input": 6.0, "output": "2"})
    assert texts(taken(app, put(home / "pi.jsonl", [pi_header(), reply]))) == ["Yes"]
    assert usage(app, ONE) == (6, 2)


def test_an_unknown_record_is_kept_and_counted_once(app, home):
    novelty = {"type": "novelty", "sessionId": ONE}
    path = put(claude_path(home), [*claude_chat("Hi"), novelty, novelty])
    assert "novelty" in app.take_in(path)["notes"][0]["message"]
    app.take_in(put(path, [novelty], "a"))
    assert app.call("daemon.status")["unknown_records"] == [{"agent": "claude", "type": "novelty", "count": 3}]
    assert sum(line.get("record") == novelty for line in app.lines(ONE)) == 3


def test_an_import_that_was_appended_to_is_not_mixed_with_its_agents_later_turns(app, home):
    path = put(claude_path(home), claude_chat("One", "1"))
    app.take_in(path)
    app.append(ONE, user("Ours"))
    assert [entry["outcome"] for entry in app.take_in(path)["sessions"]] == ["unchanged"]
    assert texts(taken(app, put(path, claude_chat("Theirs", start=2), "a"))) == ["One", "1", "Theirs"]
    assert texts(app.read(ONE)) == ["One", "1", "Ours"]


def test_openclaws_database(app, home):
    with closing((database := OpenClawDatabase(home)).connection):
        database.begin(ONE, "agent:main:main")
        metadata = 'Conversation info (untrusted metadata):\n```json\n{"zebra": 1}\n```\n\n'
        spawn = [{"type": "toolCall", "id": "c", "name": "sessions_spawn", "arguments": {"task": "Count"}}]
        database.add(
            ONE,
            pi("a", None, "user", metadata + "Long " * 500),
            pi("b", "a", "assistant", spawn),
            pi(
                "c",
                "b",
                "toolResult",
                "no",
                toolCallId="c",
                isError=False,
                details={"exitCode": 1, "childSessionKey": "sub"},
            ),
            pi("d", "c", "user", "Poll", provenance={"kind": "internal_system"}) | {"timestamp": LATER},
            pi("e", "d", "user", "Taken back"),
            {"type": "leaf", "id": "f", "parentId": "e", "targetId": "d"},
        )
        database.begin(TWO, "sub", spawned_by="agent:main:main")
        database.add(TWO, pi("a", None, "user", "[Subagent Context] zebra"))
        database.begin("three", "sub3", spawned_by="agent:main:main")
        database.add("three", pi("a", None, "user", "[Subagent Context] zebra\n\n[Subagent Task]\n\nMeasure"))
        messages = taken(app, home / ".openclaw")
    assert [one.get("origin") for one in messages] == ["injected", None, None, None, "heartbeat"]
    assert (prompts(messages), messages[3]["is_error"]) == ([("Long " * 500).strip()], True)
    assert (app.get("agent:main:main")["agent"], app.get(ONE)["lastMessageAt"]) == ("openclaw", "2026-04-06T07:50:00Z")
    assert [(app.get(one)["parentId"], app.get(one)["title"]) for one in (TWO, "three")] == [
        (ONE, "Count"),
        (ONE, "Measure"),
    ]
    assert app.call("search", query="zebra")["hits"] == []


@pytest.mark.one_backend
def test_a_conversation_after_an_openclaw_reset_does_not_take_the_earlier_ones_subagents(app, home):
    index = {"main": {"sessionId": ONE}, "sub": {"sessionId": TWO, "spawnedBy": "main"}}
    put(home / "old/sessions.json", [index])
    for name, began in ((TWO, "2026-04-01T00:00:00Z"), (ONE, "2026-04-02T00:00:00Z")):
        put(home / f"old/{name}.jsonl", [pi_header(name, timestamp=began), pi(name, None, "user", "Count")])
    app.take_in(home / "old/sessions.json")
    assert app.call("store.purge", sessions=[ONE])["purged"] == [ONE]
    assert prompts(app.read(TWO)) == ["Count"]


def test_openclaws_older_files(app, home):
    index = {"main": {"sessionId": ONE, "label": "Home"}, "sub": {"sessionId": TWO, "spawnedBy": "main"}}
    put(home / "old/sessions.json", [index])
    put(
        home / f"old/{ONE}.jsonl",
        [pi_header(), pi("a", None, "user", "Read HEARTBEAT.md if it exists."), pi("b", "a", "user", "Hi")],
    )
    put(home / f"old/{TWO}.jsonl.deleted.2026-04-06T08-00-00.000Z", [pi_header(TWO), pi("a", None, "user", "Count")])
    assert app.take_in(home / "old/sessions.json")["problems"] == []
    assert (app.get("main")["title"], app.get("main")["agent"], prompts(app.read("main"))) == (
        "Home",
        "openclaw",
        ["Hi"],
    )
    assert app.get(TWO)["parentId"] == ONE


SAMPLES = (
    "claude-code claude-code-branch codex codex-archived copilot-cli gemini-cli openclaw opencode pi pi-branch".split()
)


def tally(messages):
    replies = [one for one in messages if one["role"] == "assistant"]
    results = [one for one in messages if one["role"] == "tool"]
    return {
        "user_prompts": prompts(messages),
        "assistant_texts": list(filter(None, texts(replies))),
        "calls": [
            {"name": call["name"], "args": call["arguments"]} for one in replies for call in one.get("tool_calls", ())
        ],
        "tool_results": len(results),
        "failing_tool_calls": sum(one["is_error"] for one in results),
        "model_responses": sum(one.get("usage", {}).get("output_tokens") == 20 for one in replies),
    }


@pytest.mark.parametrize("sample", SAMPLES)
def test_what_real_agents_wrote_matches_what_was_said(app, sample):
    folder = shared(f"data/agents/{sample}")
    truth = json.loads((folder / "truth.json").read_text())
    done = app.take_in(folder / "home")
    assert (done["problems"], done["notes"]) == ([], [])
    (main,) = [entry["id"] for entry in app.entries() if not entry["parentId"]]
    found = {}
    for entry in app.call("session.list", detail=True)["sessions"]:
        assert (entry["cwd"], entry["parentId"] or main) == (truth["cwd"], main)
        messages = app.call("session.log", session=entry["id"], only="messages")["lines"]
        part = {None: "main", "subagent": "subagent", "fork": "fork_new_turns_only"}[entry["relation"]]
        found[part] = tally(messages[-2:] if entry["relation"] == "fork" else messages)
        assert found[part]["model_responses"] == tally(messages)["model_responses"]
    assert found == {
        part: {name: told[name] for name in found["main"]}
        for part, told in truth.items()
        if isinstance(told, dict) and "calls" in told
    }
    assert prompts(app.read(main)) == truth.get("live_branch_user_prompts", truth["main"]["user_prompts"])
    assert sum(line.get("type") == "agent_compaction" for line in app.lines(main)) == truth["main"]["compactions"]
