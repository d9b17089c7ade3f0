"""The whole daemon inside the test's process, where its clock can be frozen and its parts patched."""

import asyncio
import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import msgspec
import zstandard

from sessiond.daemon.app import running
from sessiond.daemon.rpc import dispatch
from sessiond.daemon.rpc.handler import Call
from sessiond.protocol.errors import BY_KIND
from sessiond.protocol.methods.registry import METHODS

START = "2026-04-06T08:00:00Z"


class Embedded:
    """Its event loop turns only inside these methods."""

    def __init__(self, home):
        self.home = home
        self.logs = home / "sessions"
        self.services = None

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
        self.services = self.run(self._stack.enter_async_context(running({"SESSIOND_HOME": str(self.home)})))

    def stop(self):
        self.run(self._stack.aclose())

    @property
    def kind(self):
        return self.services.backend.kind

    def restart(self):
        self.stop()
        self.start()

    def configure(self, text):
        (self.home / "config.toml").write_text(f'store = "sqlite"\n{text}' if self.kind == "sqlite" else text)
        self.services.config.reload()

    async def ask(self, method, **params):
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        reply = json.loads(await dispatch.answer(Call(self.services, SimpleNamespace(client="test")), request))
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
            raise AssertionError("it never came to pass")

        self.run(poll())

    def settle(self):
        """Let the timers look at the clock, and every compaction end."""

        async def work():
            await self.services.compactor.finish()
            self.services.timers.recheck()
            await self.services.timers.settle(20)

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

    def path(self, session_id):
        plain = self.logs / f"{session_id}.jsonl"
        return plain if plain.exists() else self.logs / "archive" / f"{session_id}.jsonl.zst"

    def lines(self, session_id):
        """Straight from the file, so that looking moves nothing."""
        with self.path(session_id).open("rb") as file:
            if file.name.endswith(".zst"):
                data = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read()
            else:
                data = file.read()
        return [json.loads(line) for line in data.decode().splitlines()]

    def states(self, session_id):
        return [
            (line["to"], line["reason"], line["timestamp"])
            for line in self.lines(session_id)
            if line.get("type") == "state"
        ]
