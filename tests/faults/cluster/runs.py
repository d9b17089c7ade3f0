"""A run from start to end: deploying, writing, striking, and checking."""

import sys
import time
from collections import Counter
from random import Random

from . import control
from .deployment import deployed
from .findings import Findings
from .history import History
from .log_checks import check_deliveries, check_logs
from .strikes import FAULTS, Scene
from .subscribers import subscribe
from .view_checks import check_hosts, check_stops, check_subscribers
from .waiting import wait_until
from .write_checks import check_writes
from .writers import Writers

# What one daemon may log over one fault, apart from transitions. Its clients send it some ten requests a second.
_MOST_COMPLAINTS = 25
_STALE_APPENDS = 10
_UNSETTLED = """
    SELECT id FROM sessiond.sessions WHERE status != 'archived' UNION ALL SELECT session FROM sessiond.owed_actions
"""


def with_faults(folder, fault_names, rounds, seed):
    """Strike each fault in every round. Gives a tally, and the findings."""
    chance, findings = Random(seed), Findings()
    with deployed(folder) as deployment:
        hosts = deployment.hosts
        subscribers = subscribe(hosts)
        scene = Scene(deployment, _start_writers(hosts, chance), chance, Counter(), set())
        scene.writers.wait_for_progress(hosts, count=3)
        for _ in range(rounds):
            for name in chance.sample(fault_names, len(fault_names)):
                _strike(scene, name, findings)
        writes = scene.writers.stop()
        _say("checking")
        wait_until("all is archived and delivered", lambda: not deployment.query(_UNSETTLED))

        history = History(hosts[0])
        check_writes(history, writes, findings)
        check_logs(history, findings)
        action_count = check_deliveries(history, deployment.action.delivered, findings)
        check_subscribers(history, subscribers, findings)
        check_hosts(history, hosts, findings)
        check_stops(hosts, findings)

        tally = scene.tally + _tally_of_writes(writes, scene.cut_names) + _tally_of_logs(history)
        tally["actions delivered"] = action_count
        tally["actions repeated"] = len(deployment.action.delivered) - action_count
        tally["lines to subscribers"] = sum(len(subscriber.received) for subscriber in subscribers)
        tally["moves of subscribers to another host"] = sum(subscriber.moves for subscriber in subscribers)
        _say("done")
    return tally, findings


def without_compare_and_append(folder, seed):
    """The same writers and checks, with no fault but that. Gives a tally, and the findings."""
    findings = Findings()
    with deployed(folder) as deployment:
        control.take_out_compare_and_append(deployment)
        writers = _start_writers(deployment.hosts, Random(seed))
        wait_until("writers have raced", lambda: control.count_stale_appends(deployment) >= _STALE_APPENDS)
        writes = writers.stop()

        history = History(deployment.hosts[0])
        check_writes(history, writes, findings)
        check_logs(history, findings)
        tally = _tally_of_writes(writes, set())
        tally["stale appends let through"] = control.count_stale_appends(deployment)
    return tally, findings


def _start_writers(hosts, chance):
    return Writers(hosts, lambda: Random(chance.random()))


def _strike(scene, name, findings):
    """Strike one fault, and wait until every daemon has recovered by itself."""
    _say(name)
    hosts = scene.deployment.hosts
    earlier_counts = [len(host.complaints()) for host in hosts]
    FAULTS[name](scene)
    scene.writers.wait_for_progress(hosts, count=2)

    for host, earlier_count in zip(hosts, earlier_counts, strict=True):
        complaints = host.complaints()[earlier_count:]
        most = "most lines logged by a daemon over a fault"
        scene.tally[most] = max(scene.tally[most], len(complaints))
        if len(complaints) > _MOST_COMPLAINTS:
            findings.add("a flooded log", f"{len(complaints)} lines on {host.name} in {name}: {complaints}")


def _tally_of_writes(writes, cut_names):
    tally = Counter()
    for write in writes:
        outcome = "acknowledged" if write.reply else "left in doubt" if write.is_in_doubt else "refused"
        tally[f"writes {outcome}"] += 1
        tally["writes acknowledged after a try in doubt"] += bool(write.reply and write.is_in_doubt)
        if write.names[0] in cut_names:
            tally[f"writes with no `once` cut at their commit, and {outcome}"] += 1
    return +tally


def _tally_of_logs(history):
    transitions = history.events("state")
    return Counter(
        {
            "sessions": len(history.logs),
            "sessions after a clear or a fresh start": sum(bool(history.previous_of(each)) for each in history.logs),
            "transitions": len(transitions),
            "transitions by a timer": sum("fired_at" in line for line in transitions),
            "compactions": len(history.events("compaction")),
            "compactions interrupted": sum(line["reason"] == "interrupted" for line in transitions),
        }
    )


def _say(step):
    print(time.strftime("%H:%M:%S"), step, file=sys.stderr)
