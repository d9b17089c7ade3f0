"""Actions as real scripts, run by a real daemon, that call the real commands."""

import os

import pytest

from support.actions import Script
from support.docs import blocks
from support.scratch import eventually


def start(scratch, config):
    scratch.store.mkdir(0o700, exist_ok=True)
    (scratch.store / "config.toml").write_text(config)
    scratch.start()


def said(scratch, session):
    return [message["content"] for message in scratch.call("session.read", session=session)["messages"]]


def owed(scratch, session):
    return scratch.call("session.describe", session=session)["owed_actions"]


def test_the_docs_script_replies_once_for_each_silence_with_a_service_s_path(scratch):
    (block,) = [block for block in blocks("text") if block.page == "docs/actions.md"]
    scratch.store.mkdir(0o700)
    (scratch.store / "ask-if-done").write_text(block.code)
    (scratch.store / "ask-if-done").chmod(0o700)
    # It fails once after its reply is stored, so it is repeated.
    twice = "ask-if-done && { [ -e failed ] || { touch failed; exit 1; }; }"
    (scratch.store / "config.toml").write_text(f'idle_after = "0s"\non_idle = ["sh", "-c", "{twice}"]')
    scratch.start("sh", "-c", f'program=$(command -v "$0"); PATH={os.defpath} exec "$program"')

    for text in ("Hello", "Yes"):
        scratch.out("append", "k", text)
        eventually(lambda: said(scratch, "k")[-1] == "Anything else?" and not owed(scratch, "k"))
    assert said(scratch, "k") == ["Hello", "Anything else?", "Yes", "Anything else?"]


@pytest.mark.parametrize(
    "reply",
    [
        "sessions append k Closed --role assistant",
        'sessions append "${SESSIOND_ACTION_SESSION%????}" Closed',
        """python -c 'from sessiond.client import Client; Client().session("k").append("Closed")'""",
    ],
)
@pytest.mark.parametrize("verb", ["archive", "clear"])
def test_a_late_reply_goes_to_the_event_s_session_and_not_to_its_key_s_next(scratch, reply, verb):
    script = Script(scratch.home)
    script.does(f"while [ ! -e {scratch.home}/go ]; do sleep 0.05; done; {reply}")
    start(scratch, f'after_archive = "new"\non_archive = {script.toml}')
    first = scratch.json("append", "k", "Hello", "--json")["id"]
    scratch.out(verb, "k")
    scratch.out("append", "k", "Another matter")
    (scratch.home / "go").touch()

    eventually(lambda: not owed(scratch, first))
    assert (said(scratch, first), said(scratch, "k")) == (["Hello", "Closed"], ["Another matter"])
    assert (scratch.call("session.get", session=first)["status"], len(script.tried)) == ("archived", 1)


def test_an_action_s_append_to_another_session_is_an_ordinary_one(scratch):
    start(scratch, '[[rule]]\nkey = "k"\non_archive = "sessions append audit Archived"')
    scratch.out("append", "k", "Hello")
    scratch.out("archive", "k")
    eventually(lambda: not owed(scratch, "k"))
    assert (said(scratch, "audit"), scratch.call("session.get", session="audit")["status"]) == (["Archived"], "active")


def test_status_and_show_tell_of_a_failing_action_and_a_kill_loses_nothing(scratch):
    script, pager = Script(scratch.home), Script(scratch.home, "pager")
    script.goes_down()
    start(scratch, f'on_problem = {pager.toml}\n[[rule]]\nkey = "k"\non_archive = {script.toml}')
    scratch.out("append", "k", "Hello")
    scratch.out("archive", "k")
    eventually(lambda: scratch.call("daemon.status")["problems"])
    checked = scratch.run("status", "--check")
    assert checked.returncode == 1 and "on_archive of rule 1 (k) is failing" in checked.stdout + checked.stderr
    assert "on_archive" in scratch.out("show", "k")

    scratch.kill()
    script.comes_back()
    scratch.start()
    eventually(lambda: not owed(scratch, "k"))
    assert script.delivered[0] == script.tried[0]
    eventually(lambda: any("died uncleanly" in event["problem"] for event in pager.delivered))
