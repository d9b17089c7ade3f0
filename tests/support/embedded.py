"""The whole daemon inside the test's process, where its clock can be frozen and its parts patched."""

import asyncio
import json
from contextlib import AsyncExitStack, contextmanager
from types import SimpleNamespace

import msgspec

from sessiond.daemon.app import running
from sessiond.daemon.runtime import folder_events
from sessiond.protocol.errors import BY_KIND
from sessiond.protocol.methods.registry import METHODS
from sessiond.storage.sessions.rows import decode_state, snapshot_at
from support.postgres import run_in, settings_for, share

from .damage import stored_logs

START = "2026-04-06T08:00:00Z"
# A test's timeout fires only once, so it cannot also end a teardown that hangs.
_STOP_TIMEOUT_SECONDS = 60


def shorten_watcher_step(monkeypatch):
    """Make stopping quick. A stop waits for the folder watcher's next step, which outlasts most whole tests."""
    monkeypatch.setattr(folder_events, "_QUICK_STEP_MS", 10)
    monkeypatch.setattr(folder_events, "_SLOW_STEP_MS", 10)


class Embedded:
    """A daemon whose event loop turns only inside these methods.

    With a `kind`, it makes a new store on that backend. Without one, the store's own config.toml decides.
    """

    def __init__(self, home, kind=None):
        self.home = home
        # The running `App`.
        self.parts = None
        if kind:
            home.mkdir(0o700)
            (home / "config.toml").touch(0o600)
            (home / "config.toml").write_text(settings_for(home, kind))

    @contextmanager
    def other_host(self, home):
        """A second daemon on this one's database. They share an event loop, so each runs while the other is asked."""
        share(self.home, home)
        other = Embedded(home, "postgres")
        other._runner = self._runner
        other.start()
        try:
            yield other
        finally:
            other.stop()

    def __enter__(self):
        self._runner = asyncio.Runner()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._runner.close()

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def start(self):
        self._stack = AsyncExitStack()
        self.parts = self.run(self._stack.enter_async_context(running({"SESSIOND_HOME": str(self.home)})))

    def stop(self):
        self.run(asyncio.wait_for(self._stack.aclose(), _STOP_TIMEOUT_SECONDS))

    @property
    def kind(self):
        return self.parts.admin.kind

    def restart(self):
        self.stop()
        self.start()

    def configure(self, text):
        (self.home / "config.toml").write_text(settings_for(self.home, self.kind) + text)
        self.parts.config.reload()

    async def answer(self, request):
        """The reply to the bytes of a request."""
        return await self.parts.dispatcher.answer(request, SimpleNamespace(client="test", has_left=lambda: False))

    async def ask(self, method, **params):
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        reply = json.loads(await self.answer(request))
        if "error" in reply:
            raise BY_KIND[reply["error"]["data"]["kind"]](reply["error"]["message"])
        # Every result in every test is held to its declared type, and may have no field that this lacks.
        assert msgspec.convert(reply["result"], METHODS[method].returns) == reply["result"]
        return reply["result"]

    def call(self, method, **params):
        return self.run(self.ask(method, **params))

    def begin(self, method, **params):
        """Start a call, and leave it running."""
        return self._runner.get_loop().create_task(self.ask(method, **params))

    def until(self, condition):
        async def poll():
            for _ in range(2000):
                if condition():
                    return
                await asyncio.sleep(0.01)
            raise AssertionError("the condition never held")

        self.run(poll())

    def settle(self):
        """Let the timers look at the clock, and every compaction end."""

        async def work():
            await self.parts.compactor.wait_for_all()
            self.parts.timers.recheck()
            await self.parts.timers.settle()

        self.run(work())

    def append(self, session, *messages, **params):
        return self.call("session.append", session=session, messages=messages, **params)

    def get(self, session):
        return self.call("session.get", session=session)

    def read(self, session, **params):
        return self.call("session.read", session=session, **params)["messages"]

    def context(self, session, **params):
        return self.call("context.build", session=session, **params)["messages"]

    def entries(self):
        return self.call("session.list", limit=0)["sessions"]

    def take_in(self, path, **params):
        return self.call("session.import", path=str(path), **params)

    def cataloged(self, session_id):
        """A session as the catalog has it. It can be asked in `until`, and loads nothing."""
        if self.kind != "postgres":
            return self.parts.catalog._tables.get(session_id)
        rows = run_in(self.home, "SELECT state, version FROM sessiond.sessions WHERE id = %s", session_id)
        return next((snapshot_at(decode_state(state), version) for state, version in rows), None)

    @property
    def logs(self):
        """The sessions' logs as they are stored. Looking at them moves nothing in the daemon."""
        return stored_logs(self.home, self.kind)

    @property
    def trashed_logs(self):
        return stored_logs(self.home, self.kind, "trash")

    def path(self, session_id):
        """A log's own file, which only the files backend has. `logs` reaches its bytes on any."""
        assert self.kind == "files", "use `logs`, or mark the test `files_layout`"
        return self.logs.path(session_id)

    def lines(self, session_id):
        return [json.loads(line) for line in self.logs.read(session_id).splitlines()]

    def states(self, session_id):
        return [
            (line["to"], line["reason"], line["timestamp"])
            for line in self.lines(session_id)
            if line.get("type") == "state"
        ]
