"""Kills of worker processes, and of their daemon, while large appends and transcripts are taken in and indexed."""

import os
import random
import signal
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sessiond.client.transport.connection import Disconnected, NoDaemon
from sessiond.protocol.errors import Unavailable
from support.scratch import eventually
from support.transcripts import claude, claude_path, put
from support.workers import wait_until_ended, workers_of

SETTINGS = {"compact_mode": "never"}
ROUNDS_A_STORE = 10
# Enough for worker processes to be started, both to read transcripts and to index.
TRANSCRIPTS, MESSAGES, FILLING = 3, 80, "some wörds " * 3000


class Round:
    """One append and some new transcripts. Long messages take turns with short ones, which have a word of its own."""

    def __init__(self, machine, chance, number):
        self.machine, self.word = machine, f"round{number}"
        self.texts = [f"m{n} {self.word if n % 2 else FILLING}" for n in range(MESSAGES)]
        self.followed = [str(uuid.UUID(int=chance.getrandbits(128), version=4)) for _ in range(TRANSCRIPTS)]

    def write_transcripts(self):
        for session in self.followed:
            names = [None, *(f"{session}-{n}" for n in range(MESSAGES))]
            records = [claude("user", names[n + 1], names[n], text, session) for n, text in enumerate(self.texts)]
            put(claude_path(self.machine.folder, session), records)

    def send(self):
        """It can be run again."""
        messages = [{"role": "user", "content": text, "id": str(n)} for n, text in enumerate(self.texts)]
        self.machine.call("session.append", session=self.word, messages=messages)
        self.machine.call("follow.add", agents=["claude"])

    def found(self):
        result = self.machine.call("search", query=self.word, limit=1000)
        assert not result["partial"]
        return [(hit["session"], hit["seq"]) for hit in result["hits"]]

    def verify(self):
        """Each message is stored once, and each short one is found once."""
        stored = []
        for name in (self.word, *self.followed):
            session = self.machine.call("session.get", session=name)["id"]
            messages = self.machine.messages(session)
            assert [message["content"] for message in messages] == self.texts, "lost or doubled"
            stored += [(session, message["seq"]) for message in messages[1::2]]
        assert sorted(self.found()) == sorted(stored), "search does not agree with the logs"


def _kill_workers(machine, chance, is_over):
    """Kill them at any stage from their start on, and say how many."""
    killed = 0
    while not is_over.wait(chance.uniform(0.005, 0.3)):
        for pid in workers_of(machine.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                killed += 1
    return killed


def strike_workers(machine, work, chance, tally):
    """The clients notice nothing."""
    is_over = threading.Event()
    with ThreadPoolExecutor() as threads:
        killing = threads.submit(_kill_workers, machine, random.Random(chance.random()), is_over)
        try:
            work.send()
            work.verify()
        finally:
            is_over.set()
    tally["workers killed"] += killing.result()


def strike_daemon(machine, work, chance, tally):
    """None of its workers outlives it."""

    def send():
        with suppress(Disconnected, NoDaemon, Unavailable):
            work.send()

    with ThreadPoolExecutor() as threads:
        sending = threads.submit(send)
        eventually(lambda: workers_of(machine.pid))
        time.sleep(chance.uniform(0, 0.3))
        workers = workers_of(machine.pid)
        machine.kill()
    sending.result()
    wait_until_ended(workers)
    tally["workers of killed daemons"] += len(workers)
    machine.start()
    work.send()
    eventually(lambda: not machine.call("search", query=work.word)["partial"])
    work.verify()


def run(machine, rounds, seed):
    chance, tally = random.Random(seed), Counter()
    for number in range(rounds):
        if number % ROUNDS_A_STORE == 0:
            machine.wipe()
            for path in claude_path(machine.folder).parent.glob("*.jsonl"):
                path.unlink()
        machine.start()
        eventually(lambda: not machine.call("search", query="anything")["partial"])
        work = Round(machine, chance, number)
        work.write_transcripts()
        (strike_daemon if number % 2 else strike_workers)(machine, work, chance, tally)
        workers = workers_of(machine.pid)
        machine.audit()
        wait_until_ended(workers)
        tally["faults"] += 1
    return tally
