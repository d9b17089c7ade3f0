"""Coding agents' sessions, which `other` follows and `app` pulls."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from sessiond.protocol.errors import Invalid
from support.pulls import pull
from support.transcripts import (
    EVERY_TRAP,
    ONE,
    TWO,
    OpenClawDatabase,
    claude,
    claude_chat,
    claude_path,
    pi,
    prompts,
    put,
    texts,
)

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def there(home):
    """The other machine's home."""
    return home / "there"


def follow(store, home, agent="claude"):
    assert store.call("follow.add", agents=[agent], environment={"HOME": str(home)})["problems"] == []


def resume(store, home, session=ONE, **params):
    return store.call("session.resume", session=session, environment={"HOME": str(home)}, **params)


def say_in(ready, text):
    """Add a prompt to a file that was written for Claude Code."""
    path = Path(ready["path"])
    last = [record["uuid"] for record in map(json.loads, path.read_text().splitlines()) if "uuid" in record][-1]
    put(path, [claude("user", text, last, text, ready["commands"][-1][-1], cwd=ready["cwd"])], "a")


@pytest.mark.parametrize("agent", EVERY_TRAP)
def test_a_transcript_that_is_pulled_as_it_grows_ends_as_it_is_there(app, other, there, later, agent):
    name, records = EVERY_TRAP[agent]
    for record in records:
        put(there / name, [record], "a")
        later()
        follow(other, there, agent)
        assert pull(app, other).problems == []
    (entry,) = other.entries()
    assert len(app.entries()) == 1 and texts(app.read(entry["id"])) == texts(other.read(entry["id"]))
    ours, theirs = (store.call("session.describe", session=entry["id"]) for store in (app, other))
    assert ours["usage"] == theirs["usage"] and ours["session"]["title"] == entry["title"]
    assert pull(other, app, "desk").sessions == []


def test_a_path_on_the_other_machine_means_no_file_here(app, other, home):
    path = put(claude_path(home), claude_chat("Asked there", "Answered there"))
    follow(other, home)
    other.call("follow.remove", agents=["claude"])
    path.unlink()
    follow(app, home)
    pull(app, other)
    described = app.call("session.describe", session=ONE)
    assert (described["followed"], described["source"]) == (False, None)
    assert app.call("follow.list")["followed"][0]["sessions"] == 0
    assert str(path) not in json.dumps(app.call("store.purge", sessions=[ONE]))


def test_a_pulled_session_is_resumed_here_and_what_is_said_goes_back(app, other, home, there, later):
    put(claude_path(there), claude_chat("Asked there", "Answered there", cwd=str(home)))
    follow(other, there)
    pull(app, other)
    ready = resume(app, home)
    assert ready["session"]["id"] == ONE and Path(ready["path"]).is_relative_to(home / ".claude")
    later()
    say_in(ready, "Asked here")
    follow(app, home)
    assert pull(other, app, "desk").outcomes == {ONE: ("extended", 1)}
    assert pull(app, other).sessions == pull(other, app, "desk").sessions == []
    assert other.call("session.describe", session=ONE)["source"] == str(claude_path(there))
    back = resume(other, there)
    assert back["written"]["in_place_of"] == str(claude_path(there)) and "Asked here" in Path(back["path"]).read_text()


def test_a_transcript_that_goes_on_without_the_pulled_turns_gets_a_session_of_its_own(app, other, home, there, later):
    put(claude_path(there), claude_chat("Common", "Answered", cwd=str(home)))
    follow(other, there)
    pull(app, other)
    say_in(resume(app, home), "Asked here")
    follow(app, home)
    pull(other, app, "desk")
    for start, text in ((2, "Asked there"), (3, "Answered there")):
        later()
        put(claude_path(there), claude_chat(text, start=start, cwd=str(home)), "a")
        follow(other, there)
        pull(app, other)
    for store in (app, other):
        kept = sorted(prompts(store.read(entry["id"])) for entry in store.entries())
        assert kept == [["Common", "Asked here"], ["Common", "Asked there"]]


def test_a_conversation_whose_folder_is_not_here_goes_on_in_the_current_one(app, other, home, there):
    put(claude_path(there), claude_chat("Asked there", "Answered there"))
    follow(other, there)
    pull(app, other)
    ready = resume(app, home, fallback_cwd=str(home))
    assert (ready["cwd"], ready["session"]["parentId"]) == (str(home), ONE)
    assert "Answered there" in Path(ready["path"]).read_text()


def test_a_transcript_that_both_machines_follow_is_one_session(app, other, home, there, later):
    for store, folder in ((app, home), (other, there)):
        put(claude_path(folder), claude_chat("One", "Two"))
        follow(store, folder)
    put(claude_path(there), claude_chat("Three", start=2), "a")
    follow(other, there)
    assert pull(app, other).outcomes == {ONE: ("extended", 1)}
    put(claude_path(home), claude_chat("Three", "Four", start=2), "a")
    follow(app, home)
    assert len(app.entries()) == 1 and texts(app.read(ONE)) == ["One", "Two", "Three", "Four"]


def test_a_move_carries_what_was_said_before_it_where_the_seqs_differ(app, other, home, there, later):
    put(claude_path(there), claude_chat("One", "Two"))
    follow(other, there)
    pull(app, other)
    for number in range(5):
        app.call("session.title", session=ONE, title=f"Named here {number}")
    put(claude_path(there), claude_chat("Three", "Four", start=2), "a")
    later()
    moved = resume(other, there, agent="pi")["session"]["id"]
    later()
    put(claude_path(there), claude_chat("After the move", start=4), "a")
    follow(other, there)
    pull(app, other)
    fork = app.call("session.fork", session=moved)["id"]
    assert texts(app.read(fork)) == ["One", "Two", "Three", "Four"]
    pull(other, app, "desk")
    assert sum(line.get("type") == "written" for line in other.lines(moved)) == 1


def test_a_subagent_keeps_its_parent_and_stays_out_while_that_is_deleted(app, other, there):
    def start_subagent(name):
        path = claude_path(there).with_suffix("") / "subagents" / f"agent-{name}.jsonl"
        put(path, claude_chat(f"Look at {name}", "Done", isSidechain=True, agentId=name))
        follow(other, there)

    put(claude_path(there), claude_chat("One", "Two"))
    start_subagent("a1")
    pull(app, other)
    app.call("session.delete", session=ONE)
    start_subagent("a2")
    assert pull(app, other).deleted == 1 and app.entries() == []
    app.call("session.undelete", session=ONE)
    pull(app, other)
    assert [entry["relation"] for entry in app.call("session.list", parent=ONE, detail=True)["sessions"]] == [
        "subagent"
    ] * 2


def test_openclaw_here_neither_opens_a_pulled_conversation_nor_frees_its_key_there(app, other, home, there):
    def begin(store, folder, session, time):
        database = OpenClawDatabase(folder)
        with closing(database.connection):
            database.begin(session, "agent:main:main", time=time)
            database.add(session, pi("p", None, "user", f"In {session}") | {"timestamp": time})
        follow(store, folder, "openclaw")

    begin(other, there, ONE, "2026-04-06T07:00:00.000Z")
    pull(app, other)
    with pytest.raises(Invalid, match="--in"):
        resume(app, home)
    begin(app, home, TWO, "2026-04-06T07:30:00.000Z")
    pull(other, app, "desk")
    assert [store.get("agent:main:main")["id"] for store in (app, other)] == [TWO, ONE]
