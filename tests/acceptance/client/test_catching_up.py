"""A subscription to all sessions, across restarts and lost connections."""

import asyncio
import random
import shutil
import threading
from contextlib import closing

import pytest

from sessiond.client import AsyncClient, Client, Conflict, Invalid, steps
from sessiond.client.feeds import StoreFeed
from support.scratch import eventually
from support.talk import user

pytestmark = pytest.mark.both_transports


def last_seqs(client):
    return {entry["id"]: client.session_describe(entry["id"])["seq"] for entry in client.session_list()["sessions"]}


def seqs_since(client, before):
    """The seqs that each session has gained."""
    gained = {session: range(before.get(session, 0) + 1, seq + 1) for session, seq in last_seqs(client).items()}
    return {session: list(seqs) for session, seqs in gained.items() if seqs}


def received(client, subscription, before):
    """The seqs that come of each session. A last message is sent once all are there, so that a double shows too."""
    found = {}
    expected_count = sum(map(len, seqs_since(client, before).values()))
    for _ in range(expected_count):
        event = next(subscription)
        found.setdefault(event["session"], []).append(event["line"]["seq"])
    client.session("end").append("End")
    for event in subscription:
        found.setdefault(event["session"], []).append(event["line"]["seq"])
        if event["line"].get("content") == "End":
            return found
    raise AssertionError("the subscription has ended")


@pytest.mark.parametrize("ending", ["stop", "kill", "kill and lose the caches"])
def test_it_catches_up_after_a_restart(served, ending):
    client = Client()
    for key in ("seen", "unseen", "quiet"):
        client.session(key).append("Before")
    before = last_seqs(client)
    with client.subscribe() as events:
        client.session("seen").append("Announced")
        if ending == "stop":
            served.out("stop")
        else:
            served.kill()
        if "caches" in ending:
            shutil.rmtree(served.store / "cache")
        served.start()
        for key in ("seen", "unseen", "new"):
            client.session(key).append(user("Missed", timestamp="2020-01-01T00:00:00Z"))
        client.session("unseen").archive()
        served.kill()
        served.start()
        assert received(client, events, before) == seqs_since(client, before)


def test_it_has_the_transitions_that_a_start_makes_up_for(served):
    client = Client()
    client.session("k").append("Before")
    with client.subscribe() as events:
        served.kill()
        served.env["SESSIOND_IDLE_AFTER"] = "1ms"
        served.start()
        eventually(lambda: client.session("k").get()["status"] == "idle")
        assert next(events)["line"]["to"] == "idle"


def test_writers_and_lost_connections_at_random(served):
    client = Client()
    chance = random.Random(7)

    def write(name):
        for number in range(60):
            client.session(f"{name}{number % 5}").append(str(number))

    writers = [threading.Thread(target=write, args=[name]) for name in "abc"]
    found = {}
    with closing(served.connect()) as first:
        feed = StoreFeed()
        steps.run(feed.attach(), first.call)
    for writer in writers:
        writer.start()
    while True:
        is_last = not any(writer.is_alive() for writer in writers)
        with closing(served.connect()) as connection:
            connection.on_notification = feed.announced
            steps.run(feed.attach(), connection.call)
            for _ in range(100 if is_last else chance.randrange(20)):
                if feed.is_behind:
                    steps.run(feed.catch_up(), connection.call)
                else:
                    connection.call("session.list", limit=1)
        if is_last:
            break
    for event in feed.ready:
        found.setdefault(event["session"], []).append(event["line"]["seq"])
    assert found == seqs_since(client, {})


def test_only_the_sessions_that_were_written_are_read(served):
    client = Client()
    ids = [client.session(f"k{number}").append("Before")["id"] for number in range(6)]
    feed = StoreFeed()
    with closing(served.connect()) as connection:
        steps.run(feed.attach(), connection.call)
    client.session(ids[0]).append("Missed")
    client.session(ids[1]).append("Deleted")
    client.session(ids[1]).delete()
    client.session(ids[2]).fork()
    read = []

    def call(method, **params):
        read.append(params.get("session"))
        return connection.call(method, **params)

    with closing(served.connect()) as connection:
        steps.run(feed.attach(), connection.call)
        while feed.is_behind:
            steps.run(feed.catch_up(), call)
        with pytest.raises(Invalid, match="all sessions"):
            connection.call("events.subscribe", session=ids[0], resumable=True)
    assert sorted(read) == sorted(ids[:2])
    assert [event["line"]["content"] for event in feed.ready] == ["Missed"]


def test_a_lost_position_is_told_once(served):
    client = Client()
    client.session("k").append("Before")
    with client.subscribe() as events:
        served.out("stop")
        (served.store / "subscribers.sqlite").unlink()
        served.start()
        with pytest.raises(Conflict, match="missed"):
            next(events)
        client.session("k").append("After")
        assert next(events)["line"]["content"] == "After"


def test_the_async_client_catches_up(served):
    async def main():
        client = AsyncClient()
        await client.session("k").append("Before")
        async with client.subscribe() as events:
            served.kill()
            served.start()
            for text in ("Missed", "Live"):
                await client.session("k").append(text)
                assert (await anext(events))["line"]["content"] == text

    asyncio.run(main())
