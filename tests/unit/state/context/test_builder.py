import pytest

from sessiond.protocol.errors import TooLarge
from sessiond.state.compaction.summary import WRAPPER_TOKENS, as_messages
from sessiond.state.context.builder import Builder, Request
from sessiond.state.context.recall import Recall
from sessiond.state.log import events
from sessiond.state.tokens.counter import ESTIMATE
from support.history import MemoryHistory, compacted, seqs, sized, turns
from support.talk import calling, result, user

STORED_SUMMARY = as_messages("What came before.")


def build(history, budget, recall=None, **changes):
    request = Request(
        budget=budget,
        counter=ESTIMATE,
        scale=1,
        summary_tokens=5000,
        top_up=False,
        summarize=lambda before, limit: f"Before {before}, in {limit}.",
        prepare=lambda message: message,
    )
    return Builder(history, request._replace(**changes)).build(recall)


def through(first, last):
    return list(range(first, last + 1))


def clipped_seqs(messages):
    return [message["seq"] for message in messages if message.get("_sd", {}).get("clipped")]


def test_a_conversation_that_fits_exactly_is_given_whole():
    history = MemoryHistory(sized("system", 100), *turns(5))
    assert build(history, 1100) == list(history.forward())
    assert None in seqs(build(history, 1099))


def test_the_budget_is_in_the_providers_tokens():
    history = MemoryHistory(*turns(5))
    assert seqs(build(history, 2000, scale=2)) == through(1, 10)
    assert None in seqs(build(history, 1999, scale=2))


def test_messages_are_prepared_before_they_are_counted():
    context = build(MemoryHistory(*turns(5)), 40, prepare=lambda message: {**message, "content": ""})
    assert seqs(context) == through(1, 10)


def test_messages_that_were_taken_back_are_left_out():
    history = MemoryHistory(*turns(3), events.Rewound(((3, 4),), 4, 400))
    assert seqs(build(history, 400)) == [1, 2, 5, 6]


def test_anchors_that_exceed_the_budget_are_an_error():
    history = MemoryHistory(sized("system", 100), sized("user", 50, pinned=True))
    assert seqs(build(history, 150)) == [1, 2]
    with pytest.raises(TooLarge, match="of demo alone take 150 tokens, and the budget leaves 149"):
        build(history, 149)


def test_an_overflow_has_system_then_pinned_messages_then_a_summary_then_the_latest():
    history = MemoryHistory(sized("user", 100, pinned=True), sized("system", 100), *turns(19))
    context = build(history, 1000)
    assert seqs(context) == [2, 1, None, *through(34, 40)]
    # The room is 800. Less 30% for the summary and a step to grow into, it holds 37 to 40 and a part of 36.
    assert context[2:3] == as_messages(f"Before 36, in {240 - WRAPPER_TOKENS} tokens.")


def test_the_summary_of_an_overflow_is_no_larger_than_the_setting():
    context = build(MemoryHistory(*turns(20)), 800, summary_tokens=50)
    assert context[0]["content"].endswith(", in 50 tokens.\n</session_summary>")


def test_a_room_too_small_for_a_summary_has_only_messages():
    assert seqs(build(MemoryHistory(*turns(20)), 200)) == [39, 40]


def test_the_front_of_an_overflow_moves_once_in_each_step():
    history = MemoryHistory(*turns(40))
    fronts = []
    for _ in range(9):
        fronts.append(seqs(build(history, 3200))[1])
        history.append(sized("user", 100))
    # A step is an eighth of the room: four messages.
    assert fronts == [54, 54, 54, 54, 58, 58, 58, 58, 62]


def test_a_newest_message_larger_than_the_room_is_clipped():
    context = build(MemoryHistory(*turns(2), sized("user", 2000)), 500)
    assert seqs(context) == [None, 5]
    assert clipped_seqs(context) == [5]
    assert ESTIMATE.messages(context) <= 500


def test_in_an_overflow_old_tool_output_is_cut_and_recent_output_is_whole():
    def exchange(call_id):
        return [calling(call_id), sized("tool", 800, tool_call_id=call_id)]

    history = MemoryHistory(*turns(20), *exchange("old"), *turns(8), *exchange("new"), user())
    outputs = [message for message in build(history, 4000) if message["role"] == "tool"]
    assert seqs(outputs) == [42, 60]
    assert clipped_seqs(outputs) == [42]
    assert 280 < ESTIMATE.message(outputs[0]) <= 300


def test_tool_output_is_cut_less_where_the_room_would_stay_unused():
    history = MemoryHistory(calling("a"), result("a", "conversation " * 5000), user())
    context = build(history, 2000, summary_tokens=50)
    assert seqs(context)[-3:] == [1, 2, 3]
    # The output is not held to a quarter of the room. Only a step of 250 is kept free.
    assert 1700 < ESTIMATE.messages(context) <= 1750


def test_a_compaction_replaces_what_it_summarized_except_the_anchors():
    history = MemoryHistory(sized("system", 100), *turns(5), compacted(kept_from=10, through=11), user())
    context = build(history, 10_000)
    assert seqs(context) == [1, None, 10, 11, 13]
    assert context[1:2] == STORED_SUMMARY


def test_a_compaction_clips_the_exchange_that_was_too_large_to_keep():
    history = MemoryHistory(*turns(1), sized("user", 1000), compacted(kept_from=3, through=3, clip=200), *turns(1))
    context = build(history, 10_000)
    assert seqs(context) == [None, 3, 5, 6]
    assert clipped_seqs(context) == [3]
    assert 180 < ESTIMATE.message(context[1]) <= 200


def test_a_compaction_is_topped_up_to_seven_eighths_of_the_budget_and_the_same_each_time():
    history = MemoryHistory(*turns(20), compacted(kept_from=39, through=40))
    # 1400 tokens take the summary, 27 to 39 and a part of 26. The last exchange counts as growth.
    assert seqs(build(history, 1600, top_up=True)) == [None, *through(26, 40)]
    history.append(sized("user", 100))
    assert seqs(build(history, 1600, top_up=True)) == [None, *through(26, 40), 42]


def test_a_compaction_of_a_conversation_that_fitted_the_budget_is_not_topped_up():
    history = MemoryHistory(*turns(5), compacted(kept_from=9, through=10))
    assert seqs(build(history, 1000, top_up=True)) == [None, 9, 10]


def test_recalled_messages_come_between_the_summary_and_the_latest():
    history = MemoryHistory(user("The port is 8443."), sized("system", 100), *turns(20))
    context = build(history, 1000, Recall([], list(history.pick([1, 2, 42]))))
    assert seqs(context)[:3] == [2, None, None]
    assert context[2]["_sd"] == {"recalled": [1]}
    assert context[-1]["seq"] == 42
    assert ESTIMATE.messages(context) <= 1000


def test_recall_of_messages_that_the_context_has_changes_nothing():
    history = MemoryHistory(*turns(20))
    assert build(history, 1000, Recall([], list(history.pick([39])))) == build(history, 1000)


def test_recall_leaves_the_newest_message_whole():
    history = MemoryHistory(*turns(20, tokens=30), sized("user", 400))
    context = build(history, 1000, Recall([], list(history.forward())))
    assert context[-1] == history.line(41)
    assert context[1]["_sd"]["recalled"][0] == 1
