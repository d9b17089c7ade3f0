from hypothesis import given
from hypothesis import strategies as st

from sessiond.state.log import events
from sessiond.state.log.messages import is_message
from sessiond.state.sessions import fork, lifecycle, rewind
from sessiond.state.sessions.change import Change
from sessiond.state.sessions.session import Session
from sessiond.state.tokens.counter import ROUGH
from support.talk import chat, user


def six_messages():
    """A change whose messages have the seqs 3 to 8, after the header and the start."""
    change = Change(Session("s"), 0)
    change.record(events.Header(1, "s"))
    for message in chat(3):
        lifecycle.admit(change, message, 0)
    return change


def live(change):
    return [line for line in change.lines if is_message(line) and not change.session.is_abandoned(line["seq"])]


def take_back(change, count):
    rewind.take_back(change, list(reversed(live(change)))[:count], lambda _: live(change)[-count - 1 :: -1])


def assert_live(change, seqs):
    messages = live(change)
    assert [message["seq"] for message in messages] == seqs
    assert change.session.message_count == len(seqs)
    assert change.session.total_tokens == ROUGH.messages(messages)


def compact(change, kept_from):
    change.record(events.Compacted("Earlier.", kept_from, change.session.last_seq, 200, 50, "extractive", "100"))


def test_a_deeper_rewind_absorbs_the_span_of_an_earlier_one():
    change = six_messages()
    take_back(change, 1)
    lifecycle.admit(change, user(), 0)
    take_back(change, 2)
    assert change.session.abandoned == ((7, 10),)
    assert_live(change, [3, 4, 5, 6])


def test_a_shallower_rewind_leaves_the_span_of_an_earlier_one():
    change = six_messages()
    take_back(change, 2)
    lifecycle.admit(change, user(), 0)
    lifecycle.admit(change, user(), 0)
    take_back(change, 1)
    assert change.session.abandoned == ((7, 8), (11, 11))
    assert_live(change, [3, 4, 5, 6, 10])


def test_keep_only_takes_spans_in_any_order_and_brings_messages_back():
    change = six_messages()
    take_back(change, 2)
    rewind.keep_only(change, list(change.lines), [(7, 7), (3, 4), (4, 4)])
    assert change.session.abandoned == ((5, 6), (8, 8))
    assert_live(change, [3, 4, 7])


def test_a_rewind_that_changes_nothing_writes_nothing():
    change = six_messages()
    take_back(change, 2)
    last_seq = change.session.last_seq
    take_back(change, 0)
    rewind.keep_only(change, list(change.lines), [(1, 6)])
    assert change.session.last_seq == last_seq


def test_a_summary_is_dropped_only_by_a_rewind_of_what_it_saw():
    change = six_messages()
    compact(change, kept_from=7)
    lifecycle.admit(change, user(), 0)
    take_back(change, 1)
    assert change.session.compaction is not None
    assert change.session.context_tokens == 50

    take_back(change, 1)
    assert change.session.compaction is None
    assert change.session.context_tokens == change.session.total_tokens


def test_a_fork_at_a_message_that_was_taken_back_has_that_branch_and_no_other():
    change = six_messages()
    rewind.keep_only(change, list(change.lines), [(3, 3), (5, 5)])
    lines = [line for line in change.lines if line["seq"] <= 7]
    branch = fork.lines_leading_to(change.session, lines, 7)
    assert [line["seq"] for line in branch if "role" in line] == [3, 5, 6, 7]


@given(st.lists(st.sets(st.integers(3, 8)), max_size=6))
def test_any_series_of_rewinds_leaves_what_the_last_one_kept(series):
    change = six_messages()
    for kept in series:
        rewind.keep_only(change, list(change.lines), [(seq, seq) for seq in kept])
        assert_live(change, sorted(kept))
