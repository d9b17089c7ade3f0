import pytest

from sessiond.protocol.settings import Settings
from sessiond.state.compaction.plan import Plan, compacted_event, compaction_reason, obstacle, plan
from sessiond.state.compaction.summary import WRAPPER_TOKENS, Limit, Summary, as_messages
from sessiond.state.log import events
from sessiond.state.tokens.calibration import Calibration
from sessiond.state.tokens.counter import ROUGH
from support.history import MemoryHistory, compacted, sized, turns
from support.talk import assistant, calling, result, user

# The trigger is at 2000 tokens. A compaction aims for 999, which leaves this for the summary and the kept messages.
ROOM = 999 - WRAPPER_TOKENS


def settings(**layer):
    return Settings().overridden({"context_window": 2500, **layer})


def reason(history, latest=None, **layer):
    return compaction_reason(history.session, settings(**layer), latest or user())


def test_compaction_is_due_from_the_trigger_on():
    history = MemoryHistory(*turns(9), sized("user", 199))
    assert reason(history) is None
    assert reason(MemoryHistory(*turns(10))) == "trigger"


def test_the_trigger_is_in_the_providers_tokens():
    history = MemoryHistory(*turns(5))
    history.session.calibration = Calibration(reported=1900, estimated=1000)
    assert history.session.calibration.scale == 2
    assert reason(history) == "trigger"


def test_compaction_is_never_due_when_it_is_off_or_the_session_is_not_active():
    history = MemoryHistory(*turns(10))
    assert reason(history, compact_mode="never") is None
    history.append(events.StateChanged("active", "compacting", "trigger"))
    assert reason(history) is None


@pytest.mark.parametrize(("latest", "expected"), [(assistant(), "turn"), (calling("a"), None), (user(), None)])
def test_in_the_mode_always_compaction_is_due_at_the_end_of_each_turn(latest, expected):
    assert reason(MemoryHistory(latest), latest, compact_mode="always") == expected
    assert reason(MemoryHistory(latest), latest) is None


def test_after_a_failure_the_context_must_grow_by_a_quarter_of_the_trigger():
    history = MemoryHistory(*turns(10), events.CompactionFailed("no model"), *turns(2))
    assert reason(history) is None
    assert obstacle(history.session, settings()) == "no model"
    history.append(sized("user", 100))
    assert reason(history) == "trigger"


def test_anchors_that_reach_the_trigger_are_an_obstacle():
    history = MemoryHistory(sized("system", 2000))
    assert reason(history) is None
    assert obstacle(history.session, settings()) == (
        "system and pinned messages alone take 2000 tokens, and the trigger is 2000; unpin some, or raise"
        " context_window"
    )
    assert obstacle(history.session, settings(context_window=2600)) is None


def test_the_summary_and_the_kept_messages_share_half_the_trigger():
    assert plan(MemoryHistory(*turns(10)), settings()) == Plan(17, None, Limit(ROOM // 2, "tokens"), 400)


def test_a_small_summary_leaves_more_for_messages():
    history = MemoryHistory(*turns(10))
    assert plan(history, settings(summary_tokens=100)) == Plan(13, None, Limit(100, "tokens"), 800)
    assert plan(history, settings(summary_characters=500)) == Plan(14, None, Limit(500, "characters"), 700)


def test_anchors_take_from_the_room_and_count_once():
    history = MemoryHistory(sized("system", 200), *turns(10), sized("user", 200, pinned=True))
    assert plan(history, settings()) == Plan(20, None, Limit((ROOM - 400) // 2, "tokens"), 600)


def test_sizes_that_the_request_gives_do_not_shrink():
    layer = {"keep_messages": 15, "summary_tokens": 3000}
    assert plan(MemoryHistory(*turns(10)), settings(**layer), layer) == Plan(6, None, Limit(3000, "tokens"), 1500)


@pytest.mark.parametrize(
    ("layer", "kept_from"),
    [
        ({"keep_messages": 0}, 9),
        ({"keep_messages": 1}, 8),
        # The result at 7 is kept with its call.
        ({"keep_messages": 2}, 6),
        ({"keep_messages": 4}, 5),
        # The user's message at 5 was not typed, so it begins no turn.
        ({"keep_turns": 1}, 3),
    ],
)
def test_the_cut_falls_between_exchanges(layer, kept_from):
    last_turn = [user(), assistant(), user(origin="injected"), calling("a"), result("a"), assistant()]
    assert plan(MemoryHistory(user(), assistant(), *last_turn), settings(**layer)).kept_from == kept_from


def test_a_last_exchange_too_large_to_keep_is_clipped():
    planned = plan(MemoryHistory(*turns(1), sized("user", 2000)), settings(summary_tokens=100))
    assert (planned.kept_from, planned.clip) == (3, ROOM - 100)
    assert 0.95 * planned.clip < planned.kept_tokens <= planned.clip


def test_there_is_no_plan_when_only_anchors_would_be_summarized():
    assert plan(MemoryHistory(sized("system", 100), *turns(2)), settings()) is None


def test_a_second_compaction_needs_something_new():
    history = MemoryHistory(*turns(10), compacted(kept_from=17, through=20, summary_limit="300 tokens"))
    assert plan(history, settings()) is None
    assert plan(history, settings(summary_tokens=500), ["summary_tokens"]).limit == Limit(500, "tokens")
    assert plan(history, settings(summary_tokens=300), ["summary_tokens"]) is None
    history.append(events.Recorded("r1", "record", "Use a queue."))
    assert plan(history, settings()).kept_from == 17


def test_the_cut_moves_back_only_on_request():
    history = MemoryHistory(*turns(10), compacted(kept_from=20, through=20))
    assert plan(history, settings(keep_messages=3)) is None
    assert plan(history, settings(keep_messages=3), ["keep_messages"]).kept_from == 18


def test_the_outcome_counts_what_arrived_while_the_summary_was_written():
    history = MemoryHistory(*turns(10))
    before = history.session
    history.append(sized("user", 50))
    planned = Plan(17, 300, Limit(200, "tokens"), 400)
    assert compacted_event(
        planned, Summary("Short.", "built-in", "timeout"), before, history.session
    ) == events.Compacted(
        summary="Short.",
        kept_from=17,
        through=20,
        tokens_before=2050,
        tokens_after=400 + ROUGH.messages(as_messages("Short.")) + 50,
        summarizer="built-in",
        summary_limit="200 tokens",
        clip=300,
        fallback="timeout",
    )
