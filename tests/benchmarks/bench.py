"""A daemon to measure, and how two things are compared."""

import re
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.scratch import Scratch


@contextmanager
def daemon(prepare=None, **settings):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder))
        scratch.env |= {"SESSIOND_COMPACT_MODE": "never"} | settings
        try:
            if prepare:
                prepare(scratch)
            scratch.start()
            yield scratch
        finally:
            scratch.close()


def timed(work, *arguments, **keywords):
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def report(name, first, second, unit="ms", scale=1000):
    """The ratio is the median of each round's, second over first."""
    ratio = statistics.median(other / one for one, other in zip(first, second, strict=True))
    medians = (f"{statistics.median(side) * scale:,.{2 if unit == 'ms' else 0}f} {unit}" for side in (first, second))
    print(f"{name}: {' and '.join(medians)}, ratio {ratio:.2f}", flush=True)


def compare(name, base, other, rounds):
    """Interleaved, so that both meet the same noise."""
    report(name, *zip(*((timed(base), timed(other)) for _ in range(rounds)), strict=True))


def settle(scratch):
    """Let the indexing end, so that it is not timed with what follows."""
    while scratch.call("search", query="zzyzx")["partial"]:
        pass


def fill(connection, key, messages):
    for start in range(0, len(messages), 1000):
        connection.call("session.append", session=key, messages=messages[start : start + 1000])


def processor_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def megabytes(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 // 10**6
