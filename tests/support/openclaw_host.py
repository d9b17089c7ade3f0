"""A stand-in for OpenClaw, which keeps conversations as it does and calls the real plugin as it does."""

import itertools
import json
import sqlite3
import subprocess
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import zstandard

from support.node import node_command

WINDOW = 200_000
_SCHEMA = """
PRAGMA journal_mode = wal;
CREATE TABLE IF NOT EXISTS transcript_events (session_id, seq, event_json, PRIMARY KEY (session_id, seq));
CREATE TABLE IF NOT EXISTS session_windows (session_id, session_key, spawned_by, created_at);
"""
_CALL_NUMBERS = itertools.count(1)


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def reply(text, *parts, **fields):
    return {"role": "assistant", "content": [*parts, {"type": "text", "text": text}], "stopReason": "stop", **fields}


def step(output, *parts, name="exec"):
    """A call and its result."""
    call_id = f"call_{next(_CALL_NUMBERS)}"
    call = {"type": "toolCall", "id": call_id, "name": name, "arguments": {"command": "make"}}
    content = [{"type": "text", "text": output}] if isinstance(output, str) else output
    return [
        {"role": "assistant", "content": [*parts, call], "stopReason": "toolUse"},
        {"role": "toolResult", "toolCallId": call_id, "toolName": name, "content": content},
    ]


def heartbeat():
    return [user("[OpenClaw heartbeat poll]", provenance={"kind": "internal_system"}), reply("HEARTBEAT_OK")]


class Host:
    def __init__(self, scratch, agent="main"):
        self.scratch = scratch
        self.path = scratch.home / f".openclaw/agents/{agent}/agent/openclaw-agent.sqlite"
        self.missed = scratch.home / ".openclaw/sessiond/missed"
        self.path.parent.mkdir(parents=True)
        self.database = sqlite3.connect(self.path)
        self.database.executescript(_SCHEMA)
        self.logged = []
        self._process = None
        self.now_ms = int(time.time() - 600) * 1000

    def start(self, timeout_ms=30_000, pause_ms=3_600_000, **config):
        """Start it, or kill it and start it again."""
        if self._process:
            self._process.kill()
        options = json.dumps({"config": config, "timeoutMs": timeout_ms, "pauseMs": pause_ms})
        command = node_command(Path(__file__).with_suffix(".ts"), options)
        self.scratch.env["TMPDIR"] = str(self.scratch.home)
        self._process = self.scratch.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def call(self, method, params=None, **more):
        if self._process is None:
            self.start()
        print(json.dumps({"method": method, "params": params, **more}), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        self.logged = answer["logged"]
        return answer["result"]

    def tick(self):
        self.now_ms += 10
        return self.now_ms

    def chat(self, key="agent:main:main", spawned_by=None, chosen_id=None):
        return Chat(self, key, spawned_by, chosen_id)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.close()


class Chat:
    """One conversation. `history` is what OpenClaw would give its model."""

    def __init__(self, host, key, spawned_by, chosen_id):
        self.host = host
        self.id = chosen_id or str(uuid.uuid4())
        self.key = key
        self.names = {"sessionId": self.id, "sessionKey": key}
        self.history = []
        self.entry_ids = []
        self.tip = None
        self._seqs = itertools.count()
        with host.database:
            row = (self.id, key, spawned_by and spawned_by.key, host.tick())
            host.database.execute("INSERT INTO session_windows VALUES (?, ?, ?, ?)", row)
        self._insert({"type": "session", "version": 3, "id": self.id})

    def _insert(self, entry):
        at = datetime.fromtimestamp(self.host.tick() / 1000, UTC).isoformat(timespec="milliseconds")
        with self.host.database:
            row = (self.id, next(self._seqs), json.dumps(entry | {"timestamp": at}))
            self.host.database.execute("INSERT INTO transcript_events VALUES (?, ?, ?)", row)

    def _add_entry(self, **entry):
        entry_id = str(uuid.uuid4())
        self._insert({"id": entry_id, "parentId": self.tip, **entry})
        self.tip = entry_id

    def write(self, *messages, is_shown=True):
        for message in messages:
            stamped = {"timestamp": self.host.tick()} | message
            self._add_entry(type="message", message=stamped)
            if is_shown:
                self.history.append(stamped)
                self.entry_ids.append(self.tip)

    def rewrite_from(self, index):
        """Store the messages from here on again, as OpenClaw does when it shortens a result."""
        again = self.history[index:]
        del self.history[index:], self.entry_ids[index:]
        self.tip = self.entry_ids[-1]
        self.write(*again)

    def reset(self):
        self._add_entry(type="reset", reason="new")
        self.history = []

    def delete(self):
        """OpenClaw deletes or prunes it, and leaves an archive."""
        with self.host.database as database:
            rows = database.execute(
                "SELECT event_json FROM transcript_events WHERE session_id = ? ORDER BY seq", [self.id]
            )
            lines = "".join(f"{line}\n" for (line,) in rows)
            for table in ("transcript_events", "session_windows"):
                database.execute(f"DELETE FROM {table} WHERE session_id = ?", [self.id])
        archive = self.host.path.parents[1] / f"sessions/{self.id}.jsonl.deleted.2026-04-06T08-00-00.000Z.1a2b.zst"
        archive.parent.mkdir(exist_ok=True)
        archive.write_bytes(zstandard.compress(lines.encode()))

    def begin(self, prompt="Go on.", budget=100_000):
        """Begin a turn, and give the history as the plugin has assembled it."""
        self.before_turn = list(self.history)
        self.write(user(prompt))
        return self.try_again(budget)

    def try_again(self, budget):
        return self._assemble(self.before_turn, budget, promptTokenBudget=budget, maxOutputTokens=20_000)

    def go_on(self, context, pending_tokens):
        """Assemble for a later call of the model, as the turn's own messages grow."""
        return self._assemble(context, WINDOW - pending_tokens, promptTokenBudget=WINDOW, maxOutputTokens=None)

    def _assemble(self, messages, budget, **limits):
        params = self.names | {"messages": messages, "tokenBudget": budget, "runtimeSettings": {"limits": limits}}
        return self.host.call("assemble", params)["messages"]

    def commit(self, key=None):
        params = {"advancementKey": key or str(uuid.uuid4()), "admission": {"storePath": str(self.host.path)}}
        status = self.host.call("commitTurn", self.names | params)["status"]
        self.host.call("dispose")
        return status

    def turn(self, prompt, *messages, budget=100_000):
        context = self.begin(prompt, budget)
        self.write(*(messages or [reply("Very well.")]))
        assert self.commit() == "committed"
        return context

    def compact(self, **more):
        return self.host.call("compact", self.names | {"tokenBudget": 100_000, "force": True} | more)

    def tool(self, name, context=None, **arguments):
        return self.host.call(f"sessiond_{name}", arguments, context=self.names | (context or {}))

    def stored(self):
        return self.host.scratch.call("session.read", session=self.id)["messages"]
