"""The same work in a small store or session and a large one, and beside other work."""

import asyncio
import os
import statistics
import subprocess
import threading
import time
from contextlib import closing, suppress
from functools import partial

from agents import SQLiteSession

from sessiond.client import Client
from sessiond.protocol import times
from sessiond.protocol.errors import Unavailable
from support.dashboard import Dashboard
from support.talk import assistant, user
from support.transcripts import EVERY_TRAP, jsonl, put

from .bench import compare, daemon, fill, megabytes, processor_seconds, report, settle, timed
from .texts import kilobytes, work, write_transcripts

MANY = int(os.environ.get("BENCH_SESSIONS", 100_000))
AGENTS = ["claude", "codex", "gemini", "pi", "openclaw"]
AWAKE = {"idle_after": "never"}


def with_logs(count, scratch):
    """Written as the daemon would, which takes them in at its start."""
    scratch.store.mkdir(0o700)
    texts, now = kilobytes(1000), {"timestamp": times.format_time(times.now())}
    for n in range(count):
        name = f"session-{os.urandom(12).hex()}"
        lines = [
            {"type": "session", "format": 1, "id": name, "key": f"k{n}"},
            {"type": "state", "from": "new", "to": "active", "reason": "message"},
            user(texts[n % 1000][:300]),
            assistant(texts[n % 997]),
        ]
        put(
            scratch.store / f"sessions/{name}.jsonl",
            jsonl({"seq": seq} | one | now for seq, one in enumerate(lines, 1)),
        )
    os.sync()


def _start_up(scratch, end):
    end(scratch)
    scratch.process.wait()
    start, scratch.process = time.perf_counter(), scratch.spawn("sessiond", stderr=subprocess.DEVNULL)
    while True:
        with suppress(Unavailable):
            scratch.call("session.list", limit=50)
            return time.perf_counter() - start
        time.sleep(0.002)


def store_size():
    settings = {"SESSIOND_IDLE_AFTER": "1d"}
    start = time.perf_counter()
    with daemon(partial(with_logs, MANY), **settings) as large, daemon(partial(with_logs, 100), **settings) as small:
        settle(large)
        print(f"writing {MANY:,} logs, and building their catalog and index: {time.perf_counter() - start:.0f} s")
        where = f"at 100 and at {MANY:,} sessions"
        for method, params in (
            ("session.append", {"session": "k7", "messages": [user(kilobytes(1)[0])]}),
            ("session.get", {"session": "k7"}),
            ("session.list", {"limit": 50}),
        ):
            compare(
                f"{method} {where}", *(partial(one.connect().call, method, **params) for one in (small, large)), 2000
            )
        for name, end in (("a stop", lambda one: one.call("daemon.stop")), ("a kill", lambda one: one.process.kill())):
            rounds = [(_start_up(small, end), _start_up(large, end), time.sleep(3))[:2] for _ in range(5)]
            report(f"start-up to the first reply after {name}, {where}", *zip(*rounds, strict=True))
        for name, records in EVERY_TRAP.values():
            put(large.home / name, records)
        (large.home / ".openclaw/agents").mkdir(parents=True)
        large.call("follow.add", agents=AGENTS)
        settle(large)
        time.sleep(65)
        before = processor_seconds(large.process.pid)
        time.sleep(60)
        share = (processor_seconds(large.process.pid) - before) / 60
        print(
            f"idle at {MANY:,} sessions, five agents followed: {megabytes(large.process.pid)} MB, {share:.3%} of a core"
        )


def session_size():
    async def last_fifty(peer, session):
        """Each after an append, as an agent would."""
        for start in range(0, len(messages), 1000):
            await peer.add_items(messages[start : start + 1000])
        for message in messages[:500]:
            await peer.add_items([message])
            start = time.perf_counter()
            await peer.get_items(50)
            theirs = time.perf_counter() - start
            session.append(message)
            rounds.append((theirs, timed(session.read, last=50)))

    with daemon() as scratch, Client(scratch.store) as client:
        connection, messages, rounds = scratch.connect(), work(100_000, 0), []
        fill(connection, "long", messages)
        settle(scratch)
        asyncio.run(last_fifty(SQLiteSession("k", scratch.home / "peer.db"), client.session("long")))
        report("the last 50 of 100,000 messages, SQLiteSession and ours", *zip(*rounds, strict=True))
        seconds = timed(connection.call, "session.compact", session="long")
        print(f"the first compaction of 100,000 messages: {seconds:.0f} s")
        seconds = ([], [])
        for n in range(1, 6):
            for key, taken in zip((f"short{n}", "long"), seconds, strict=True):
                fill(connection, key, work(1000, n))
                settle(scratch)
                taken.append(timed(connection.call, "session.compact", session=key))
        report("compacting 1,000 new messages, alone and after 100,000", *seconds)
        for params in ({}, {"budget": 8000}, {"budget": 8000, "query": "How are socket timeouts handled?"}):
            calls = [partial(connection.call, "context.build", session=key, **params) for key in ("short5", "long")]
            compare(f"context.build {params} at 1,000 and at 100,000 messages", *calls, rounds=20)
        with closing(Dashboard(scratch, "--no-browser")) as web:
            pages = [partial(web.page, f"/sessions/{key}") for key in ("short5", "long")]
            compare("a session's page at 1,000 and at 100,000 messages", *pages, rounds=20)


def appends_during(scratch, name, other_work):
    thread, connection, message, waits = (
        threading.Thread(target=other_work),
        scratch.connect(),
        user(kilobytes(1)[0]),
        [],
    )
    start = time.perf_counter()
    thread.start()
    while thread.is_alive() or len(waits) < 2:
        waits.append(
            timed(connection.call, "session.append", session="other", messages=[message], settings=AWAKE) * 1000
        )
        time.sleep(0.005)
    median, p99 = statistics.median(waits), statistics.quantiles(waits, n=100)[-1]
    took = time.perf_counter() - start
    print(
        f"an append {name} ({took:.1f} s): median {median:.1f} ms, p99 {p99:.1f} ms, most {max(waits):.0f} ms",
        flush=True,
    )


def disturbances():
    def archive_all():
        (scratch.store / "config.toml").write_text('idle_after = "0s"\narchive_after = "0s"')
        while len(os.listdir(scratch.store / "sessions/archive")) < 10_000:
            time.sleep(0.5)

    with daemon(partial(with_logs, 10_000)) as scratch:
        write_transcripts(scratch.home, 60)
        scratch.call("session.append", session="long", messages=[user()], settings=AWAKE)
        fill(scratch.connect(), "long", work(20_000, 0))
        settle(scratch)
        appends_during(scratch, "when quiet", partial(time.sleep, 5))
        appends_during(scratch, "while 10,000 sessions archive", archive_all)
        appends_during(
            scratch, "during an import", partial(scratch.call, "session.import", path=str(scratch.home / ".claude"))
        )
        appends_during(scratch, "while what was imported is indexed", partial(settle, scratch))
        appends_during(scratch, "during a compaction", partial(scratch.call, "session.compact", session="long"))
