"""The programs in docs/examples, run against a real daemon and a scripted model."""

import shutil

import pytest

from support.mock_model import MockModel
from support.project import ROOT
from support.talk import contents

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture
def model(daemon):
    with MockModel() as mock:
        daemon.env |= {"OPENAI_BASE_URL": f"{mock.url}/v1", "OPENAI_API_KEY": "none", "MODEL": "mock"}
        yield mock


def test_every_example_has_a_test_here():
    assert {path.name for path in EXAMPLES.iterdir() if path.is_file()} == {"agent.py", "chat_loop.py", "shell.sh"}


def test_the_chat_loop(daemon, model):
    assert daemon.out(EXAMPLES / "chat_loop.py", program="python", input="Please say one\n\n") == "I say one.\n"
    assert daemon.out(EXAMPLES / "chat_loop.py", program="python", input="Please say two\n") == "I say two.\n"
    assert contents(model.requests[-1]["messages"]) == ["Please say one", "I say one.", "Please say two"]


def test_the_agent(daemon, model):
    assert daemon.out(EXAMPLES / "agent.py", "Please run a b c", program="python") == "It ran.\n"
    assert daemon.out(EXAMPLES / "agent.py", "Please say more", program="python") == "I say more.\n"
    assert [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"] == ["3"]


@pytest.mark.skipif(not (shutil.which("socat") and shutil.which("jq")), reason="it needs socat and jq")
def test_the_shell_script(daemon):
    daemon.out("One", program=str(EXAMPLES / "shell.sh"))
    assert daemon.out('"Two" $(x)', program=str(EXAMPLES / "shell.sh")) == 'user: One\nuser: "Two" $(x)\n'
