"""How long an agent waits for its hook, as a whole process in a shell."""

import json
import subprocess
import sys
import time
from functools import partial

from support.scratch import eventually
from support.transcripts import GEMINI_HEADER, ONE, TOUCH, TWO, claude_path, gemini, put

from .bench import daemon, processor_seconds, report, settle, timed
from .texts import as_claude_wrote_it, work

_ROUNDS = 9
# What is said between two compactions.
_NEW_MESSAGES = 100
_COMPACTED = {"hook_event_name": "SessionStart", "source": "compact"}


class _Hook:
    """An agent's installed command, called on one transcript."""

    def __init__(self, scratch, agent, transcript, cwd):
        self._scratch = scratch
        (status,) = scratch.json("hooks", "install", agent, "--yes", "--json")
        with open(status["path"]) as settings:
            groups, *_ = json.load(settings)["hooks"].values()
        self._command = groups[0]["hooks"][0]["command"]
        self._about = {"transcript_path": str(transcript), "cwd": cwd}

    def _shell(self, command, event=None):
        stdin = json.dumps(event).encode()
        return subprocess.run(command, shell=True, env=self._scratch.env, input=stdin, capture_output=True).stdout

    def __call__(self, **event):
        return self._shell(self._command, self._about | event)

    def once(self, what, **event):
        start = time.perf_counter()
        outcome = "answered" if self(**event) else "gave up"
        print(f"  {what}: {outcome} after {time.perf_counter() - start:.2f} s", flush=True)

    def rounds(self, what, has_answer, prepare=lambda: None, **event):
        def call():
            assert bool(self(**event)) == has_answer

        waits = []
        for _ in range(_ROUNDS):
            prepare()
            waits.append((timed(self._shell, f"'{sys.executable}' -c pass"), timed(call)))
        report(f"  a bare Python, and {what}", *zip(*waits, strict=True))


def _wait_until_idle(scratch):
    before = None
    while before is None or processor_seconds(scratch.process.pid) - before > 0.02:
        before = processor_seconds(scratch.process.pid)
        time.sleep(0.5)


def _measure_claude(count):
    with daemon(SESSIOND_HOOKS_RECAP="true") as scratch:
        records = list(as_claude_wrote_it(work(count + 2 * _ROUNDS * _NEW_MESSAGES, count), ONE))
        later = (records[first : first + _NEW_MESSAGES] for first in range(count, len(records), _NEW_MESSAGES))
        path = claude_path(scratch.home)
        hook = _Hook(scratch, "claude", path, records[0]["cwd"])

        def go_on():
            put(path, next(later), "a")
            _wait_until_idle(scratch)

        def go_on_and_compact():
            go_on()
            hook(hook_event_name="PreCompact")
            # The agent's model writes its summary meanwhile.
            _wait_until_idle(scratch)

        whole = put(scratch.home / "whole", records[:count])
        print(f"Claude Code, {count:,} messages, {whole.stat().st_size / 1e6:.0f} MB")
        path.parent.mkdir(parents=True, exist_ok=True)
        whole.rename(path)
        hook.once("a reminder of a transcript that was never taken in", **_COMPACTED)
        settle(scratch)
        hook.rounds("a reminder without PreCompact", True, go_on, **_COMPACTED)
        hook.rounds("a reminder after PreCompact", True, go_on_and_compact, **_COMPACTED)
        new = str(claude_path(scratch.home, TWO))
        hook.rounds("a recap", True, hook_event_name="SessionStart", source="startup", transcript_path=new)
        hook.rounds("a prompt", False, hook_event_name="UserPromptSubmit")
        with scratch.frozen():
            hook.once("a daemon that is stopped with SIGSTOP", **_COMPACTED)
        scratch.out("stop")
        scratch.start()
        hook.once("a reminder from a daemon that has just started", **_COMPACTED)
        scratch.out("stop")
        scratch.env["SESSIOND_AUTOSTART"] = "true"
        hook.once("a reminder that must start the daemon", **_COMPACTED)
        # It may still be starting, and could then not be ended.
        eventually(lambda: scratch.call("daemon.status"))


def _as_gemini_wrote_it(messages):
    for number, message in enumerate(messages):
        if message["role"] == "user":
            yield gemini(f"m{number}", "user", [{"text": message["content"]}])
        elif message["role"] == "tool":
            (call,) = messages[number - 1]["tool_calls"]
            named = {"id": f"c{number}", "name": call["name"]}
            result = [{"functionResponse": named | {"response": {"output": message["content"]}}}]
            yield gemini(f"m{number}", "gemini", "", toolCalls=[named | {"args": call["arguments"], "result": result}])
        elif not message.get("tool_calls"):
            yield gemini(f"m{number}", "gemini", message["content"])


def _measure_gemini(count):
    with daemon() as scratch:
        records = list(_as_gemini_wrote_it(work(count + _NEW_MESSAGES, count)))
        earlier, later = records[:-_ROUNDS], iter(records[-_ROUNDS:])
        path = put(scratch.home / ".gemini/tmp/shop/chats/session-1.jsonl", [GEMINI_HEADER, *earlier, TOUCH])
        hook = _Hook(scratch, "gemini", path, "/work/shop")
        print(f"Gemini CLI, {count:,} messages, {path.stat().st_size / 1e6:.0f} MB")
        settle(scratch)
        _wait_until_idle(scratch)
        after_tool = partial(hook.rounds, hook_event_name="AfterTool")
        after_tool("a tool", False, lambda: put(path, [next(later), TOUCH], "a"))

        summary = gemini("summary", "user", [{"text": "<state_snapshot>It went well.</state_snapshot>"}])
        thanks = gemini("thanks", "gemini", [{"text": "Got it. Thanks for the additional context!"}])
        put(path, [summary, thanks, {"$patch": {"removeIds": [record["id"] for record in records]}}], "a")
        hook.once("a reminder straight after the compaction", hook_event_name="BeforeAgent")
        _wait_until_idle(scratch)
        hook.once("a reminder once that is taken in", hook_event_name="BeforeAgent")


def hooks():
    for count in (1000, 10_000, 100_000):
        _measure_claude(count)
        _measure_gemini(count)
