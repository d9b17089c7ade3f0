"""Kills at random moments, while writers that resend race one another through fresh starts."""

import itertools
import random
import threading
import time
from collections import Counter
from contextlib import closing, suppress

from sessiond.client.transport.connection import Disconnected, NoDaemon
from support.talk import system, user

SETTINGS = {"after_archive": "new", "carry_brief": "true"}
KEYS, WRITERS_A_KEY, ROUNDS_A_STORE = ("a", "b"), 2, 20
RULE, OWN_SETTINGS = "Never book before nine.", {"keep_messages": 7}


class Writer:
    """A client that sends each message until it has a reply."""

    def __init__(self, key, name, chance):
        self.key, self.chance = key, chance
        self.texts = (f"{name} says {n}" for n in itertools.count())
        self.unanswered = None
        self.replies = {}

    def send(self, call):
        if self.unanswered is None:
            text = next(self.texts)
            by_id, by_once = {"messages": [user(text, id=text)]}, {"messages": [user(text)], "once": text}
            self.unanswered = text, self.chance.choice([by_id, by_once])
        text, params = self.unanswered
        self.replies[text] = call("session.append", session=self.key, **params)
        self.unanswered = None
        return self.replies[text]

    def go_on(self, machine):
        with suppress(Disconnected, NoDaemon), closing(machine.connect()) as connection:
            while True:
                reply = self.send(connection.call)
                if self.chance.random() < 0.5:
                    connection.call("session.archive", session=reply["id"])


def _begin(machine, chance):
    machine.wipe()
    machine.start()
    for key in KEYS:
        machine.call("session.append", session=key, messages=[system(), user(RULE)], settings=OWN_SETTINGS)
        machine.call("session.pin", session=key)
    return [Writer(key, f"{key}{n}", random.Random(chance.random())) for key in KEYS for n in range(WRITERS_A_KEY)]


def _kill(machine, writers, chance, tally):
    threads = [threading.Thread(target=writer.go_on, args=(machine,)) for writer in writers]
    for thread in threads:
        thread.start()
    time.sleep(chance.uniform(0.05, 0.4))
    machine.kill()
    for thread in threads:
        thread.join()
    machine.crash()
    machine.start()
    held_keys = {entry["key"] for entry in machine.entries()}
    tally["between the two logs"] += not held_keys.issuperset(KEYS)
    for writer in writers:
        writer.send(machine.call)


def _verify(machine, key, replies):
    """The key's sessions form one chain, each has all that passes on, and each message is once where its reply said."""
    entries = [entry for entry in machine.entries() if key in (entry["key"], entry["lastKey"])]
    resets = [(reply["previous"], reply["id"]) for reply in replies.values() if reply["effect"] == "reset"]
    successors = dict(resets)
    assert len(resets) == len(successors) == len(set(successors.values())) == len(entries) - 1, "not one reset each"
    assert [entry["key"] for entry in entries if entry["id"] not in successors] == [key]
    stored = []
    for entry in entries:
        prompt, opening, *said = machine.messages(entry["id"])
        own_settings = machine.call("session.configure", session=entry["id"], settings={})["settings"]
        assert (prompt["content"], entry["pinned"], own_settings) == (system()["content"], True, OWN_SETTINGS)
        assert RULE in opening["content"], "the brief has lost the rule"
        stored += [(message["content"], entry["id"], message["seq"]) for message in said]
    assert sorted(stored) == sorted((text, reply["id"], reply["seq"]) for text, reply in replies.items()), (
        "lost or doubled"
    )
    return len(resets)


def run(machine, rounds, seed):
    chance, tally = random.Random(seed), Counter()
    for first in range(0, rounds, ROUNDS_A_STORE):
        writers = _begin(machine, chance)
        for _ in range(min(ROUNDS_A_STORE, rounds - first)):
            _kill(machine, writers, chance, tally)
            tally["faults"] += 1
        for key in KEYS:
            replies = {text: reply for one in writers if one.key == key for text, reply in one.replies.items()}
            tally["resets"] += _verify(machine, key, replies)
            tally["acknowledged"] += len(replies)
        machine.audit()
    return tally
