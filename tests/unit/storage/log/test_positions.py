from contextlib import closing

import pytest

from sessiond.protocol.times import SECOND
from sessiond.storage.log.positions import Positions

DAY = 86_400 * SECOND


@pytest.fixture
def positions(home):
    with closing(Positions(home, 0)) as made:
        yield made


def test_nothing_is_written_until_a_position_is_taken(home, positions):
    positions.note_write("a", 3)
    assert list(home.iterdir()) == []
    assert positions.written_since(positions.take({}, 0)) == {}
    assert positions.written_since("unknown") is None


def test_each_position_has_where_a_session_stood_at_it(positions):
    first = positions.take({}, 0)
    for seq in (3, 5):
        positions.note_write("a", seq)
    second = positions.take({"running": 9}, 0)
    positions.note_write("a", 7)
    positions.note_write("b", 0)
    assert positions.written_since(first) == {"a": 3, "b": 0, "running": 9}
    assert positions.written_since(second) == {"a": 7, "b": 0, "running": 9}


def test_a_held_position_outlasts_later_ones_and_a_restart(home, positions):
    held = positions.take({}, 0)
    released = positions.take({}, 0)
    positions.note_write("a", 3)
    positions.release(released, 0)
    positions.take({}, 29 * DAY)
    assert positions.written_since(released) == {"a": 3}
    positions.take({}, 31 * DAY)
    positions.note_write("a", 8)
    assert positions.written_since(released) is None
    positions.close()
    for day, expected in ((100, {"a": 3}), (129, {"a": 3}), (131, None)):
        with closing(Positions(home, day * DAY)) as later:
            assert later.written_since(held) == expected


def test_a_purged_session_leaves_no_trace(home, positions):
    position = positions.take({}, 0)
    positions.note_write("merger-talks", 3)
    positions.forget({"merger-talks"})
    assert positions.written_since(position) == {}
    assert not any(b"merger-talks" in path.read_bytes() for path in home.iterdir())


def test_a_garbled_file_only_loses_its_positions(home, positions):
    position = positions.take({}, 0)
    positions.close()
    (home / "subscribers.sqlite").write_bytes(b"garbage" * 1000)
    with closing(Positions(home, 0)) as later:
        later.note_write("a", 3)
        assert later.written_since(position) is None
        assert later.written_since(later.take({}, 0)) == {}
