"""The plugin in the real OpenClaw. Its gateway is slow to start, so each test goes through several things."""

import json
import threading
from contextlib import suppress

import httpx
import pytest

from support.real_openclaw import RealOpenClaw, wait_for

pytestmark = pytest.mark.timeout(600)

RULE = "Never touch the payments table without asking me first."
ANN = "agent:main:direct:ann"
BOB = "agent:main:direct:bob"
MAIN = "agent:main:main"


@pytest.fixture
def openclaw(loopback, daemon):
    with RealOpenClaw(daemon) as real:
        daemon.out("hooks", "install", "openclaw", "--yes")
        real.start()
        yield real
        assert "sessiond could not" not in real.said()
        assert "degraded to" not in real.said()


def calling(tool, **arguments):
    return f"Please call {tool} {json.dumps(arguments)}"


def last_result(sent):
    return [message["content"] for message in json.loads(sent) if message["role"] == "tool"][-1]


def stored(daemon, key):
    return daemon.call("session.read", session=key)["messages"]


def prompts(daemon, key):
    return [one["content"] for one in stored(daemon, key) if one["role"] == "user" and "origin" not in one]


def timeline(daemon, key):
    return daemon.call("session.timeline", session=key)


def test_a_rule_outlasts_compaction_and_the_tools_work(openclaw, daemon):
    openclaw.ask(ANN, f"Move billing to a queue. {RULE}")
    sent = openclaw.ask(ANN, calling("sessiond_record", kind="decision", content="The queue is Redis"))
    assert last_result(sent).startswith("Recorded as record-")
    openclaw.ask(ANN, "Write the consumer.")
    openclaw.ask(ANN, "Write the producer.")

    openclaw.type(ANN, "/compact")
    summary, *rest = json.loads(openclaw.ask(ANN, "What is left?"))
    assert "<session_summary>" in str(summary) and RULE in str(summary) and "The queue is Redis" in str(summary)
    assert RULE not in str(rest) and "Write the producer." in str(rest) and "<session_brief>" not in str(rest)

    assert RULE in last_result(openclaw.ask(ANN, calling("sessiond_search", query="payments table")))
    assert RULE in last_result(openclaw.ask(ANN, calling("sessiond_read", seq=stored(daemon, ANN)[0]["seq"])))
    assert RULE not in openclaw.ask(BOB, calling("sessiond_search", query="payments table"))

    assert RULE in openclaw.ask(ANN, "Please overflow")
    assert len(timeline(daemon, ANN)["compactions"]) == 2

    openclaw.ask(ANN, calling("sessions_spawn", task="Count the zebras."))
    ann_id = daemon.call("session.get", session=ANN)["id"]
    (child,) = wait_for(lambda: daemon.call("session.list", parent=ann_id)["sessions"])
    assert prompts(daemon, child["id"]) == ["Count the zebras."]

    openclaw.ask(BOB, "My zebra is ill.")
    openclaw.call("sessions.reset", key=BOB, reason="new")
    sent = openclaw.ask(BOB, "Plan a trip.")
    assert "zebra" not in sent and "<session_brief>" not in sent
    assert timeline(daemon, BOB)["agent_compactions"]

    openclaw.type(BOB, "/compact Keep the dates")
    assert "Keep the dates" in json.dumps(openclaw.model.requests[-1]["messages"])
    assert "<summary>" in openclaw.ask(BOB, "Book it.")
    assert len(timeline(daemon, BOB)["agent_compactions"]) == 2

    openclaw.ask(MAIN, "Hello.")
    openclaw.call("wake", mode="now", text="Check the mail.")
    wait_for(lambda: any(message.get("origin") == "heartbeat" for message in stored(daemon, MAIN)))
    assert prompts(daemon, MAIN) == ["Hello."]


def test_it_goes_on_without_the_daemon_catches_up_and_recovers_from_a_crash(openclaw, daemon):
    openclaw.ask(ANN, RULE)
    daemon.kill()
    assert RULE in openclaw.ask(ANN, "Second.")
    openclaw.ask(BOB, "All that Bob says.")
    openclaw.ask(ANN, "Third.")
    assert openclaw.call("sessions.delete", key=BOB)["deleted"]
    compacted = openclaw.call("sessions.compact", key=ANN)
    assert compacted["compacted"], compacted

    def ask_until_killed():
        with suppress(httpx.TransportError):
            openclaw.ask(ANN, hanging)

    hanging = "Please hang. " + calling("exec", command="echo half done")
    asking = threading.Thread(target=ask_until_killed)
    asking.start()
    assert openclaw.model.is_hanging.wait(120)
    openclaw.kill()
    asking.join()

    daemon.start()
    openclaw.model.requests.clear()
    openclaw.model.is_closing.set()
    openclaw.start()
    # OpenClaw takes the turn up again by itself.
    wait_for(lambda: openclaw.model.requests and stored(daemon, ANN)[-1]["content"] == "Very well.")
    first_after_crash = json.dumps(openclaw.model.requests[0]["messages"][1:])
    assert "<session_brief>" in first_after_crash and "Last tool: exec" in first_after_crash
    assert RULE in first_after_crash

    expected = [RULE, "Second.", "Third.", hanging]
    assert prompts(daemon, ANN) == expected
    wait_for(lambda: len(daemon.call("session.list")["sessions"]) == 2)
    (bob,) = (entry for entry in daemon.call("session.list")["sessions"] if entry["key"] != ANN)
    assert prompts(daemon, bob["id"]) == ["All that Bob says."]

    daemon.out("follow", "openclaw")
    assert "<session_brief>" not in openclaw.ask(ANN, "Last.")
    assert len(daemon.call("session.list")["sessions"]) == 2
    assert prompts(daemon, ANN) == [*expected, "Last."]
