import asyncio
import dataclasses
import random
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai import messages as m
from pydantic_ai.conversation import Conversation
from pydantic_ai.conversation_store import ConversationConflict, InMemoryConversationStore
from pydantic_ai.exceptions import UserError
from pydantic_ai.models.test import TestModel
from pydantic_ai.usage import RequestUsage, RunUsage

from sessiond.client import AsyncClient
from sessiond.client.adapters.pydantic_ai import SessiondConversationStore
from support.cutting import LosingProxy
from support.talk import contents

WHEN = datetime(2026, 4, 6, tzinfo=UTC)
LONG = "A sentence that is long enough to be kept only once, and not in the entry as well. "
CALL = m.ToolCallPart("weather", {"city": "Paris"}, "c1")
MESSAGES = [
    m.ModelRequest(
        [m.SystemPromptPart("Be brief.", timestamp=WHEN), m.UserPromptPart(LONG, timestamp=WHEN)], instructions=LONG
    ),
    m.ModelRequest(
        [
            m.UserPromptPart(
                [
                    "See",
                    m.BinaryImage(b"\xff\xfe" * 60, media_type="image/png"),
                    m.ImageUrl("https://example.com/a.png"),
                ]
            )
        ]
    ),
    m.ModelRequest(
        [m.ToolReturnPart("weather", {"rain": [1.5, None]}, "c1"), m.UserPromptPart("Go on")], metadata={"a": 1}
    ),
    m.ModelRequest([]),
    m.ModelResponse(
        [m.ThinkingPart(LONG, signature="s"), m.TextPart("数据\u2028"), CALL], usage=RequestUsage(input_tokens=5)
    ),
    m.ModelResponse([m.ToolCallPart("weather", "{not json", "c2")], model_name="small"),
    m.ModelResponse([]),
]


class Side:
    """One store, with each id that it makes up replaced by the order in which it was first seen."""

    def __init__(self, store):
        self.store, self.ids, self.held = store, [], {}

    def plain(self, value):
        if isinstance(value, list):
            return [self.plain(one) for one in value]
        if not dataclasses.is_dataclass(value):
            return value
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.name[0] != "_"}
        fields.pop("updated_at", None)
        for name in fields.keys() & {"id", "parent_id", "head_id", "forked_at", "branches"}:
            fields[name] = [self.number(one) for one in (fields[name] if name == "branches" else [fields[name]])]
        return fields | {"revision": None}

    def number(self, name):
        self.ids += [name] * (name not in self.ids)
        return self.ids.index(name)

    async def step(self, seed):
        chance, store = random.Random(seed), self.store
        name, scope, limit = (
            chance.choice("abcd"),
            chance.choice([None, None, None, "x"]),
            chance.choice([None, None, 0, 2]),
        )
        entry = chance.choice([*filter(None, self.ids), "unknown"])
        where = chance.choice([{"at": chance.randrange(4)}, {"from_entry": entry}])
        kind = chance.choice("save save save rewrite stale branch branch fork update delete entries entry list".split())
        if kind in ("save", "rewrite", "stale"):
            loaded = self.held.get(name) if kind == "stale" else await store.load(name, limit=limit)
            conversation = self.held[name] = loaded or Conversation(conversation_id=name)
            if kind == "rewrite":
                conversation.messages = conversation.messages[: chance.randrange(3)]
            conversation.messages += chance.sample(MESSAGES, chance.randrange(4))
            conversation.usage = RunUsage(requests=seed, details={"a": 1}, cost=Decimal("0.10"))
            conversation.deferred_tool_requests = chance.choice([None, DeferredToolRequests(approvals=[CALL])])
            return await store.save(conversation, scope=scope)
        if kind == "branch":
            record = await store.read_record(name)
            return await store.branch(name, **where, expected_revision=record and record.revision)
        expected = chance.choice([{}, {"expected_title": None}])
        return await {
            "fork": lambda: store.fork(name, **chance.choice([{}, where]), new_conversation_id=chance.choice("abcd")),
            "update": lambda: store.update(name, title=chance.choice([None, "T\n"]), metadata={"n": seed}, **expected),
            "delete": lambda: store.delete(name, scope=scope),
            "entries": lambda: store.load_entries(name, limit=limit, scope=scope),
            "entry": lambda: store.read_entry(entry),
            "list": lambda: store.list_conversations(scope=scope, limit=limit),
        }[kind]()

    async def outcome(self, seed):
        try:
            return self.plain(await self.step(seed))
        except (UserError, LookupError) as error:
            return type(error)


@pytest.mark.both_transports
def test_it_answers_as_the_store_in_memory_does(served):
    async def main():
        theirs, ours = Side(InMemoryConversationStore()), Side(SessiondConversationStore())
        for seed in range(700):
            assert await ours.outcome(seed) == await theirs.outcome(seed), seed
        for record in await ours.store.list_conversations():
            shown = served.call("session.read", session=record.conversation_id)["messages"]
            assert [one["ref"] for one in shown if "ref" in one] == [
                one.id for one in await ours.store.load_entries(record.conversation_id)
            ]

    asyncio.run(main())


@pytest.mark.both_transports
def test_an_agents_conversation_is_an_ordinary_session(served):
    agent, store = Agent(TestModel(custom_output_text="It rains.")), SessiondConversationStore()

    @agent.tool_plain
    def weather(city: str) -> str:
        return "Rain"

    async def main():
        for prompt in ("Weather?", "And now?"):
            result = await agent.run(prompt, conversation=await store.load("k") or Conversation(conversation_id="k"))
            await store.save(result)
            served.kill()
            served.start()
        assert (await store.load("k")).messages == result.all_messages()
        await store.update("k", title="Forecast")
        await store.fork("k", at=4, new_conversation_id="copy")
        assert await SessiondConversationStore(namespace="other").list_conversations() == []

    asyncio.run(main())
    assert contents(served.call("session.read", session="k")["messages"]) == [
        "Weather?",
        "",
        "Rain",
        "It rains.",
        "And now?",
        "It rains.",
    ]
    original, copy = (served.call("session.describe", session=key) for key in ("k", "copy"))
    assert (original["session"]["title"], copy["session"]["parentId"]) == ("Forecast", original["session"]["id"])
    assert (copy["session"]["messageCount"], copy["usage"]["input_tokens"]) == (4, 0)
    assert original["usage"]["input_tokens"] > 0


def test_of_two_saves_one_wins_and_a_lost_reply_is_no_conflict(served):
    async def main():
        store = SessiondConversationStore(client=AsyncClient(proxy.home))
        proxy.losing.append("binding.write")
        await store.save(Conversation(messages=MESSAGES[:1], conversation_id="k"))
        rivals = [await store.load("k") for _ in range(5)]
        for rival in rivals:
            rival.messages.append(MESSAGES[4])
        outcomes = await asyncio.gather(*map(store.save, rivals), store.update("k", title="T"), return_exceptions=True)
        assert sum(isinstance(one, ConversationConflict) for one in outcomes) == 4
        assert (len((await store.load("k")).messages), (await store.read_record("k")).title) == (2, "T")
        with pytest.raises(KeyError):
            await store.read_entry("unknown")

    with closing(LosingProxy(served)) as proxy:
        asyncio.run(main())
