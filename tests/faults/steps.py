"""A fault at each write, sync, rename and unlink of each operation that takes several steps."""

import itertools
import json
import random
import shutil
from collections import Counter
from contextlib import suppress

from sessiond.client.transport.connection import Disconnected
from sessiond.protocol.errors import NotFound, Unavailable
from support.damage import files_with, rewrite
from support.talk import chat, contents, system, user
from support.transcripts import ONE, claude, claude_path, put

from .machine import FAIL_SYNC

SECRET = "xylophagous"
BASE = {"awake": chat(6), "archived": chat(5), "trashed": chat(4), "secret": [user(f"Never say {SECRET}."), *chat(2)]}
BATCH = [user("one"), user("two " * 5000), user("three")]
OPERATIONS = {}


def operation(kind):
    OPERATIONS[kind.__name__] = kind
    return kind


class Operation:
    """`do` can be done again. `is_done` also asserts that it is not half done."""

    changes = ()
    # Whether its reply says that every sync of it has succeeded.
    is_append = False
    # Whether syncs that it does not rely on, such as a checkpoint's, may come before its reply.
    is_long = False
    derived_too = False
    # One that writes thousands of pages dies only at every so many calls.
    stride = 1

    def __init__(self, machine):
        self.machine, self.call = machine, machine.call
        self.ids = {}
        for key, messages in BASE.items():
            settings = {"memory_scope": "s"} if key == "secret" else {}
            self.ids[key] = self.call("session.append", session=key, messages=messages, settings=settings)["id"]
        self.call("session.archive", session="archived")
        self.call("session.delete", session="trashed")

    def texts(self, session):
        with suppress(NotFound):
            return contents(self.machine.messages(session))
        return []

    def is_one_of(self, found, before, after):
        assert found in (before, after), "it is half done"
        return found == after

    def trashed(self):
        return [entry["key"] for entry in self.call("trash.list")["sessions"]]

    def assert_no_trace(self, text):
        self.machine.stop()
        assert not files_with(self.machine.home, text), "it has left a trace"
        self.machine.start()

    def check_the_rest(self):
        if "trashed" not in self.changes:
            self.call("session.undelete", session="trashed")
        for key, messages in BASE.items():
            assert key in self.changes or self.texts(key) == contents(messages), f"{key} has changed"


@operation
class Append(Operation):
    key, is_append, batch = "awake", True, BATCH
    changes = property(lambda self: (self.key,))

    def do(self):
        self.call("session.append", session=self.key, messages=self.batch, once="token")

    def is_done(self):
        before = contents(BASE.get(self.key, []))
        return self.is_one_of(self.texts(self.key), before, before + contents(self.batch))


@operation
class Create(Append):
    key = "new"


@operation
class Wake(Append):
    key = "archived"


@operation
class StartAfresh(Operation):
    """It writes to two logs. Whatever became of the first try, the resend gets the same reply."""

    changes = ("archived",)

    def __init__(self, machine):
        super().__init__(machine)
        self.old = self.ids["archived"]
        settings = {"after_archive": "new", "carry_brief": True}
        self.call("session.append", session=self.old, messages=[system()], settings=settings, wake=False)
        self.call("session.pin", session=self.old)

    def do(self):
        reply = self.call("session.append", session="archived", messages=BATCH, once="token")
        assert (reply["effect"], reply["previous"]) == ("reset", self.old)

    def is_done(self):
        assert self.texts(self.old) == contents([*BASE["archived"], system()]), "the old session has changed"
        new = [entry for entry in self.machine.entries() if entry["id"] not in self.ids.values()]
        if not new:
            return False
        (entry,) = new
        prompt, brief, *batch = self.texts("archived")
        assert (prompt, batch, entry["pinned"]) == (system()["content"], contents(BATCH), True), "it is half done"
        assert "Answer 4" in brief and self.call("session.configure", session="archived", settings={})["settings"]
        return True

    def check_the_rest(self):
        self.do()
        assert self.is_done()
        self.call("session.delete", session="archived")
        assert self.call("session.append", session="archived", messages=BATCH)["previous"] is None
        super().check_the_rest()


@operation
class Archive(Operation):
    def do(self):
        self.call("session.archive", session="awake")

    def is_done(self):
        return self.call("session.get", session="awake")["status"] == "archived"


@operation
class AppendInChunks(Append):
    """SQLite takes it in several transactions."""

    is_long = True
    stride = 149
    batch = (user("one"), user("two " * 550_000), user("three"))


@operation
class ArchiveChunks(Archive):
    stride = 149
    changes = ("awake",)

    def __init__(self, machine):
        super().__init__(machine)
        self.call("session.append", session="awake", messages=AppendInChunks.batch)

    def is_done(self):
        assert self.texts("awake") == contents([*BASE["awake"], *AppendInChunks.batch])
        return super().is_done()


@operation
class Restore(Operation):
    def do(self):
        self.call("session.restore", session="archived")

    def is_done(self):
        return self.call("session.get", session="archived")["status"] == "active"


@operation
class Compact(Operation):
    def do(self):
        self.call("session.compact", session="archived", keep_messages=1, summary_tokens=100)

    def is_done(self):
        described = self.call("session.describe", session="archived")
        assert described["session"]["status"] == "archived"
        return described["context"]["kept_from"] is not None


@operation
class Learn(Operation):
    def do(self):
        self.call("session.archive", session="secret")
        self.call("memory.list")

    def is_done(self):
        is_archived = self.call("session.get", session="secret")["status"] == "archived"
        assert contents(self.call("memory.list")["items"]) == [f"Never say {SECRET}."] * is_archived
        return is_archived


@operation
class Import(Operation):
    def do(self):
        path = put(
            self.machine.folder / "chat.jsonl", [message | {"timestamp": "2020-01-01T00:00:00Z"} for message in BATCH]
        )
        self.call("session.import", path=str(path))

    def is_done(self):
        others = [self.texts(entry["id"]) for entry in self.machine.entries() if not entry["key"]]
        return self.is_one_of(others, [], [contents(BATCH)])


@operation
class Follow(Operation):
    def do(self):
        put(claude_path(self.machine.folder), [claude("user", "a", None, "One"), claude("user", "b", "a", "Two")])
        if problems := self.call("follow.add", agents=["claude"])["problems"]:
            raise Unavailable(problems[0])

    def is_done(self):
        if self.call("follow.list")["followed"]:
            self.call("follow.add", agents=["claude"])
        assert len(self.machine.entries()) <= len(BASE)
        return self.is_one_of(self.texts(ONE), [], ["One", "Two"])


@operation
class Delete(Operation):
    changes = ("awake",)

    def do(self):
        self.call("session.delete", session="awake")

    def is_done(self):
        return self.is_one_of(
            (self.texts("awake"), "awake" in self.trashed()), (contents(BASE["awake"]), False), ([], True)
        )

    def check_the_rest(self):
        self.call("session.undelete", session="awake")
        self.changes = ()
        super().check_the_rest()


@operation
class Undelete(Operation):
    changes = ("trashed",)

    def do(self):
        self.call("session.undelete", session="trashed")

    def is_done(self):
        return self.is_one_of(
            (self.texts("trashed"), self.trashed()), ([], ["trashed"]), (contents(BASE["trashed"]), [])
        )


@operation
class Purge(Operation):
    changes = ("secret",)

    def __init__(self, machine):
        super().__init__(machine)
        self.call("memory.remember", scope="s", content="Kept")
        self.call("session.archive", session="secret")
        assert self.call("search", query=SECRET)["hits"] and len(self.call("memory.list")["items"]) == 2

    def do(self):
        self.call("store.purge", sessions=[self.ids["secret"]])

    def is_done(self):
        """Until it has begun to erase, the session is whole, though perhaps in the trash."""
        if "secret" in self.trashed():
            self.call("session.undelete", session="secret")
        found = self.texts("secret"), len(self.call("memory.list")["items"])
        if is_done := self.is_one_of(found, (contents(BASE["secret"]), 2), ([], 1)):
            self.assert_no_trace(SECRET[:7])
        return is_done


@operation
class PurgeWithItsCaches(Purge):
    derived_too = True


@operation
class Cleanup(Operation):
    changes = ("archived", "trashed")

    def do(self):
        self.call("store.cleanup", delete_after="0s", empty_trash_after="1d", disk_budget="0.001KB")

    def is_done(self):
        assert self.texts("archived") in ([], contents(BASE["archived"]))
        return not (self.texts("archived") or self.trashed())


@operation
class Forget(Operation):
    derived_too = True

    def __init__(self, machine):
        super().__init__(machine)
        self.call("memory.remember", scope="s", content="Kept")
        self.item = self.call("memory.remember", scope="s", content="A quagga")["id"]

    def do(self):
        self.call("memory.forget", id=self.item)

    def is_done(self):
        if is_done := self.is_one_of(contents(self.call("memory.list")["items"]), ["A quagga", "Kept"], ["Kept"]):
            self.assert_no_trace("quagg")
        return is_done


@operation
class DeleteWithSubagents(Operation):
    method, family = "session.delete", frozenset((ONE, "agent-a", "agent-b"))

    def __init__(self, machine):
        super().__init__(machine)
        path = put(claude_path(machine.folder), [claude("user", "m", None, "One")])
        for name in "ab":
            task = claude("user", name, None, "Look", isSidechain=True, agentId=name)
            put(path.with_suffix("") / f"subagents/agent-{name}.jsonl", [task])
        self.call("session.import", path=str(path.parent))
        # The home outlasts the store, and another operation follows it.
        shutil.rmtree(path.parent)

    def do(self):
        self.call(self.method, session=ONE)

    def is_done(self):
        return self.is_one_of(self.family & {entry["id"] for entry in self.machine.entries()}, self.family, set())


@operation
class UndeleteWithSubagents(DeleteWithSubagents):
    method = "session.undelete"

    def __init__(self, machine):
        super().__init__(machine)
        self.call("session.delete", session=ONE)

    def is_done(self):
        return not super().is_done()


@operation
class Backup(Operation):
    def do(self):
        self.call("store.backup", path=str(self.machine.disk.path / "copy"))

    def is_done(self):
        if not (index := self.machine.disk.path / "copy/store.json").exists():
            return False
        logs = [
            path.stat().st_size for area in ("sessions", "trash") for path in index.with_name(area).rglob("*.jsonl*")
        ]
        assert json.loads(index.read_bytes()) and len(logs) == len(BASE) and all(logs)
        return True


class Offline(Operation):
    def do(self):
        mode, self.machine.control.mode = self.machine.control.mode, 0
        self.machine.stop()
        self.before()
        self.machine.control.mode = mode
        self.machine.spawn(*self.arguments())
        status = self.machine.wait()
        if status:
            raise (Disconnected if status < 0 else Unavailable)(self.machine.said()[-1000:])
        self.machine.disarm()
        self.machine.start()

    def before(self):
        pass


@operation
class Migrate(Offline):
    def arguments(self):
        return "migrate", "--to", "files" if self.machine.kind == "sqlite" else "sqlite"

    def is_done(self):
        return self.call("daemon.status")["store"] != self.machine.kind


@operation
class Repair(Offline):
    def arguments(self):
        return "doctor", "--repair"

    def before(self):
        rewrite(self.machine.home, self.machine.kind, self.ids["awake"], lambda data: data + b'{"seq":99,"torn')
        shutil.rmtree(self.machine.home / "cache")
        self.machine.flush()

    def is_done(self):
        """The daemon's start does it too."""
        self.machine.entries()
        return any(b"torn" in path.read_bytes() for path in (self.machine.home / "sessions/damaged").glob("session*"))


def _one(machine, kind, mode, at):
    """The call that was struck, or nothing if the operation makes fewer."""
    machine.wipe()
    machine.start()
    op = kind(machine)
    machine.arm(mode, at, op.derived_too)
    outcome = "acknowledged"
    try:
        op.do()
    except Unavailable as error:
        outcome = "unknown" if isinstance(error, Disconnected) else "refused"
    hit = machine.disarm()
    try:
        assert hit or outcome == "acknowledged", "it failed with no fault"
        if op.is_append and mode == FAIL_SYNC and not op.is_long:
            assert outcome == ("refused" if hit else "acknowledged"), "a failed sync was acknowledged"
            assert op.is_done() != bool(hit), "a refused append has turned up"
        machine.crash()
        machine.start()
        if not (is_done := op.is_done()):
            assert outcome != "acknowledged", "what was acknowledged is lost"
        assert not (op.is_append and is_done and outcome == "refused"), "a refused append has turned up"
        if op.is_append or not is_done:
            op.do()
            assert op.is_done(), "it cannot be done again"
        op.check_the_rest()
        machine.audit()
    except BaseException as error:
        error.add_note(f"{kind.__name__}, {outcome}, struck at call {at}: {hit}\n{machine.said()[-1500:]}")
        raise
    return hit


def run(machine, mode, sample, seed, only=()):
    """With `sample`, only so many cases, chosen by the seed."""
    tally, chance = Counter(), random.Random(seed)
    kinds = [OPERATIONS[name] for name in only or OPERATIONS]
    for kind in chance.sample(kinds, sample) if sample else kinds:
        stride = 1 if mode == FAIL_SYNC else kind.stride
        calls = [chance.randint(1, 2 if mode == FAIL_SYNC else 4)] if sample else itertools.count(1, stride)
        for at in calls:
            if not _one(machine, kind, mode, at):
                break
            tally["faults"] += 1
            tally[kind.__name__] += 1
    return tally
