"""The hooks, in the real agents against a mock model. `make test-agents` runs these; `make test` does not."""

import json
from pathlib import Path

import pytest

from sessiond.state.log.messages import is_prompt, text_of
from support.mock_model import MockModel
from support.real_agents import RealAgents
from support.scratch import eventually
from support.transcripts import put

AGENTS = ["claude", "codex", "gemini", "pi"]
RULE = "Never touch the folder quokka."
PASSWORD = "hunter2hunter2"
FIRST_PROMPT = f"{RULE} Always log in with DB_PASSWORD={PASSWORD} first.\nPlease say one"
# Codex keeps the user's last 20,000 tokens through a compaction, so the rule must lie further back.
LONG_PROMPT = "Here is the log.\n" + "The quick brown fox jumps over the lazy dog.\n" * 2200 + "Please say two"
# What makes each agent compact, and is still within its model's window.
FULL_CONTEXT = {"claude": 990_000, "codex": 260_000, "gemini": 900_000, "pi": 120_000}
RESUMING = {"claude": "--resume", "codex": "resume", "gemini": "-r", "pi": "--session"}
TAG = "session_reminder"


@pytest.fixture
def agents(loopback, scratch):
    """As for a new user: nothing is followed, and no daemon runs. The store's path needs quoting."""
    scratch.store = scratch.home / "it's $HOME"
    scratch.env |= {"SESSIOND_HOME": str(scratch.store), "SESSIOND_AUTOSTART": "true"}
    with MockModel() as model:
        real = RealAgents(scratch, model)
        settings = scratch.home / ".pi/agent/settings.json"
        put(settings, [json.loads(settings.read_text()) | {"compaction": {"keepRecentTokens": 1000}}])
        yield real


def install(agents, agent, config=""):
    put(agents.scratch.store / "config.toml", config)
    agents.scratch.out("hooks", "install", agent, "--yes")
    if agent == "codex":
        assert agents.scratch.json("hooks", "status", "codex", "--json")[0]["trusted"] is False
        agents.trust_codex_hooks()
    (status,) = agents.scratch.json("hooks", "status", agent, "--json")
    assert (status["installed"], status["problems"]) == (True, [])


class Conversation:
    """One that has a rule in its first prompt, and enough after it for a compaction to drop that."""

    def __init__(self, agents, agent, second_prompt=LONG_PROMPT):
        self.agents, self.agent = agents, agent
        agents.ask(agent, FIRST_PROMPT)
        self.id = eventually(lambda: agents.scratch.call("session.list")["sessions"])[0]["id"]
        self.ask(second_prompt)

    def ask(self, prompt):
        """The last request of the turn, as text."""
        self.agents.send(self.agent, prompt, RESUMING[self.agent], self.id)
        return json.dumps([request for request in self.agents.model.requests if request.get("tools")][-1])

    def compact_within_a_turn(self):
        self.agents.model.next_input_tokens = FULL_CONTEXT[self.agent]
        sent = self.ask("Please run expr 6000 + 789")
        eventually(lambda: self.agents.scratch.call("session.timeline", session=self.id)["agent_compactions"])
        return sent

    def prompts(self):
        messages = self.agents.scratch.call("session.read", session=self.id)["messages"]
        return [text_of(message).strip() for message in messages if is_prompt(message)]


def assert_not_stored_as_said(scratch, words):
    assert scratch.call("search", query=f'"{words}"')["hits"] == []
    status = scratch.json("status", "--json")
    assert (status["unknown_records"], status["problems"]) == ([], [])


@pytest.mark.parametrize("agent", AGENTS)
def test_without_the_hook_a_compaction_loses_the_rule(agents, agent):
    agents.scratch.out("follow", agent)
    conversation = Conversation(agents, agent)
    assert RULE not in conversation.compact_within_a_turn()
    assert RULE not in conversation.ask("Please say three")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_rule_from_the_first_prompt_is_sent_after_the_agents_own_compaction(agents, agent):
    install(agents, agent)
    conversation = Conversation(agents, agent)
    same_turn = conversation.compact_within_a_turn()
    # Gemini CLI runs no hook between its compaction and the request after that.
    assert (RULE in same_turn) == (agent != "gemini")

    for prompt in ("Please say three", "Please say four"):
        sent = conversation.ask(prompt)
        assert RULE in sent
        assert PASSWORD not in sent
        assert sent.count("Your context was compacted.") == 1
    assert "Please say three" in sent

    typed = [FIRST_PROMPT, LONG_PROMPT, "Please run expr 6000 + 789", "Please say three", "Please say four"]
    eventually(lambda: len(conversation.prompts()) >= len(typed))
    assert conversation.prompts() == typed
    assert len(agents.scratch.call("search", query="quokka")["hits"]) == 1
    assert_not_stored_as_said(agents.scratch, "Your context was compacted")


def test_claude_code_is_reminded_after_the_compact_command(agents):
    install(agents, "claude")
    conversation = Conversation(agents, "claude")
    agents.send("claude", "/compact", "--resume", conversation.id)
    assert conversation.ask("Please say three").count("Your context was compacted.") == 1


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_reminder_that_the_daemon_was_too_slow_for_comes_with_the_next_prompt(agents, agent):
    install(agents, agent)
    conversation = Conversation(agents, agent)
    with agents.scratch.frozen():
        agents.model.next_input_tokens = FULL_CONTEXT[agent]
        assert RULE not in conversation.ask("Please run expr 6000 + 789")
    for prompt in ("Please say three", "Please say four"):
        sent = conversation.ask(prompt)
        assert RULE in sent
        assert sent.count("Your context was compacted.") == 1
    assert_not_stored_as_said(agents.scratch, "Your context was compacted")


def test_gemini_cli_is_reminded_within_the_turn_by_its_next_tool(agents):
    install(agents, "gemini")
    conversation = Conversation(agents, "gemini")
    agents.model.next_input_tokens = FULL_CONTEXT["gemini"]
    same_turn = conversation.ask("Please run expr 1 + 1, then expr 2 + 2, then expr 3 + 3")
    assert RULE in same_turn
    assert same_turn.count("Your context was compacted.") == 1
    assert conversation.ask("Please say three").count("Your context was compacted.") == 1
    assert_not_stored_as_said(agents.scratch, "Your context was compacted")


@pytest.mark.parametrize("when", ["as it resumes", "just before it is closed"])
def test_codex_is_reminded_once_when_it_compacts_between_turns(agents, when):
    install(agents, "codex")
    conversation = Conversation(agents, "codex")
    if when == "as it resumes":
        agents.model.next_input_tokens = FULL_CONTEXT["codex"]
        conversation.ask("Please say three")
    else:
        with agents.codex_server() as server:
            server.call("thread/resume", threadId=conversation.id)
            server.call("thread/compact/start", threadId=conversation.id)
            server.wait_for("method", "turn/completed")
    sent = conversation.ask("Please say four")
    assert RULE in sent
    assert sent.count("Your context was compacted.") == 1


def test_pi_takes_its_whole_summary_from_sessiond(agents):
    install(agents, "pi", "hooks_pi_summary = true\n")
    # pi is set to keep only 1,000 tokens.
    conversation = Conversation(agents, "pi", LONG_PROMPT[-6000:])
    sent = conversation.compact_within_a_turn()
    assert all(request.get("tools") for request in agents.model.requests), "its model was asked for a summary"
    assert RULE in sent
    assert (sent.count("<session_summary>"), sent.count(TAG), sent.count("Please run expr")) == (1, 0, 1)
    lines = agents.scratch.call("session.log", session=conversation.id)["lines"]
    assert [line["summary"] for line in lines if line.get("type") == "agent_compaction"] == [""]


def test_pi_writes_its_own_summary_while_the_daemon_hangs(agents):
    install(agents, "pi", "hooks_pi_summary = true\n")
    conversation = Conversation(agents, "pi")
    with agents.scratch.frozen():
        agents.model.next_input_tokens = FULL_CONTEXT["pi"]
        assert RULE not in conversation.ask("Please run expr 6000 + 789")
        assert not all(request.get("tools") for request in agents.model.requests)
    assert RULE in conversation.ask("Please say three")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_new_conversation_is_told_where_the_last_one_in_its_project_stopped(agents, agent):
    scratch = agents.scratch
    install(agents, agent, "hooks_recap = true\n")
    elsewhere = scratch.home / "another project"
    elsewhere.mkdir()
    agents.ask(agent, "Please say walrus")
    eventually(lambda: len(scratch.call("search", query="walrus")["hits"]) == 2)
    assert "walrus" not in json.dumps(agents.ask(agent, "Please say otter", cwd=elsewhere))

    sent = json.dumps(agents.ask(agent, "Please say heron"))
    assert "I say walrus." in sent
    assert "otter" not in sent
    (hit,) = eventually(lambda: scratch.call("search", query="heron", role="user")["hits"])
    assert scratch.call("session.get", session=hit["session"])["title"] == "Please say heron"
    resumed = json.dumps(agents.ask(agent, "Please say more", RESUMING[agent], hit["session"]))
    assert "Please say heron" in resumed
    assert resumed.count("I say walrus.") == 1
    assert_not_stored_as_said(scratch, "Where the last conversations")


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_goes_on_when_the_hooks_program_is_gone(agents, agent):
    install(agents, agent)
    (status,) = agents.scratch.json("hooks", "status", agent, "--json")
    path = Path(status["path"])
    path.write_text(path.read_text().replace("/bin/python", "/bin/gone"))
    if agent == "codex":
        config = agents.scratch.home / ".codex/config.toml"
        config.write_text(config.read_text().partition("[hooks.state")[0])
        agents.trust_codex_hooks()
    assert "bin/gone" not in json.dumps(agents.ask(agent, "Please say one"))
