"""Kills under writers whose sessions all have actions, with a script that is slow and often fails."""

import random
from collections import Counter
from contextlib import suppress

from sessiond.client import steps
from sessiond.daemon.actions import lane
from support.actions import Script
from support.scratch import eventually

from . import churn

_ROUNDS_A_STORE = 10


class ActionChurn(churn.Churn):
    def __init__(self, machine, chance, tally, script):
        super().__init__(machine, chance, tally)
        self.script = script
        machine.stop()
        with (machine.home / "config.toml").open("a") as config:
            config.write(f'[[rule]]\nkey = "*"\non_idle = {script.toml}\non_archive = {script.toml}\n')
        machine.flush()
        machine.start()

    def verify_deliveries(self):
        """Every transition in the logs has been delivered, in order, and nothing else. Gives how many there are."""
        eventually(lambda: all(entry["status"] == "archived" for entry in self.machine.entries() if entry["key"]))
        session_ids = [entry["id"] for entry in self.machine.entries() if entry["key"]]
        # What is still owed by then is missing below.
        with suppress(AssertionError):
            eventually(lambda: not any(map(self._is_owed, session_ids)))

        first_deliveries = {}
        for event in self.script.delivered:
            assert first_deliveries.setdefault(event["event"], event) == event, "a repeat differs"
        for session_id in session_ids:
            delivered = [(one["to"], one["at"]) for one in first_deliveries.values() if one["session"] == session_id]
            made = list(self._transitions(session_id))
            assert not Counter(made) - Counter(delivered), "a transition was never delivered"
            assert delivered == made, "out of order, or delivered with no transition"
        return len(first_deliveries)

    def _is_owed(self, session_id):
        return self.machine.call("session.describe", session=session_id)["owed_actions"]

    def _transitions(self, session_id):
        """From the states and the messages alone, and not from what the log says of actions."""
        status = None
        for line in steps.iterate(steps.log_lines(session_id), self.machine.call):
            if "role" in line or line["type"] == "restored":
                status = "active"
            elif line["type"] == "state" and line["to"] not in ("compacting", status):
                status = line["to"]
                if status != "active":
                    yield status, line["timestamp"]


def run(machine, fault, rounds, seed):
    # So that rounds this short see retries.
    lane._FIRST_RETRY_SECONDS = lane._FIRST_TRY_PAUSE_SECONDS = 0.05
    chance, tally = random.Random(seed), Counter()
    for first in range(0, rounds, _ROUNDS_A_STORE):
        script = Script(machine.folder, f"script{first}")
        script.does("sleep 0.0$(($$ % 3)); [ $(($$ % 5)) = 0 ] && exit 1")
        churning = ActionChurn(machine, chance, tally, script)
        for _ in range(min(_ROUNDS_A_STORE, rounds - first)):
            # Or else most rounds would be over before the catalog is rebuilt.
            machine.entries()
            fault(churning)
            tally["faults"] += 1
        churning.verify()
        transition_count = churning.verify_deliveries()
        tally["transitions"] += transition_count
        tally["repeats"] += len(script.delivered) - transition_count
        machine.audit()
    return tally
