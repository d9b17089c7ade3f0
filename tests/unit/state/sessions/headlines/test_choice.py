import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessiond.state.log import events
from sessiond.state.log.messages import is_message
from sessiond.state.sessions import fork, lifecycle, rewind
from sessiond.state.sessions.change import Change
from sessiond.state.sessions.session import Session
from support.talk import assistant, calling, result, user

ASK, REPORT = "Why is billing slow?", "The nightly job scans every table."
INTERRUPTION = user("[Request interrupted by user]", origin="injected")
HEARTBEAT = [user("Anything new?", origin="heartbeat"), assistant("The disk is half full.")]


def holding(*messages):
    change = Change(Session("s"), 0)
    change.record(events.Header(1, "s"))
    for message in messages:
        lifecycle.admit(change, message, 0)
    return change


def live(change):
    return [line for line in change.lines if is_message(line) and not change.session.is_abandoned(line["seq"])]


def shown(change):
    return change.session.title, change.session.headlines.rank, change.session.summary


def forked(change, through):
    copy = Change(Session("f"), 0)
    lines = [line for line in change.lines if line["seq"] <= through]
    list(fork.fork(copy, change.session, through, None, [fork.Part(change.session, lines, [])]))
    return copy


def test_a_poor_title_gives_way_to_a_better_and_a_request_stays():
    change = holding()
    for message, title in [
        (user("hi"), "(no request)"),
        (assistant("Hello! How can I help?"), "(no request)"),
        (user("/var/log/billing.log"), "(file billing.log)"),
        (assistant(REPORT), f"Reply: {REPORT}"),
        (user("postgres"), f"Reply: {REPORT}"),
        (user(ASK), ASK),
        (user("Now move it to a queue."), ASK),
    ]:
        lifecycle.admit(change, message, 0)
        assert change.session.title == title


def test_a_given_title_outlasts_prompts_amendments_and_rewinds():
    change = holding(user("hi"))
    change.record(events.Titled("Mine"))
    change.record(events.Amended(change.session.last_turn_seq, user(ASK), 1))
    lifecycle.admit(change, user("Now move it to a queue."), 0)
    rewind.keep_only(change, list(change.lines), [])
    assert change.session.title == "Mine"


@pytest.mark.parametrize(
    ("ending", "summary"),
    [
        ([], f"Unanswered: {ASK}"),
        ([assistant("Indexes.")], f"{ASK} → Indexes."),
        ([calling("c")], f"Unfinished: {ASK}"),
        ([calling("c"), result("c"), assistant("Done.")], f"Answered: {ASK}"),
        ([calling("c"), result("c"), INTERRUPTION], f"Interrupted: {ASK}"),
        ([assistant("The job seems to", stopReason="aborted")], f"Interrupted: {ASK}"),
        ([assistant("API Error: 500", origin="injected")], f"Failed: {ASK}"),
        ([assistant("", stopReason="error"), user("continue"), assistant(REPORT)], REPORT),
        ([assistant(REPORT), user("Thanks!"), assistant("You're welcome! Enjoy the weekend.")], REPORT),
        ([assistant(REPORT), *HEARTBEAT], REPORT),
        ([assistant(REPORT), user("go on"), calling("c"), INTERRUPTION], f"Interrupted after: {REPORT}"),
        ([assistant(REPORT), user("go on"), calling("c"), result("c"), assistant("Done.")], REPORT),
        ([assistant(REPORT), user("Add an index then.")], "Unanswered: Add an index then."),
    ],
)
def test_the_summary_says_how_it_ended(ending, summary):
    assert holding(user(ASK), *ending).session.summary == summary


MESSAGES = st.sampled_from(
    [
        *map(user, ("hi", "fix this", "postgres", ASK, "Now move it to a queue.")),
        *map(assistant, ("Done.", "Tuesday.", REPORT, "It runs in a queue now.")),
        calling("c") | {"content": "I will read the job first."},
        *(result("c"), INTERRUPTION, HEARTBEAT[0]),
    ]
)


@given(st.lists(MESSAGES | st.integers(1, 4) | st.sets(st.integers(3, 15)), max_size=14))
def test_after_any_rewinds_it_is_as_if_only_the_live_messages_had_come(steps):
    change = holding()
    for step in steps:
        messages = live(change)[::-1]
        if isinstance(step, int):
            rewind.take_back(change, messages[:step], lambda _, rest=messages[step:]: rest)
        elif isinstance(step, set):
            rewind.keep_only(change, list(change.lines), [(seq, seq) for seq in step])
        else:
            lifecycle.admit(change, step, 0)
        assert shown(change) == shown(holding(*live(change)))
        if any(message.get("origin") == "heartbeat" for message in messages) and not isinstance(step, dict):
            # A rewind does not say whether it ends inside a heartbeat turn.
            break


@given(st.lists(MESSAGES, max_size=5), st.sampled_from(["user", "assistant"]), st.data())
def test_an_amended_last_message_counts_as_if_it_had_come_so(earlier, role, data):
    versions = MESSAGES.filter(lambda message: message["role"] == role and "origin" not in message)
    old, new = data.draw(versions), data.draw(versions)
    change = holding(*earlier, old)
    change.record(events.Amended(change.session.last_turn_seq, new, 1))
    assert shown(change) == shown(holding(*earlier, new))


def test_an_earlier_message_is_quoted_in_its_latest_version():
    change = holding(user("Why is biling slow?"), calling("c"))
    change.record(events.Amended(live(change)[0]["seq"], user(ASK), 1))
    assert (change.session.title, change.session.summary) == (ASK, f"Unfinished: {ASK}")


def test_a_rewind_that_names_no_headlines_leaves_none_that_quote_what_it_took_back():
    change = holding(user("hi"), user(ASK))
    seq = change.session.last_seq
    change.record(events.Rewound(((seq, seq),), 1, 1))
    assert shown(change) == shown(holding(user("hi")))


def test_a_fork_is_titled_by_its_own_messages():
    change = holding(user("hi"), user(ASK))
    assert forked(change, change.session.last_seq).session.title == f"{ASK} (fork)"
    early = forked(change, change.session.last_seq - 1)
    assert early.session.title == "(no request)"
    lifecycle.admit(early, user("Export the orders."), 0)
    assert early.session.title == "Export the orders."
