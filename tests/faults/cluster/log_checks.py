"""Checking that each thing in the logs happened once: transitions, compactions, fresh starts and actions."""

from collections import Counter, defaultdict
from itertools import pairwise

from .history import is_message


def check_logs(history, findings):
    for session_id, lines in history.logs.items():
        if [line["seq"] for line in lines] != list(range(1, len(lines) + 1)):
            findings.add("seqs with a gap or a repeat", session_id)
        _check_transitions(session_id, lines, findings)
        _check_compactions(session_id, lines, findings)
    for event_type in ("gap", "retimed", "compaction_failed"):
        for line in history.events(event_type):
            findings.add(f"an event `{event_type}`", line)
    _check_successions(history, findings)


def _check_transitions(session_id, lines, findings):
    status = "new"
    for line in lines:
        if line.get("type") == "state":
            if line["from"] != status:
                findings.add("a transition from another state", (session_id, status, line))
            status = line["to"]
        elif is_message(line) and status not in ("active", "compacting"):
            findings.add("a message that woke nothing", (session_id, line["seq"]))


def _check_compactions(session_id, lines, findings):
    """Each has a stay in `compacting` to itself, and goes further than the one before."""
    may_compact = False
    for line in lines:
        if line.get("type") == "state":
            may_compact = line["to"] == "compacting"
        elif line.get("type") == "compaction":
            if not may_compact:
                findings.add("a compaction that was not under way", (session_id, line))
            may_compact = False
    compactions = [line for line in lines if line.get("type") == "compaction"]
    for earlier, later in pairwise(compactions):
        if later["through"] <= earlier["through"] or later["kept_from"] < earlier["kept_from"]:
            findings.add("a compaction done twice", (session_id, earlier, later))


def _check_successions(history, findings):
    """A key's sessions form one chain, in which each but the last has given the key up once."""
    successors = Counter((history.key_of(each), history.previous_of(each)) for each in history.logs)
    for (key, previous_id), count in successors.items():
        if count > 1:
            findings.add("a key that started twice", (key, previous_id))
        if previous_id and sum(line.get("type") == "key" for line in history.logs[previous_id]) != 1:
            findings.add("a key that was not given up once", (key, previous_id))


def check_deliveries(history, delivered, findings):
    """Every transition has been delivered, in its session's order, and nothing else. Gives how many there were."""
    firsts = {}
    for event in delivered:
        if firsts.setdefault(event["event"], event) != event:
            findings.add("a repeated action that differs", event)
    by_session = defaultdict(list)
    for event in firsts.values():
        by_session[event["session"]].append((event["to"], event["at"]))

    for session_id in history.logs.keys() | by_session.keys():
        made = list(_transitions_with_actions(history.logs.get(session_id, [])))
        if missing := Counter(made) - Counter(by_session[session_id]):
            findings.add("an action never delivered", (session_id, missing))
        elif by_session[session_id] != made:
            findings.add("actions out of order, or with no transition", (session_id, by_session[session_id], made))
    return len(firsts)


def _transitions_with_actions(lines):
    """From the states and the messages alone, and not from what the log says of actions."""
    status = None
    for line in lines:
        if is_message(line):
            status = "active"
        elif line["type"] == "state" and line["to"] not in ("compacting", status):
            status = line["to"]
            if status != "active":
                yield status, line["timestamp"]
