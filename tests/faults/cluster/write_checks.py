"""Holding the history against what the writers were told."""

from collections import defaultdict
from itertools import pairwise

from sessiond.protocol import times

from .clocks import TEN_MINUTES

# A resend is known in so many of the sessions that its key has left behind.
_REMEMBERED_SESSIONS = 10


def check_writes(history, writes, findings):
    for write in writes:
        _check_outcome(history, write, findings)
        if write.is_rejected:
            findings.add("rejected", write)
    sent = {name for write in writes for name in write.names}
    for name in history.places.keys() - sent:
        findings.add("never sent", name)

    by_key = defaultdict(list)
    for write in writes:
        if write.reply and write.names[0] in history.places:
            by_key[write.key].append(write)
    for of_key in by_key.values():
        _check_order(history, of_key, findings)


def _check_outcome(history, write, findings):
    places = [sorted(history.places.get(name, [])) for name in write.names]
    if not any(places):
        if write.reply:
            findings.add("lost", write)
        return
    if not (write.reply or write.is_in_doubt):
        findings.add("refused, yet stored", write)
    if len(set(map(len, places))) > 1:
        findings.add("torn", (write, places))
        return

    copies = list(zip(*places, strict=True))
    if len(copies) > 1 and not _is_resend_too_late(write, copies):
        findings.add("doubled", (write, places))
    for copy in copies:
        if not _is_one_batch(history, write, copy):
            findings.add("torn", (write, copy))
    ends = [(copy[-1].session_id, copy[-1].seq) for copy in copies]
    if write.reply and (write.reply["id"], write.reply["seq"]) not in ends:
        findings.add("not where its reply said", (write, places))
    if write.reply and not _is_stamped_by_the_true_clock(history, write, copies[0][0]):
        findings.add("stamped by a wrong clock", (write, history.line_at(copies[0][0])["timestamp"]))


def _is_resend_too_late(write, copies):
    generations = [copy[0].generation for copy in copies]
    gaps = [later - earlier for earlier, later in pairwise(generations)]
    return write.style != "plain" and min(gaps) > _REMEMBERED_SESSIONS


def _is_one_batch(history, write, places):
    first = places[0]
    in_a_row = tuple(first._replace(seq=first.seq + offset) for offset in range(len(places)))
    return places == in_a_row and history.key_of(first.session_id) == write.key


def _is_stamped_by_the_true_clock(history, write, place):
    stamped_at = times.parse_time(history.line_at(place)["timestamp"]) / times.SECOND
    slack = TEN_MINUTES / 4
    return write.sent_at - slack < stamped_at < write.acknowledged_at + slack


def _check_order(history, writes, findings):
    """Under one key, no write lies after one that was sent only when it had been acknowledged, on whichever host."""
    last_sent = None
    for write in sorted(writes, key=lambda write: min(history.places[write.names[0]])):
        if last_sent and write.acknowledged_at < last_sent.sent_at:
            findings.add("out of order", (write, last_sent))
        if last_sent is None or write.sent_at > last_sent.sent_at:
            last_sent = write
