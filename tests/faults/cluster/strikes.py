"""The faults. Each waits until it has struck what it aims at, counts that, and then puts things right."""

import itertools
import re
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

from sessiond.protocol.errors import Unavailable
from sessiond.storage.log.postgres.leases import LEASE_SECONDS

from . import proxy, summarizer
from .clocks import TEN_MINUTES
from .deployment import Deployment
from .waiting import wait_until
from .writers import BUSY_KEYS, Writers

_PLAIN_MESSAGE = re.compile(rb'"content":"(plain\d+x0) ')
_ANY_EVENT = re.compile(rb'"type":"(\w+)"')
_COMPACTING = "SELECT id FROM sessiond.sessions WHERE status = 'compacting'"
_OPEN_WRITE = """
    SELECT 1 FROM pg_stat_activity
    WHERE application_name = %s AND state = 'idle in transaction' AND backend_xid IS NOT NULL
"""


@dataclass
class Scene:
    """What a fault works with."""

    deployment: Deployment
    writers: Writers
    chance: Random
    tally: Counter
    # The names of the messages, sent with no `once`, whose connections were lost at their commits.
    cut_names: set

    def any_host(self):
        return self.chance.choice(self.deployment.hosts)

    def others(self, host):
        return [other for other in self.deployment.hosts if other is not host]


# Daemons


def kill_in_a_write(scene):
    host = scene.any_host()
    _freeze_when(host, "a write is under way", lambda: scene.writers.is_waiting_for(host))
    _kill_and_start(scene, host)
    scene.tally["kills in a write"] += 1


def kill_in_a_transaction(scene):
    host = scene.any_host()
    _freeze_in_a_transaction(scene, host)
    _kill_and_start(scene, host)
    scene.tally["kills in a transaction"] += 1


def kill_in_a_compaction(scene):
    host = scene.any_host()
    _freeze_in_a_compaction(scene, host)
    _kill_and_start(scene, host)
    scene.tally["kills in a compaction"] += 1


def freeze_in_a_write(scene):
    host = scene.any_host()
    _freeze_when(host, "a write is under way", lambda: scene.writers.is_waiting_for(host))
    time.sleep(scene.chance.uniform(0.5, 3))
    host.thaw()
    scene.tally["short freezes in a write"] += 1


def freeze_in_a_transaction(scene):
    """It lasts until the server has ended the transaction, whose locks hold the others up."""
    host = scene.any_host()
    server = scene.deployment.server
    timeouts = server.said().count("idle-in-transaction timeout")

    def freeze_until_it_ends():
        _freeze_in_a_transaction(scene, host)
        wait_until("the transaction ends", lambda: not scene.deployment.query(_OPEN_WRITE, host.name))
        scene.writers.wait_for_progress(scene.others(host))
        host.thaw()
        # Or else its COMMIT was on the way already.
        return server.said().count("idle-in-transaction timeout") > timeouts

    wait_until("the server ends a frozen transaction", freeze_until_it_ends)
    scene.tally["freezes in a transaction, until the server ended it"] += 1


def freeze_past_a_lease(scene):
    """The daemon wakes with a summary in hand, when the others have ended its compaction and gone on."""
    host = scene.any_host()
    with _frozen_past_a_lease(scene, host):
        scene.writers.wait_for_progress(scene.others(host))


def _freeze_when(host, what, condition):
    """Freeze a daemon so that the condition holds while it is frozen, and give its value."""

    def is_frozen_so():
        if not condition():
            return False
        host.freeze()
        if found := condition():
            return found
        host.thaw()
        return False

    return wait_until(f"{host.name} is frozen while {what}", is_frozen_so, pause=0.003)


def _freeze_in_a_transaction(scene, host):
    def has_one_open():
        return scene.deployment.query(_OPEN_WRITE, host.name)

    _freeze_when(host, "it has a transaction open", has_one_open)


def _freeze_in_a_compaction(scene, host):
    """Gives the sessions that are compacting then."""
    with summarizer.holding(host) as is_summarizing:
        return _freeze_when(host, "it compacts", lambda: is_summarizing() and scene.deployment.query(_COMPACTING))


@contextmanager
def _frozen_past_a_lease(scene, host):
    """It thaws after the block, once a lease's time has passed and each compaction has been seen to end."""
    unfinished = set(_freeze_in_a_compaction(scene, host))
    ends_at = time.monotonic() + LEASE_SECONDS
    yield

    def are_all_ended():
        unfinished.intersection_update(scene.deployment.query(_COMPACTING))
        return not unfinished and time.monotonic() > ends_at

    wait_until("the others end its compaction", are_all_ended, pause=0.01)
    host.thaw()
    scene.tally["freezes in a compaction, past its lease"] += 1


def _kill_and_start(scene, host):
    host.kill()
    time.sleep(scene.chance.uniform(0, 1))
    host.start()


# The server


def restart_the_server(scene):
    _wait_for_a_write(scene)
    scene.deployment.stop_server()
    _start_the_server(scene)
    scene.tally["restarts of the server"] += 1


def crash_the_server(scene):
    _wait_for_a_write(scene)
    scene.deployment.crash_server()
    recoveries = scene.deployment.server.said().count("automatic recovery in progress")
    _start_the_server(scene)
    assert scene.deployment.server.said().count("automatic recovery in progress") > recoveries, "it did not crash"
    scene.tally["crashes of the server"] += 1


def _wait_for_a_write(scene):
    hosts = scene.deployment.hosts
    wait_until("a write is under way", lambda: any(map(scene.writers.is_waiting_for, hosts)), pause=0.001)


def _start_the_server(scene):
    for host in scene.deployment.hosts:
        _expect_unavailable(scene, host)
    # A daemon waits five seconds to learn what became of a write, and so only sometimes does.
    time.sleep(scene.chance.choice([0, 0, 1, 6]))
    scene.deployment.server.start()


def _expect_unavailable(scene, host):
    """The daemon itself must say so. It may neither hang, nor answer from what it remembers."""
    try:
        answer = host.call("session.read", session=BUSY_KEYS[0], last=1)
    except Unavailable as error:
        # The subclasses are the client's own errors.
        assert type(error) is Unavailable, f"{host.name} gave no answer: {error}"
        scene.tally["answers of `unavailable` in an outage"] += 1
    else:
        raise AssertionError(f"{host.name} answered without its database: {answer}")


# The network


def cut_off(scene):
    host = scene.chance.choice(scene.deployment.linked_hosts)
    _cut_off(scene, host, host.link.unplugged, scene.others(host))
    scene.tally["hosts cut off"] += 1


def cut_off_during_a_freeze(scene):
    """One host is left to do all the work."""
    host = scene.chance.choice(scene.deployment.linked_hosts)
    frozen, last = scene.chance.sample(scene.others(host), 2)
    with _frozen_past_a_lease(scene, frozen):
        _cut_off(scene, host, host.link.unplugged, [last])
    scene.tally["hosts cut off"] += 1


def cut_off_from_replies(scene):
    host = scene.chance.choice(scene.deployment.linked_hosts)
    _cut_off(scene, host, host.link.without_replies, scene.others(host))
    scene.tally["hosts cut off from replies"] += 1


def _cut_off(scene, host, cut, working_hosts):
    wait_until("a write is under way", lambda: scene.writers.is_waiting_for(host), pause=0.001)
    with cut():
        _expect_unavailable(scene, host)
        scene.writers.wait_for_progress(working_hosts)


def lose_commits(scene):
    """At each moment and in each form: one of a client's that has no `once`, and one with an event."""
    for moment, form in itertools.product(proxy.MOMENTS, proxy.FORMS):
        scene.cut_names.update(_lose_a_commit(scene, moment, form, _PLAIN_MESSAGE))
        _lose_a_commit(scene, moment, "transaction", _ANY_EVENT)


def _lose_a_commit(scene, moment, form, aim):
    def try_once():
        cut = proxy.Cut(moment, form, aim)
        scene.deployment.proxy.order(cut)
        wait_until(f"a {form} commits through the proxy", lambda: cut.is_done, pause=0.01)
        return cut.victims

    victims = wait_until("a commit is lost", try_once)
    scene.tally[f"connections lost at a commit: {moment}"] += 1
    return victims


# Clocks


def set_clocks_wrong(scene):
    """One is set ahead and one behind, and they stay so. One of the two daemons also starts with its wrong time."""
    ahead, behind, right = scene.chance.sample(scene.deployment.hosts, 3)
    ahead.clock.set(TEN_MINUTES)
    behind.clock.set(-TEN_MINUTES)
    right.clock.set(0)
    _kill_and_start(scene, scene.chance.choice([ahead, behind]))
    for host in (ahead, behind):
        wait_until(f"the clock of {host.name} is wrong", lambda host=host: _logs_by_its_clock(host))
        scene.tally["clocks set ten minutes wrong"] += 1


def _logs_by_its_clock(host):
    """Whether the daemon's own log shows the wrong time."""
    stamps = re.findall(r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d", host.said(), re.MULTILINE)
    logged_at = datetime.fromisoformat(stamps[-1]).replace(tzinfo=UTC).timestamp()
    return abs(logged_at - time.time() - host.clock.seconds_ahead) < TEN_MINUTES / 4


FAULTS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        kill_in_a_write,
        kill_in_a_transaction,
        kill_in_a_compaction,
        freeze_in_a_write,
        freeze_in_a_transaction,
        freeze_past_a_lease,
        restart_the_server,
        crash_the_server,
        cut_off,
        cut_off_during_a_freeze,
        cut_off_from_replies,
        lose_commits,
        set_clocks_wrong,
    )
}
