"""A subscription's place, when announcements lag behind reads or the store is unavailable."""

import pytest

from sessiond.client import Unavailable, steps
from sessiond.client.feeds import SessionFeed, StoreFeed


class Daemon:
    """It has one session, `s`, with the lines 1 to 3, of which its announcements have reached the first."""

    def __init__(self):
        self.failing = ()

    def call(self, method, after=0, position=None, **_):
        if method in self.failing:
            raise Unavailable(method)
        if method == "session.log":
            return {"lines": [line(seq) for seq in range(after + 1, 4)], "more": False, "after": 3}
        return {"position": "p", "written": {"s": 1} if position else {}}


def line(seq):
    return {"seq": seq, "role": "user"}


def reconnected(daemon):
    feed = StoreFeed()
    for _ in range(2):
        steps.run(feed.attach(), daemon.call)
    return feed


def seqs(feed):
    return [event["line"]["seq"] for event in feed.ready]


@pytest.mark.parametrize("reconnects_again", [False, True])
def test_a_line_that_was_read_is_not_delivered_again(reconnects_again):
    feed = reconnected(daemon := Daemon())
    steps.run(feed.catch_up(), daemon.call)
    for _ in range(2 * reconnects_again):
        steps.run(feed.attach(), daemon.call)
        steps.run(feed.catch_up(), daemon.call)
    for seq in (2, 3, 4):
        feed.announced("event", {"session": "s", "line": line(seq)})
    assert seqs(feed) == [2, 3, 4]


@pytest.mark.parametrize(("failing", "expected"), [(["session.log", "session.list"], [2, 3]), (["session.log"], [])])
def test_a_log_is_given_up_only_if_the_rest_of_the_store_can_be_read(failing, expected):
    feed = reconnected(daemon := Daemon())
    daemon.failing = failing
    with pytest.raises(Unavailable):
        steps.run(feed.catch_up(), daemon.call)
    daemon.failing = ()
    while feed.is_behind:
        steps.run(feed.catch_up(), daemon.call)
    assert seqs(feed) == expected


def test_a_sessions_feed_is_still_behind_after_a_read_has_failed():
    daemon, feed = Daemon(), SessionFeed("s", 1, events=False, must_exist=True)
    steps.run(feed.attach(), daemon.call)
    daemon.failing = ["session.log"]
    with pytest.raises(Unavailable):
        steps.run(feed.catch_up(), daemon.call)
    assert feed.is_behind
