import json
import random

import pytest

from sessiond.state.log.messages import strings_in
from sessiond.state.tokens.counter import ESTIMATE
from support.openclaw_host import heartbeat, reply, step, user
from support.scratch import eventually

RULE = "Never touch the payments table without asking me first."
THINKING = {"type": "thinking", "thinking": "Let me see.", "thinkingSignature": "c2lnbmVk"}
PICTURE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0K" * 5000}
PROSE = "The nightly job reads every invoice, and then writes a report about it. "


def text_in(messages):
    return "\n".join(text for message in messages for text in strings_in(message["content"]))


def tokens_in(messages):
    """By the daemon's estimate, which the plugin does not have."""
    return ESTIMATE.text(text_in(messages).replace(PICTURE["data"], "")) + 1600 * text_in(messages).count("image/png")


def assert_paired(messages):
    parts = [part for message in messages if message["role"] == "assistant" for part in message["content"]]
    calls = [part["id"] for part in parts if part["type"] == "toolCall"]
    assert calls == [message["toolCallId"] for message in messages if message["role"] == "toolResult"]
    assert messages[0]["role"] == "user"


def long_chat(host, turns=40):
    chat = host.chat()
    chat.write(user(f"Move billing to a queue. {RULE}"), reply("I will."))
    for number in range(turns):
        chat.write(user(f"Do step {number}."), *step(PROSE * 20, THINKING), reply(f"Step {number} is done.", THINKING))
        chat.write(*heartbeat(), is_shown=False)
    return chat


def test_what_fits_is_passed_on_as_it_is(host):
    chat = long_chat(host, turns=3)
    chat.write(user([PICTURE]), *step([PICTURE]), reply("A cat."), {"role": "bashExecution", "command": "ls"})
    assert chat.begin() == chat.before_turn


@pytest.mark.parametrize("is_daemon_away", [False, True])
def test_a_context_fits_any_budget_and_keeps_the_rule_and_the_newest_messages_whole(host, daemon, is_daemon_away):
    chat = long_chat(host)
    noise = random.Random(1).randbytes(20_000).hex()
    chat.write(user("Dump it."), *step(noise), reply("日本語の返事です。" * 100))
    chat.write(user([PICTURE, {"type": "text", "text": "What is this?"}]), reply("A cat.", THINKING))
    if is_daemon_away:
        daemon.kill()
    chat.begin()
    for budget in (1, 300, 1500, 4000, 10_000, 20_000, 40_000):
        context = chat.try_again(budget)
        assert tokens_in(context) <= budget
        if budget >= 1500:
            assert_paired(context)
            assert RULE in text_in(context)
            assert context[-1] == chat.before_turn[-1]
        if budget >= 10_000:
            assert context[-2] == chat.before_turn[-2]
            assert tokens_in(context) > budget * 0.45
    assert len(host.logged) == is_daemon_away


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_after_a_compaction_a_context_is_its_summary_and_exactly_what_follows(host, is_rewritten):
    chat = long_chat(host, turns=10)
    if is_rewritten:
        chat.commit()
        chat.rewrite_from(4)
    compacted = chat.compact()
    assert compacted["result"]["tokensAfter"] < compacted["result"]["tokensBefore"]
    assert chat.compact() == {"ok": True, "compacted": False, "reason": "Nothing to compact"}
    host.start()

    first = chat.turn("And now?")
    summary, *kept = first
    assert RULE in text_in([summary])
    assert compacted["result"]["summary"] in text_in([summary])
    assert kept == chat.before_turn[-8:]
    # The provider's cache holds, whatever the size of the prompt.
    assert chat.turn("And then?", budget=99_000)[: len(first)] == first


def test_it_compacts_by_itself_for_the_models_window(host, daemon):
    chat = long_chat(host)
    chat.turn("Go on.", budget=100_000)
    assert daemon.call("session.timeline", session=chat.id)["compactions"] == []
    chat.turn("Go on.", budget=12_000)
    (compaction,) = eventually(lambda: daemon.call("session.timeline", session=chat.id)["compactions"])
    assert compaction["tokens_after"] < 6000
    assert RULE in text_in(chat.begin(budget=12_000)[:1])


def test_the_history_gives_way_as_the_turn_grows(host):
    chat = long_chat(host)
    context = chat.begin(budget=20_000)
    assert chat.go_on(context, pending_tokens=10) == context
    smaller = chat.go_on(context, pending_tokens=14_000)
    assert tokens_in(smaller) < 6000 < tokens_in(context)
    assert text_in(smaller).count("<session_summary>") == 1
    assert RULE in text_in(smaller)
    assert chat.go_on(context, pending_tokens=14_100) == smaller


@pytest.mark.parametrize("is_daemon_away", [False, True])
def test_each_try_after_an_overflow_is_smaller(host, daemon, is_daemon_away):
    chat = long_chat(host)
    if is_daemon_away:
        daemon.kill()
    sizes = [tokens_in(chat.begin())]
    for _ in range(3):
        assert chat.compact()["compacted"]
        sizes.append(tokens_in(chat.try_again(100_000)))
    assert sizes == sorted(set(sizes), reverse=True)


def test_a_reset_leaves_nothing_of_before_in_contexts_or_summaries(host, daemon):
    chat = long_chat(host, turns=10)
    chat.tool("record", kind="decision", content="The queue is Redis")
    chat.compact()
    chat.reset()
    assert chat.turn("Plan a trip. Always travel by train.") == []
    for number in range(30):
        chat.write(user(f"Day {number}?"), reply(f"A walk on day {number}. " * 40))

    overflowing = text_in(chat.turn("More.", budget=4000))
    assert chat.compact()["ok"]
    for text in (overflowing, text_in(chat.begin()), json.dumps(daemon.call("context.build", session=chat.id))):
        assert "Always travel by train." in text
        assert [word for word in ("payments", "Redis", "billing") if word in text] == []
    assert RULE in chat.tool("search", query="payments")
    for command in (["show", chat.id, "-n", "1000"], ["search", "payments"], ["export", chat.id]):
        assert "payments table" in daemon.out(*command)


def test_a_brief_after_a_reset_has_nothing_of_before(host):
    chat = host.chat()
    chat.turn("Hello.")
    chat.turn(RULE)
    chat.tool("record", kind="observation", content="The payments are late")
    chat.reset()
    chat.begin("Plan a trip.")
    host.start()
    brief = text_in(chat.begin()[-1:])
    assert "Task: Plan a trip." in brief and "payments" not in brief


def test_a_summary_that_openclaw_wrote_stays_until_ours_has_taken_it_in(host):
    chat = long_chat(host, turns=10)
    assert chat.compact(customInstructions="OpenClaw's model is not there to follow these")["compacted"]
    own = {"role": "compactionSummary", "summary": "Only the invoices matter.", "timestamp": host.tick()}
    chat.history = [own, *chat.history[-16:]]
    _ours, *kept = chat.turn("Go on.")
    assert kept == [own, *chat.before_turn[-8:]]

    own["summary"] = PROSE * 1000
    clipped = chat.turn("Go on.", budget=8000)[1]
    assert clipped["role"] == "compactionSummary" and ESTIMATE.text(clipped["summary"]) < 8000

    chat.turn("Go on.")
    chat.compact()
    assert "compactionSummary" not in str(chat.begin())


@pytest.mark.parametrize(
    "left",
    [[], step("half migrated"), [reply("I was about", stopReason="aborted")]],
    ids=["before any reply", "after a step", "aborted"],
)
def test_the_turn_after_an_interruption_starts_from_the_brief(host, left):
    chat = host.chat()
    chat.turn(RULE)
    chat.tool("record", kind="task", content="Write the consumer")
    chat.begin("Migrate the invoices.")
    chat.write(*left)
    host.start()

    *history, brief = chat.begin("Are you there?")
    assert history == chat.before_turn
    for expected in ("cut short", "<session_brief>", "Task: Migrate the invoices.", "Write the consumer"):
        assert expected in text_in([brief])
    assert "Are you there?" not in text_in([brief])
    assert chat.try_again(100_000)[-1] == brief
    chat.write(reply("Yes."))
    chat.commit()
    assert chat.begin() == chat.before_turn


def test_the_brief_waits_for_the_user_while_heartbeats_pass(host):
    chat = host.chat()
    chat.begin("Migrate the invoices.")
    chat.write(*step("half migrated"))
    host.start()
    for _ in range(2):
        assert chat.turn("[OpenClaw heartbeat poll]", reply("The disk is full.")) == chat.before_turn
    *history, brief = chat.begin("Are you there?")
    assert history == chat.before_turn
    assert "Task: Migrate the invoices." in text_in([brief])


def test_a_turn_that_ends_with_a_call_on_purpose_is_no_interruption(host):
    chat = host.chat()
    chat.turn("Tell Ann.", *step("sent", name="message"))
    chat.write({"role": "custom", "customType": "note", "content": "Added by another plugin."})
    chat.turn("[OpenClaw heartbeat poll]")
    assert chat.begin("Have a sub-agent look.") == chat.before_turn
    chat.write(*step("waiting", name="sessions_yield"))
    host.call("dispose")
    assert chat.begin() == chat.before_turn


def test_pins_and_verdicts_reach_the_model_but_memory_of_other_sessions_only_if_asked(host, daemon):
    daemon.kill()
    (daemon.store / "config.toml").write_text('memory_scope = "mine"\n')
    daemon.start()
    daemon.call("memory.remember", scope="mine", content="The vault is in Zurich")
    chat = long_chat(host, turns=10)
    flag_id = chat.tool("record", kind="flag", content="May the cron job go?").split()[-1].rstrip(".")
    daemon.call("flag.review", id=flag_id, verdict="Keep it for a week")
    daemon.call("session.pin", session=chat.id, seq=chat.stored()[1]["seq"])
    chat.compact()
    text = text_in(chat.turn("Where is the vault?"))
    assert "earlier in this conversation:\nI will." in text
    assert "Keep it for a week" in text
    assert "Zurich" not in text

    daemon.call("session.configure", session=chat.id, settings={"memory_scope": "mine"})
    assert "Zurich" in text_in(chat.turn("Where is the vault?"))


def test_a_rule_gives_a_context_its_window_and_its_memory(host, daemon):
    daemon.kill()
    rule = '[[rule]]\nagent = "openclaw"\ncontext_window = 2000\nmemory_scope = "mine"\n'
    (daemon.store / "config.toml").write_text(rule)
    daemon.start()
    daemon.call("memory.remember", scope="mine", content="The vault is in Zurich")
    context = long_chat(host).turn("Where is the vault?")
    assert tokens_in(context) <= 2000
    assert "Zurich" in text_in(context)
