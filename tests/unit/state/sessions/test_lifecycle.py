import pytest
from transitions import MachineError

from sessiond.protocol.rules import Policy, Traits
from sessiond.protocol.times import SECOND, parse_time
from sessiond.state.log import events
from sessiond.state.sessions import lifecycle
from sessiond.state.sessions.change import Change
from sessiond.state.sessions.session import Session
from support.talk import assistant, user

MINUTE, DAY = 60 * SECOND, 86_400 * SECOND


def in_state(status):
    change = Change(Session("s"), 0)
    change.record(events.Header(1, "s", "key"))
    lifecycle.admit(change, user(), 0)
    change = Change(change.session, {"active": MINUTE, "idle": 31 * MINUTE, "archived": 2 * DAY}[status])
    lifecycle.catch_up(change, Policy())
    assert change.session.status == status
    return Change(change.session, change.now)


@pytest.mark.parametrize("status", ["active", "idle", "archived"])
def test_a_compaction_returns_to_where_it_began_with_its_deadline(status):
    change = in_state(status)
    lifecycle.begin_compaction(change, "compact")
    assert change.session.status == "compacting"
    assert lifecycle.timer(change.session) is None
    lifecycle.end_compaction(change, "done")
    assert change.session.status == status
    assert lifecycle.deadline(change.session, Policy()) == lifecycle.deadline(change.before, Policy())


@pytest.mark.parametrize("status", ["active", "idle", "archived"])
@pytest.mark.parametrize(
    ("meanwhile", "end"),
    [
        ("message", "active"),
        ("archive", "archived"),
        ("archive message", "active"),
        ("message archive", "archived"),
        ("archive restore", "active"),
    ],
)
def test_the_last_thing_asked_during_a_compaction_decides_its_end(status, meanwhile, end):
    change = in_state(status)
    lifecycle.begin_compaction(change, "compact")
    for step in meanwhile.split():
        if step == "message":
            lifecycle.admit(change, user(), change.now)
        elif step == "archive":
            lifecycle.archive(change, "archive")
        else:
            lifecycle.restore(change)
        assert change.session.status == "compacting"
    lifecycle.end_compaction(change, "done")
    assert change.session.status == end


def test_a_move_that_the_table_lacks_is_refused():
    change = in_state("active")
    with pytest.raises(MachineError):
        lifecycle.end_compaction(change, "done")
    assert change.lines == []


def test_a_heartbeat_turn_lasts_until_the_next_user_message():
    change = in_state("idle")
    lifecycle.admit(change, user("poll", origin="heartbeat"), change.now)
    lifecycle.admit(change, assistant("Nothing needs attention right now."), change.now)
    assert (change.session.status, change.session.summary) == ("idle", "Unanswered: Why is billing slow?")
    lifecycle.admit(change, user(), change.now)
    assert change.session.status == "active"


def test_a_change_leaves_the_session_that_it_began_from_alone():
    change = in_state("idle")
    lifecycle.admit(change, user(pinned=True), change.now)
    assert (change.before.status, change.before.message_count, [*change.before.anchors]) == ("idle", 1, [])


def test_every_timer_has_a_lifecycle_setting_for_its_length():
    assert {"idle_after", "archive_after"} <= set(lifecycle.TIMED_SETTINGS)
    for name in lifecycle.TIMED_SETTINGS:
        assert getattr(Policy().settings_for(Traits(), {name: "5m"}), name) == 5 * MINUTE


def test_late_transitions_are_stamped_with_their_deadlines():
    change = Change(in_state("active").session, 9 * DAY)
    lifecycle.catch_up(change, Policy())
    assert [(line["to"], line["reason"], parse_time(line["timestamp"])) for line in change.lines] == [
        ("idle", "idle_after", 30 * MINUTE),
        ("archived", "archive_after", 30 * MINUTE + DAY),
    ]


def test_a_pinned_session_goes_idle_and_stays_there():
    change = Change(in_state("active").session, 9 * DAY)
    change.record(events.Pinned(True))
    lifecycle.catch_up(change, Policy())
    assert change.session.status == "idle"
    assert lifecycle.timer(change.session) is None


def test_a_timer_is_due_at_its_deadline_by_the_sessions_own_setting():
    change = in_state("active")
    change.record(events.Configured({"idle_after": "5m"}))
    assert not lifecycle.is_due(change.session, Policy(), 5 * MINUTE - 1)
    assert lifecycle.is_due(change.session, Policy(), 5 * MINUTE)
