from datetime import time

import pytest

from sessiond.protocol.setting_values import time_of_day


@pytest.mark.parametrize(
    ("parsed", "spellings"),
    [
        ("04:00", ["04:00", " 4:00 ", "4am", "4 A.M.", "04:00:00", time(4), 4]),
        ("16:30", ["16:30", "4:30pm", "4.30 PM", "16h30"]),
        ("00:00", ["midnight", "24:00", "12am", 0]),
        ("12:00", ["noon", "12pm"]),
        ("04:00:30", [time(4, 0, 30)]),
        (None, ["never", "Off", False]),
    ],
)
def test_a_time_of_day_as_people_write_it(parsed, spellings):
    assert {time_of_day(spelling) for spelling in spellings} == {parsed}


@pytest.mark.parametrize("value", ["4h", "25:00", "4:60", "13pm", "04:00Z", "04:00+02:00", "", 4.25, 400, True])
def test_what_is_no_local_time_is_refused(value):
    with pytest.raises(ValueError, match="expected a local time of day"):
        time_of_day(value)
