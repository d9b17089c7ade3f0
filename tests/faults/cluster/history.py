"""What the store holds at the end, as a client reads it."""

from collections import defaultdict
from typing import NamedTuple

from sessiond.client import steps


class Place(NamedTuple):
    """Where a message is. The places under one key are in the order of their messages."""

    # How many sessions had the key before this one.
    generation: int
    seq: int
    session_id: str


class History:
    """Every session's log, and every message's places."""

    def __init__(self, host):
        session_ids = [entry["id"] for entry in host.entries()]
        self.logs = {each: list(steps.iterate(steps.log_lines(each), host.call)) for each in session_ids}
        # By a message's name, which is its first word.
        self.places = defaultdict(list)
        for session_id, lines in self.logs.items():
            generation = self._generation(session_id)
            for line in filter(is_message, lines):
                self.places[line["content"].split()[0]].append(Place(generation, line["seq"], session_id))

    def _generation(self, session_id):
        generation = 0
        while session_id := self.previous_of(session_id):
            generation += 1
        return generation

    def key_of(self, session_id):
        return self.logs[session_id][0].get("key")

    def previous_of(self, session_id):
        return self.logs[session_id][0].get("previous")

    def line_at(self, place):
        return next(line for line in self.logs[place.session_id] if line["seq"] == place.seq)

    def events(self, event_type):
        return [line for lines in self.logs.values() for line in lines if line.get("type") == event_type]


def is_message(line):
    return "role" in line
