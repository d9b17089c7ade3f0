"""An openai-agents agent that remembers earlier runs. It needs the extra `openai-agents`.

OPENAI_BASE_URL=http://localhost:8080/v1 OPENAI_API_KEY=none MODEL=my-model python agent.py "How many words is this?"
"""

import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, function_tool
from openai import AsyncOpenAI

from sessiond.client.adapters.openai_agents import SessiondSession


@function_tool
def count_words(text: str) -> int:
    """Count the words of a text."""
    return len(text.split())


model = OpenAIChatCompletionsModel(os.environ["MODEL"], AsyncOpenAI())
agent = Agent("Counter", instructions="Be brief.", model=model, tools=[count_words])
session = SessiondSession("counter", budget=8000)  # In place of SQLiteSession("counter", "sessions.db").
print(Runner.run_sync(agent, sys.argv[1], session=session, run_config=RunConfig(tracing_disabled=True)).final_output)
