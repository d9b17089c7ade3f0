"""What a pull moves and takes, through a real sshd on loopback."""

import json
import time
from contextlib import closing, contextmanager
from functools import partial

from support.sshd import Sshd
from support.talk import chat, user

from .bench import daemon, fill, settle
from .sizes import with_logs

SESSIONS = 10_000
MESSAGES = 10_000


@contextmanager
def _two_machines(prepare=None):
    with (
        daemon(prepare, SESSIOND_IDLE_AFTER="1d") as there,
        daemon(SESSIOND_IDLE_AFTER="1d") as here,
        closing(Sshd(here.home / "ssh", there.env)) as sshd,
    ):
        here.env["SESSIOND_SSH_COMMAND"] = sshd.ssh
        yield here, there


def _pull(name, here, there):
    settle(here)
    settle(there)
    start = time.perf_counter()
    with open(here.home / "report", "w+") as report:
        assert here.spawn("sessions", "pull", "laptop", "--json", stdout=report).wait() == 0
        seconds = time.perf_counter() - start
        report.seek(0)
        received = json.load(report)["received_bytes"]
    print(f"{name}: {received:,} bytes received, {seconds:.1f} s", flush=True)


def pulls():
    with _two_machines() as (here, there):
        fill(there.connect(), "long", chat(MESSAGES // 2))
        _pull(f"a session of {MESSAGES:,} messages", here, there)
        there.call("session.append", session="long", messages=[user()])
        _pull("one more message in it", here, there)
    with _two_machines(partial(with_logs, SESSIONS)) as (here, there):
        _pull(f"{SESSIONS:,} sessions", here, there)
        _pull("nothing new in them", here, there)
        there.call("session.append", session="k7", messages=[user()])
        _pull("one more message in one of them", here, there)
