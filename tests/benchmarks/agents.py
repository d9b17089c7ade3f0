"""Following agents, and taking their transcripts in beside agentsview."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from support.transcripts import ONE, TWO, claude_path, put

from .bench import compare, daemon, processor_seconds, report, settle, timed
from .texts import as_claude_wrote_it, work, write_transcripts

MEGABYTES, ROUNDS = int(os.environ.get("BENCH_MEGABYTES", 300)), int(os.environ.get("BENCH_ROUNDS", 3))
LATEST = 20


def following():
    with daemon() as scratch:
        files = {}
        for session, count in ((ONE, 100), (TWO, 100_000)):
            records = list(as_claude_wrote_it(work(count + 20, count), session))
            files[session] = put(claude_path(scratch.home, session), records[:count]), records[count:]
        scratch.out("follow", "--all")
        settle(scratch)
        scratch.out("stop")
        scratch.start()
        listener, pid = scratch.connect(), scratch.process.pid
        listener.call("events.subscribe")
        waits, costs = ([], []), ([], [])
        for n in range(15):
            for (path, rest), waited, cost in zip(files.values(), waits, costs, strict=True):
                time.sleep(1)
                before, start = processor_seconds(pid), time.perf_counter()
                put(path, rest[n : n + 1], "a")
                next(
                    event
                    for event in iter(listener.next_notification, None)
                    if event["line"].get("id") == rest[n]["uuid"]
                )
                waited.append(time.perf_counter() - start)
                cost.append(processor_seconds(pid) - before)
        report("until a followed line shows, at 100 and at 100,000 messages", *waits)
        report("the daemon's processor time meanwhile", *costs)
        print(f"the longest wait: {max(*waits[0], *waits[1]):.2f} s")


def _disk(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


@contextmanager
def _peer(program, transcripts):
    """With a home of its own, and no network but loopback."""
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(transcripts / ".claude", Path(home, ".claude"), copy_function=os.link)
        alone = ["unshare", "-Urn", "sh", "-c", "ip link set lo up && echo && exec cat"]
        with subprocess.Popen(alone, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline(), "it needs unshare and ip"
            inside = ["nsenter", "-t", str(holder.pid), "-U", "-n", "--preserve-credentials", program]

            def run(*arguments):
                done = subprocess.run(
                    [*inside, *arguments], env={"HOME": home, "PATH": os.defpath}, capture_output=True
                )
                assert not done.returncode, done.stderr
                return done.stdout

            try:
                yield run, Path(home, ".agentsview")
            finally:
                run("daemon", "stop")


def _wait_until_searchable(scratch, latest):
    """A search sees all that was listed before it, so one will do."""
    with closing(scratch.connect()) as connection:
        while {entry["id"] for entry in connection.call("session.list", limit=len(latest))["sessions"]} != latest:
            time.sleep(0.05)
        found = connection.call("search", query="the")
        assert found["hits"] and not found["partial"]


def taking_in():
    if not (program := shutil.which("agentsview")):
        print("agentsview is not on the PATH, so there is nothing to take transcripts in beside.")
        return

    def ours():
        start, command = time.perf_counter(), scratch.spawn("sessions", "follow", transcripts / ".claude", **quietly)
        _wait_until_searchable(scratch, set(sessions[-LATEST:]))
        until_latest.append(time.perf_counter() - start)
        assert command.wait() == 0
        settle(scratch)

    def theirs():
        run("sync")
        assert b"timeout" in run("session", "search", "timeout").lower()

    with tempfile.TemporaryDirectory() as folder:
        sessions = write_transcripts(transcripts := Path(folder), MEGABYTES)
        count, seconds, until_latest, sizes = len(sessions), [], [], []
        quietly = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        os.sync()
        for n in range(ROUNDS):
            with _peer(program, transcripts) as (run, data), daemon() as scratch:
                seconds.append((timed(theirs), timed(ours)))
                assert scratch.call("daemon.status")["sessions"]["archived"] == count
                for word in ("timeout", "zzyzx") if n == 0 else ():
                    searches = partial(run, "session", "search", word), partial(scratch.out, "search", word)
                    compare(f"a search for {word} as a whole process, agentsview and ours", *searches, rounds=15)
                run("daemon", "stop"), scratch.out("stop")
                sizes.append((_disk(data), _disk(scratch.store)))
        where = f"{MEGABYTES} MB in {count} transcripts"
        report(f"taking in {where} until searchable, agentsview and ours", *zip(*seconds, strict=True), "s", 1)
        wholes = [whole for _, whole in seconds]
        report(f"all of ours, and until the {LATEST} latest are listed and searchable", wholes, until_latest)
        report("the disk used then", *zip(*sizes, strict=True), "MB", 1e-6)
