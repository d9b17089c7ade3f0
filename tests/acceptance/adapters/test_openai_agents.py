import asyncio
import json
import os
import random
import threading

import pytest
from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from sessiond.client.adapters.openai_agents import SessiondSession
from sessiond.state.tokens.estimate import estimate
from support.talk import calling, contents, result, user

LONG = "A sentence that is long enough to be kept only once, and not in the item as well. "


def said(text, name="msg_1"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"id": name, "type": "message", "role": "assistant", "status": "completed", "content": content}


def called(name, arguments='{"city": "Paris"}'):
    return {"type": "function_call", "id": f"fc_{name}", "call_id": name, "name": "weather", "arguments": arguments}


def output(name, text="Rain"):
    return {"type": "function_call_output", "call_id": name, "output": text}


REASONING = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": LONG}],
    "encrypted_content": "x",
}
ITEMS = [
    {"role": "user", "content": "ok"},
    {"role": "developer", "content": LONG, "seq": 7, "id": "same"},
    {"role": "user", "content": LONG + "\ud83d \u2028 \x00", "id": "same", "timestamp": "never"},
    {
        "role": "user",
        "content": [
            {"type": "input_text", "text": LONG},
            {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 99},
        ],
    },
    {"role": "user", "content": [{"type": "input_file", "file_id": "f"}, {"type": "tool_result"}, 7, None]},
    said(LONG),
    said(""),
    REASONING,
    called("a"),
    called("b", "{not json"),
    called("c", '{"n": NaN}'),
    output("a", LONG),
    output("b", [{"type": "input_text", "text": "x"}]),
    output("c", {"any": 1.0}),
    {"type": "computer_call", "call_id": "d", "action": {"type": "click"}},
    {"type": "computer_call_output", "call_id": "d", "output": {"type": "computer_screenshot", "image_url": "x"}},
    {"type": "web_search_call", "id": "ws", "big": 2**80, "odd": float("inf")},
    {"role": "robot"},
    {},
    "text",
    None,
]


@pytest.mark.both_transports
def test_it_answers_as_sqlite_session_does_and_erases_nothing(served):
    async def main():
        chance, added = random.Random(5), 0
        for n, limit in enumerate((None, None, 3)):
            sessions = [kind(f"k{n}", session_settings={"limit": limit}) for kind in (SQLiteSession, SessiondSession)]
            for _ in range(150):
                name, *arguments = chance.choice([
                    *[("add_items", chance.sample(ITEMS, chance.randrange(4)))] * 5,
                    *[("get_items", chance.choice([None, None, -1, 0, 1, 2, 100]))] * 5,
                    *[("pop_item",)] * 4,
                    ("clear_session",),
                ])  # fmt: skip
                theirs, ours = [await getattr(session, name)(*arguments) for session in sessions]
                assert json.dumps(ours) == json.dumps(theirs)
                added += name == "add_items" and sum(item is not None for item in arguments[0])
            for session in sessions:
                session.close()
                with pytest.raises(RuntimeError, match="is closed"):
                    await session.add_items([])
        return added

    added = asyncio.run(main())
    for entry in served.call("trash.list")["sessions"]:
        served.call("session.undelete", session=entry["id"])
    assert added == sum(len(export["messages"]) for export in served.json("export", "--all"))


@pytest.mark.parametrize("named_by", ["key", "id"])
def test_what_is_cleared_goes_to_the_trash_and_is_listed_no_more(served, named_by):
    served.call("session.append", session="k", messages=[{"role": "user", "content": "My secret"}])
    name = served.call("session.get", session="k")[named_by]
    asyncio.run(SessiondSession(name).clear_session())
    assert "secret" not in json.dumps(served.call("session.list"))
    assert [entry["messageCount"] for entry in served.call("trash.list")["sessions"]] == [1]
    asyncio.run(SessiondSession(name).add_items([{"role": "user", "content": "Anew"}]))
    assert served.call("session.get", session=name)["title"] == "Anew"


def test_items_are_ordinary_messages_and_messages_are_items(served):
    session = SessiondSession("k")
    asyncio.run(session.add_items([{"role": "user", "content": "Weather?"}, called("a"), output("a"), said(LONG)]))
    messages = served.call("session.read", session="k")["messages"]
    assert (contents(messages), messages[1]["tool_calls"][0]["arguments"]) == (
        ["Weather?", "", "Rain", LONG],
        {"city": "Paris"},
    )
    assert json.dumps(messages).count(LONG) == len(served.call("search", query="paris")["hits"]) == 1
    served.call("session.append", session="k", messages=[user("Hi"), calling("c"), result("c")])
    assert asyncio.run(session.get_items(3)) == [
        {"role": "user", "content": "Hi"},
        {"type": "function_call", "call_id": "c", "name": "bash", "arguments": '{"command": "ls"}'},
        output("c", "job.py"),
    ]


def test_a_context_is_valid_wherever_it_is_cut(served):
    turn = [
        {"role": "user", "content": LONG},
        REASONING,
        said(LONG * 3),
        called("a"),
        called("b"),
        output("a", LONG * 40),
        output("b"),
    ]
    shell = [
        {"type": "shell_call", "call_id": "s", "action": {}},
        {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": LONG * 40}]},
    ]
    items = [*turn * 4, *shell, *turn]

    async def main():
        await SessiondSession("k").add_items(items)
        assert await SessiondSession("k", budget=100_000).get_items() == items
        for budget in range(100, 6000, 37):
            got = await SessiondSession("k", budget=budget).get_items()
            assert tokens(got, estimate) <= budget
            waiting, has_reasoning = {}, False
            for item, following in zip(got, [*got[1:], {}], strict=True):
                kind = item.get("type", "message")
                has_reasoning = kind == "reasoning" or (has_reasoning and item.get("role") != "user")
                assert has_reasoning or "id" not in item
                assert kind != "reasoning" or following.get("id") == "msg_1"
                if kind.endswith("_call"):
                    waiting[item["call_id"]] = kind
                elif kind.endswith("_output"):
                    assert waiting.pop(item["call_id"]) + "_output" == kind
            assert not waiting

    asyncio.run(main())


def tokens(items, count):
    def texts(value):
        return [value] if isinstance(value, str) else [part.get("text") or part.get("stdout", "") for part in value]

    fields = ("content", "summary", "arguments", "output")
    return sum(4 + sum(count(text) for name in fields for text in texts(item.get(name, ""))) for item in items)


@function_tool
def look_up(number: int) -> str:
    """Look a record up."""
    return f"Record {number} is filed in drawer{number}. " + "It has many lines of no interest at all. " * 15


def script(turns, steps):
    for turn in range(turns):
        for n in range(turn * steps, (turn + 1) * steps):
            yield [function_call("look_up", {"number": n}, call_id=f"call{n}")]
        yield [assistant_message(f"That was turn {turn}.", item_id=f"msg_{turn}")]


@pytest.mark.both_transports
def test_a_runner_goes_ten_times_past_its_budget_and_through_a_kill(served):
    budget, turns = 2000, 100

    def kill_and_restart(_call):
        served.kill()
        threading.Timer(0.2, served.start).start()
        return ModelStep(output=halfway)

    steps = list(script(turns, 1))
    halfway, steps[turns] = steps[turns], ModelStep.respond(kill_and_restart)
    model = ScriptedModel(steps)
    agent, session = Agent("Clerk", model=model, tools=[look_up]), SessiondSession("k", budget=budget)
    for turn in range(turns):
        prompt = f"Find record {turn}." if turn else "Never open the red drawer. Find record 0."
        asyncio.run(Runner.run(agent, prompt, session=session, run_config=RunConfig(tracing_disabled=True)))
    assert max(tokens(call.input, estimate) for call in model.calls) <= budget
    assert "Never open the red drawer" in str(model.last_call.input)
    messages = served.json("export", "k")["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant"] * turns
    assert contents(messages[3::4]) == [f"That was turn {turn}." for turn in range(turns)]
    assert tokens(asyncio.run(SessiondSession("k").get_items()), estimate) > 10 * budget


@pytest.mark.parametrize("streamed", [False, True])
def test_the_filter_bounds_one_long_run_and_stores_it_whole(served, streamed):
    model = ScriptedModel(script(2, 40))
    agent, session = (
        Agent("Clerk", instructions="Be brief.", model=model, tools=[look_up]),
        SessiondSession("k", budget=1500),
    )
    how = {
        "session": session,
        "max_turns": 50,
        "run_config": RunConfig(tracing_disabled=True, call_model_input_filter=session.fit),
    }

    async def main():
        for prompt in ("First", "Second"):
            if streamed:
                [event async for event in Runner.run_streamed(agent, prompt, **how).stream_events()]
            else:
                await Runner.run(agent, prompt, **how)

    asyncio.run(main())
    assert max(tokens(call.input, estimate) for call in model.calls) <= 1500
    assert "drawer79" in model.last_call.input[-1]["output"]
    messages = served.json("export", "k")["messages"]
    assert (len(messages), [one["content"] for one in messages if one["role"] == "user"]) == (164, ["First", "Second"])


def test_what_cannot_be_read_is_counted_by_its_size(served):
    question = {"role": "user", "content": "Why?"}
    file = {"role": "user", "content": [{"type": "input_file", "filename": "a.pdf", "file_data": "Qx7+" * 20_000}]}
    compaction = {"type": "compaction", "id": "c", "encrypted_content": "Z" * 4000}

    async def given(key, budget, items):
        await SessiondSession(key).add_items(items)
        return await SessiondSession(key, budget=budget).get_items()

    thinking = [question, REASONING | {"encrypted_content": "Z" * 2000}, said("So")] * 20
    assert 0 < json.dumps(asyncio.run(given("a", 2000, thinking))).count("Z") <= 4 * 2000
    assert asyncio.run(given("b", 20_000, [file, said("Read")])) == [file, said("Read")]
    assert asyncio.run(given("c", 2000, [compaction, *[question, said(LONG)] * 100]))[0] == compaction


def test_the_last_items_are_exact_whatever_the_budget(served):
    session, items = SessiondSession("k", budget=500), [called("a"), output("a", LONG * 200)]
    asyncio.run(session.add_items(items))
    assert asyncio.run(session.get_items(2)) == items
    limited = SessiondSession("k", budget=500, session_settings={"limit": 2})
    assert tokens(asyncio.run(limited.get_items(2)), estimate) <= 500


@pytest.mark.both_transports
def test_a_cancelled_write_is_finished_and_a_pop_takes_one_item(served):
    async def main():
        session = SessiondSession("k")
        adding = asyncio.create_task(session.add_items([said("Kept")]))
        await asyncio.sleep(0)
        adding.cancel()
        await asyncio.wait([adding])
        assert await session.get_items() == [said("Kept")]
        served.call("session.append", session="k", messages=[calling("a", "b") | {"content": "Looking"}])
        *rest, last = await session.get_items()
        assert (await session.pop_item(), await session.get_items(), len(rest)) == (last, rest, 3)

    asyncio.run(main())


def test_many_sessions_hold_few_sockets(served):
    async def main():
        before, sessions = len(os.listdir("/dev/fd")), [SessiondSession(f"k{n}") for n in range(50)]
        assert [await session.get_items() for session in sessions] == [[]] * 50
        assert len(os.listdir("/dev/fd")) < before + 5

    asyncio.run(main())
