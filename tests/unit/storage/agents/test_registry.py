"""The contract of `AgentSpec`, which every spec is held to, and that a new agent needs only its row and its folder."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from sessiond.protocol import times
from sessiond.protocol.agents import AGENTS, AgentName, Target
from sessiond.state.log.messages import text_of
from sessiond.storage.agents import registry
from sessiond.storage.agents.discovery import Root
from sessiond.storage.agents.draft import Draft
from sessiond.storage.agents.feeds import FileFeed
from sessiond.storage.agents.registry import SPECS
from sessiond.storage.agents.staged import StagedTranscript
from sessiond.storage.agents.writer import Conversation
from sessiond.storage.imports.report import Report
from sessiond.storage.imports.source import Source
from support.project import ROOT
from support.transcripts import EVERY_TRAP, ONE, TIME, OpenClawDatabase, pi, pi_header, put

BUILTIN = "storage/agents/builtin"
WITH_WRITER = [name for name, spec in SPECS.items() if spec.writer]
CALL = {"id": "c1", "name": "bash", "arguments": {"command": "ls"}}
MESSAGES = [
    {"role": "user", "content": "What is here?", "timestamp": TIME},
    {"role": "assistant", "content": "Looking", "tool_calls": [CALL], "timestamp": TIME},
    {"role": "tool", "content": "cart.py", "tool_call_id": "c1", "timestamp": TIME},
    {"role": "assistant", "content": "One file", "timestamp": TIME},
]


def source_of(path):
    return Source(path, Report(), path.parent)


def spec_of(path):
    with registry.open_feeds(source_of(path)) as [feed]:
        return registry.spec_of_feed(feed)


def test_each_row_has_a_folder_a_package_and_a_spec():
    folders = {path.parent.name for path in (ROOT / BUILTIN).glob("*/*.py")}
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert folders == {name.replace("-", "_") for name in AGENTS}
    assert {f"sessiond.storage.agents.builtin.{name}" for name in folders} <= set(packages)
    assert {name: spec.info for name, spec in SPECS.items()} == AGENTS


def test_requests_take_every_agent_and_move_only_to_those_with_a_writer():
    assert list(get_args(AgentName)) == list(SPECS)
    assert list(get_args(Target)) == WITH_WRITER


@pytest.mark.parametrize("name", SPECS)
def test_a_spec_claims_nothing_that_is_not_a_transcript(home, name):
    spec = SPECS[name]
    source = source_of(put(home / "chat.jsonl", []))
    for sample in ([], [{}], [{"role": "user", "content": "Hi"}], [{"type": [], "message": 1, "payload": 1}]):
        assert not spec.recognizes(source, sample)
    assert not spec.is_index(home / "missing.json")
    for private_file in ("auth.json", "project/settings.json", "project/.env"):
        assert not re.fullmatch(spec.pattern, private_file)


@pytest.mark.parametrize("name", SPECS)
def test_the_last_resume_command_opens_the_conversation_in_the_agent(name):
    *_, command = SPECS[name].resume_commands(ONE, None)
    assert command[0] == AGENTS[name].program
    assert command[-1].endswith(ONE)


@pytest.mark.parametrize("name", WITH_WRITER)
def test_what_a_writer_writes_is_found_recognized_and_read_back(home, name):
    spec = SPECS[name]
    environ = {"HOME": str(home)}
    now = times.parse_time(TIME)
    conversation = Conversation(spec.new_conversation_id(now), "/work/shop", "Shop", now, MESSAGES)
    assert spec.writer.find_transcript(environ, conversation.id, "/work/shop") is None

    path = spec.writer.destination(environ, conversation)
    with closing(Draft(path, spec.writer.records(environ, conversation))) as draft:
        draft.publish()

    # An agent finds the file by itself, or else a command hands it over.
    is_handed_over = str(path) in spec.resume_commands(conversation.id, path)[0]
    assert spec.writer.find_transcript(environ, conversation.id, "/work/shop") == (None if is_handed_over else path)
    assert [found for folder in spec.info.folders(environ) for found in Root(folder, name).files()] == [path]
    assert list(Root(home).files()) == [path]
    assert spec_of(path) is spec
    with closing(StagedTranscript(spec, FileFeed(source_of(path)))) as staged:
        assert (staged.source_ids[0], staged.metadata.cwd) == (spec.source_id(conversation.id), "/work/shop")
        read_back = [(item["role"], text_of(item)) for item in staged.items() if "role" in item]
    assert read_back == [(message["role"], message["content"]) for message in MESSAGES]


@pytest.mark.parametrize("name", EVERY_TRAP)
def test_a_transcript_is_recognized_wherever_it_lies(home, name):
    _, records = EVERY_TRAP[name]
    assert spec_of(put(home / "copy.jsonl", records)) is SPECS[name]


def test_openclaw_is_told_from_pi_by_a_record_a_folder_an_index_or_a_database(home):
    plain = [pi_header(), pi("a", None, "user", "Hi")]
    put(home / "listed/sessions.json", [{"main": {"sessionId": ONE}}])
    database = OpenClawDatabase(home)
    with closing(database.connection):
        database.begin(ONE, "main")
    paths = [
        put(home / "marked.jsonl", [*plain, {"type": "custom", "customType": "openclaw.cache-ttl"}]),
        put(home / ".openclaw/agents/main/sessions/a.jsonl", plain),
        put(home / "listed/a.jsonl", plain),
        database.path,
    ]
    assert [spec_of(path) for path in paths] == [SPECS["openclaw"]] * len(paths)
    assert spec_of(put(home / "plain.jsonl", plain)) is SPECS["pi"]


def test_only_the_registry_imports_from_an_agents_folder():
    imports = []
    for path in (path for layer in ("daemon", "state", "storage") for path in (ROOT / layer).rglob("*.py")):
        if path.is_relative_to(ROOT / BUILTIN):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and "builtin" in (node.module or "").split("."):
                imports.append(f"{path.relative_to(ROOT)}:{node.lineno}")
    assert imports == []


PARROT_ROW = """
    Agent(
        name="parrot",
        label="Parrot",
        default_home=".parrot",
        transcript_folders=("talks",),
        resume_arguments=("--again",),
        is_move_target=True,
    ),
"""
# It runs in a process of its own, on the copy of the source that has the new agent.
USE_PARROT = """
import json
from pathlib import Path

from support.embedded import Embedded

home = Path.home()
environment = {"HOME": str(home)}
with Embedded(home / "store") as app:
    app.take_in(home / "copy.jsonl")
    app.call("follow.add", agents=["parrot"], environment=environment)
    agents = {entry["id"]: entry["agent"] for entry in app.entries()}
    texts = [message["content"] for message in app.read("followed")]
    resumed = app.call("session.resume", session="followed", environment=environment)
    app.append("ours", {"role": "user", "content": "Say it again"})
    moved = app.call("session.resume", session="ours", agent="parrot", environment=environment)
print(json.dumps({"agents": agents, "texts": texts, "commands": resumed["commands"], "moved_to": moved["path"]}))
"""


def copy_source_with_parrot(package):
    for layer in ("daemon", "protocol", "state", "storage"):
        shutil.copytree(ROOT / layer, package / layer)
    (package / "__init__.py").touch()
    shutil.copytree(Path(__file__).with_name("parrot"), package / BUILTIN / "parrot")
    table = package / "protocol/agents.py"
    table.write_text(table.read_text().replace("_ROWS = (", "_ROWS = (" + PARROT_ROW))


def test_a_new_agent_is_imported_followed_resumed_and_moved_to_with_only_a_row_and_a_folder(home):
    copy_source_with_parrot(home / "source/sessiond")
    turns = [{"who": "user", "says": "Hello"}, {"who": "assistant", "says": "Hello!"}]
    put(home / "copy.jsonl", [{"parrot_id": "imported"}, *turns])
    put(home / ".parrot/talks/followed.jsonl", [{"parrot_id": "followed"}, *turns])

    environ = {"HOME": str(home), "PYTHONPATH": os.pathsep.join([str(home / "source"), str(ROOT / "tests")])}
    done = subprocess.run([sys.executable, "-c", USE_PARROT], env=environ, cwd=home, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["agents"] == {"imported": "parrot", "followed": "parrot"}
    assert result["texts"] == ["Hello", "Hello!"]
    assert result["commands"] == [["parrot", "--again", "followed"]]
    moved_to = Path(result["moved_to"])
    assert moved_to.parent == home / ".parrot/talks"
    assert "Say it again" in moved_to.read_text()


# Each runs with the source as it then is.
IMPORT_FROM_PARROT = """
from pathlib import Path

from support.embedded import Embedded

with Embedded(Path.home() / "store") as app:
    app.take_in(Path.home() / "talk.jsonl")
"""
WAIT_FOR_CORRECTION = """
import json
from pathlib import Path

from support.embedded import Embedded

with Embedded(Path.home() / "store") as app:
    app.get("talk")
    app.until(lambda: not app.cataloged("talk").session.unknown)
    print(json.dumps([[message["id"], message["role"], message["content"]] for message in app.read("talk")]))
"""


def test_a_later_release_reads_the_kept_records_when_the_file_is_gone(home):
    def run(program):
        environ = {"HOME": str(home), "PYTHONPATH": os.pathsep.join([str(home / "source"), str(ROOT / "tests")])}
        done = subprocess.run([sys.executable, "-c", program], env=environ, cwd=home, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def edit(name, old, new):
        path = home / "source/sessiond" / BUILTIN / "parrot" / name
        path.write_text(path.read_text().replace(old, new))

    copy_source_with_parrot(home / "source/sessiond")
    turns = [
        {"who": "user", "says": "Hello"},
        {"who": "system", "says": "Rhyme"},
        {"who": "assistant", "says": "Yellow"},
    ]
    put(home / "talk.jsonl", [{"parrot_id": "talk"}, *turns])
    run(IMPORT_FROM_PARROT)
    (home / "talk.jsonl").unlink()

    edit("reader.py", '("user", "assistant")', '("user", "assistant", "system")')
    edit("spec.py", "    writer = writer", "    writer = writer\n    reader_version = 2")
    assert json.loads(run(WAIT_FOR_CORRECTION)) == [
        ["line-2", "user", "Hello"],
        ["line-3", "system", "Rhyme"],
        ["line-4", "assistant", "Yellow"],
    ]
