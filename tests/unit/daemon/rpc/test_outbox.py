import asyncio
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

from sessiond.daemon.rpc.outbox import Backlog, Outbox
from sessiond.daemon.rpc.output import notifications, reply_line


def test_long_lines_go_in_order_and_a_slice_at_each_turn_of_the_loop():
    values = [{"n": 1}, {"text": "é" * 500_000}, *({"n": n} for n in range(200))]
    reply = json.dumps({"text": "x" * 1_000_000}).encode()
    turns = [b""]

    def write(data):
        turns[-1] += data

    async def send():
        transport = SimpleNamespace(get_write_buffer_size=lambda: 0)
        writer = SimpleNamespace(write=write, is_closing=lambda: False, drain=AsyncMock(), transport=transport)
        outbox = Outbox(writer, Backlog())
        outbox.put(notifications("event", values[:1]))
        assert turns[0]
        outbox.put(notifications("event", values[1:]))
        outbox.put(reply_line(reply))
        outbox.put(reply_line(b"{}"))
        flushed = asyncio.create_task(outbox.flush())
        while not flushed.done():
            turns.append(b"")
            await asyncio.sleep(0)

    asyncio.run(send())
    lines = map(json.loads, b"".join(turns).splitlines())
    assert [line.get("params", line) for line in lines] == [*values, json.loads(reply), {}]
    assert max(map(len, turns)) < 300_000
