import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

import msgspec
import pytest
from openai.types.chat import ChatCompletionMessage

from sessiond.client import AsyncClient, Client, Conflict, Disconnected, Invalid, NotFound, TooLarge, Unavailable
from sessiond.client.calls import Call, SessionCalls
from sessiond.protocol.methods.registry import METHODS
from support.cutting import LosingProxy
from support.scratch import eventually
from support.talk import assistant, contents, system, user

pytestmark = pytest.mark.both_transports


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_every_method_is_there_with_its_parameters_and_documentation(kind):
    client = kind()
    for name, method in METHODS.items():
        if method.own_connection:
            continue
        function = getattr(client, name.replace(".", "_"))
        fields = list(method.params.__struct_fields__)
        assert list(inspect.signature(function).parameters) == fields
        assert inspect.getdoc(method.params) in function.__doc__
        assert all(f"{field}: \n" not in function.__doc__ for field in fields)
        assert inspect.iscoroutinefunction(function) == (kind is AsyncClient)


def test_a_handle_has_every_method_that_requires_a_session():
    on_handle = {call.declared for call in vars(SessionCalls).values() if isinstance(call, Call)}
    written_by_hand = ("session.append", "session.read")
    for name, method in METHODS.items():
        required = [field.name for field in msgspec.structs.fields(method.params) if field.required]
        if "session" in required[:1] and not method.own_connection and name not in written_by_hand:
            assert method.params in on_handle, name


def test_it_imports_nothing_of_the_daemons_and_starts_one_for_its_own_store(scratch):
    del scratch.env["SESSIOND_HOME"], scratch.env["SESSIOND_AUTOSTART"]
    script = (
        f"import sys; from sessiond.client import *; client = Client({str(scratch.store)!r});"
        "client.session('k').append('Hi'); print(client.daemon_status()['home'], *sys.modules)"
    )
    try:
        home, *modules = scratch.out("-c", script, program="python").split()
    finally:
        scratch.env["SESSIOND_HOME"] = str(scratch.store)
    assert home == str(scratch.store)
    assert {name.split(".")[1] for name in modules if name.startswith("sessiond.")} == {"client", "protocol"}


def test_a_session_handle(served):
    with Client() as client:
        session = client.session("k")
        assert session.read() == []
        reply = ChatCompletionMessage(role="assistant", content="Hello")
        session.append(system(timestamp=datetime(2020, 1, 1, tzinfo=UTC)), "Hi", [reply, user("More")])
        assert contents(session.read()) == ["You are terse.", "Hi", "Hello", "More"]
        assert (
            contents(session.read(last=1))
            == contents(session.read(after=session.read()[2]["seq"], limit=1))
            == ["More"]
        )
        assert session.context(format="anthropic")["system"] == "You are terse."
        assert session.title("Greeting")["title"] == client.session_get("k")["title"] == "Greeting"
        assert client.search("hello", 5)["hits"][0]["key"] == "k"
        for error, call in (
            (NotFound, client.session("other").get),
            (Conflict, lambda: session.append("Late", expected_seq=1)),
            (TooLarge, lambda: session.context(budget=1)),
            (Invalid, lambda: session.append({"role": "robot"})),
            (Invalid, lambda: session.append(user(object()))),
            (Invalid, lambda: client.call("events.subscribe")),
            (TypeError, lambda: session.context(bugdet=1)),
        ):
            with pytest.raises(error):
                call()
        assert len(session.read()) == 4


def test_read_goes_through_every_page(served):
    session = Client().session("k")
    for letter in "abc":
        session.append(user(letter, padding=letter * 17_000_000))
    assert [contents(session.read(**how)) for how in ({}, {"last": 2}, {"limit": 2})] == [
        list("abc"),
        list("bc"),
        list("ab"),
    ]


def test_a_write_whose_reply_is_lost_is_stored_once(served):
    with closing(LosingProxy(served)) as proxy:
        session = Client(proxy.home).session("k")
        proxy.losing += ["session.append"] * 2 + ["session.rewind", "session.read", "session.fork"]
        first = session.append("ok")
        proxy.losing.append("session.append")
        asyncio.run(AsyncClient(proxy.home).session("k").append("ok", "last", expected_seq=first["seq"]))
        assert contents(session.rewind(last=1)["messages"]) == ["last"]
        assert contents(session.read()) == ["ok", "ok"]
        with pytest.raises(Disconnected, match="may or may not"):
            session.fork()
        assert (proxy.losing, len(served.call("session.list")["sessions"])) == ([], 2)


def test_threads_and_tasks_share_clients_while_the_daemon_is_killed(served):
    session = Client().session("k")
    awaited = AsyncClient().session("k")

    def in_thread(n):
        return [session.append(f"{n} {m}") for m in range(60)]

    async def in_tasks(n):
        await asyncio.gather(*(awaited.append(f"{n} {m}") for m in range(60)))

    session.append("first")
    asyncio.run(awaited.get())
    with ThreadPoolExecutor(8) as pool:
        running = [pool.submit(in_thread, n) for n in range(6)] + [
            pool.submit(asyncio.run, in_tasks(n)) for n in (6, 7)
        ]
        for count in (40, 200):
            eventually(lambda count=count: session.get()["messageCount"] > count)
            served.kill()
            served.start()
        for future in running:
            future.result()
    stored = contents(session.read())
    assert sorted(stored[1:]) == sorted(f"{n} {m}" for n in range(8) for m in range(60))
    assert [text for text in stored if text[0] == "3"] == [f"3 {m}" for m in range(60)]


def test_with_no_daemon_it_says_so(served):
    client = Client(patience=0.1)
    client.daemon_status()
    served.kill()
    with pytest.raises(Unavailable, match="no daemon is listening"):
        client.session("k").append("Hi")
    served.start()
    assert client.session_list()["sessions"] == []


def test_a_cancelled_call_gives_no_other_its_reply(served):
    async def main():
        client = AsyncClient()
        await client.session("a").append("a")
        await client.session("b").append("b")
        for turns in range(1, 12):
            task = asyncio.create_task(client.session_get("a"))
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert (await client.session_get("b"))["key"] == "b"

    asyncio.run(main())


def test_a_subscription_misses_nothing_from_before_its_session_or_across_a_restart(served):
    client = Client()
    session = client.session("k")
    with session.subscribe() as messages, client.subscribe() as everything:
        client.session("other").append("Elsewhere")
        first = session.append("One", "Two")
        assert contents(islice(messages, 2)) == ["One", "Two"]
        assert next(event for event in everything if "role" in event["line"])["line"]["content"] == "Elsewhere"
        served.kill()
        served.start()
        session.append("Three")
        assert next(messages)["content"] == "Three"
        session.append("Four")
        assert next(messages)["content"] == "Four"
        threading.Timer(0.05, messages.close).start()
        assert list(messages) == []
    with session.subscribe(after=first["seq"], events=True) as lines:
        session.title("Titled")
        assert [line.get("content", line.get("type")) for line in islice(lines, 3)] == ["Three", "Four", "title"]


def test_an_async_subscription(served):
    async def main():
        session = AsyncClient().session("k")
        await session.append("Before")
        async with session.subscribe() as messages:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(messages), 0.01)
            await session.append(assistant("One"))
            assert (await anext(messages))["content"] == "One"
            served.kill()
            served.start()
            await session.append("Two")
            assert (await anext(messages))["content"] == "Two"
            waiting = asyncio.ensure_future(anext(messages, "ended"))
            await asyncio.sleep(0.01)
        assert await waiting == "ended"

    asyncio.run(main())


def test_a_timeout_at_any_moment_costs_a_subscription_nothing(served):
    async def main():
        session = Client().session("k")
        async with AsyncClient().session("k").subscribe() as messages:
            for turns in range(12):
                waiting = asyncio.ensure_future(anext(messages))
                await asyncio.sleep(0.01)
                text = str(turns) * (100_000 if turns % 2 else 1)
                session.append(text)
                for _ in range(turns // 2):
                    await asyncio.sleep(0)
                waiting.cancel()
                await asyncio.wait([waiting])
                message = await asyncio.wait_for(anext(messages), 20) if waiting.cancelled() else waiting.result()
                assert message["content"] == text

    asyncio.run(main())


def test_a_subscription_follows_its_key(served):
    client = Client()
    session = client.session("k")
    first = client.session(session.append("Before")["id"])
    with session.subscribe() as by_key, first.subscribe() as by_id:
        session.append("One")
        session.clear()
        session.append("Two")
        assert contents(islice(by_key, 2)) == ["One", "Two"]
        session.clear()
        first.restore()
        session.append("Three")
        assert next(by_key)["content"] == "Three"
        assert contents(islice(by_id, 2)) == ["One", "Three"]


def test_subscribing_waits_for_a_restart(served):
    session = Client().session("k")
    session.append("One")
    served.kill()
    restart = threading.Timer(0.2, served.start)
    restart.start()
    with session.subscribe(after=0) as messages:
        assert next(messages)["content"] == "One"
    restart.join()


def test_an_adapter_or_the_dashboard_without_its_extra_names_it(scratch):
    for module, code, extra in (
        ("agents", "import sessiond.client.adapters.openai_agents", "openai-agents"),
        ("pydantic_ai", "import sessiond.client.adapters.pydantic_ai", "pydantic-ai"),
        ("uvicorn", "from sessiond.client.cli.main import main; sys.argv[1:] = ['web']; main()", "web"),
    ):
        done = scratch.run("-c", f"import sys; sys.modules[{module!r}] = None; {code}", program="python")
        assert f"'.[{extra}]'" in done.stderr
