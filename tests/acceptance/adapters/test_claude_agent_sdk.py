import asyncio
import itertools
from pathlib import Path

import pytest
from claude_agent_sdk.testing import run_session_store_conformance

from sessiond.client.adapters.claude_agent_sdk import SessiondSessionStore
from support.transcripts import EVERY_TRAP, ONE, claude, claude_path, prompts, put, texts

pytestmark = pytest.mark.both_transports

KEY = {"project_key": "-work-shop", "session_id": ONE}
RECORDS = EVERY_TRAP["claude"][1]


def test_it_passes_the_sdks_conformance_suite(served):
    numbers = itertools.count()
    asyncio.run(run_session_store_conformance(lambda: SessiondSessionStore(namespace=str(next(numbers)))))
    assert served.call("daemon.status")["problems"] == []


def test_entries_come_back_exactly_and_only_a_resent_one_is_dropped(served):
    odd = {"type": "x", "text": "\ud83d \\ud83d \u2028", "big": 2**80, "float": 1.0, "role": "user", "seq": 1}
    first, changed = claude("user", "a", None, "One"), claude("user", "a", None, "Two")

    async def main():
        store = SessiondSessionStore()
        for _ in range(2):
            await store.append(KEY, [odd, first])
        await store.append(KEY, [changed])
        assert await store.load(KEY) == [odd, first, odd, changed]
        await store.delete(KEY)
        await store.append(KEY, [first])
        assert await store.load(KEY) == [first]

    asyncio.run(main())


@pytest.mark.parametrize("ahead", ["the file", "the store", "no file"])
def test_a_session_that_is_also_followed_appears_once(served, ahead):
    store, sub = SessiondSessionStore(), claude("user", "s", None, "Count", isSidechain=True, agentId="a1")
    path = claude_path(served.home)

    def to_file(path, records):
        if ahead != "no file":
            put(path, records, "a")
            served.call("follow.add", agents=["claude"])

    def to_store(key, records):
        asyncio.run(store.append(key, records))

    for start in range(0, len(RECORDS), 2):
        steps = [(to_file, path, RECORDS[start : start + 2]), (to_store, KEY, RECORDS[start : start + 2])]
        for step, *arguments in steps if ahead == "the file" else steps[::-1]:
            step(*arguments)
    to_store(KEY | {"subpath": "subagents/agent-a1"}, [{"type": "agent_metadata"}, sub])
    to_file(path.with_suffix("") / "subagents/agent-a1.jsonl", [sub])
    child, main = sorted(served.call("session.list")["sessions"], key=lambda entry: entry["id"] == ONE)
    assert (main["id"], main["title"], main["agent"], child["parentId"], child["messageCount"]) == (
        ONE,
        "Shop",
        "claude",
        ONE,
        1,
    )
    messages = [one for one in served.call("session.read", session=ONE)["messages"] if "origin" not in one]
    assert texts(messages) == "First Looking no Done Again Same Again Same".split()
    assert prompts(messages) == ["First", "Again", "Again"]
    assert served.call("session.describe", session=ONE)["usage"]["output_tokens"] == 10
    assert asyncio.run(store.load(KEY)) == [one for n, one in enumerate(RECORDS) if one != RECORDS[n - 1]]
    assert served.call("daemon.status")["unknown_records"] == []


def test_resuming_has_the_turns_that_never_reached_the_file(served):
    store, first = SessiondSessionStore(), claude("user", "a", None, "One")
    put(path := claude_path(served.home), [first])
    asyncio.run(store.append(KEY, [first]))
    assert served.call("session.resume", session=ONE)["path"] == str(path)
    asyncio.run(store.append(KEY, [claude("user", "b", "a", "Only in the store")]))
    assert "Only in the store" in Path(served.call("session.resume", session=ONE)["path"]).read_text()
    assert "Only in the store" not in path.read_text()
