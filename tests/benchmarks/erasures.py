"""What erasing costs, and how long another client's append waits meanwhile."""

import os
from functools import partial

from support.talk import user

from .bench import daemon, fill, report, settle, timed
from .sizes import appends_during
from .texts import kilobytes

MESSAGES = int(os.environ.get("BENCH_MESSAGES", 200_000))


def _said(count):
    texts = kilobytes(1000)
    return [user(texts[n % 1000][n % 700 :][:200], id=os.urandom(16).hex()) for n in range(count)]


def _small_sessions(scratch, name, count):
    connection, keys = scratch.connect(), [f"{name}{n}" for n in range(count)]
    for key in keys:
        fill(connection, key, _said(2))
    settle(scratch)
    return keys


def _beside_a_growing_store(scratch, kind):
    """Each purged session is in a full shard."""
    seconds = []
    for name, messages in (("few", MESSAGES // 10), ("many", MESSAGES - MESSAGES // 10)):
        keys = _small_sessions(scratch, name, 1)
        for start in range(0, messages, 1000):
            fill(scratch.connect(), f"{name}-other{start}", _said(1000))
            settle(scratch)
        seconds.append([timed(scratch.call, "store.purge", sessions=keys)])
    report(f"{kind}: a purge of one session beside {MESSAGES // 10:,} and {MESSAGES:,} messages", *seconds)


def erasing():
    for kind in ("files", "sqlite"):
        with daemon(SESSIOND_STORE=kind) as scratch:
            purge = partial(scratch.call, "store.purge")
            _beside_a_growing_store(scratch, kind)
            for count in (100, 1000):
                keys = _small_sessions(scratch, f"purged{count}-", count)
                appends_during(scratch, f"while {count:,} sessions are purged, {kind}", partial(purge, sessions=keys))
            for key in _small_sessions(scratch, "deleted", 1000):
                scratch.call("session.delete", session=key)
            empty = partial(scratch.call, "store.cleanup", empty_trash_after="0s")
            appends_during(scratch, f"while a trash of 1,000 is emptied, {kind}", empty)
            fill(scratch.connect(), "huge", _said(MESSAGES // 2))
            settle(scratch)
            appends_during(scratch, f"while a huge session is purged, {kind}", partial(purge, sessions=["huge"]))
