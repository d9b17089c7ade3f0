import asyncio
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import freezegun
import pytest

from sessiond.client import AsyncClient, Client
from support.embedded import Embedded
from support.scratch import eventually
from support.talk import SHARED, calling, contents, user

AGENT = """
import time
from sessiond.client import Client

client = Client()
session = client.session("billing")
with session.attach(every=0.05) as work:
    session.append("Move billing to a queue", settings={"memory_scope": "shop"})
    session.record("record", "The queue is Redis, since we run it already", confidence=0.9)
    session.record("flag", "May the old cron job be deleted?", thread="migration")
    counting = session.delegate("lead", "scout", "Count the pending invoices")
    client.delegation_update(counting["id"], "done", "There are 412")
    client.task_update(session.record("task", "Write the consumer")["id"], "in_progress")
    work.task, work.last_tool, work.state = "Write the consumer", "edit", {"file": "consumer.py"}
    time.sleep(600)
"""


def reason(daemon, session):
    return daemon.call("session.describe", session=session)["reason"]


def test_an_agent_is_killed_and_another_picks_up_two_days_later(daemon):
    agent = daemon.spawn(sys.executable, "-c", AGENT, stdin=subprocess.DEVNULL)
    eventually(lambda: daemon.call("session.list")["sessions"])
    eventually(lambda: daemon.call("session.checkpoints", session="billing")["checkpoints"])
    agent.kill()
    eventually(lambda: reason(daemon, "billing") == "interrupted")
    daemon.kill()

    later = datetime.now(UTC) + timedelta(days=2)
    with freezegun.freeze_time(later, real_asyncio=True), Embedded(daemon.store) as app:
        first = app.get("billing")
        assert first["status"] == "archived"
        app.append("next", user("Which queue did we choose?"), brief_of="billing", settings={"memory_scope": "shop"})
        brief, memory, _ = contents(app.context("next"))
        for fact in ("interrupted", "is Redis", "cron job", "There are 412", "in_progress", "consumer.py"):
            assert fact in brief
        assert "is Redis" in memory and first["id"] in memory
        (item,) = app.call("memory.recall", scope="shop", query="queue")["items"]
        (decision,) = app.call("record.list", kind="record")["records"]
        assert (item["source"]["session"], item["source"]["seq"]) == (first["id"], decision["seq"])
        (flag,) = app.call("flag.list")["flags"]
        app.call("flag.review", id=flag["id"], verdict="Keep it for a week")
        assembly = app.call("context.build", session="next", record=True)["assembly"]
        app.call("assembly.feedback", id=assembly, verdict="good")
        app.call("thread.set", name="migration", status="resolved")

        def answers():
            of_all = ("session.list", "flag.list", "record.list", "thread.list", "memory.list", "assembly.list")
            of_one = ("session.brief", "session.checkpoints", "session.provenance", "delegation.list", "context.build")
            return [
                *map(app.call, of_all),
                *(app.call(method, session=session) for method in of_one for session in ("billing", "next")),
                app.call("record.get", id=flag["id"]),
                app.call("memory.recall", scope="shop", query="queue"),
                app.call("session.recall", session="billing", query="Which queue?"),
            ]

        before = answers()
        assert before[1]["flags"] == [] and app.get("billing")["status"] == "archived"
        app.stop()
        shutil.rmtree(app.home / "cache")
        (app.home / "sessions/sessions.json").unlink()
        app.start()
        assert answers() == before


def test_an_attachment_outlasts_a_restart_and_interrupts_only_if_the_work_fails(served):
    session = Client().session("k")
    session.append("Hi")
    with session.attach() as work:
        served.process.terminate()
        served.process.wait()
        served.start()
        work.state = {"step": 1}
    assert (session.get()["status"], session.checkpoints()["checkpoints"][0]["state"]) == ("active", {"step": 1})

    async def fail():
        async with AsyncClient().session("k").attach():
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(fail())
    assert reason(served, "k") == "interrupted" and "KeyError" in session.brief()["text"]


def test_the_commands(daemon):
    daemon.out("append", "k", "Move billing to a queue")
    flag = daemon.out("record", "add", "k", "--kind", "flag", "--thread", "t", "-", input="Delete\x1b[2J it?\n").strip()
    task = daemon.out("record", "add", "k", "Write", "it", "--kind", "task").strip()
    daemon.out("task", "update", task, "blocked", "--note", "No access")
    assert [task["status"] for task in daemon.json("task", "--json")] == ["blocked"]
    assert "No access" in daemon.out("record", "show", task)
    for shown in (daemon.on_terminal("flag"), daemon.on_terminal("record"), daemon.on_terminal("search", "delete")):
        assert flag in shown and "\x1b[2J" not in shown
    assert "Write it" in daemon.out("show", "k", "--around", daemon.json("record", "show", task, "--json")["seq"])
    daemon.out("flag", "review", flag, "Yes")
    daemon.out("thread", "set", "t", "resolved")
    assert (daemon.json("flag", "--json"), daemon.out("thread")) == ([], "resolved\t1\t0\t1\tt\n")

    delegation = daemon.out("delegation", "add", "k", "--by", "lead", "--to", "scout", "Count").strip()
    daemon.out("delegation", "update", delegation, "done", "--result", "Twelve")
    assert "Count → Twelve" in daemon.out("delegation", "list")
    assert "Twelve" not in daemon.out("context", "--agent", "scout")
    daemon.out("checkpoint", "save", "k", "--state", '{"n": 7}')
    assert '{"n": 7}' in daemon.out("checkpoint")
    daemon.out("assembly", "feedback", daemon.json("brief", "--record", "--json")["assembly"], "too_large")
    assert daemon.json("assembly", "--tally", "--json")["too_large"] == 1
    assert "too_large" in daemon.out("assembly")
    assert "is idle" in daemon.out("interrupt", "k") and "is archived" in daemon.out("complete", "k")
    assert "\tuser\tsessions\t" in daemon.out("provenance", "k")

    item = daemon.out("memory", "remember", "shop", "Tabs", "only", "--session", "k").strip()
    assert item in daemon.out("memory", "recall", "shop", "tab")
    daemon.out("memory", "forget", item)
    assert daemon.json("memory", "--json") == []
    assert daemon.out("memory", "notes", "lead").endswith("/notes/lead.memory.md\n")
    assert (daemon.run("memory", "froget").returncode, "forget" in daemon.out("memory", "--help")) == (2, True)


@pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared")
def test_a_followed_agents_sub_agents_are_delegations(daemon):
    daemon.out("import", SHARED / "data/agents/claude-code/home")
    listed = daemon.call("session.list", detail=True)["sessions"]
    (child,) = (entry for entry in listed if entry["relation"] == "subagent")
    (delegation,) = daemon.json("delegation", "list", child["parentId"], "--json")
    assert (delegation["child"], delegation["status"], bool(delegation["task"] and delegation["result"])) == (
        child["id"],
        "done",
        True,
    )


@pytest.mark.parametrize("chosen_home", [True, False])
def test_a_profile_has_its_own_store_settings_memory_and_units(scratch, chosen_home):
    del scratch.env["SESSIOND_AUTOSTART"]
    if not chosen_home:
        del scratch.env["SESSIOND_HOME"]
    try:
        scratch.out("--profile", "work", "append", "k", "Hi")
        scratch.out("memory", "remember", "s", "A fact", "--profile=work")
        assert scratch.json("list", "--json") == scratch.json("memory", "--json") == []
        usual = scratch.json("status", "--json"), scratch.json("config", "--json")
        scratch.env["SESSIOND_PROFILE"] = "work"
        status, config = scratch.json("status", "--json"), scratch.json("config", "--json")
        assert status["home"] == usual[0]["home"] + "/profiles/work"
        assert status["socket"] != usual[0]["socket"] and config["path"] != usual[1]["path"]
        assert (len(scratch.json("list", "--json")), scratch.json("--profile", "default", "--json")) == (1, [])
        scratch.out("service", "install", "--no-start")
        service = (scratch.home / ".config/systemd/user/sessiond@work.service").read_text()
        assert "Requires=sessiond@work.socket" in service and '"SESSIOND_PROFILE=work"' in service
        assert "profile: a name has" in scratch.run("--profile", "../x", "list").stderr
    finally:
        for name in ("work", "default"):
            scratch.run("--profile", name, "stop")


def test_changing_a_decision(daemon):
    daemon.out("append", "k", "Move billing to a queue")
    old = daemon.out("record", "add", "k", "Use Redis", "--confidence", "0.5").strip()
    new = daemon.out("record", "add", "k", "Use SQS", "--supersedes", old).strip()
    shown = daemon.out("record", "show", old)
    assert "Confidence 0.5" in shown and f"Successor  {new}" in shown
    assert f"Supersedes {old}" in daemon.out("record", "show", new)
    assert daemon.out("record", "retract", new, "--note", "Too dear") == f"Retracted {new}.\n"
    assert "record (retracted)" in daemon.out("search", "sqs")
    assert "retracted" in daemon.out("show", "k", "--around", daemon.json("record", "show", new, "--json")["seq"])


def test_a_hit_in_another_branch_is_marked_and_can_be_shown(daemon):
    daemon.out("append", "k", "Plant tulips")
    daemon.call("session.rewind", session="k", last=1)
    _, seq, role, *_ = daemon.out("search", "tulip").split("\t")
    assert role == "user (abandoned)"
    shown = daemon.out("show", "k", "--around", seq)
    assert "user (abandoned)" in shown and "Plant tulips" in shown


def test_an_agents_own_todos_are_listed_and_marked(daemon, web):
    plan = [{"step": "Read *all* <b>", "status": "in_progress"}, {"step": "Plan", "status": "completed"}]
    call = calling("c", name="update_plan", plan=plan) | {"agent": "codex"}
    daemon.call("session.append", session="k", messages=[user(), call])
    task_id, status, *_, content = daemon.out("task", "list").rstrip("\n").split("\t")
    assert (status, content) == ("in_progress", "(codex's todo) Read *all* <b>")
    assert daemon.out("task", "list", "--no-todos") == ""
    assert "in_progress, on codex's own todo list" in daemon.out("record", "show", task_id)
    assert "only that agent changes" in daemon.run("task", "update", task_id, "done").stderr
    page = web.page("/tasks")
    assert "Read *all* &lt;b&gt;" in page and page.count("own todo list") == 2 and "/do/task" not in page
