"""Small conversations in opencode's formats."""

import json
import sqlite3
from itertools import count

MAIN, OTHER, THIRD = (f"ses_d4ffdcfd{digit}ffeqqHB8CBH0XSR1I" for digit in "321")
# 2026-04-06T07:50:00Z, in milliseconds.
EPOCH = 1_775_461_800_000
TOKENS = {"input": 60, "output": 15, "reasoning": 5, "cache": {"read": 30, "write": 10}}
USAGE = {"input_tokens": 60, "output_tokens": 20, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 10}


def at(second):
    return EPOCH + 1000 * second


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def tool(command, status="completed", **state):
    """The command is also the call's id."""
    state = {"status": status, "input": {"command": command}, **state}
    return {"type": "tool", "tool": "bash", "callID": command, "state": state}


def _parts(parts):
    return [text(part) if isinstance(part, str) else part for part in parts]


def prompt(second, *parts):
    return {"info": {"role": "user", "time": {"created": at(second)}, "summary": {"diffs": []}}, "parts": _parts(parts)}


def reply(second, *parts, is_finished=True, **fields):
    info = {"role": "assistant", "modelID": "gpt-9", "providerID": "acme", "time": {"created": at(second)}}
    if is_finished:
        info |= {"tokens": TOKENS, "time": {"created": at(second), "completed": at(second) + 500}}
    return {"info": info | fields, "parts": _parts(parts)}


def turn(second, asked, answered):
    return [prompt(second, asked), reply(second + 1, answered)]


def compaction(second, summary, **fields):
    return [prompt(second, {"type": "compaction", **fields}), reply(second + 1, summary, summary=True)]


def session_info(session=MAIN, title="Shop", second=0, **fields):
    return {"id": session, "title": title, "directory": "/work/shop", "time": {"created": at(second)}, **fields}


class OpencodeDatabase:
    """Open, and with a write-ahead log, as the running agent has it."""

    def __init__(self, path):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._clock = count(1)
        self.connection = sqlite3.connect(path, isolation_level=None)
        self.connection.executescript("""
            PRAGMA journal_mode=WAL;
            CREATE TABLE credential (value);
            INSERT INTO credential VALUES ('sk-secret');
            CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, title, revert, time_created, time_updated);
            CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated, data);
            CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, time_updated, data);
            CREATE INDEX message_order ON message (session_id, time_created, id);
            CREATE INDEX part_order ON part (message_id, id);
        """)

    def begin(self, session, *messages, title="Shop", second=0, parent=None):
        row = (session, parent, title, at(second), at(second))
        self.connection.execute("INSERT INTO session VALUES (?, ?, '/work/shop', ?, NULL, ?, ?)", row)
        self.put(session, *messages)

    def put(self, session, *messages):
        """Add messages, or change those of the same times. The session's own row is left behind, as it can be."""
        for message in messages:
            created = message["info"]["time"]["created"]
            message_id = message["info"].get("id") or self._id_of(session, created)
            row = (message_id, session, created, next(self._clock), json.dumps(message["info"]))
            self.connection.execute("REPLACE INTO message VALUES (?, ?, ?, ?, ?)", row)
            for number, part in enumerate(message["parts"]):
                row = (f"prt_{message_id}_{number}", message_id, session, next(self._clock), json.dumps(part))
                self.connection.execute("REPLACE INTO part VALUES (?, ?, ?, ?, ?)", row)

    def set(self, session, column, value):
        self.connection.execute(f"UPDATE session SET {column} = ? WHERE id = ?", (value, session))

    def undo(self, session, second, **fields):
        self.set(session, "revert", json.dumps({"messageID": self._id_of(session, at(second)), **fields}))

    def delete_from(self, session, second):
        """As the prompt after an undo does."""
        self.connection.execute("DELETE FROM message WHERE session_id = ? AND time_created >= ?", (session, at(second)))
        self.connection.execute("DELETE FROM part WHERE message_id NOT IN (SELECT id FROM message)")
        self.set(session, "revert", None)

    def delete(self, session):
        self.delete_from(session, -1)
        self.connection.execute("DELETE FROM session WHERE id = ?", (session,))

    def run_import(self, path):
        """As `opencode import` does."""
        export = json.loads(path.read_text())
        info = export["info"]
        self.begin(info["id"], *export["messages"], title=info["title"])
        self.set(info["id"], "time_created", info["time"]["created"])

    def _id_of(self, session, created):
        return f"msg_{created}_{session}"
