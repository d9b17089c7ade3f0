"""Speed, as ratios of medians taken in one run: `make bench`."""

import random
import statistics
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.scratch import Scratch
from support.talk import assistant, calling, result, system, user
from support.transcripts import ONE, TWO, claude, claude_path, put, tool_result


@contextmanager
def daemon():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder))
        scratch.env["SESSIOND_COMPACT_MODE"] = "never"
        try:
            scratch.start()
            yield scratch
        finally:
            scratch.close()


def timed(work, *arguments, **keywords):
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def report(name, *seconds):
    first, second = map(statistics.median, seconds)
    print(f"{name}: {first * 1000:.2f} ms, {second * 1000:.2f} ms, ratio {second / first:.2f}", flush=True)


def compare(name, base, other, rounds):
    """Interleaved, so that both meet the same noise."""
    report(name, *zip(*((timed(base), timed(other)) for _ in range(rounds)), strict=True))


def store_size():
    with ExitStack() as stack:
        small, large = (stack.enter_context(daemon()).connect() for _ in range(2))
        for connection, sessions in ((small, 100), (large, 10_000)):
            for n in range(sessions):
                connection.call("session.append", session=f"k{n}", messages=[system("rule " * 8000), user()])
            connection.call("search", query="x")
        for method, params in (
            ("session.append", {"session": "k7", "messages": [user("word " * 200)]}),
            ("session.get", {"session": "k7"}),
            ("session.list", {"limit": 50}),
        ):
            calls = [partial(one.call, method, **params) for one in (small, large)]
            compare(f"{method} at 100 and at 10,000 sessions", *calls, rounds=2000)


def work(count, seed):
    """A coding session of about 180 tokens a message, made of Python's own source."""
    chance, library = random.Random(seed), Path(sysconfig.get_paths()["stdlib"])
    files = {str(path): path.read_text() for path in sorted(library.glob("*.py")) if path.stat().st_size > 9000}
    prose = " ".join(" ".join(topics.values()).split())

    def some(text, length):
        start = chance.randrange(len(text) - length)
        return text[start : start + length]

    messages = []
    while len(messages) < count:
        messages.append(user(some(prose, 300)))
        for name in ("read", "read", "edit", "read"):
            path = chance.choice(list(files))
            messages += [
                calling("c", name=name, path=path, text=some(files[path], 200)),
                result("c", some(files[path], 1400)),
            ]
        messages.append(assistant(some(prose, 600)))
    return messages


def append(connection, key, messages):
    for start in range(0, len(messages), 1000):
        connection.call("session.append", session=key, messages=messages[start : start + 1000])
    # Let the indexing end, so that it is not timed with what follows.
    connection.call("search", query="x")


def session_size():
    with daemon() as scratch:
        connection = scratch.connect()
        append(connection, "long", work(100_000, 0))
        first = timed(connection.call, "session.compact", session="long")
        print(f"the first compaction of 100,000 messages: {first:.1f} s")
        seconds = ([], [])
        for n in range(1, 6):
            for key, taken in zip((f"short{n}", "long"), seconds, strict=True):
                append(connection, key, work(1000, n))
                taken.append(timed(connection.call, "session.compact", session=key))
        report("compacting 1,000 new messages, alone and after 100,000", *seconds)
        for name, params in (
            ("context.build", {}),
            ("context.build", {"budget": 8000, "query": "How are socket timeouts handled?"}),
        ):
            calls = [partial(connection.call, name, session=key, **params) for key in ("short1", "long")]
            compare(f"{name} {params} at 1,000 and at 100,000 messages", *calls, rounds=20)


def as_claude_wrote_it(messages, session):
    for n, message in enumerate(messages):
        calls = [
            {"type": "tool_use", "id": f"c{n}", "name": one["name"], "input": one["arguments"]}
            for one in message.get("tool_calls", ())
        ]
        content = (
            tool_result(f"c{n - 1}", message["content"]) if message["role"] == "tool" else calls or message["content"]
        )
        kind = "assistant" if message["role"] == "assistant" else "user"
        yield claude(kind, f"{session}-{n}", f"{session}-{n - 1}" if n else None, content, session)


def processor_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def following():
    with daemon() as scratch:
        files = {}
        for session, count in ((ONE, 100), (TWO, 100_000)):
            records = list(as_claude_wrote_it(work(count + 20, count), session))
            files[session] = put(claude_path(scratch.home, session), records[:count]), records[count:]
        seconds = timed(scratch.out, "follow", "--all")
        print(f"taking in {files[TWO][0].stat().st_size / 1e6:.0f} MB of Claude Code's: {seconds:.1f} s")
        scratch.call("search", query="x")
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
                next(event for event in listener.notifications() if event["line"].get("id") == rest[n]["uuid"])
                waited.append(time.perf_counter() - start)
                cost.append(processor_seconds(pid) - before)
        report("until a followed line shows, at 100 and at 100,000 messages", *waits)
        report("the daemon's processor time meanwhile", *costs)
        print(f"the longest wait: {max(*waits[0], *waits[1]):.2f} s")
        time.sleep(3)
        before = processor_seconds(pid)
        time.sleep(30)
        print(f"idle, with five agents followed: {(processor_seconds(pid) - before) / 30:.2%} of a core")


if __name__ == "__main__":
    for benchmark in (store_size, session_size, following):
        if sys.argv[1:] in ([], [benchmark.__name__]):
            benchmark()
