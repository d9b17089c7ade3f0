"""`session.forecast`, on a frozen clock."""

import random
from contextlib import suppress

import pytest

from sessiond.daemon.retention import cleanup
from sessiond.protocol import times
from sessiond.protocol.errors import Invalid, NotFound
from support.embedded import START
from support.talk import user
from support.transcripts import jsonl

pytestmark = pytest.mark.usefixtures("clock")

CONFIG = """
idle_after = "1h"
archive_after = "2h"
empty_trash_after = "3h"

[[rule]]
key = "cron:*"
idle_after = "0s"
archive_after = "1h"
delete_after = "4h"

[[rule]]
key = "chat:*"
delete_after = "2h"

[[rule]]
key = "*:?3"
delete_after = "never"
"""


def forecast(app, within="1d", **params):
    return app.call("session.forecast", within=within, **params)


def brief(steps, *fields):
    return [(step["key"], step["to"], *(step[name] and step[name][11:16] for name in fields)) for step in steps]


@pytest.fixture(autouse=True)
def without_hourly_retention(monkeypatch):
    monkeypatch.setattr(cleanup, "_FIRST_SECONDS", 10**8)


@pytest.fixture
def store(app):
    app.configure(CONFIG)
    for key in ("cron:a", "other"):
        app.append(key, user())
    return app


def test_every_step_has_its_time_and_its_rule(store):
    (first, *rest) = forecast(store, key="cron:*")["steps"]
    assert first == {
        "id": store.get("cron:a")["id"],
        "key": "cron:a",
        "title": "Why is billing slow?",
        "to": "archived",
        "at": "2026-04-06T09:00:00Z",
        "setting": "archive_after",
        "value": "1h",
        "source": "rule 1 (cron:*)",
    }
    assert brief(rest, "at") == [("cron:a", "trashed", "12:00"), ("cron:a", "erased", "15:00")]
    assert forecast(store, "3h")["counts"] == {"idle": 1, "archived": 2}


def test_the_selector_chooses_as_a_list_does(store):
    for filters in ({"status": "idle"}, {"key": "o*"}, {"agent": "pi"}, {"before": START}, {"since": START}):
        listed = {entry["id"] for entry in store.call("session.list", **filters)["sessions"]}
        assert {step["id"] for step in forecast(store, **filters)["steps"]} == listed


def test_what_is_in_the_trash_is_erased_and_what_is_overdue_comes_now(store, wait):
    store.call("session.delete", session="other")
    wait(hours=5)
    steps = forecast(store)["steps"]
    assert brief(steps, "at") == [
        ("other", "erased", "13:00"),
        ("cron:a", "trashed", "13:00"),
        ("cron:a", "erased", "16:00"),
    ]


def test_pages_add_up_to_the_whole_though_time_passes(store, clock):
    whole = forecast(store)["steps"]
    paged, cursor = [], None
    for _ in whole:
        page = forecast(store, limit=1, cursor=cursor)
        paged, cursor = paged + page["steps"], page["cursor"]
        clock.tick(60)
    assert (paged, cursor) == (whole, None)


def test_a_trial_gives_what_would_differ_and_changes_nothing(store):
    before = store.entries(), forecast(store)
    steps = forecast(store, settings={"archive_after": "5h"})["steps"]
    assert brief(steps, "was", "at") == [("other", "archived", "11:00", "14:00")]
    assert (steps[0]["value"], steps[0]["source"]) == ("5h", "on trial")
    assert (store.entries(), forecast(store)) == before


def test_a_trial_with_a_key_is_a_last_rule_and_can_add_or_take_away_steps(store):
    taken_away = forecast(store, key="cron:*", settings={"archive_after": "never"})["steps"]
    assert brief(taken_away, "at") == [("cron:a", to, None) for to in ("archived", "trashed", "erased")]
    added = forecast(store, settings={"delete_after": "1h"})["steps"]
    assert brief(added, "was", "at") == [("other", "trashed", None, "11:00"), ("other", "erased", None, "14:00")]


def test_rules_that_are_reordered_are_named_by_their_new_places(store):
    store.configure('[[rule]]\nkey = "x"\n' + CONFIG[CONFIG.index("[[rule]]") :])
    assert forecast(store, key="cron:*")["steps"][0]["source"] == "rule 2 (cron:*)"


@pytest.mark.parametrize(
    ("params", "error"),
    [
        ({"within": "6M"}, "ambiguous"),
        ({"within": "never"}, "expected a duration"),
        ({"settings": {"keep_turns": 3}}, "moves no step"),
        ({"settings": {"archive_after": "soon"}}, "archive_after: expected"),
        ({"cursor": "7"}, "cursor"),
    ],
)
def test_a_bad_request_says_what_is_wrong(store, params, error):
    with pytest.raises(Invalid, match=error):
        forecast(store, **params)


def write_relatives(app, chance):
    """Sessions of every kind, some of them sub-agents of others, or going on from others."""
    for number in range(14):
        header = {"type": "session", "format": 1, "id": f"s{number}"}
        header["key"] = f"{chance.choice(['cron', 'cron', 'chat', 'chat', 'other'])}:{number}"
        if number and chance.random() < 0.5:
            header |= {"parent_id": f"s{chance.randrange(number)}", "relation": chance.choice(["subagent", "move"])}
        lines = [header, {"type": "state", "from": "new", "to": "active", "reason": "message"}, user()]
        numbered = ({"seq": seq, **line, "timestamp": START} for seq, line in enumerate(lines, 1))
        app.logs.write(f"s{number}", jsonl(numbered).encode())
    app.call("daemon.reindex")


def use_at_random(app, wait, chance):
    for _ in range(3):
        for _ in range(3):
            method, params = chance.choice(
                [
                    ("session.pin", {}),
                    ("session.archive", {}),
                    ("session.clear", {}),
                    ("session.delete", {}),
                    ("session.undelete", {}),
                    ("session.append", {"messages": [user("More")]}),
                    ("session.configure", {"settings": {"idle_after": "3h"}}),
                    ("record.add", {"kind": "flag", "content": "Look at this"}),
                ]
            )
            with suppress(NotFound):
                app.call(method, session=f"s{chance.randrange(14)}", **params)
        wait(hours=1)


def places(app):
    """By id, after retention has done all that it can."""
    while (cleaned := app.call("store.cleanup"))["trashed"] or cleaned["erased"]:
        pass
    trash = app.call("trash.list")["sessions"]
    return {entry["id"]: entry["status"] for entry in app.entries()} | {entry["id"]: "trashed" for entry in trash}


@pytest.mark.parametrize("seed", range(6))
def test_what_is_forecast_is_what_happens(app, wait, seed):
    chance = random.Random(seed)
    app.configure(CONFIG)
    write_relatives(app, chance)
    use_at_random(app, wait, chance)
    expected = places(app)
    steps = forecast(app, limit=1000)["steps"]
    assert {"archived", "erased"} <= {step["to"] for step in steps}
    for _ in range(14):
        wait(hours=1)
        expected |= {step["id"]: step["to"] for step in steps if times.parse_time(step["at"]) == times.now()}
        assert places(app) == {session: place for session, place in expected.items() if place != "erased"}
