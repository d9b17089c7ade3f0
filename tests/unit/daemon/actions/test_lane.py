"""Whose turn it is, over hours and with more sessions than a real script could be run for."""

import pytest

from sessiond.daemon.actions.commands import Command, Failure
from sessiond.daemon.actions.lane import NEVER, Lane


def lane_of(owners):
    lane = Lane(Command("on_idle", "config.toml", ("script",), None))
    for owner in owners:
        lane.add(owner, None, now=0)
    return lane


def run(lane, succeeds, since, until):
    """Each try as its time and owner, for a command that takes no time."""
    tries, now = [], since
    while (now := max(now, lane.ready_at())) < until:
        owner = lane.start_next(now)
        tries.append((now, owner))
        if succeeds(owner):
            lane.note_success(owner)
        else:
            lane.note_failure(owner, Failure("down"), now)
    return tries


def test_a_command_that_stays_down_is_tried_ever_less_and_misses_nobody_once_it_is_back():
    lane = lane_of(f"s{number}" for number in range(20_000))
    assert len(run(lane, lambda _: False, 0, 60)) < 80
    run(lane, lambda _: False, 60, 30_000)
    assert len(run(lane, lambda _: False, 30_000, 33_600)) <= 361

    tries = run(lane, lambda _: True, 33_600, NEVER)
    assert len({owner for _, owner in tries}) == len(tries) == 20_000
    assert tries[-1][0] <= 33_660


def test_sessions_that_always_fail_do_not_keep_a_new_one_waiting():
    lane = lane_of(f"bad{number}" for number in range(5000))
    run(lane, lambda _: False, 0, 100)
    lane.add("good", None, now=100)
    tries = run(lane, lambda owner: owner == "good", 100, 102)
    assert "good" in [owner for _, owner in tries]


def test_retries_that_hang_leave_room_for_first_tries():
    lane = lane_of("abcde")
    run(lane, lambda _: False, 0, 1)
    assert [lane.start_next(10), lane.start_next(10), lane.ready_at()] == ["a", "b", NEVER]
    lane.add("new", None, now=10)
    assert lane.ready_at() <= 10 and lane.start_next(10) == "new"


@pytest.mark.parametrize("count", [1, 7, 30])
@pytest.mark.parametrize("back_at", [20, 600, 7200])
def test_a_command_that_is_back_has_all_its_work_within_a_minute(count, back_at):
    lane = lane_of(f"s{number}" for number in range(count))
    run(lane, lambda _: False, 0, back_at)
    assert len(run(lane, lambda _: True, back_at, back_at + 61)) == count
