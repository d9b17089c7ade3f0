from support.dashboard import HOSTILE, assert_harmless, tags_in
from support.usage import paid


def test_the_page_has_each_rows_cost_and_bar(daemon, web):
    assert "No usage yet" in web.page("/usage")
    daemon.call("session.append", session="k", messages=[paid(100_000, input=0), paid(5, model=HOSTILE)])
    daemon.call("session.title", session="k", title=HOSTILE)
    page = web.page("/usage?by=model")
    assert all(text in page for text in ("list prices", "$1.50+", "no price", "No price is known for 105 tokens"))
    assert [attributes["width"] for tag, attributes in tags_in(page) if tag == "rect"] == ["100.0%", "0.0%"]
    for by in ("day", "project", "model", "agent", "session"):
        assert_harmless(web.page(f"/usage?by={by}&session=k"))
    assert "No usage matches" in web.page("/usage?agent=codex")
    assert web.http.get("/usage?by=week").status_code == 400
