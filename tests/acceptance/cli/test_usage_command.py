import csv
import io
import re

from support.usage import MODEL, paid


def append(daemon, key, *messages):
    return daemon.call("session.append", session=key, messages=messages)["id"]


def test_a_terminal_gets_bars_a_total_and_what_the_prices_are(daemon):
    append(daemon, "k", paid(100_000), paid(50_000, model="claude-haiku-4-5"), paid(7, model="[red]home\x1b[2J"))
    shown = daemon.on_terminal("usage", "--by", "model")
    assert "\x1b[2J" not in shown
    lines = [" ".join(line.split()) for line in re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines()]
    assert lines[2:6] == [
        f"{MODEL} 100 0 0 100K $1.50 {'█' * 30}",
        f"claude-haiku-4-5 100 0 0 50.0K $0.25 {'█' * 5}",
        r"[red]home\x1b[2J 100 0 0 7 no price",
        "Total 300 0 0 150K $1.75+",
    ]
    assert "the API's list prices" in lines[6]
    assert "No price is known for 107 tokens" in lines[7]


def test_a_pipe_gets_exact_figures_in_the_callers_days(daemon):
    append(daemon, "k", paid(1000, at="2026-03-01T20:00:00Z"), paid(5, at="2026-03-01T10:00:00Z", model="mine"))
    daemon.env["TZ"] = "Asia/Tokyo"
    assert daemon.out("usage") == "2026-03-01\t100\t0\t0\t5\t-\n2026-03-02\t100\t0\t0\t1000\t0.015300\n"
    daemon.env["TZ"] = "/usr/share/zoneinfo/Asia/Tokyo"
    assert [row["name"] for row in daemon.json("usage", "--since", "2026-03-02", "--json")["rows"]] == ["2026-03-02"]


def test_csv_has_no_formulas_and_an_empty_cell_for_no_price(daemon):
    titles = ["=1+1", "+A1", "-2", "@SUM(A1)", 'a, "b"']
    for n, title in enumerate(titles):
        append(daemon, f"k{n}", paid(10 - n, input=0, model="mine" if n else MODEL))
        daemon.call("session.title", session=f"k{n}", title=title)
    rows = list(csv.DictReader(io.StringIO(daemon.out("usage", "--by", "session", "--csv"))))
    assert [row["title"] for row in rows] == ["'=1+1", "'+A1", "'-2", "'@SUM(A1)", 'a, "b"']
    assert [row["cost_usd"] for row in rows] == ["0.00015", "", "", "", ""]


def test_with_no_usage_it_says_where_that_comes_from(daemon):
    done = daemon.run("usage")
    assert (done.returncode, done.stdout) == (0, "")
    assert "No usage was found" in done.stderr
    assert daemon.run("usage", "--csv", "--json").returncode == 2
