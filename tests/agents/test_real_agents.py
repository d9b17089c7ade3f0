"""Real agents against a mock model. `make test-agents` runs these; `make test` does not."""

import json
from pathlib import Path

import pytest

from sessiond.state.log.messages import is_prompt, text_of
from support.mock_model import TITLE
from support.scratch import eventually
from support.talk import assistant, calling, chat, result, system, user
from support.transcripts import put

# A test can start all the agents, and some of them are slow to start.
pytestmark = pytest.mark.timeout(600)

AGENTS = ["claude", "codex", "gemini", "pi", "opencode", "copilot-cli"]
# The output is not in the command, so the model can only have it from the result.
COMMAND, OUTPUT = "Please run expr 6000 + 789", "6789"


def spoken(scratch, session):
    messages = scratch.call("session.read", session=session)["messages"]
    return [
        text_of(one).strip() for one in messages if is_prompt(one) or (one["role"] != "user" and "origin" not in one)
    ]


def session_that_said(scratch, text):
    def found():
        sessions = scratch.call("session.list")["sessions"]
        return next((entry for entry in sessions if spoken(scratch, entry["id"])[-1:] == [text]), None)

    return eventually(found)


def assert_in_order(sent, *texts):
    rest = json.dumps(sent)
    for text in texts:
        assert text in rest, (text, sent)
        rest = rest.partition(text)[2]


def begin(agents, agent, cwd=None):
    agents.ask(agent, COMMAND, cwd=cwd)
    entry = session_that_said(agents.scratch, "It ran.")
    said = spoken(agents.scratch, entry["id"])
    assert (entry["agent"], entry["title"]) == (agent, TITLE if agent == "opencode" else COMMAND)
    assert said[:2] + said[3:] == [COMMAND, "Running it.", "It ran."]
    assert OUTPUT in said[2]
    return entry["id"]


def assert_understood(scratch):
    status = scratch.json("status", "--json")
    assert (status["unknown_records"], status["problems"]) == ([], [])


@pytest.mark.parametrize("first", AGENTS)
def test_a_conversation_goes_on_in_each_other_agent(agents, first):
    scratch, original = agents.scratch, begin(agents, first)
    for other in (agent for agent in AGENTS if agent != first):
        sent = agents.go_on(scratch.out("resume", original, "--in", other, "--print"), f"Please say {other}")
        assert_in_order(sent, COMMAND, "Running it.", "expr 6000", OUTPUT, "It ran.", f"Please say {other}")
        moved = session_that_said(scratch, f"I say {other}.")
        assert (moved["agent"], moved["parentId"]) == (other, original)
        assert moved["title"] == scratch.call("session.get", session=original)["title"]
        assert spoken(scratch, moved["id"]) == [f"Please say {other}", f"I say {other}."]
    assert len(scratch.json("list", "--json")) == len(AGENTS)
    assert {hit["session"] for hit in scratch.call("search", query=OUTPUT)["hits"]} == {original}
    assert_understood(scratch)


def test_a_conversation_is_passed_round_all_of_them(agents):
    scratch, session, said = agents.scratch, begin(agents, "claude"), [COMMAND, OUTPUT]
    for n, agent in enumerate([*AGENTS[1:], "claude"]):
        sent = agents.go_on(scratch.out("resume", session, "--in", agent, "--print"), f"Please say word{n}")
        assert_in_order(sent, *said, f"Please say word{n}")
        said += [f"Please say word{n}", f"I say word{n}."]
        session = session_that_said(scratch, said[-1])["id"]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_conversation_is_reopened_and_after_its_deletion_written_back(agents, agent):
    scratch, session = agents.scratch, begin(agents, agent)
    assert_in_order(agents.go_on(scratch.out("resume", session, "--print"), "Please say one"), OUTPUT, "Please say one")
    assert session_that_said(scratch, "I say one.")["id"] == session
    before = spoken(scratch, session)
    if agent == "opencode":
        agents.run("opencode", "session", "delete", session)
    else:
        Path(scratch.call("session.describe", session=session)["source"]).unlink()
    for word in ("two", "three"):
        sent = agents.go_on(scratch.out("resume", session, "--print"), f"Please say {word}")
        assert_in_order(sent, COMMAND, OUTPUT, "I say one.", f"Please say {word}")
        assert session_that_said(scratch, f"I say {word}.")["id"] == session
    assert spoken(scratch, session) == [*before, "Please say two", "I say two.", "Please say three", "I say three."]
    assert len(scratch.json("list", "--json")) == 1
    assert_understood(scratch)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_long_session_of_ours_arrives_summarized(agents, agent):
    scratch = agents.scratch
    picture = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    shown = user(
        [
            {"type": "text", "text": "/etc/hosts looks so"},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}},
        ]
    )
    ending = [shown, calling("a|1", "b", name="look.up"), result("b", "second"), assistant("The last answer.")]
    messages = [system("Answer in Welsh."), user("Never push to main."), *chat(300), *ending]
    scratch.call("session.append", session="ours", messages=messages)
    printed = scratch.out("resume", "ours", "--in", agent, "--budget", "6000", "--print", "--cwd", agents.project)
    sent = agents.go_on(printed, "Please say more")
    assert_in_order(
        sent,
        "Answer in Welsh.",
        "Never push to main",
        "Answer 299",
        "/etc/hosts looks so",
        "second",
        "The last answer.",
    )
    assert "Answer 100:" not in json.dumps(sent)
    assert spoken(scratch, session_that_said(scratch, "I say more.")["id"]) == ["Please say more", "I say more."]


def test_claude_code_finds_a_file_for_a_long_and_foreign_folder(agents):
    folder = agents.project.joinpath("数据 😀.d", "x" * 120, "y" * 120)
    folder.mkdir(parents=True)
    session = begin(agents, "claude", folder)
    own = Path(agents.scratch.call("session.describe", session=session)["source"])
    own.unlink()
    assert agents.scratch.json("resume", session, "--json")["path"] == str(own)


def test_forks_that_the_agents_make_are_linked(agents):
    scratch = agents.scratch
    for agent, forking in {"claude": ["--fork-session", "--resume"], "pi": ["--fork"], "codex": ["fork"]}.items():
        agents.ask(agent, f"Please say {agent}")
        parent = session_that_said(scratch, f"I say {agent}.")["id"]
        agents.ask(agent, f"Please say {agent} again", *forking, parent)
        fork = session_that_said(scratch, f"I say {agent} again.")
        assert (fork["parentId"], len(spoken(scratch, fork["id"]))) == (parent, 4)
        eventually(
            lambda fork=fork: scratch.call("session.describe", session=fork["id"])["usage"]["output_tokens"] == 10
        )


def test_codex_sends_back_the_phase_and_namespace_that_were_written_back(agents):
    scratch, session = agents.scratch, begin(agents, "codex")
    rollout = Path(scratch.call("session.describe", session=session)["source"])
    records = list(map(json.loads, rollout.read_text().splitlines()))
    for item in (record["payload"] for record in records if record["type"] == "response_item"):
        if item.get("role") == "assistant":
            item["phase"] = "final_answer" if "It ran." in json.dumps(item) else "commentary"
        elif item["type"] == "function_call":
            item["namespace"] = "shop"
    put(rollout, records)
    scratch.out("import", rollout)
    rollout.unlink()
    sent = agents.go_on(scratch.out("resume", session, "--print"), "Please say more")
    assert [item["phase"] for item in sent if item.get("role") == "assistant"] == ["commentary", "final_answer"]
    assert [item["namespace"] for item in sent if item["type"] == "function_call"] == ["shop"]


def test_pi_is_followed_and_resumed_in_its_session_folder(agents):
    scratch = agents.scratch
    settings = scratch.home / ".pi/agent/settings.json"
    put(settings, [json.loads(settings.read_text()) | {"sessionDir": "~/chats"}])
    scratch.out("follow", "pi")
    session = begin(agents, "pi")
    assert "system" not in {message["role"] for message in scratch.json("export", session)["messages"]}
    (transcript,) = (scratch.home / "chats").iterdir()
    transcript.unlink()
    assert_in_order(agents.go_on(scratch.out("resume", session, "--print"), "Please say more"), COMMAND, OUTPUT)
    assert session_that_said(scratch, "I say more.")["id"] == session


def test_a_conversation_that_codex_has_archived_is_reopened(agents):
    scratch, session = agents.scratch, begin(agents, "codex")
    agents.run("codex", "archive", session)
    printed = scratch.out("resume", session, "--print")
    assert_in_order(agents.go_on(printed, "Please say back"), OUTPUT, "Please say back")
    assert session_that_said(scratch, "I say back.")["id"] == session


def output_tokens(scratch, session):
    return scratch.call("session.describe", session=session)["usage"]["output_tokens"]


def resuming(agent, session):
    return ["-s", session] if agent == "opencode" else [f"--resume={session}"]


@pytest.mark.parametrize("agent", ["opencode", "copilot-cli"])
def test_a_sub_agent_a_failed_command_and_a_fork_each_count_once(agents, agent):
    scratch = agents.scratch
    agents.send(agent, "Please delegate run cat missing.txt")

    def family():
        entries = sorted(scratch.call("session.list")["sessions"], key=lambda entry: bool(entry["parentId"]))
        return [spoken(scratch, entry["id"])[-1:] for entry in entries] == [["It ran."]] * 2 and entries

    parent, child = eventually(family)
    assert (child["parentId"], spoken(scratch, child["id"])[0]) == (parent["id"], "Please run cat missing.txt")
    messages = scratch.call("session.read", session=child["id"])["messages"]
    assert [message["is_error"] for message in messages if message["role"] == "tool"] == [True]

    if agent == "opencode":
        agents.send(agent, "Please say fork", "-s", parent["id"], "--fork")
    else:
        agents.send(
            agent, "Please say fork", *resuming(agent, agents.copilot_call(parent["id"], "sessions.fork")["sessionId"])
        )
    fork = session_that_said(scratch, "I say fork.")
    assert fork["parentId"] == parent["id"]
    eventually(lambda: [output_tokens(scratch, entry["id"]) for entry in (parent, child, fork)] == [20, 20, 10])
    assert len(scratch.call("session.list")["sessions"]) == 3
    assert_understood(scratch)


def test_opencodes_undo_redo_and_compaction_are_followed(agents):
    scratch, session = agents.scratch, begin(agents, "opencode")
    before = spoken(scratch, session)
    agents.send("opencode", "Please say wrong", "-s", session)
    session_that_said(scratch, "I say wrong.")
    undone = json.loads(agents.run("opencode", "export", session))["messages"][-2]["info"]["id"]
    with agents.opencode_server() as post:
        post(f"/session/{session}/revert", messageID=undone)
        eventually(lambda: spoken(scratch, session) == before)
        post(f"/session/{session}/unrevert")
        eventually(lambda: spoken(scratch, session) == [*before, "Please say wrong", "I say wrong."])
        # The daemon sees neither this undo nor the deletion that the next prompt makes.
        scratch.out("unfollow", "opencode")
        post(f"/session/{session}/revert", messageID=undone)
        post(f"/session/{session}/message", parts=[{"type": "text", "text": "Please say right"}])
        post(f"/session/{session}/summarize", providerID="mock", modelID="mock")
    scratch.out("follow", "opencode")
    assert spoken(scratch, session) == [*before, "Please say right", "I say right."]
    assert compactions(scratch, session) == 1
    assert_understood(scratch)


def compactions(scratch, session):
    lines = scratch.call("session.log", session=session)["lines"]
    return sum(line.get("type") == "agent_compaction" for line in lines)


def test_copilots_rewind_and_compaction_are_followed(agents):
    scratch, session = agents.scratch, begin(agents, "copilot-cli")
    before = spoken(scratch, session)
    agents.send("copilot-cli", "Please say wrong", f"--resume={session}")
    session_that_said(scratch, "I say wrong.")
    prompt = scratch.call("session.read", session=session)["messages"][-2]
    agents.copilot_call(session, "session.history.rewind", eventId=prompt["id"], mode="conversation")
    agents.send("copilot-cli", "/compact", f"--resume={session}")
    agents.send("copilot-cli", "Please say right", f"--resume={session}")
    eventually(lambda: spoken(scratch, session) == [*before, "Please say right", "I say right."])
    assert compactions(scratch, session) == 1
    assert_understood(scratch)
