"""Faults at random moments, under several writers, while sessions are compacted, archived, restored and followed."""

import itertools
import random
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from sessiond.client.transport.connection import Disconnected, NoDaemon
from sessiond.protocol.errors import NotFound, SessiondError, Unavailable
from sessiond.storage.log.files import journal
from support.scratch import eventually
from support.transcripts import ONE, claude, claude_path, put

from .machine import FAIL_SYNC, SKIP_SYNC

SETTINGS = {"idle_after": "0.1s", "archive_after": "0.1s", "context_window": "20000", "keep_messages": "4"}
WRITERS, KEYS, ROUNDS_A_STORE = 4, 5, 20


@dataclass
class Batch:
    key: str
    texts: list
    # Acknowledged, or refused. None until a restart shows what became of it.
    is_stored: bool | None = None
    last_seq: int | None = None


class Churn:
    def __init__(self, machine, chance, tally):
        self.machine, self.chance, self.tally = machine, chance, tally
        self.batches = [[] for _ in range(WRITERS)]
        self.numbers, self.followed, self.round = itertools.count(), [], 0
        self.transcript = put(claude_path(machine.folder), [])
        machine.wipe()
        machine.start()
        machine.call("follow.add", agents=["claude"])

    def _write(self, batches, chance, connection):
        # One key is new in each round, so that logs are being created too.
        key = chance.choice([*(f"k{n}" for n in range(KEYS)), f"new{self.round}"])
        sizes = [chance.choice([5, 5, 50, 50, 300, 3000]) for _ in range(chance.randint(1, 4))]
        batches.append(batch := Batch(key, [f"m{next(self.numbers)} " + "wörd " * size for size in sizes]))
        messages = [{"role": chance.choice(["user", "assistant"]), "content": text} for text in batch.texts]
        try:
            batch.last_seq = connection.call("session.append", session=key, messages=messages)["seq"]
            batch.is_stored = True
        except Disconnected:
            raise
        except Unavailable:
            batch.is_stored = False
        self.tally["acknowledged" if batch.is_stored else "refused"] += 1

    def _meddle(self, chance, connection):
        method = chance.choice(["session.archive", "session.restore", "session.compact"])
        connection.call(method, session=f"k{chance.randrange(KEYS)}")
        time.sleep(chance.choice([0, 0, 0.05]))

    def _be_an_agent(self, _chance, _connection):
        n = len(self.followed)
        self.followed.append(f"line {n}")
        put(self.transcript, [claude("user", f"u{n}", f"u{n - 1}" if n else None, f"line {n}")], "a")
        time.sleep(0.02)

    def _refollow(self, _chance, connection):
        """The watcher alone would wait longer than most rounds last."""
        connection.call("follow.add", agents=["claude"])
        time.sleep(0.02)

    @contextmanager
    def going_on(self):
        def repeat(step, chance):
            with suppress(Disconnected, NoDaemon), closing(self.machine.connect()) as connection:
                while not done.is_set():
                    try:
                        step(chance, connection)
                    except Disconnected:
                        raise
                    except SessiondError:
                        time.sleep(0.002)

        self.round += 1
        done = threading.Event()
        steps = [lambda *rest, own=own: self._write(own, *rest) for own in self.batches]
        steps += [self._meddle, self._be_an_agent, self._refollow]
        threads = [threading.Thread(target=repeat, args=(step, random.Random(self.chance.random()))) for step in steps]
        for thread in threads:
            thread.start()
        try:
            time.sleep(self.chance.uniform(0.01, 0.25))
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join()

    def verify(self, can_write=True):
        stored = {}
        for key in {batch.key for batches in self.batches for batch in batches}:
            with suppress(NotFound):
                for place, message in enumerate(self.machine.messages(key)):
                    assert stored.setdefault(message["content"], at := (key, place, message["seq"])) == at, (
                        "stored twice"
                    )
        for batches in self.batches:
            reached = Counter()
            for batch in batches:
                found = [stored.pop(text) for text in batch.texts if text in stored]
                batch.is_stored = bool(found) if batch.is_stored is None else batch.is_stored
                assert found or not batch.is_stored, "an acknowledged batch is lost"
                assert batch.is_stored or not found, "a refused batch has turned up"
                if found:
                    first = found[0][1]
                    assert [one[:2] for one in found] == [(batch.key, first + n) for n in range(len(batch.texts))], (
                        "torn"
                    )
                    assert first >= reached[batch.key] and batch.last_seq in (None, found[-1][2]), "out of order"
                    reached[batch.key] = first
        assert not stored, "it has messages that nobody sent"
        if can_write:
            eventually(lambda: not self.machine.call("session.list", status="compacting")["sessions"])
            self.machine.call("follow.add", agents=["claude"])
            if self.followed:
                eventually(lambda: self.machine.call("session.get", session=ONE)["messageCount"] >= len(self.followed))
                assert [message["content"] for message in self.machine.messages(ONE)] == self.followed


def _is_journal_in_use(machine):
    with suppress(FileNotFoundError), (machine.home / "sessions.journal").open("rb") as file:
        return any(file.read(4))
    return False


def kill(churn):
    with churn.going_on():
        # Each archiving empties the journal, so by chance alone few kills would meet it in use.
        until = time.monotonic() + (churn.machine.kind == "files" and churn.chance.random() < 0.5)
        while time.monotonic() < until and not _is_journal_in_use(churn.machine):
            time.sleep(0.0005)
        time.sleep(churn.chance.uniform(0, 0.003))
        churn.machine.kill()
    churn.machine.crash()
    churn.tally["with appends in the journal"] += _is_journal_in_use(churn.machine)
    churn.machine.start()


def kill_with_no_syncs(churn):
    churn.machine.arm(SKIP_SYNC)
    kill(churn)


def fail_a_sync(churn):
    """A kill comes right after, so that no later write can cover a refused one up."""
    churn.machine.arm(FAIL_SYNC, churn.chance.randint(1, 30))
    with churn.going_on():
        eventually(lambda: churn.machine.control.hit)
    churn.machine.disarm()
    churn.machine.crash()
    churn.machine.start()


def fill_the_disk(churn):
    """It can be read while it is full, also after a restart, and takes writes again once there is room."""
    machine, refused = churn.machine, churn.tally["refused"]
    machine.disk.fill(leaving=churn.chance.randrange(200_000))
    with churn.going_on():
        eventually(lambda: machine.disk.fill(0) or churn.tally["refused"] > refused + 5)
    if churn.chance.random() < 0.5:
        machine.crash()
        machine.start()
    churn.verify(can_write=False)
    machine.disk.make_room()
    for n in range(KEYS):
        with suppress(NotFound):
            machine.call("session.restore", session=f"k{n}")
    machine.call("daemon.reindex")


def run(machine, fault, rounds, seed):
    # So that rounds this short use the journal, and fill it.
    journal.START_AFTER_APPENDS, journal.FILE_BYTES = 1, 100_000
    chance, tally = random.Random(seed), Counter()
    for first in range(0, rounds, ROUNDS_A_STORE):
        churn = Churn(machine, chance, tally)
        for _ in range(min(ROUNDS_A_STORE, rounds - first)):
            fault(churn)
            churn.verify()
            machine.audit()
            machine.start()
            tally["faults"] += 1
    return tally
