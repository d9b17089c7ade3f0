"""The real OpenClaw's gateway with a scratch home, and a mock model for it.

The model answers "Please call TOOL JSON" with that call. It never answers "Please hang" once it has called a tool, and
refuses the first request with "Please overflow" as too long.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from sessiond.state.log.messages import text_of
from support.project import ROOT

PROGRAM = ROOT / "tests/agents/node_modules/openclaw/openclaw.mjs"
_TOKEN = "dummy"
_NOT_A_PROMPT = re.compile(
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|<(session_\w+)>.*</\1>", re.DOTALL
)
_TOO_LONG = {"error": {"code": "context_length_exceeded", "message": "This model's maximum context length is exceeded"}}


def _turn_in_hand(messages):
    """The last prompt, and whether a tool has been called since."""
    has_called = False
    for message in reversed(messages):
        has_called |= message["role"] == "tool"
        text = _NOT_A_PROMPT.sub("", text_of(message | {"content": message.get("content") or ""})).strip()
        if message["role"] == "user" and text:
            return text, has_called
    return "", has_called


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model = self.server
        model.requests.append(request)
        prompt, has_called = _turn_in_hand(request["messages"])
        if "Please overflow" in prompt and not model.has_overflowed:
            model.has_overflowed = True
            self._reply(400, "application/json", json.dumps(_TOO_LONG))
            return
        if "Please hang" in prompt and has_called:
            model.is_hanging.set()
            model.is_closing.wait()
            return
        delta = {"role": "assistant", "content": "HEARTBEAT_OK" if "heartbeat" in prompt.lower() else "Very well."}
        if not has_called and (asked := re.search(r"Please call (\w+) (\{.*\})", prompt)):
            function = {"name": asked[1], "arguments": asked[2]}
            call = {"index": 0, "id": f"call_{len(model.requests)}", "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [call]}
        ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        chunks = [{"choices": [{"index": 0, "delta": delta}]}, {"choices": [ending], "usage": usage}]
        self._reply(200, "text/event-stream", "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks))

    def _reply(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class _Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.has_overflowed = False
        self.is_hanging = threading.Event()
        self.is_closing = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.2)
    return found


class RealOpenClaw:
    def __init__(self, scratch):
        self.scratch = scratch
        self.model = _Model()
        self._gateway = None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        scratch.env |= {
            "PATH": f"{Path(shutil.which('node')).parent}{os.pathsep}{scratch.env['PATH']}",
            "TMPDIR": str(scratch.home),
            # Or the gateway is a child of the process that is started here, and outlives it.
            "OPENCLAW_NO_RESPAWN": "1",
        }
        provider = {
            "baseUrl": f"http://127.0.0.1:{self.model.server_port}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "mock", "name": "mock", "contextWindow": 64_000}],
        }
        config = {
            "models": {"providers": {"mock": provider}},
            "agents": {"defaults": {"model": {"primary": "mock/mock"}}},
            "logging": {"file": str(scratch.home / "openclaw.log")},
            # Its memory asks the model by itself, at night.
            "plugins": {"slots": {"memory": "none"}},
            "tools": {"profile": "coding", "toolSearch": False},
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self._port,
                "auth": {"mode": "token", "token": _TOKEN},
                "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
            },
        }
        path = scratch.home / ".openclaw/openclaw.json"
        path.parent.mkdir()
        path.write_text(json.dumps(config, indent=2))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.model.is_closing.set()
        self.model.shutdown()
        self.model.server_close()
        print(self.said())

    def start(self):
        with (self.scratch.home / "gateway.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._gateway = self.scratch.spawn("node", PROGRAM, "gateway", "run", start_new_session=True, **streams)
        wait_for(self._is_ready)

    def _is_ready(self):
        assert self._gateway.poll() is None, self.said()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self._port}/readyz").is_success
        return False

    def kill(self):
        if self._gateway and self._gateway.poll() is None:
            os.killpg(self._gateway.pid, 9)
            self._gateway.wait()

    def said(self):
        return (self.scratch.home / "gateway.log").read_text() if self._gateway else ""

    def ask(self, key, prompt):
        """Run a turn, and give the conversation as the model was last sent it, as JSON."""
        answer = httpx.post(
            f"http://127.0.0.1:{self._port}/v1/chat/completions",
            headers={"Authorization": f"Bearer {_TOKEN}", "x-openclaw-session-key": key},
            json={"model": "openclaw", "messages": [{"role": "user", "content": prompt}]},
            timeout=120,
        )
        assert answer.is_success and "Very well." in answer.text, answer.text
        spelled = json.dumps(prompt)[1:-1]
        sent = (json.dumps(request["messages"][1:]) for request in reversed(self.model.requests))
        return next(messages for messages in sent if spelled in messages)

    def call(self, method, **params):
        """Call a method of the gateway."""
        arguments = ["gateway", "call", method, "--json", "--timeout=100000", "--params", json.dumps(params)]
        return json.loads(self.scratch.out(PROGRAM, *arguments, program="node"))

    def type(self, key, text):
        """Send what a user types, which may be a command."""
        run = self.call("chat.send", sessionKey=key, message=text, idempotencyKey=str(uuid.uuid4()))
        assert self.call("agent.wait", runId=run["runId"], timeoutMs=90_000)["status"] == "ok"
