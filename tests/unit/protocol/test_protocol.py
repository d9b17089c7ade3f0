import json
from pathlib import Path

import pytest

from sessiond.protocol import config, jsontext
from sessiond.protocol.errors import Invalid, TooLarge
from sessiond.protocol.locations import locate
from sessiond.protocol.rules import Traits
from sessiond.protocol.times import SECOND, format_duration, parse_duration


@pytest.mark.parametrize("value", [2**64, -(2**63) - 1, 10**40, "a\u2028b\u2029c\x85d", {"x": [0.1, None]}])
def test_json_survives_the_round_trip_on_one_line(value):
    data = jsontext.dumps(value)
    assert repr(jsontext.loads(data)) == repr(json.loads(data)) == repr(value)
    assert len(data.decode().splitlines()) == 1


def test_half_an_emoji_is_replaced_and_a_whole_one_kept():
    assert jsontext.loads(rb'{"\ud83d": "\ud83d \ud83d\ude00"}') == {"\ufffd": "\ufffd 😀"}


@pytest.mark.parametrize("number", [b"NaN", b"-Infinity", b"1e999"])
def test_a_number_that_json_lacks_is_refused_by_field(number):
    with pytest.raises(Invalid, match=r"a\[1\]\.b"):
        jsontext.loads(b'{"a": [0, {"b": %s}]}' % number)


def test_nesting_is_refused_just_past_its_limit():
    jsontext.check_nesting(jsontext.loads(b"[" * 100 + b"]" * 100))
    for depth in (101, 100_000):
        with pytest.raises(TooLarge):
            jsontext.check_nesting(jsontext.loads(b"[" * depth + b"]" * depth))


@pytest.mark.parametrize(
    ("text", "seconds", "spelled"),
    [
        ("1.5s", 1.5, "1.5s"),
        ("24h", 86_400, "24h"),
        ("1h 30 Min", 5400, "90m"),
        ("7d", 604_800, "7d"),
        ("0s", 0, "0s"),
        ("100s", 100, "100s"),
    ],
)
def test_durations(text, seconds, spelled):
    assert parse_duration(text) == seconds * SECOND
    assert format_duration(parse_duration(text)) == spelled


def test_the_more_specific_source_wins_between_alternatives(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text('keep_turns = 3\nidle_after = "1h"\nsummary_characters = 900')
    loaded = config.load(path, {"SESSIOND_KEEP_MESSAGES": "7"})
    described = {
        row["name"]: (row["value"], row["source"])
        for row in config.describe(loaded.layers_for(Traits(), {"summary_tokens": 40}))
    }
    assert described["keep_messages"] == (7, "environment")
    assert described["keep_turns"] == (None, "environment")
    assert described["idle_after"] == ("1h", "config.toml")
    assert described["archive_after"] == ("24h", "default")
    assert described["summary_characters"] == (None, "session")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_config_is_read_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "config.toml"
    path.write_bytes('# café\r\nidle_after = "never"\r\n'.encode(encoding))
    assert config.load(path, {}).settings.idle_after is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("idle_after = 30", "idle_after: expected a duration"),
        ("idle_after = 30m", "line 1"),
        ('idle_aftr = "1h"', 'did you mean "idle_after"'),
        ("compact_trigger = 80", "compact_trigger"),
        ("compact_trigger = nan", "compact_trigger"),
        ("keep_messages = true", "keep_messages"),
        ("keep_messages = 1\nkeep_turns = 1", "not both"),
    ],
)
def test_a_bad_config_names_the_cause(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(Invalid, match=cause):
        config.load(tmp_path / "config.toml", {})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'store = "sqlite"\n'),
        ("# Mine\nkeep_turns = 3", 'store = "sqlite"\n# Mine\nkeep_turns = 3'),
        ("# Mine\n\n  'store'='files'  # for now\n", "# Mine\n\n  'store'='sqlite'  # for now\n"),
        ('a = """\nstore = 1\n"""\n', 'store = "sqlite"\na = """\nstore = 1\n"""\n'),
    ],
)
def test_changing_a_setting_keeps_the_rest_of_the_file(before, after):
    assert config.with_setting(before, "store", "sqlite") == after


def test_default_locations():
    assert locate({"HOME": "/h", "XDG_RUNTIME_DIR": "/run/u", "XDG_DATA_HOME": "relative"})[:3] == (
        Path("/h/.local/share/sessiond"),
        Path("/run/u/sessiond/sessiond.sock"),
        Path("/h/.config/sessiond/config.toml"),
    )
    assert locate({"HOME": "/h", "XDG_DATA_HOME": "/d"}).socket == Path("/d/sessiond/sessiond.sock")
