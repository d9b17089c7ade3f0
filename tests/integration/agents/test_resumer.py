"""`session.fork` and `session.resume`. tests/agents has the real agents' side."""

import json
from pathlib import Path

import pytest

from sessiond.protocol.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable
from sessiond.state.tokens.counter import ESTIMATE
from support.talk import assert_paired, assistant, calling, chat, result, system, user
from support.transcripts import (
    EVERY_TRAP,
    ONE,
    TOUCH,
    claude,
    claude_chat,
    claude_path,
    codex_says,
    gemini,
    pi,
    prompts,
    put,
    texts,
)

TARGETS = list(EVERY_TRAP)


def resume(app, session, **params):
    return app.call("session.resume", session=session, **params)


def catch_up(app):
    assert app.call("follow.add", agents=TARGETS)["problems"] == []


def say_there(ready, asked, answered):
    """Add a turn to a file that we wrote, as its agent would."""
    path = Path(ready["path"])
    records = list(map(json.loads, path.read_text().splitlines()))
    last = next((one.get("uuid") or one["id"] for one in reversed(records) if "uuid" in one or "id" in one), None)
    session, one, two = ready["commands"][-1][-1], f"{asked}-1", f"{asked}-2"
    put(path, {
        "claude": [claude("user", one, last, asked, session), claude("assistant", two, one, answered, session)],
        "codex": [codex_says("user", asked), codex_says("assistant", answered)],
        "gemini": [gemini(one, "user", asked), TOUCH, gemini(two, "gemini", answered), TOUCH],
        "pi": [pi(one, last, "user", asked), pi(two, one, "assistant", answered)],
    }[ready["agent"]], "a")  # fmt: skip


def as_its_agent_reads_it(other, ready):
    (entry,) = other.take_in(ready["path"])["sessions"]
    return other.read(entry["id"])


@pytest.mark.parametrize("source", TARGETS)
@pytest.mark.parametrize("target", TARGETS)
def test_a_moved_conversation_is_linked_and_nothing_is_stored_twice(app, other, home, source, target):
    original = put(home / EVERY_TRAP[source][0], EVERY_TRAP[source][1])
    untouched = original.read_bytes()
    catch_up(app)
    ready = resume(app, ONE, agent=target, cwd=str(home))
    moved = ready["session"]["id"]
    assert (ready["commands"][0][0], ready["commands"][0][-1], ready["cwd"], ready["followed"]) == (
        target,
        moved,
        str(home),
        True,
    )
    there = as_its_agent_reads_it(other, ready)
    assert prompts(there) == ["First", "Again", "Again"]
    assert_paired(there)
    assert not any(word in json.dumps(there) for word in ("Wrong", "Hm", "<system-reminder>", "_context>"))
    say_there(ready, "Next", "Moved on")
    catch_up(app)
    app.take_in(ready["path"])
    assert texts(app.read(moved)) == ["Next", "Moved on"]
    assert (app.get(moved)["parentId"], app.get(moved)["title"], len(app.entries())) == (ONE, "Shop", 2)
    assert [hit["session"] for hit in app.call("search", query="Looking")["hits"]] == [ONE]
    assert (original.read_bytes(), Path(ready["path"]).stat().st_mode & 0o777) == (untouched, 0o600)
    assert list(home.rglob(".sessiond*")) == []


def test_a_second_move_has_all_that_went_before_and_no_more(app, other, home):
    app.append("k", user("One"), assistant("1"))
    first = resume(app, "k", agent="pi")
    assert not first["followed"]
    app.append("k", user("Said here after the move"))
    say_there(first, "Two", "2")
    second = resume(app, first["session"]["id"], agent="codex")
    assert texts(as_its_agent_reads_it(other, second))[1:] == ["One", "1", "Two", "2"]
    assert texts(app.read(app.call("session.fork", session=second["session"]["id"])["id"])) == ["One", "1", "Two", "2"]


@pytest.mark.parametrize("target", TARGETS)
def test_a_move_fits_its_budget_without_heartbeats(app, other, target):
    beats = [user("Poll " * 50, origin="heartbeat"), assistant("HEARTBEAT_OK")] * 100
    app.append("k", system("Be terse."), user("Never push to main."), *chat(200), calling("c"), user("Latest"), *beats)
    ready = resume(app, "k", agent=target, budget=3000)
    there = as_its_agent_reads_it(other, ready)
    assert 1500 < ESTIMATE.messages(there) <= 3000
    assert ready["written"]["summarized"]
    said = "\n".join(texts(there))
    assert all(text in said for text in ("Be terse.", "Never push to main", "Answer 199", "Latest"))
    assert "HEARTBEAT_OK" not in said
    assert_paired(there)
    assert app.call("session.describe", session="k")["context"]["kept_from"] is None


@pytest.mark.one_backend
@pytest.mark.parametrize("target", TARGETS)
def test_a_move_of_many_calls_fits_its_budget_as_the_agent_has_them(app, other, target):
    app.append("k", user("Go on"))
    for number in range(60):
        call = {"id": f"c{number}", "name": "mcp__tracker__list_open_tickets", "arguments": 'say "a"\n' * 5}
        app.append("k", assistant("", tool_calls=[call]), {"role": "tool", "tool_call_id": call["id"], "content": "ok"})
    there = as_its_agent_reads_it(other, resume(app, "k", agent=target, budget=3000))
    assert 2000 < ESTIMATE.messages(there) <= 3000


def test_a_move_that_fails_leaves_nothing(app, home):
    app.append("k", *chat(3))
    with pytest.raises(TooLarge, match="raise the budget"):
        resume(app, "k", agent="pi", budget=5)
    with pytest.raises(NotFound, match="cwd"):
        resume(app, "k", agent="pi", cwd=str(home / "gone"))
    put(home / ".pi", "a file")
    with pytest.raises(Unavailable, match="cannot write a transcript for pi"):
        resume(app, "k", agent="pi")
    assert len(app.entries()) == 1


@pytest.mark.parametrize("agent", TARGETS)
def test_a_deleted_conversation_is_written_back_under_its_own_id(app, other, home, agent):
    put(home / ".gemini/tmp/shop/.project_root", "/work/shop")
    original = put(home / EVERY_TRAP[agent][0], EVERY_TRAP[agent][1])
    catch_up(app)
    before = app.read(ONE)
    ready = resume(app, ONE)
    assert (ready["path"], ready["written"], ready["cwd"], ready["commands"][0][-1]) == (
        str(original),
        None,
        "/work/shop",
        ONE,
    )
    app.call("session.compact", session=ONE, keep_messages=1)
    original.unlink()
    ready = resume(app, ONE)
    assert (Path(ready["path"]).parent, ready["commands"][0][-1]) == (original.parent, ONE)
    assert prompts(as_its_agent_reads_it(other, ready)) == ["First", "Again", "Again"]
    say_there(ready, "Next", "Back")
    catch_up(app)
    app.take_in(ready["path"])
    assert (app.read(ONE)[:-2], texts(app.read(ONE)[-2:]), len(app.entries())) == (before, ["Next", "Back"], 1)


def test_a_rewind_into_what_was_written_back_takes_back_the_originals(app, home):
    put(claude_path(home), claude_chat("One", "1", "Two", "2"))
    catch_up(app)
    claude_path(home).unlink()
    second = json.loads(Path(resume(app, ONE)["path"]).read_text().splitlines()[1])
    put(claude_path(home), [claude("user", "x", second["uuid"], "Instead")], "a")
    catch_up(app)
    assert (texts(app.read(ONE)), app.get(ONE)["messageCount"]) == (["One", "1", "Instead"], 3)


def test_a_rewind_behind_a_move_shortens_what_goes_on(app):
    def whole(ready):
        return texts(app.read(app.call("session.fork", session=ready["session"]["id"])["id"]))

    app.append("k", user("One"), assistant("1"), user("Two"), assistant("2"))
    first = resume(app, "k", agent="pi")
    say_there(first, "Three", "3")
    second = resume(app, first["session"]["id"], agent="claude")
    path = Path(second["path"])
    written = {
        str(one["message"]["content"]): one for one in map(json.loads, path.read_text().splitlines()) if "uuid" in one
    }
    for before, left in (("Three", ["One", "1", "Two", "2"]), ("Two", ["One", "1"])):
        put(path, [claude("user", before, written[before]["parentUuid"], "Instead", second["session"]["id"])], "a")
        catch_up(app)
        assert whole(second) == [*left, "Instead"]
    assert whole(first) == ["One", "1", "Two", "2", "Three", "3"]


def test_the_agents_own_provider_and_model_are_kept(app, home):
    app.append("k", user(), assistant(model="foreign"))
    assert '"model_provider":"openai"' in Path(resume(app, "k", agent="codex")["path"]).read_text()
    put(home / ".codex/config.toml", 'model_provider = "a"\nprofile = "p"\n[profiles.p]\nmodel_provider = "b"')
    assert '"model_provider":"b"' in Path(resume(app, "k", agent="codex")["path"]).read_text()
    put(home / ".pi/agent/settings.json", [{"defaultProvider": "local", "defaultModel": "small"}])
    last = json.loads(Path(resume(app, "k", agent="pi")["path"]).read_text().splitlines()[-1])
    assert (last["type"], last["provider"], last["modelId"]) == ("model_change", "local", "small")


@pytest.mark.parametrize("name", ["--dangerously-skip-permissions", "../../escape", "*"])
def test_an_id_from_a_transcript_is_never_an_option_or_a_path(app, home, name):
    (entry,) = app.take_in(put(home / "in.jsonl", claude_chat("One", "1", session=name)))["sessions"]
    ready = resume(app, entry["id"])
    assert name not in ready["commands"][0]
    assert Path(ready["path"]).parent.parent == home / ".claude/projects"


def test_what_its_own_agent_cannot_reopen(app, home):
    app.take_in(put(home / "in.jsonl", [claude("user", "a", None, "Count", isSidechain=True, agentId="a1")]))
    with pytest.raises(Invalid, match=f"resume its parent {ONE}"):
        resume(app, "agent-a1")


def test_a_gemini_project_is_claimed_without_touching_another(app, home):
    put(home / ".gemini/tmp/shop/.project_root", "/another/shop")
    (home / "shop").mkdir()
    app.append("k", *chat(1))
    projects = {Path(resume(app, "k", agent="gemini", cwd=str(home / "shop"))["path"]).parents[1] for _ in range(2)}
    assert projects == {home / ".gemini/tmp/shop-1"}
    assert (projects.pop() / ".project_root").read_text() == str(home / "shop")


def test_a_session_of_ours_is_woken(app):
    app.append("k", user())
    app.call("session.archive", session="k")
    ready = resume(app, "k")
    assert (ready["commands"], ready["session"]["status"]) == (None, "active")


def test_a_fork_of_a_followed_session_takes_appends(app, home):
    put(home / EVERY_TRAP["pi"][0], EVERY_TRAP["pi"][1])
    catch_up(app)
    fork = app.call("session.fork", session=ONE, key="mine")
    assert (fork["parentId"], fork["status"], fork["title"], fork["agent"]) == (ONE, "active", "Shop (fork)", None)
    app.append("mine", user("Ours"))
    assert texts(app.read("mine")) == [*texts(app.read(ONE)), "Ours"]
    assert [one["timestamp"] for one in app.read("mine")[1:-1]] == [one["timestamp"] for one in app.read(ONE)[1:]]
    assert app.call("session.describe", session="mine")["usage"]["output_tokens"] == 0
    wrong = next(line["seq"] for line in app.lines(ONE) if line.get("content") == "Wrong")
    assert texts(app.read(app.call("session.fork", session=ONE, at=wrong)["id"]))[-3:] == ["Done", "Second", "Wrong"]


def test_a_fork_keeps_pins_and_settings_and_refuses_what_cannot_be(app):
    app.append("k", user("Rule"), calling("c"), result("c"), *chat(50), settings={"idle_after": "2h"})
    first = app.read("k")[0]["seq"]
    app.call("session.pin", session="k", seq=first)
    fork = app.call("session.fork", session="k", at=first + 60)
    assert fork["messageCount"] == 61
    assert app.call("session.describe", session=fork["id"])["settings"] == {"idle_after": "2h"}
    assert app.context(fork["id"], budget=300)[0]["content"] == "Rule"
    for at in (0, 1, 10_000):
        with pytest.raises(NotFound, match="at: "):
            app.call("session.fork", session="k", at=at)
    with pytest.raises(Conflict, match="key"):
        app.call("session.fork", session="k", key="k")
    assert len(app.entries()) == 2


@pytest.mark.one_backend
def test_a_purge_names_each_file_that_was_written_with_its_text(app, home):
    app.append("k", *chat(2))
    moves = [resume(app, "k", agent=agent, environment={"HOME": str(home)}) for agent in TARGETS]
    moves.append(resume(app, moves[0]["session"]["id"], agent="pi", environment={"HOME": str(home)}))
    app.call("session.delete", session=moves[1]["session"]["id"])
    assert sorted(app.call("store.purge", sessions=["k"])["left"]["files"]) == sorted(move["path"] for move in moves)


@pytest.mark.one_backend
@pytest.mark.parametrize("agent", TARGETS)
@pytest.mark.parametrize("has_gone_on_too", [False, True])
def test_a_file_that_lacks_what_a_copy_brought_is_left_alone_and_not_opened(app, other, home, agent, has_gone_on_too):
    name, records = EVERY_TRAP[agent][:2]
    own, copy = put(home / name, records), put(home / "laptop" / name, records)
    app.take_in(own)
    ready = resume(app, ONE)
    assert (ready["path"], ready["written"]) == (str(own), None)
    say_there(ready | {"path": copy}, "On the laptop", "Noted")
    app.take_in(copy)
    if has_gone_on_too:
        say_there(ready, "At the desk", "Noted too")
        app.take_in(own)
    untouched = own.read_bytes()
    ready = resume(app, ONE)
    assert ready["written"]["in_place_of"] == str(own)
    assert prompts(as_its_agent_reads_it(other, ready)) == prompts(app.read(ONE))
    assert own.read_bytes() == untouched
