"""Durations and sizes that could be misread are refused, wherever they are given. `6M` may be minutes or months."""

import pytest

from sessiond.protocol import config, days, times
from sessiond.protocol.errors import Invalid
from sessiond.protocol.settings import Settings
from support.talk import user

pytestmark = pytest.mark.one_backend


@pytest.mark.parametrize("text", ["6M", "6 M", "1.5M", "1d6M", "6M1d", "6Ms", " 6M "])
def test_it_is_refused_as_a_duration_and_as_an_age(text):
    for parse in (times.parse_duration, days.parse_moment):
        with pytest.raises(ValueError, match="ambiguous"):
            parse(text)


def test_units_that_leave_no_doubt_are_read_in_any_case():
    assert {times.parse_duration(text) for text in ("60m", "60 MIN", "60 Minutes", "1H")} == {3600 * times.SECOND}


def test_it_is_refused_in_each_source_of_settings(app):
    app.append("k", user())
    with pytest.raises(Invalid, match="ambiguous"):
        app.call("session.configure", session="k", settings={"idle_after": "6M"})
    with pytest.raises(Invalid, match="ambiguous"):
        app.call("store.cleanup", delete_after="6M")
    with pytest.raises(Invalid, match=r"SESSIOND_DELETE_AFTER.*ambiguous"):
        config.load(app.home / "config.toml", {"SESSIOND_DELETE_AFTER": "6M"})
    app.configure('empty_trash_after = "1M"')
    assert "ambiguous" in app.call("daemon.status")["problems"][0]
    assert app.parts.config.defaults.empty_trash_after is None


def test_a_log_that_has_it_opens_with_minutes(app):
    session_id = app.append("k", user())["id"]
    app.call("session.configure", session="k", settings={"idle_after": "6m"})
    app.path(session_id).write_bytes(app.path(session_id).read_bytes().replace(b'"6m"', b'"6M"'))
    app.restart()
    assert app.call("session.describe", session="k")["settings"] == {"idle_after": "6m"}
    assert app.call("daemon.status")["problems"] == []


@pytest.mark.parametrize("text", ["10", "10B", "-5GB", "0GB", "0.0001k", "1,5GB", "1.500MB", ""])
def test_a_size_that_may_be_far_less_than_was_meant_is_refused(text):
    with pytest.raises(Invalid, match="disk_budget"):
        Settings().overridden({"disk_budget": text})
