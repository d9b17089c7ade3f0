"""How long an agent waits for its hook, as a whole process in a shell."""

import json
import subprocess
import sys
import time
from functools import partial

from support.scratch import eventually
from support.transcripts import ONE, TWO, claude_path, put

from .bench import compare, daemon, processor_seconds, report, settle, timed
from .texts import as_claude_wrote_it, work

_ROUNDS = 9
# What is said between two compactions.
_NEW_MESSAGES = 100


def _wait_until_idle(scratch):
    before = None
    while before is None or processor_seconds(scratch.process.pid) - before > 0.02:
        before = processor_seconds(scratch.process.pid)
        time.sleep(0.5)


def _shell(scratch, command, event=None):
    done = subprocess.run(command, shell=True, env=scratch.env, input=json.dumps(event).encode(), capture_output=True)
    return done.stdout


def _measure(count):
    with daemon(SESSIOND_HOOKS_RECAP="true") as scratch:
        records = list(as_claude_wrote_it(work(count + _ROUNDS * _NEW_MESSAGES, count), ONE))
        path = put(claude_path(scratch.home), records[:count])
        scratch.out("hooks", "install", "claude", "--yes")
        settings = json.loads((scratch.home / ".claude/settings.json").read_text())
        hook = partial(_shell, scratch, settings["hooks"]["SessionStart"][0]["hooks"][0]["command"])
        bare_python = partial(_shell, scratch, f"'{sys.executable}' -c pass")
        about = {"transcript_path": str(path), "cwd": records[0]["cwd"]}
        compacted = about | {"hook_event_name": "SessionStart", "source": "compact"}
        started = compacted | {"source": "startup", "transcript_path": str(claude_path(scratch.home, TWO))}

        def answered(event):
            assert hook(event)

        def first_try(what):
            start = time.perf_counter()
            outcome = "answered" if hook(compacted) else "gave up"
            print(f"  a reminder that {what}: {outcome} after {time.perf_counter() - start:.2f} s")

        settle(scratch)
        _wait_until_idle(scratch)
        print(f"{count:,} messages, {path.stat().st_size / 1e6:.0f} MB")
        first_try("has nothing read ahead")

        waits = []
        for first in range(count, count + _ROUNDS * _NEW_MESSAGES, _NEW_MESSAGES):
            put(path, records[first : first + _NEW_MESSAGES], "a")
            hook(about | {"hook_event_name": "PreCompact"})
            # The agent's model writes its summary meanwhile.
            _wait_until_idle(scratch)
            waits.append((timed(bare_python), timed(answered, compacted)))
        report("  a bare Python, and a reminder", *zip(*waits, strict=True))
        compare("  and a recap", bare_python, partial(answered, started), _ROUNDS)
        compare("  and nothing to say", bare_python, partial(hook, about | {"hook_event_name": "AfterTool"}), _ROUNDS)
        with scratch.frozen():
            print(f"  giving up on a stopped daemon: {timed(hook, compacted):.2f} s")
        scratch.out("stop")
        scratch.env["SESSIOND_AUTOSTART"] = "true"
        first_try("starts the daemon")
        # It may still be starting, and could then not be ended.
        eventually(lambda: scratch.call("daemon.status"))


def hooks():
    for count in (1000, 10_000, 100_000):
        _measure(count)
