"""Which system messages a context has: the latest version of each."""

import random

import pytest

from sessiond.protocol.settings import Settings
from sessiond.state.compaction.plan import plan
from sessiond.state.context.builder import Builder, Request
from sessiond.state.log import events
from sessiond.state.sessions import anchors
from sessiond.state.sessions.rewind import keep_only, take_back
from sessiond.state.sessions.system_prompts import Fingerprint
from sessiond.state.tokens.counter import ESTIMATE, ROUGH
from support.history import MemoryHistory, compacted
from support.talk import assistant, contents, system, user

TURN = (user(), assistant())


def prose(seed, length=200):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(length))


def context_of(history):
    request = Request(100_000, ESTIMATE, 1, 5000, False, lambda before, limit: "", lambda message: message)
    return Builder(history, request).build()


def system_texts(history):
    return contents(message for message in context_of(history) if message["role"] == "system")


def dated(day):
    return f"Today is 2026-03-{day:02}. {prose(0)}"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (dated(1), dated(2)),
        ("Be brief. It is Friday, 31 January 2026, 9:05 AM.", "Be brief. It is Saturday, 1 February 2026, 10:30 PM."),
        ("Now: 2026-03-01T10:00:00.123Z", "Now: 2026-03-02T11:30:09.456Z"),
        ("你是助手。今天是2026年3月1日。", "你是助手。今天是2026年3月2日。"),
        (
            "You are a helpful assistant. The user has 3 credits.",
            "You are a helpful assistant. The user has 2 credits.",
        ),
        (f"Request a81f. {prose(0)}", f"Request 77c0. {prose(0)} {prose(1, 20)}"),
        (f"{prose(0, 40)} {prose(1)}", f"{prose(0, 40)} {prose(2)}"),
    ],
    ids=["date", "date in words", "time", "chinese", "a figure", "edited", "retrieved text"],
)
def test_a_new_version_of_the_prompt_takes_the_place_of_the_old(first, second):
    history = MemoryHistory(system(first), *TURN, system("Use metric units."), *TURN, system(second), user())
    assert system_texts(history) == [second, "Use metric units."]
    assert context_of(history)[0]["content"] == second
    assert history.session.context_tokens == ROUGH.messages(context_of(history))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Never push to main.", "Never push to staging."),
        ("Rule 1: deploy service 1 only with approval.", "Rule 2: deploy service 2 only with approval."),
        (prose(1), prose(2)),
    ],
    ids=["alike", "numbered", "long"],
)
def test_separate_messages_all_stay(first, second):
    assert system_texts(MemoryHistory(system(first), *TURN, system(second))) == [first, second]


def test_notices_of_different_days_stay_and_a_clock_does_not():
    notices = ["The shop is shut on 2026-03-01.", "The shop is shut on 2026-04-01."]
    history = MemoryHistory()
    for text in (*notices, "Current time: 10:00", "Current time: 10:05"):
        history.append(*TURN, system(text))
    assert system_texts(history) == [*notices, "Current time: 10:05"]


def test_messages_of_one_template_that_are_sent_together_each_replace_their_own():
    def pair(day):
        return [f"{dated(day)} {prose(seed, 60)}" for seed in (1, 2)]

    history = MemoryHistory()
    for day in range(1, 5):
        history.append(*map(system, pair(day)), *TURN)
        assert system_texts(history) == pair(day)


def test_each_agent_has_its_own_prompt():
    history = MemoryHistory(system(dated(1), agent="a"), *TURN, system(dated(2), agent="b"))
    assert system_texts(history) == [dated(1), dated(2)]


def test_prompts_that_are_sent_again_are_given_once_and_stay_where_they_were():
    history = MemoryHistory(*[system("Be terse."), system("Use metric units."), *TURN] * 3)
    assert [message["seq"] for message in context_of(history)] == [1, 2, 3, 4, 7, 8, 11, 12]


def test_the_state_does_not_grow_with_the_versions():
    history = MemoryHistory(*(message for day in range(1, 29) for message in (system(dated(day)), *TURN)))
    assert len([*history.session.anchors]) == 1
    assert history.session.context_tokens == ROUGH.messages([system(dated(28)), *TURN * 28])


def test_a_compaction_keeps_only_the_latest_version_and_counts_no_other():
    history = MemoryHistory(*(message for day in range(1, 5) for message in (system(dated(day)), *TURN)))
    planned = plan(history, Settings(keep_messages=5), given=["keep_messages"])
    assert (planned.kept_from, planned.kept_tokens) == (8, ROUGH.messages([system(dated(4)), *TURN * 2]))
    history.append(compacted(kept_from=8, through=12), system(dated(5)), user())
    assert system_texts(history) == [dated(5)]


def test_a_rewind_brings_the_earlier_version_back():
    history = MemoryHistory(*(message for day in range(1, 5) for message in (system(dated(day)), *TURN)))
    with history.changing() as change:
        take_back(change, list(history.backward())[:6], history.backward)
    assert system_texts(history) == [dated(2)]
    history.append(system(dated(9)), user())
    assert system_texts(history) == [dated(9)]
    with history.changing() as change:
        keep_only(change, history.lines(), [(1, 12)])
    assert system_texts(history) == [dated(4)]


def test_a_prompt_that_is_let_go_is_gone_with_all_its_versions():
    history = MemoryHistory(system(dated(1)), *TURN, system(dated(2)), *TURN)
    history.append(events.MessagePinned(4, False, ROUGH.message(system(dated(2)))))
    assert system_texts(history) == []
    assert history.session.context_tokens == ROUGH.messages(TURN * 2)


def test_a_system_message_is_compared_with_a_bounded_number_and_still_replaces_the_prompt(monkeypatch):
    monkeypatch.setattr(anchors, "_MOST_COMPARED", 5)
    monkeypatch.setattr(anchors, "_PAGE_ANCHORS", 3)
    compared = []
    is_version_of = Fingerprint.is_version_of
    monkeypatch.setattr(Fingerprint, "is_version_of", lambda *given: compared.append(1) or is_version_of(*given))
    notes = [f"Note {number}." for number in range(50)]
    history = MemoryHistory(
        system("Today is 2026-01-01."), user(), *map(system, notes), user(), system("Today is 2026-01-02.")
    )
    assert len(compared) <= 6 * 51
    assert system_texts(history) == ["Today is 2026-01-02.", *notes]


def test_anchors_stay_in_order_in_small_pages(monkeypatch):
    monkeypatch.setattr(anchors, "_PAGE_ANCHORS", 3)
    chance = random.Random(1)
    kept, expected = anchors.Anchors(), set()
    for seq in chance.choices(range(40), k=500):
        anchor = anchors.Anchor(seq, 1)
        assert kept.at(seq) == (anchor if anchor in expected else None)
        kept = kept.minus(anchor) if anchor in expected else kept.plus(anchor)
        expected ^= {anchor}
        assert list(kept) == sorted(expected)
        assert all(0 < len(page) <= 3 for page in kept.pinned)
