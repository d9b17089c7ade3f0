"""A daemon to measure, and how two things are compared."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.scratch import Scratch


@contextmanager
def daemon(**settings):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder))
        scratch.env |= {"SESSIOND_COMPACT_MODE": "never"} | settings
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
