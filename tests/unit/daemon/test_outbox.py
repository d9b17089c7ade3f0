import asyncio
import json
import socket

import pytest

from sessiond.daemon.rpc import outbox
from sessiond.daemon.rpc.outbox import Backlog, Outbox
from sessiond.daemon.rpc.output import notifications
from sessiond.protocol.limits import MIB


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(outbox, "UNREAD_BYTES", MIB)
    monkeypatch.setattr(outbox, "PENDING_REPLY_BYTES", 5 * MIB)


async def subscriber(backlog):
    """An outbox, its writer, and the client's end of the socket."""
    ours, theirs = socket.socketpair()
    _, writer = await asyncio.open_connection(sock=ours)
    return Outbox(writer, backlog), writer, theirs


def send(text, *outboxes):
    output = notifications("event", [{"text": text}])
    for one in outboxes:
        one.put_notifications(output)


def heard_by(client):
    with client, client.makefile("rb") as lines:
        return [json.loads(line)["params"]["text"] for line in lines]


def test_subscribers_that_read_get_everything_however_far_behind_they_begin():
    said = ["é" * MIB, "short", "x" * 2 * MIB, "last"]

    async def run():
        backlog = Backlog()
        outboxes, _, clients = zip(*[await subscriber(backlog) for _ in range(3)], strict=True)
        for text in said:
            send(text, *outboxes)
        for one in outboxes:
            one.close()
        return [await asyncio.to_thread(heard_by, client) for client in clients]

    assert asyncio.run(run()) == [said] * 3


@pytest.mark.parametrize(("seconds", "count", "cause"), [(0.01, 1, "not reading"), (1000, 3, "furthest behind")])
def test_a_subscriber_that_does_not_read_is_disconnected(monkeypatch, caplog, seconds, count, cause):
    monkeypatch.setattr(outbox, "UNREAD_SECONDS", seconds)

    async def run():
        deaf, writer, client = await subscriber(Backlog())
        with client:
            for _ in range(count):
                send("x" * 2 * MIB, deaf)
            await deaf.flush()
            assert (writer.is_closing(), deaf.unread_bytes) == (True, 0)

    asyncio.run(run())
    assert cause in caplog.text
