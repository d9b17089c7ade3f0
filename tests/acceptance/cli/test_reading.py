"""Reading a part of a conversation, and a day's sessions, through the commands and the dashboard."""

import json
import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from support.talk import assistant, calling, result, user

TALK = [
    user("First question"),
    calling("a", command="silent-call"),
    result("a", "first-output"),
    calling("b", command="spoken-call") | {"content": "Let me look"},
    result("b", "second-output"),
    assistant("First answer"),
    user("Second question"),
]
WORDS = re.compile("(?:First|Second) (?:question|answer)|Let me look|[a-z]+-(?:call|output)")


@pytest.fixture
def talk(daemon):
    daemon.call("session.append", session="k", messages=TALK)
    return daemon


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--role user", ["First question", "Second question"]),
        ("--role tool --role user -n 2", ["second-output", "Second question"]),
        ("--no-tools", ["First question", "Let me look", "First answer", "Second question"]),
        ("--no-tools --role assistant -n 2", ["Let me look", "First answer"]),
        ("--role user --around 8 -C 1", ["First question", "First answer", "Second question"]),
        ("--role system", []),
    ],
)
def test_show_prints_only_what_is_asked_for(talk, options, expected):
    assert WORDS.findall(talk.out("show", "k", *options.split())) == expected
    assert WORDS.findall(json.dumps(talk.json("show", "k", "--json", *options.split())["messages"])) == expected


def test_tools_cannot_be_both_asked_for_and_left_out(talk):
    assert talk.run("show", "k", "--role", "tool", "--no-tools").returncode == 2


def test_the_dashboard_shows_the_same_parts(talk, web):
    path = f"/sessions/{talk.call('session.get', session='k')['id']}"

    def words(only):
        return WORDS.findall(web.page(f"{path}?only={only}").partition('id="turns"')[2].partition("</section>")[0])

    assert words("user") == ["First question", "Second question"]
    assert words("talk") == ["First question", "Let me look", "First answer", "Second question"]
    assert web.http.get(f"{path}?only=nobody").status_code == 400


def test_a_day_is_the_callers_and_only_a_list_has_what_went_on(daemon):
    zone = daemon.env["TZ"] = "Pacific/Kiritimati"
    midnight = datetime.combine(datetime.now(ZoneInfo(zone)), time(), ZoneInfo(zone))
    for key, hours_back in {"went-on": [23, 0], "ended": [1], "silent": [25, 0]}.items():
        messages = [
            user(f"{key} needle", timestamp=(midnight - timedelta(hours=hours)).isoformat()) for hours in hours_back
        ]
        (daemon.home / f"{key}.jsonl").write_text("\n".join(map(json.dumps, messages)))
        daemon.out("import", f"{key}.jsonl")
    yesterday = ["--since", "Yesterday", "--before", "today"]

    def keys(*options):
        return [entry["title"].split()[0] for entry in daemon.json("list", "--json", *options)]

    weekday = f"{midnight - timedelta(days=1):%A}"
    assert keys(*yesterday) == keys("--on", "yesterday") == keys("--on", weekday) == ["went-on", "ended"]
    assert keys(*yesterday, "--by-last-message") == ["ended"]
    assert [one["session"]["title"] for one in daemon.json("export", *yesterday)] == ["ended needle"]
    assert {hit["title"].split()[0] for hit in daemon.json("search", "needle", "--json", *yesterday)} == {
        "went-on",
        "ended",
    }
    assert daemon.run("list", "--on", "today", "--since", "1h").returncode == 2
    assert "expected a day" in daemon.run("list", "--on", "7d").stderr


def test_the_dashboards_days_link_to_lists_that_agree(daemon, web):
    now = datetime.now(ZoneInfo("UTC"))
    for key, days_back in {"went-on": [1, 0], "silent": [2, 0]}.items():
        messages = [user(key, timestamp=(now - timedelta(days=days)).isoformat()) for days in days_back]
        daemon.call("session.append", session=key, messages=messages)
    date = f"{now - timedelta(days=1):%Y-%m-%d}"
    assert f'href="/sessions?on={date}" aria-label="{date}: 1 session"' in web.page("/")
    for query in (f"on={date}", "on=Yesterday", "since=yesterday&before=today"):
        listing = web.page(f"/sessions?{query}").partition('id="listing"')[2].partition("</table>")[0]
        assert "went-on" in listing and "silent" not in listing
    assert web.http.get("/sessions?on=soon").status_code == 400
