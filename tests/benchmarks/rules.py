"""What rules cost an append, and a forecast over a large store."""

import statistics
import time
from functools import partial

from support.talk import user

from .bench import daemon, report, settle, timed
from .sizes import MANY, with_logs
from .texts import kilobytes

RULES = 100
# More than the daemon remembers the rules of, so that each append's key is matched anew.
KEYS = 2000


def _rules(archive_after="2d"):
    """Patterns of four shapes. Each key matches the last rule, and most match another."""
    shapes = ("k{}*", "*:channel{}:*", "cron:job{}-*", "k*{}")
    globs = [shapes[number % 4].format(number) for number in range(RULES - 1)] + ["k*"]
    tables = [f'[[rule]]\nkey = "{glob}"\nidle_after = "{hours}h"\n' for hours, glob in enumerate(reversed(globs), 1)]
    return f'archive_after = "{archive_after}"\ndelete_after = "7d"\nempty_trash_after = "7d"\n' + "".join(tables)


def _configure(text, scratch):
    scratch.store.mkdir(0o700, exist_ok=True)
    (scratch.store / "config.toml").write_text(text)


def rules():
    """Two daemons differ a little by themselves, so there are several pairs."""
    message = user(kilobytes(1)[0])
    without, with_rules = [], []
    for number in range(6):
        with daemon(partial(_configure, "")) as plain, daemon(partial(_configure, _rules())) as ruled:
            sides = [(plain.connect(), without), (ruled.connect(), with_rules)]
            for is_timed in (False, True):
                for key in range(KEYS):
                    for connection, seconds in sides if (key + number) % 2 else reversed(sides):
                        taken = timed(connection.call, "session.append", session=f"k{key}", messages=[message])
                        if is_timed:
                            seconds.append(taken)
    report(f"an append, with no rule and with {RULES}", without, with_rules)


def forecast():
    def prepare(scratch):
        with_logs(MANY, scratch)
        _configure(_rules(), scratch)

    with daemon(prepare) as scratch:
        settle(scratch)
        call = partial(scratch.connect().call, "session.forecast")
        print(f"steps within 30 days, of {MANY:,} sessions under {RULES} rules: {call(within='30d')['counts']}")
        for name, work in (
            ("24 hours", partial(call, within="24h")),
            ("30 days", partial(call, within="30d")),
            ("24 hours, by key", partial(call, within="24h", key="k1*")),
            ("30 days, on trial", partial(call, within="30d", settings={"archive_after": "3d"})),
            ("`list --due 24h`", partial(scratch.out, "list", "--due", "24h")),
            ("`list --due 24h --json`", partial(scratch.out, "list", "--due", "24h", "--json")),
        ):
            print(f"a forecast, {name}: {statistics.median(timed(work) for _ in range(5)):.2f} s", flush=True)
        for name, text in (("move no deadline", _rules("3d")), ("move every deadline", 'idle_after = "999h"')):
            was = scratch.call("daemon.config")
            _configure(text, scratch)
            while scratch.call("daemon.config") == was:
                time.sleep(0.01)
            print(f"new settings that {name}, and a forecast: {timed(call, within='1h'):.1f} s", flush=True)
