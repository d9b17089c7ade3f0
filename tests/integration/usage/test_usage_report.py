"""What a report adds up, by which rows, and at what price."""

import pytest
from pytest import approx

from sessiond.protocol.errors import Invalid, NotFound
from support.damage import files_with
from support.repositories import committing, editing, repository, transcript, worktree
from support.talk import assistant, user
from support.usage import MODEL, column, outputs, paid, report


def test_the_kinds_of_tokens_are_apart_and_each_has_its_rate(app):
    cache = {
        "cache_read_input_tokens": 20_000,
        "cache_creation_input_tokens": 3000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000},
    }
    app.append("k", user(), paid(500, input=100, cache=cache, at="2026-03-01T10:00:00Z"), assistant())
    total = {
        "input_tokens": 100,
        "cache_read_tokens": 20_000,
        "cache_write_tokens": 3000,
        "output_tokens": 500,
        "cost_usd": approx((100 * 3 + 20_000 * 0.3 + 2000 * 3.75 + 1000 * 6 + 500 * 15) / 1e6),
        "unpriced_tokens": 0,
        "requests": 1,
    }
    assert report(app, time_zone="UTC") == {
        "rows": [{"name": "2026-03-01", **total}],
        "total": total,
        "left_out": 0,
        "unpriced_models": [],
        "partial": False,
    }


def test_an_empty_store_has_no_rows_and_no_cost(app):
    app.append("k", user(), assistant())
    answer = report(app)
    assert (answer["rows"], answer["total"]["cost_usd"], answer["total"]["requests"]) == ([], None, 0)


def test_each_request_has_the_rate_of_its_own_size(app):
    app.append("k", *(paid(0, input=size, at="2026-03-01T10:01:00Z") for size in (150_000, 200_000, 200_001)))
    app.append("k", paid(0, input=300_000, at="2026-03-01T12:00:00Z"))
    assert report(app)["total"]["cost_usd"] == approx((350_000 * 3 + 500_001 * 6) / 1e6)


def test_each_request_has_the_rate_of_its_own_day(app):
    app.append("k", *(paid(0, input=1_000_000, model="o3", at=f"2025-06-{day}T10:00:00Z") for day in ("01", "20")))
    assert column(app, "cost_usd", "day", time_zone="UTC") == {"2025-06-01": 10, "2025-06-20": 2}


def test_what_has_no_price_is_never_free(app):
    app.append("mixed", paid(10), paid(20, model="home-made"))
    app.append("unknown", paid(30, model=None))
    assert column(app, "cost_usd") == {"mixed": approx(0.00045), "unknown": None}
    assert column(app, "unpriced_tokens") == {"mixed": 120, "unknown": 130}
    assert column(app, "cost_usd", "model") == {MODEL: approx(0.00045), "home-made": None, None: None}
    assert report(app)["unpriced_models"] == [None, "home-made"]


def test_the_users_prices_go_first_and_hold_at_once(app):
    cache = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 10_000}
    app.append("k", paid(), paid(model="Qwen3:8b", cache=cache), paid(model="qwen3:free"), paid(model="big[1m]"))
    assert column(app, "cost_usd", "model")["Qwen3:8b"] is None
    app.configure("""
        [[price]]
        model = "qwen3*"
        input = 2
        output = 10
        cache_read = 0.5
        [[price]]
        model = "*:free"
        input = 0
        output = 0
        [[price]]
        model = "claude-*"
        input = 1
        output = 1
        [[price]]
        model = "big[1m]"
        input = 0
        output = 1
    """)
    assert column(app, "cost_usd", "model") == {
        "Qwen3:8b": approx((100 * 2 + 10 * 10 + 1000 * 0.5 + 10_000 * 2) / 1e6),
        "qwen3:free": 0,
        MODEL: approx(110 / 1e6),
        "big[1m]": approx(10 / 1e6),
    }


def test_days_are_those_of_the_zone_also_where_its_clocks_change(app):
    times = ("2026-03-28T22:50:00Z", "2026-03-28T23:10:00Z", "2026-03-29T21:59:59Z", "2026-03-29T22:00:00Z")
    app.append("k", *(paid(10**n, at=at) for n, at in enumerate(times)))
    assert outputs(app, "day", time_zone="Europe/Berlin") == {"2026-03-28": 1, "2026-03-29": 110, "2026-03-30": 1000}
    app.append("nepal", paid(1, at="2026-04-01T18:14:59Z"), paid(2, at="2026-04-01T18:15:00Z"))
    assert outputs(app, "day", time_zone="Asia/Kathmandu", session="nepal") == {"2026-04-01": 1, "2026-04-02": 2}


def test_a_period_goes_by_each_reply_to_the_microsecond(app):
    times = ("2026-03-01T10:01:00Z", "2026-03-01T10:02:00Z", "2026-03-01T10:20:00Z", "2026-03-01T10:31:00Z")
    app.append("k", *(paid(10**n, at=at) for n, at in enumerate(times)))
    assert outputs(app, since=times[1]) == {"k": 1110}
    assert outputs(app, since="2026-03-01T10:02:00.000001Z", before=times[3]) == {"k": 100}
    assert outputs(app, since=times[0], before=times[1]) == {"k": 1}
    assert outputs(app, since=times[3], before=times[0]) == {}


def test_a_limit_keeps_the_latest_days_or_the_dearest_rows_and_the_whole_total(app):
    for day, output in ((1, 30), (2, 10), (3, 20)):
        app.append(f"k{day}", paid(output, at=f"2026-03-0{day}T12:00:00Z"))
    assert list(outputs(app, "day", limit=2, time_zone="UTC")) == ["2026-03-02", "2026-03-03"]
    answer = report(app, "session", limit=2)
    assert [row["key"] for row in answer["rows"]] == ["k1", "k3"]
    assert (answer["left_out"], answer["total"]["output_tokens"]) == (1, 60)


def test_a_reply_that_was_taken_back_was_paid_for(app):
    app.append("k", user(), paid(10), user(), paid(20))
    app.call("session.rewind", session="k", last=2)
    assert outputs(app) == {"k": 30}


def test_usage_that_comes_after_a_start_without_any_is_counted(app):
    app.append("k", user(), assistant())
    assert outputs(app) == {}
    app.append("k", paid(10))
    assert outputs(app) == {"k": 10}


def test_a_lost_index_comes_back_the_same(app):
    app.append("k", user(), paid(10))
    app.call("session.fork", session="k", key="fork")
    app.append("fork", paid(5))
    before = report(app, "session")
    app.stop()
    (app.home / "cache/usage.sqlite").write_bytes(b"\xff" * 9000)
    app.start()
    assert report(app, "session") == before


def test_deleting_takes_usage_out_and_a_purge_leaves_no_trace(app):
    app.append("stays", paid(1))
    session_id = app.append("goes", paid(10, model="quagga-large"))["id"]
    assert outputs(app) == {"stays": 1, "goes": 10}
    app.call("session.delete", session="goes")
    assert outputs(app) == {"stays": 1}
    app.call("session.undelete", session=session_id)
    assert outputs(app) == {"stays": 1, "goes": 10}
    app.call("store.purge", sessions=[session_id])
    assert files_with(app.home, "quagga") == []
    assert outputs(app) == {"stays": 1}


def test_odd_usage_and_times_break_nothing(app):
    odd = [{"input_tokens": -5, "output_tokens": "7"}, {"output_tokens": 1e300}, {"side_requests": [1, {"model": 2}]}]
    app.append("k", *(assistant(usage=usage, model="a\x00\ud800") for usage in odd))
    app.append("k", paid(1, at="0001-01-01T00:00:00Z"), user(usage={"output_tokens": 1000}))
    assert outputs(app) == {"k": 8}
    assert sum(outputs(app, "day", time_zone="America/New_York").values()) == 8


@pytest.mark.parametrize(
    ("params", "error"),
    [
        ({"by": "week"}, "by"),
        ({"since": "soon"}, "since: expected an age"),
        ({"time_zone": "Mars/Olympus"}, "time_zone: expected a zone"),
        ({"time_zone": ":/etc/localtime"}, "not a file"),
        ({"session": "nowhere"}, "nowhere"),
    ],
)
def test_bad_parameters_are_named(app, params, error):
    with pytest.raises((Invalid, NotFound), match=error):
        app.call("usage.report", **params)


def test_a_project_has_its_worktrees_and_the_filters_choose_whole_sessions(app, home):
    shop = repository(home / "work/shop")
    tax = worktree(shop, home / "elsewhere/tax")
    app.take_in(transcript(home, "top", shop, editing(shop / "a.py")))
    app.take_in(transcript(home, "tree", tax, editing(tax / "b.py"), committing("3f9a1c2", "Tax", "tax"), branch="tax"))
    app.take_in(transcript(home, "plain", home / "notes", editing(home / "notes/c.txt")))
    app.append("k", paid(1000))
    each = outputs(app)
    assert outputs(app, "project") == {
        str(shop): each["top"] + each["tree"],
        str(home / "notes"): each["plain"],
        None: 1000,
    }
    assert outputs(app, project="shop").keys() == outputs(app, project=str(tax)).keys() == {"top", "tree"}
    for chosen in ({"branch": "tax"}, {"file": str(shop / "b.py")}, {"commit": "3f9a"}):
        assert outputs(app, **chosen) == {"tree": each["tree"]}
    assert outputs(app, project="shop", folders=[str(shop)]).keys() == {"top"}
