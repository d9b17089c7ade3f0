"""Every Python block of the docs, run against a real daemon.

A block that needs names which it does not define, or whose effect is worth checking, has a scenario here.
Any other is run as it stands.
"""

import ast
import asyncio
import inspect
import os
import threading
from contextlib import suppress

import httpx
import pytest
from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, set_tracing_disabled
from claude_agent_sdk import ClaudeAgentOptions
from openai import AsyncOpenAI, OpenAI
from pydantic_ai import Agent as PydanticAgent
from pydantic_ai.conversation import Conversation
from pydantic_ai.models.test import TestModel

from sessiond.client import Client
from sessiond.client.adapters.openai_agents import SessiondSession
from support.docs import blocks
from support.mock_model import MockModel
from support.talk import chat, contents, user
from support.transcripts import ONE, claude_chat, texts


def run(block, **given):
    """Run the block with these names defined, and return all of its names. It may await at its top level."""
    tree = ast.parse("\n" * block.line + block.code, block.page)
    last = tree.body[-1]
    if isinstance(last, ast.Expr):
        # As in a REPL, `_` is the value of the last expression.
        tree.body[-1] = ast.copy_location(ast.Assign([ast.Name("_", ast.Store())], last.value), last)
    code = compile(ast.fix_missing_locations(tree), block.page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    names = dict(given)
    outcome = eval(code, names)
    if inspect.iscoroutine(outcome):
        asyncio.run(outcome)
    return names


def stored_texts(daemon, session):
    return texts(daemon.call("session.read", session=session)["messages"])


def scripted_agent(model):
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=f"{model.url}/v1", api_key="none", http_client=httpx.AsyncClient(trust_env=False))
    return Agent("Helper", model=OpenAIChatCompletionsModel("mock", client))


def first_context(block, daemon):
    assert run(block)["messages"] == [user("Why is billing slow?")]


def openai_chat(block, daemon):
    with MockModel() as model, httpx.Client(trust_env=False) as http:
        run(block, openai=OpenAI(base_url=f"{model.url}/v1", api_key="none", http_client=http))
    assert model.requests[0]["messages"] == [user("Why is billing slow?")]
    assert stored_texts(daemon, "billing") == ["Why is billing slow?", "Very well."]


def subscription(block, daemon):
    """The block loops for ever, so its first `print` interrupts it."""
    printed = []
    has_ended = threading.Event()

    def print_and_interrupt(*values):
        printed.append(values)
        raise InterruptedError

    def keep_appending():
        while not has_ended.wait(0.05):
            daemon.call("session.append", session="billing", messages=[user("News")])

    writer = threading.Thread(target=keep_appending)
    writer.start()
    try:
        with Client() as client, suppress(InterruptedError):
            run(block, session=client.session("billing"), print=print_and_interrupt)
    finally:
        has_ended.set()
        writer.join()
    assert printed == [("user", "News")]


def attachment(block, daemon):
    run(block, Client=Client)
    brief = daemon.call("session.brief", session="billing")["text"]
    for text in ("The queue is Redis", "May the old cron job be deleted?", "Write the consumer", "consumer.py"):
        assert text in brief


def openai_agents_session(block, daemon):
    with MockModel() as model:
        run(block, Runner=Runner, agent=scripted_agent(model))
    assert stored_texts(daemon, "billing") == ["Why is billing slow?", "Very well."]


def openai_agents_filter(block, daemon):
    """Only the filter can cut an input that is longer than the budget."""
    session = SessiondSession("billing", budget=1000)
    config = run(block, RunConfig=RunConfig, session=session)["_"]
    long_input = [*chat(50), user("Please say yes")]
    with MockModel() as model:
        result = asyncio.run(Runner.run(scripted_agent(model), long_input, session=session, run_config=config))
    assert result.final_output == "I say yes."
    assert len(model.requests[0]["messages"]) < len(long_input) / 2


def pydantic_ai_store(block, daemon):
    for _ in range(2):
        run(block, agent=PydanticAgent(TestModel(custom_output_text="Hi")), Conversation=Conversation)
    assert stored_texts(daemon, "billing") == ["Hello", "Hi"] * 2


def claude_agent_sdk_store(block, daemon):
    """The SDK would start Claude Code, so the test calls the store as the SDK does."""
    store = run(block, ClaudeAgentOptions=ClaudeAgentOptions)["options"].session_store
    asyncio.run(store.append({"project_key": "-work-shop", "session_id": ONE}, claude_chat("Hello")))
    assert contents(daemon.call("session.read", session=ONE)["messages"]) == ["Hello"]


# By a text that marks the blocks which it is for.
SCENARIOS = {
    "messages = session.context(": first_context,
    "openai.chat.completions": openai_chat,
    "session.subscribe()": subscription,
    "session.attach()": attachment,
    "Runner.run(": openai_agents_session,
    "session.fit": openai_agents_filter,
    "SessiondConversationStore()": pydantic_ai_store,
    "SessiondSessionStore()": claude_agent_sdk_store,
}


@pytest.fixture(autouse=True)
def no_real_model(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_a_python_block_runs(served, block):
    scenario = next((scenario for mark, scenario in SCENARIOS.items() if mark in block.code), None)
    if scenario:
        scenario(block, served)
    else:
        run(block)
    assert served.call("daemon.status")["problems"] == []


def test_every_scenario_has_its_block():
    code = "".join(block.code for block in blocks("python"))
    assert [mark for mark in SCENARIOS if mark not in code] == []
