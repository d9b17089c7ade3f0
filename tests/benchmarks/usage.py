"""Reports of usage over a year of heavy use."""

import os
import random
import statistics

from sessiond.protocol import times
from support.talk import assistant, user
from support.transcripts import jsonl, put

from .bench import daemon, megabytes, timed

DAYS, SESSIONS_A_DAY, REPLIES = 365, 10, 100
MODELS = ("claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.3-codex", "gemini-2.5-pro", "local-model")
_ROUNDS = 5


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


def usage():
    with daemon(with_a_year, SESSIOND_IDLE_AFTER="never") as scratch:
        print(f"taking in {DAYS * SESSIONS_A_DAY * REPLIES:,} replies: {timed(_wait_for_indexes, scratch):.0f} s")
        print(f"the first `sessions usage`, which looks the prices up: {timed(scratch.out, 'usage') * 1000:,.0f} ms")
        assert scratch.call("usage.report")["total"]["requests"] == DAYS * SESSIONS_A_DAY * REPLIES
        for options in (*(("--by", by) for by in ("day", "project", "model", "agent", "session")), ("--since", "30d")):
            seconds = statistics.median(timed(scratch.out, "usage", *options) for _ in range(_ROUNDS))
            print(f"`sessions usage {' '.join(options)}`: {seconds * 1000:,.0f} ms", flush=True)
        index_bytes = sum(path.stat().st_size for path in (scratch.store / "cache").glob("usage.sqlite*"))
        print(f"the index: {index_bytes / 1e6:.0f} MB; the daemon: {megabytes(scratch.process.pid)} MB")
