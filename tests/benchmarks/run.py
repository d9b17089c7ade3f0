"""Speed, as ratios of medians taken in one run: `make bench`."""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.scratch import Scratch
from support.talk import system, user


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


def compare(name, base, other, rounds):
    """Interleaved, so that both meet the same noise."""
    seconds = ([], [])
    for _ in range(rounds):
        for work, taken in zip((base, other), seconds, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    first, second = map(statistics.median, seconds)
    print(f"{name}: {first * 1000:.2f} ms, {second * 1000:.2f} ms, ratio {second / first:.2f}", flush=True)


def store_size():
    with ExitStack() as stack:
        small, large = (stack.enter_context(daemon()).connect() for _ in range(2))
        for connection, sessions in ((small, 100), (large, 10_000)):
            for n in range(sessions):
                connection.call("session.append", session=f"k{n}", messages=[system("rule " * 8000), user()])
        for method, params in (
            ("session.append", {"session": "k7", "messages": [user("word " * 200)]}),
            ("session.get", {"session": "k7"}),
            ("session.list", {"limit": 50}),
        ):
            calls = [lambda one=one, method=method, params=params: one.call(method, **params) for one in (small, large)]
            compare(f"{method} at 100 and at 10,000 sessions", *calls, rounds=2000)


if __name__ == "__main__":
    for benchmark in (store_size,):
        if sys.argv[1:] in ([], [benchmark.__name__]):
            benchmark()
