import asyncio
import json
from types import SimpleNamespace

from sessiond.daemon.rpc.outbox import Outbox


def test_long_lines_go_in_order_and_a_slice_at_each_turn_of_the_loop():
    values = [{"n": 1}, {"text": "é" * 500_000}, *({"n": n} for n in range(200))]
    reply = json.dumps({"text": "x" * 1_000_000}).encode()
    turns = [b""]

    def write(data):
        turns[-1] += data

    async def send():
        outbox = Outbox(SimpleNamespace(write=write, is_closing=lambda: False), asyncio.Lock(), lambda: None)
        outbox.put_values(iter(values[:1]))
        assert turns == [b'{"n":1}\n']
        outbox.put_values(iter(values[1:]))
        outbox.put_line(reply)
        outbox.put_line(b"{}")
        flushed = asyncio.create_task(outbox.flush())
        while not flushed.done():
            turns.append(b"")
            await asyncio.sleep(0)

    asyncio.run(send())
    assert list(map(json.loads, b"".join(turns).splitlines())) == [*values, json.loads(reply), {}]
    assert max(map(len, turns)) < 300_000
