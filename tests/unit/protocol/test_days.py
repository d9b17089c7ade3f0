import pytest

from sessiond.protocol import days, times

# A Tuesday. Berlin's clocks went forward on the Sunday before.
TUESDAY = "2026-03-31T10:00:00Z"


def parsed(text):
    return times.format_time(days.parse_moment(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("today", "2026-03-30T22:00:00Z"),
        (" Yesterday ", "2026-03-29T22:00:00Z"),
        ("MONDAY", "2026-03-29T22:00:00Z"),
        ("sun", "2026-03-28T23:00:00Z"),
        ("sunday 14:30", "2026-03-29T12:30:00Z"),
        ("tuesday", "2026-03-30T22:00:00Z"),
        ("last  Tuesday", "2026-03-23T23:00:00Z"),
        ("last monday", "2026-03-29T22:00:00Z"),
        ("wednesday", "2026-03-24T23:00:00Z"),
        ("2d", "2026-03-29T10:00:00Z"),
        ("2026-03-29", "2026-03-28T23:00:00Z"),
    ],
)
def test_a_moment_is_in_local_time(local_zone, monkeypatch, text, expected):
    local_zone("Europe/Berlin")
    monkeypatch.setattr(times, "now", lambda: times.parse_time(TUESDAY))
    assert parsed(text) == expected


def test_today_is_the_local_date(local_zone, monkeypatch):
    local_zone("Pacific/Auckland")
    monkeypatch.setattr(times, "now", lambda: times.parse_time("2026-03-31T12:00:00Z"))
    assert parsed("today") == parsed("wednesday") == "2026-03-31T11:00:00Z"


@pytest.mark.parametrize(
    ("zone", "day", "start", "hours"),
    [
        ("Europe/Berlin", "2026-03-29", "2026-03-28T23:00:00Z", 23),
        ("Europe/Berlin", "2026-10-25", "2026-10-24T22:00:00Z", 25),
        # There the clocks skip midnight, and in the autumn show it twice.
        ("America/Havana", "2026-03-08", "2026-03-08T05:00:00Z", 23),
        ("America/Havana", "2026-11-01", "2026-11-01T04:00:00Z", 25),
    ],
)
def test_a_day_on_which_the_clocks_change(local_zone, zone, day, start, hours):
    local_zone(zone)
    begins, ends = days.parse_day(day)
    assert (times.format_time(begins), (ends - begins) / times.SECOND / 3600) == (start, hours)
    assert days.parse_moment(day) == begins


@pytest.mark.parametrize("text", ["", "mo", "last", "last today", "tomorrow", "mondays", "monday 25:00", "never"])
def test_what_is_no_moment_is_refused(text):
    with pytest.raises(ValueError, match="such as yesterday or monday"):
        days.parse_moment(text)


@pytest.mark.parametrize("text", ["7d", "monday 14:00", "2026-04-06T10:00", "9999-12-31", ""])
def test_what_is_no_day_is_refused(text):
    with pytest.raises(ValueError, match="expected a day"):
        days.parse_day(text)
