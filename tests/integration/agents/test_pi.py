"""The transcripts of pi, and of OpenClaw, which has its format: who said what, what it cost, and where they lie."""

from pathlib import Path

import pytest

from support.talk import chat
from support.transcripts import ONE, TIME, TWO, pi, pi_header, prompts, put, texts

# The subject is the reading of a format, which is the same on any backend.
pytestmark = pytest.mark.one_backend

COUNTS = {"input": 10, "output": 2}
SKILL = '<skill name="tidy" location="/skills/tidy.md">\nBe tidy.\n</skill>'
SENDER = 'Sender (untrusted metadata):\n```json\n{"name": "Kim"}\n```\n\n'
EXEC_EVENT = "System (untrusted): [2026-04-06 07:49:00 UTC] Exec completed (code 0)\n\n"
OPENCLAW = {"type": "custom", "customType": "model-snapshot", "id": "0", "parentId": None}


def read(app, home, *records):
    assert app.take_in(put(home / "chat.jsonl", [pi_header(), *records]))["problems"] == []
    return app.read(ONE)


def usage(app, session=ONE):
    return tuple(app.call("session.describe", session=session)["usage"].values())


def entry(kind, name, parent, /, **fields):
    return {"type": kind, "id": name, "parentId": parent, "timestamp": TIME, **fields}


def test_pis_own_prompt_is_not_kept_and_breaks_no_branch(app, home):
    messages = read(
        app,
        home,
        pi("a", None, "system", "", sections={"preamble": "zebra"}, toolsAdded=[{"name": "read"}]),
        pi("b", "a", "user", "One"),
        pi("c", "b", "system", "zebra", sections={"skills": None}),
        entry("compaction", "d", "c", summary="Gist", systemMessage={"role": "system", "content": "zebra"}),
        entry("context_edit", "e", "d", targetId="b", replacement=None),
        pi("f", "e", "user", "Two"),
    )
    assert texts(messages) == ["One", "Two"]
    assert "zebra" not in str(app.lines(ONE))
    assert app.call("daemon.status")["unknown_records"] == []


def test_a_message_of_an_unknown_role_is_kept_and_counted(app, home):
    read(app, home, pi("a", None, "user", "One"), pi("b", "a", "critic", "No"))
    assert app.call("daemon.status")["unknown_records"] == [{"agent": "pi", "type": "message/critic", "count": 1}]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"{SKILL}\n\nthe kitchen", [SKILL, "/skill:tidy the kitchen"]),
        (SKILL, [SKILL, "/skill:tidy"]),
        ('<file name="/a.md">\nA\n</file>\nSum it up', ['<file name="/a.md">\nA\n</file>\n', "Sum it up"]),
        ('<skill name="x"> is not valid', ['<skill name="x"> is not valid']),
    ],
)
def test_what_pi_expands_is_kept_apart_from_the_prompt(app, home, text, said):
    messages = read(app, home, pi("a", None, "user", [{"type": "text", "text": text}]))
    assert (texts(messages), prompts(messages), app.get(ONE)["title"]) == (said, said[-1:], said[-1])


def test_pis_requests_that_left_no_reply_count_and_not_again_in_a_fork(app, home):
    records = [
        pi("a", None, "assistant", [{"type": "toolCall", "id": "c", "name": "ask", "arguments": {}}], usage=COUNTS),
        pi("b", "a", "toolResult", "Yes", toolCallId="c", usage=COUNTS),
        entry("usage", "c", "b", kind="cache_warm", usage=COUNTS),
        entry("branch_summary", "d", "c", summary="Left", usage=COUNTS),
        entry("compaction", "e", "d", summary="Gist", usage=COUNTS),
    ]
    read(app, home, *records)
    later = "2026-04-06T07:55:00.000Z"
    own = entry("usage", "f", "e", usage=COUNTS, timestamp=later)
    app.take_in(
        put(home / "fork.jsonl", [pi_header(TWO, parentSession=f"/x_{ONE}.jsonl", timestamp=later), *records, own])
    )
    assert (usage(app), usage(app, TWO)) == ((50, 10), (10, 2))


def test_pis_session_folder_is_followed(app, home):
    put(home / ".pi/agent/settings.json", [{"sessionDir": "~/chats"}])
    path = put(home / f"chats/1_{ONE}.jsonl", [pi_header(), pi("a", None, "user", "One")])
    app.call("follow.add", agents=["pi"])
    assert texts(app.read(ONE)) == ["One"]
    assert app.call("session.resume", session=ONE)["path"] == str(path)


@pytest.mark.parametrize(
    ("users", "projects", "folder"),
    [
        ("~/chats", None, "chats"),
        (".pi/chats", None, "shop/.pi/chats"),
        ("~/chats", "../ours", "ours"),
    ],
)
def test_a_transcript_is_written_to_pis_session_folder_and_found_there(app, home, users, projects, folder):
    put(home / ".pi/agent/settings.json", [{"sessionDir": users}])
    put(home / "shop/.pi/settings.json", [{"sessionDir": projects} if projects else {}])
    app.call("session.append", session="k", messages=chat(1))
    moved = app.call("session.resume", session="k", agent="pi", cwd=str(home / "shop"))
    assert Path(moved["path"]).parent == home / folder
    assert app.call("session.resume", session=moved["commands"][-1][-1])["path"] == moved["path"]
    assert len(list((home / folder).iterdir())) == 1


@pytest.mark.parametrize("settings", ["{", "[1]", '{"sessionDir": 7}', '{"sessionDir": ""}'])
def test_settings_that_name_no_folder_leave_pis_usual_one(app, home, settings):
    put(home / ".pi/agent/settings.json", settings)
    put(home / f".pi/agent/sessions/--a--/1_{ONE}.jsonl", [pi_header(), pi("a", None, "user", "One")])
    app.call("follow.add", agents=["pi"])
    assert texts(app.read(ONE)) == ["One"]


@pytest.mark.parametrize(
    ("text", "typed", "origins"),
    [
        ("[Mon 2026-04-06 07:50 UTC] Hi", "Hi", [None]),
        ("[Telegram Kim id:7 2026-04-06T07:50Z] Hi\n[message_id: 9]", "Hi", ["injected", None]),
        (f"{EXEC_EVENT}{SENDER}[Mon 2026-04-06 07:50 UTC] Hi", "Hi", ["injected", None]),
        (
            "Recent chat: ⟦openclaw:ctx⟧\nLee: Hello\n\nHi\n\nContext: ⟦openclaw:ctx⟧\nTopic\n\nx",
            "Hi",
            ["injected", None],
        ),
        (f"[Queued messages while agent was busy]\n\n---\nQueued #1\n{SENDER}Hi", "Hi", ["injected", None]),
        (f"{SENDER}[OpenClaw heartbeat poll]", None, ["heartbeat"]),
        (f"{EXEC_EVENT}Read HEARTBEAT.md if it exists.", None, ["heartbeat"]),
        (f"{EXEC_EVENT}An async command you ran earlier has completed. Handle it.", None, ["injected"]),
        ("[cron:7 Digest] Send the digest", None, ["injected"]),
        ("[Mon 2026-04-06 07:50 UTC] [System Message] A task has ended", None, ["injected"]),
        ("Pre-compaction memory flush. Store what lasts.", None, ["injected"]),
    ],
)
def test_what_openclaw_adds_is_kept_apart_from_the_prompt(app, home, text, typed, origins):
    messages = read(app, home, OPENCLAW, pi("a", "0", "user", text))
    assert (prompts(messages), [one.get("origin") for one in messages]) == ([typed] if typed else [], origins)
    assert ("2026" in str([texts(messages), messages[-1].get("envelope")])) == ("2026" in text)


@pytest.mark.parametrize(
    "text",
    ["[OpenClaw bug] It hangs", "What is [Subagent Context]?", "[2026-04-06 07:50] ERROR: why?", "System: Debian 12"],
)
def test_a_message_that_looks_like_openclaws_own_stays_whole(app, home, text):
    assert prompts(read(app, home, OPENCLAW, pi("a", "0", "user", text))) == [text]


@pytest.mark.parametrize("parent", [None, "a"])
def test_openclaws_deliveries_take_nothing_back_whatever_their_parent(app, home, parent):
    delivered = pi("c", parent, "assistant", "Sent", provider="openclaw", model="delivery-mirror")
    said = [pi("a", "0", "user", "One"), pi("b", "a", "assistant", "1"), delivered, pi("d", "c", "user", "Two")]
    assert texts(read(app, home, OPENCLAW, *said)) == ["One", "1", "Sent", "Two"]


def test_replies_that_openclaw_appends_again_count_once(app, home):
    def branch(mark, result):
        return [pi(f"b{mark}", "a", "toolResult", result), pi(f"c{mark}", f"b{mark}", "assistant", "1", usage=COUNTS)]

    messages = read(app, home, OPENCLAW, pi("a", "0", "user", "One"), *branch(1, "Long"), *branch(2, "Cut"))
    assert (texts(messages), usage(app)) == (["One", "Cut", "1"], (10, 2))
