"""Choosing sessions by a glob in a large store, and changing many."""

from functools import partial

from .bench import compare, daemon, report, settle, timed
from .sizes import MANY, with_logs


def key_globs():
    """The keys are k0, k1 and so on."""
    with daemon(partial(with_logs, MANY), SESSIOND_IDLE_AFTER="1d") as scratch:
        settle(scratch)
        listing = partial(scratch.connect().call, "session.list", limit=50)
        for glob in ("k777*", "k*", "*7", "*none"):
            compare(f"50 of {MANY:,} sessions, any and {glob}", listing, partial(listing, key=glob), 20)


def bulk_changes():
    seconds = {verb: [] for verb in ("archive", "restore", "clear", "delete")}
    for count in (1000, 4000):
        with daemon(partial(with_logs, count), SESSIOND_IDLE_AFTER="1d") as scratch:
            for verb, taken in seconds.items():
                settle(scratch)
                taken.append([timed(scratch.out, verb, "--key", "k*", "--yes")])
    for verb, taken in seconds.items():
        report(f"{verb} --key, of 1,000 and of 4,000 sessions", *taken)
