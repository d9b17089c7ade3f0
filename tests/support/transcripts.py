"""Small transcripts in the agents' formats."""

import copy
import json
import sqlite3

import zstandard

from sessiond.state.log.messages import is_prompt, text_of

TIME = "2026-04-06T07:50:00.000Z"
ONE, TWO = "aaaaaaaa-0000-4000-8000-000000000001", "bbbbbbbb-0000-4000-8000-000000000002"


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def put(path, records, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(records if isinstance(records, str) else jsonl(records))
    return path


def prompts(messages):
    return [text_of(message) for message in messages if is_prompt(message)]


def texts(messages):
    return [text_of(message) for message in messages]


def claude(kind, name, parent, content, session=ONE, time=TIME, reply=None, **fields):
    message = {"role": kind, "content": content}
    if kind == "assistant":
        usage = {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 2}
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message |= {"id": reply or f"msg_{name}", "model": "sonnet", "usage": usage, "content": blocks}
    about = {"uuid": name, "parentUuid": parent, "sessionId": session, "timestamp": time, "cwd": "/work/shop"}
    return {"type": kind, "message": message, **about, **fields}


def claude_chat(*said, start=0, **fields):
    """Prompts and replies by turns, with the ids `m0`, `m1` and so on."""
    return [
        claude(("user", "assistant")[n % 2], f"m{n}", f"m{n - 1}" if n else None, text, **fields)
        for n, text in enumerate(said, start)
    ]


def claude_path(home, session=ONE):
    return home / ".claude/projects/-work-shop" / f"{session}.jsonl"


def tool_use(name):
    return [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"cat {name}"}}]


def tool_result(name, content="output", **fields):
    return [{"type": "tool_result", "tool_use_id": name, "content": content, **fields}]


def codex(kind, /, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_says(role, *said):
    kind = "output_text" if role == "assistant" else "input_text"
    return codex("response_item", type="message", role=role, content=[{"type": kind, "text": text} for text in said])


def codex_count(total):
    last = {"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 2}
    return codex(
        "event_msg", type="token_count", info={"total_token_usage": {"total_tokens": total}, "last_token_usage": last}
    )


def gemini(name, kind, content, **fields):
    if kind == "gemini" and isinstance(content, str):
        fields |= {"tokens": {"input": 10, "cached": 4, "output": 2}, "model": "flash"}
    return {"id": name, "timestamp": TIME, "type": kind, "content": content, **fields}


GEMINI_HEADER = {"sessionId": ONE, "projectHash": "0" * 64, "startTime": TIME, "kind": "main"}
TOUCH = {"$set": {"lastUpdated": TIME}}


def pi(name, parent, role, content, **fields):
    message = {"role": role, "content": content, "timestamp": 1, **fields}
    return {"type": "message", "id": name, "parentId": parent, "timestamp": TIME, "message": message}


def pi_header(session=ONE, **fields):
    return {"type": "session", "version": 3, "id": session, "timestamp": TIME, "cwd": "/work/shop", **fields}


class OpenClawDatabase:
    """Open, and with a write-ahead log, as the running agent has it."""

    def __init__(self, home):
        self.path = home / ".openclaw/agents/main/agent/openclaw-agent.sqlite"
        self.path.parent.mkdir(parents=True)
        self.connection = sqlite3.connect(self.path, isolation_level=None)
        self.connection.executescript("""
            PRAGMA journal_mode=WAL;
            CREATE TABLE session_windows (session_id PRIMARY KEY, session_key, created_at, spawned_by);
            CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq));
            CREATE TABLE transcript_rewrite_watermarks (session_id PRIMARY KEY, generation);
        """)

    def begin(self, session, key, spawned_by=None, time=TIME):
        query = "INSERT INTO session_windows VALUES (?, ?, (SELECT count(*) FROM session_windows), ?)"
        self.connection.execute(query, (session, key, spawned_by))
        self.add(session, pi_header(session, timestamp=time))

    def add(self, session, *events):
        for text in map(json.dumps, events):
            stored = (text, None) if len(text) < 1024 else (None, zstandard.compress(text.encode()))
            query = (
                "INSERT INTO transcript_events SELECT ?1, count(*), ?2, ?3 FROM transcript_events WHERE session_id = ?1"
            )
            self.connection.execute(query, (session, *stored))

    def rewrite(self, session, *events):
        self.connection.execute("DELETE FROM transcript_events WHERE session_id = ?", (session,))
        self.connection.execute("REPLACE INTO transcript_rewrite_watermarks VALUES (?, random())", (session,))
        self.add(session, *events)


def _without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


_CALL = {"id": "c1", "name": "run_shell_command", "args": {"command": "cat x"}}
_FAILURE = [{"functionResponse": {"id": "c1", "name": "run_shell_command", "response": {"output": "no\nExit Code: 1"}}}]
# By agent: where it keeps a transcript, and one in which "Second" is taken back and the call fails.
EVERY_TRAP = {
    "claude": (
        f".claude/projects/-work-shop/{ONE}.jsonl",
        [
            {"type": "queue-operation", "sessionId": ONE, "timestamp": TIME, "content": "First"},
            claude("user", "a", None, "<system-reminder>zebra</system-reminder>\nFirst"),
            {"type": "api-request-blob", "message": {"role": "user", "content": "First"}},
            claude("assistant", "b1", "a", [{"type": "thinking", "thinking": "Hm", "signature": "s"}], reply="r"),
            claude("assistant", "b2", "b1", tool_use("c1"), reply="r"),
            claude(
                "user", "c", "b2", tool_result("c1", "no\n\n<system-reminder>zebra</system-reminder>", is_error=True)
            ),
            claude("assistant", "b3", "b2", "Looking", reply="r"),
            claude("assistant", "d", "c", "Done"),
            claude("assistant", "d", "c", "Done"),
            {"type": "attachment", "uuid": "e", "parentUuid": "d", "attachment": {"type": "date"}},
            claude("user", "f", "e", "Second"),
            claude("assistant", "g", "f", "Wrong"),
            claude("user", "h", "e", "Again"),
            claude("assistant", "i", "h", "Same"),
            {
                "type": "system",
                "subtype": "compact_boundary",
                "uuid": "j",
                "parentUuid": None,
                "logicalParentUuid": "i",
            },
            claude("user", "k", "j", "The gist", isCompactSummary=True),
            claude("user", "l", "k", "<command-name>/compact</command-name> zebra"),
            {"type": "custom-title", "customTitle": "Shop", "sessionId": ONE},
            claude("user", "m", "l", "Again"),
            claude("assistant", "n", "m", "Same"),
            {"type": "ai-title", "aiTitle": "A weaker title", "sessionId": ONE},
            {"type": "last-prompt", "leafUuid": "n", "sessionId": ONE},
        ],
    ),
    "codex": (
        f".codex/sessions/2026/04/06/rollout-2026-04-06T07-50-00-{ONE}.jsonl",
        [
            codex("session_meta", id=ONE, cwd="/work/shop"),
            codex_says("developer", "zebra"),
            codex_says("user", "# AGENTS.md instructions zebra", "<environment_context>zebra</environment_context>"),
            codex("turn_context", model="gpt"),
            codex_says("user", "First"),
            codex("event_msg", type="user_message", message="First"),
            codex("response_item", type="reasoning", summary=[{"type": "summary_text", "text": "Hm"}]),
            codex_says("assistant", "Looking"),
            codex("response_item", type="function_call", name="shell", arguments='{"cmd": "cat x"}', call_id="c1"),
            codex("response_item", type="function_call_output", call_id="c1", output="no"),
            codex("event_msg", type="exec_command_end", call_id="c1", exit_code=1),
            codex_count(12),
            codex_count(12),
            codex_says("assistant", "Done"),
            codex_count(24),
            codex_says("user", "Second"),
            codex_says("assistant", "Wrong"),
            codex_count(36),
            codex("event_msg", type="thread_rolled_back", num_turns=1),
            codex_says("user", "Again"),
            codex_says("assistant", "Same"),
            codex_count(48),
            codex_says("assistant", "The gist") | {"metadata": {"compaction_output": True}},
            codex("compacted", message="zebra The gist", replacement_history=[codex_says("user", "First")["payload"]]),
            codex("event_msg", type="thread_name_updated", thread_name="Shop"),
            codex_says("user", "Again"),
            codex_says("assistant", "Same"),
            codex_count(60),
        ],
    ),
    "gemini": (
        f".gemini/tmp/shop/chats/session-2026-04-06T07-50-{ONE[:8]}.jsonl",
        [
            GEMINI_HEADER,
            gemini("z", "user", [{"text": "<session_context>zebra"}]),
            gemini("a", "user", [{"text": "First"}]),
            TOUCH,
            gemini("b", "gemini", "Looking", thoughts=[{"description": "Hm"}]),
            gemini("b", "gemini", "Looking", thoughts=[{"description": "Hm"}], toolCalls=[_CALL]),
            gemini(
                "b", "gemini", "Looking", thoughts=[{"description": "Hm"}], toolCalls=[_CALL | {"result": _FAILURE}]
            ),
            gemini("c", "user", _FAILURE),
            gemini("d", "gemini", "Draft"),
            TOUCH,
            gemini("f", "user", [{"text": "Second"}]),
            gemini("g", "gemini", "Wrong"),
            {"$rewindTo": "f"},
            {"$patch": {"updates": [{"id": "d", "content": [{"text": "Done"}]}]}},
            gemini("h", "user", [{"text": "Again"}]),
            gemini("i", "gemini", "Same"),
            TOUCH,
            gemini("j", "user", [{"text": "The gist"}]),
            gemini("k", "gemini", [{"text": "Got it. Thanks for the additional context!"}]),
            gemini("h2", "user", [{"text": "Again"}]),
            gemini("i2", "gemini", [{"text": "Same"}]),
            {"$patch": {"removeIds": ["a", "b", "c", "d", "h", "i"]}},
            {"$set": {"summary": "Shop"}},
            gemini("m", "user", [{"text": "Again"}]),
            gemini("n", "gemini", "Same"),
        ],
    ),
}
_USAGE = {"usage": {"input": 6, "cacheRead": 4, "output": 2}, "model": "local"}
_PI_CALL = [
    {"type": "thinking", "thinking": "Hm"},
    {"type": "text", "text": "Looking"},
    {"type": "toolCall", "id": "c1", "name": "bash", "arguments": {"command": "cat x"}},
]
EVERY_TRAP["pi"] = (
    f".pi/agent/sessions/--work-shop--/2026-04-06T07-50-00-000Z_{ONE}.jsonl",
    [
        pi_header(),
        {"type": "custom_message", "id": "z", "parentId": None, "content": "zebra"},
        pi("a", "z", "user", "First"),
        pi("b", "a", "assistant", _PI_CALL, **_USAGE),
        pi("c", "b", "toolResult", [{"type": "text", "text": "no"}], toolCallId="c1", toolName="bash", isError=True),
        pi("d", "c", "assistant", "Done", **_USAGE),
        pi("f", "d", "user", "Second"),
        pi("g", "f", "assistant", "Wrong", **_USAGE),
        {"type": "branch_summary", "id": "e", "parentId": "d", "summary": "zebra"},
        pi("h", "e", "user", "Again"),
        pi("i", "h", "assistant", "Same", **_USAGE),
        {"type": "compaction", "id": "j", "parentId": "i", "summary": "The gist"},
        {"type": "session_info", "id": "k", "parentId": "j", "name": "Shop"},
        pi("m", "k", "user", "Again"),
        pi("n", "m", "assistant", "Same", **_USAGE),
    ],
)


def version_1(records):
    return [
        _without(record, "version") if record["type"] == "session" else _without(record, "id", "parentId")
        for record in records
    ]


def with_wrong_types(records, chance, count):
    """A copy of the records in which so many values, at any depth, are of some other type."""

    def slots(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from slots(value[key])

    records = copy.deepcopy(records)
    for holder, key in chance.sample(list(slots(records)), count):
        holder[key] = copy.deepcopy(chance.choice([None, 7, "", "x", True, [], {}, [[]], [None, 1], {"a": {}}]))
    return records
