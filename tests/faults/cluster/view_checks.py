"""Checking that all see the same history: each subscriber, and each host's list, search, index file and doctor."""

import json
from collections import defaultdict
from itertools import pairwise

from sessiond.daemon.admin.doctor import Doctor

from .history import is_message
from .waiting import comes_true, wait_until


def check_subscribers(history, subscribers, findings):
    def has_last_lines(subscriber):
        heard = {(session_id, line["seq"]) for session_id, line in list(subscriber.received)}
        return heard.issuperset((each, lines[-1]["seq"]) for each, lines in _logs_for(history, subscriber).items())

    # What is still missing by then is named below.
    comes_true(lambda: all(map(has_last_lines, subscribers)), pause=0.2)
    for subscriber in subscribers:
        subscriber.stop()
        for conflict in subscriber.conflicts:
            findings.add("a subscriber lost its position", (subscriber.name, conflict))
        _check_lines(history, subscriber, findings)


def _logs_for(history, subscriber):
    return {each: lines for each, lines in history.logs.items() if subscriber.key in (None, history.key_of(each))}


def _check_lines(history, subscriber, findings):
    received = defaultdict(list)
    for session_id, line in subscriber.received:
        received[session_id].append(line)
    logs = _logs_for(history, subscriber)
    for session_id in logs.keys() | received.keys():
        lines = logs.get(session_id, [])
        seqs = [line["seq"] for line in received[session_id]]
        if missed := {line["seq"] for line in lines}.difference(seqs):
            findings.add("a subscriber missed lines", (subscriber.name, session_id, sorted(missed)))
        elif received[session_id] != lines:
            jumps = [(earlier, later) for earlier, later in pairwise(seqs) if later != earlier + 1]
            findings.add("a subscriber got other lines than the log has", (subscriber.name, session_id, jumps))


def check_hosts(history, hosts, findings):
    entries = sorted(hosts[0].entries(), key=_id_of)
    for entry in entries:
        if entry["messageCount"] != sum(map(is_message, history.logs[entry["id"]])):
            findings.add("an entry disagrees with its log", entry)
    for host in hosts:
        if sorted(host.entries(), key=_id_of) != entries:
            findings.add("the lists disagree", host.name)
        if not comes_true(lambda host=host: _index_file_of(host) == entries):
            findings.add("sessions.json disagrees", (host.name, [e for e in _index_file_of(host) if e not in entries]))
        _check_search(history, host, findings)
        if not comes_true(lambda host=host: not _problems_of(host)):
            findings.add("a problem that does not pass", (host.name, _problems_of(host)))


def _id_of(entry):
    return entry["id"]


def _index_file_of(host):
    return json.loads((host.store / "sessions/sessions.json").read_bytes())


def _problems_of(host):
    return host.call("daemon.status")["problems"]


def _check_search(history, host, findings):
    """Every message is found by its lot, which is its second word."""
    by_lot = defaultdict(list)
    for session_id, lines in history.logs.items():
        for line in filter(is_message, lines):
            by_lot[line["content"].split()[1]].append((session_id, line["seq"]))

    def whole_result(lot):
        result = host.call("search", query=lot, limit=1000)
        return not result["partial"] and result

    for lot, places in by_lot.items():
        result = wait_until(f"the index of {host.name} has caught up", lambda lot=lot: whole_result(lot))
        found = [(hit["session"], hit["seq"]) for hit in result["hits"]]
        if sorted(found) != sorted(places):
            findings.add("search disagrees", (host.name, lot, set(found) ^ set(places)))


def check_stops(hosts, findings):
    """Each daemon stops cleanly and has logged no traceback, and then the doctor finds nothing."""
    for host in hosts:
        host.process.terminate()
    for host in hosts:
        if status := host.process.wait():
            findings.add("an unclean stop", (host.name, status))
        if "Traceback" in host.said():
            findings.add("a traceback", host.said().partition("Traceback")[2])
    for host in hosts:
        for finding in Doctor(host.locations, repair=False, wait=False).run(lambda *_: None)["findings"]:
            if "MiB free" not in finding["problem"]:
                findings.add("the doctor's finding", (host.name, finding))
