"""Reports of usage over a year of heavy use."""

import os
import random
import statistics
import time
from pathlib import Path

from sessiond.protocol import times
from support.talk import assistant, user
from support.transcripts import jsonl, put

from .bench import daemon, megabytes, processor_seconds, timed

DAYS, SESSIONS_A_DAY, REPLIES = 365, 10, 100
MODELS = ("claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.3-codex", "gemini-2.5-pro", "local-model")
_ROUNDS = 5
_WORKERS_END_SECONDS = 5


def _replies(chance, at):
    """A reply every minute or so. In a third of the sessions, the prompt grows past the size at which rates rise."""
    model, growth = chance.choice(MODELS), chance.choice((500, 1500, 3000))
    for n in range(REPLIES):
        at += chance.randrange(5, 120) * times.SECOND
        usage = {
            "input_tokens": chance.randrange(1, 50),
            "cache_read_input_tokens": 20_000 + n * growth,
            "cache_creation_input_tokens": growth,
            "output_tokens": chance.randrange(20, 2000),
        }
        yield assistant(
            "Done.", id=f"{chance.getrandbits(64):x}", model=model, usage=usage, timestamp=times.format_time(at)
        )


def with_a_year(scratch):
    """Written as the daemon would, which takes them in at its start. Every fifth session is a sub-agent."""
    scratch.store.mkdir(0o700)
    chance = random.Random(1)
    step = 24 * 3600 * times.SECOND // SESSIONS_A_DAY
    for n in range(DAYS * SESSIONS_A_DAY):
        at = times.now() - (n + 2) * step
        header = {"type": "session", "format": 1, "id": f"s{n}", "agent": f"agent{n % 3}", "cwd": f"/work/p{n % 40}"}
        if n % 5 == 4:
            header |= {"parent_id": f"s{n - 1}", "relation": "subagent"}
        lines = [
            header,
            {"type": "state", "from": "new", "to": "active", "reason": "message"},
            user(),
            *_replies(chance, at),
        ]
        start = {"timestamp": times.format_time(at)}
        put(
            scratch.store / f"sessions/s{n}.jsonl",
            jsonl({"seq": seq} | start | one for seq, one in enumerate(lines, 1)),
        )
    os.sync()


def _wait_for_indexes(scratch):
    while scratch.call("search", query="zzyzx")["partial"] or scratch.call("usage.report", agent="none")["partial"]:
        pass


def _processor_seconds(scratch):
    """Of the daemon, its worker processes that are running, and the commands that have ended."""
    pid = scratch.process.pid
    workers = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return sum(map(processor_seconds, (pid, *workers))) + os.times().children_user + os.times().children_system


def _measure(scratch, name, options, rounds):
    """The processor's time is there too, since other work on the machine adds only to the clock's."""
    before = _processor_seconds(scratch)
    seconds = statistics.median(timed(scratch.out, "usage", *options) for _ in range(rounds))
    busy = (_processor_seconds(scratch) - before) / rounds
    print(f"{name}: {seconds * 1000:,.0f} ms, and {busy * 1000:,.0f} ms of processor time", flush=True)


def usage():
    with daemon(with_a_year, SESSIOND_IDLE_AFTER="never") as scratch:
        print(f"taking in {DAYS * SESSIONS_A_DAY * REPLIES:,} replies: {timed(_wait_for_indexes, scratch):.0f} s")
        time.sleep(_WORKERS_END_SECONDS)
        _measure(scratch, "the first `sessions usage`, which looks the prices up", (), 1)
        time.sleep(_WORKERS_END_SECONDS)
        assert scratch.call("usage.report")["total"]["requests"] == DAYS * SESSIONS_A_DAY * REPLIES
        for options in (*(("--by", by) for by in ("day", "project", "model", "agent", "session")), ("--since", "30d")):
            _measure(scratch, f"`sessions usage {' '.join(options)}`", options, _ROUNDS)
        index_bytes = sum(path.stat().st_size for path in (scratch.store / "cache").glob("usage.sqlite*"))
        print(f"the index: {index_bytes / 1e6:.0f} MB; the daemon: {megabytes(scratch.process.pid)} MB")
