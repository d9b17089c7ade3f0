import base64
import hashlib
import re
import shutil

import pytest

from support.dashboard import HOSTILE, assert_harmless, fill_with_hostile_text, tags_in
from support.everything import fill
from support.repositories import committing, editing, transcript
from support.talk import assistant, calling, chat, result, shared, user


def link(html, label):
    found = re.search(rf'href="([^"]*)"[^>]*>[↑↓ ]*{label}<', html)
    return found and found[1].replace("&amp;", "&")


def shown(html):
    return [int(n) for n in re.findall(r">Message (\d+)</p>", html)]


def test_an_empty_store_says_what_to_do(web):
    for path, advice in {
        "/": "sessions follow --all",
        "/flags": "--kind flag",
        "/tasks": "--kind task",
        "/threads": "--thread",
        "/memory": "memory_scope",
        "/sessions": "start one",
        "/search?q=x": "Nothing matches",
    }.items():
        assert advice in web.page(path)
    for path, status in {
        "/sessions/none": 404,
        "/none": 404,
        "/sessions?status=x": 400,
        "/search?limit=x": 400,
    }.items():
        assert (response := web.http.get(path)).status_code == status and "Back to the overview" in response.text


def test_hostile_text_is_text_on_every_page(web, daemon):
    for path in fill_with_hostile_text(daemon):
        assert_harmless(html := web.page(path))
        assert "&lt;script&gt;window.harmed" in html
    assert_harmless(web.http.get("/sessions", params={"since": HOSTILE}).text)
    session = daemon.call("session.get", session=HOSTILE)["id"]
    assert web.http.get(f"/sessions/{session}/4").headers["content-type"].startswith("text/plain")


def test_a_sessions_page_has_its_work(web, daemon):
    fill(daemon)
    html = web.page("/sessions/everything")
    for piece in ("Twelve", "Use Redis", "Writing", "Fine", "interrupted", "1 compaction", "sessions resume session-"):
        assert piece in html
    assert "A summary stands for what is above" in html
    assert "&lt;session_summary&gt;" in web.page("/sessions/everything?view=context")
    assert "raise the budget" in web.page("/sessions/everything?view=context&budget=5")
    hit = next(one["href"] for _, one in tags_in(web.page("/search?q=redis")) if "hit" in one.get("class", ""))
    assert re.search(r"turn record +sought", web.page(hit))


@pytest.mark.parametrize("archived", [False, True])
def test_paging_passes_every_message_once_in_either_direction(web, daemon, archived):
    for start in range(0, 250, 50):
        daemon.call("session.append", session="k", messages=[user(f"Message {n}") for n in range(start, start + 50)])
        daemon.call("record.add", session="k", kind="log", content="Between")
    if archived:
        daemon.call("session.archive", session="k")
    for first, label in (("/sessions/k", "Earlier"), ("/sessions/k?after=0", "Later")):
        pages = [web.page(first)]
        while onward := link(pages[-1], label):
            pages.append(web.page(onward))
        assert [n for html in pages[:: 1 if label == "Later" else -1] for n in shown(html)] == list(range(250))
        assert len(pages) == 4
    assert 120 in shown(web.page("/sessions/k?around=126")) and 249 in shown(web.page("/sessions/k?around=999"))


def test_a_long_text_is_cut_on_the_page_and_whole_behind_its_link(web, daemon):
    daemon.call("session.append", session="k", messages=[calling("c"), result("c", "x" * 30_000 + "theend")])
    html = web.page("/sessions/k")
    assert "theend" not in html
    assert web.page(link(html, "Open the whole message")).endswith("theend")
    assert "theend" in web.page("/api/sessions/k/export?format=html")


def test_forms_work_without_script(web, daemon):
    def post(action, **fields):
        return web.http.post(f"/do/{action}", data=fields, headers={"Referer": f"{web.origin}//h.invalid/flags?a=1"})

    place = post("start", content="One\r\n  two", role="system").headers["location"]
    session = place.rpartition("/")[2]
    assert post("title", session=session, title="Ünï").headers["location"] == "/h.invalid/flags?a=1"
    assert daemon.call("session.read", session=session)["messages"][0]["content"] == "One\n  two"
    entry = daemon.call("session.get", session=session)
    assert entry["title"] == "Ünï"
    assert "already" in post("start", key=entry["key"], content="Again").text
    assert "Title: it is blank" in post("title", session=session, title=" ").text
    assert post("append", session="gone", content="Hi").status_code == 404


def test_an_export_is_one_whole_harmless_file(daemon):
    fill_with_hostile_text(daemon)
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    key = "sk-ant-api03-" + "Ab1" * 20
    daemon.call("session.append", session=HOSTILE, messages=[*chat(100), user([picture]), assistant(key)])
    daemon.call("session.append", session=HOSTILE, messages=[user("Taken back")])
    daemon.call("session.rewind", session=HOSTILE, last=1)
    daemon.out("export", HOSTILE, "-o", "one.html")
    assert_harmless(html := (daemon.home / "one.html").read_text())
    assert all(f"Answer {n}:" in html for n in range(100)) and "Taken back" not in html
    assert key not in html and "Masked 1 secret." in html
    assert not {"script", "link"} & dict(tags_in(html)).keys() and 'src="data:image/png;base64,AAAA"' in html
    style = re.search("<style>(.*?)</style>", html, re.DOTALL)[1]
    assert base64.b64encode(hashlib.sha256(style.encode()).digest()).decode() in html
    assert key in daemon.out("export", HOSTILE, "--format", "html", "--no-redact")
    assert daemon.run("export", "--all", "--format", "html").returncode == 2
    daemon.out("export", "--all", "--format", "html", "-o", "all")
    assert len(list((daemon.home / "all").glob("*.html"))) == 2


def test_real_transcripts_show_on_every_page(web, daemon):
    for home in shared("data/agents").glob("*/home"):
        shutil.copytree(home, daemon.home / home.parent.name, copy_function=shutil.copyfile)
        daemon.call("session.import", path=str(daemon.home / home.parent.name))
    daemon.call("session.import", path=str(shared("data/pi/before-compaction.jsonl")))
    entries = daemon.call("session.list")["sessions"]
    assert len(entries) > 10
    for entry in entries:
        for path in ("/sessions/{}", "/sessions/{}?view=context&whole=1", "/api/sessions/{}/export?format=html"):
            assert_harmless(html := web.page(path.format(entry["id"])))
            assert 'class="turn user' in html


def test_images_unknown_parts_and_odd_names(web, daemon):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}
    parts = [{"type": "refusal", "refusal": "I would rather not"}, picture]
    daemon.call("session.append", session="k", messages=[assistant(parts)])
    html = web.page("/sessions/k")
    assert "I would rather not" in html and "I would rather not" in web.page(link(html, "text"))
    image = web.http.get(next(one["src"] for _, one in tags_in(html) if one.get("class") == "picture"))
    assert (image.headers["content-type"], image.content) == ("image/png", b"ABC")
    assert [web.http.get(f"/sessions/k/{rest}").status_code for rest in ("3/0", "99", "9" * 5000)] == [404, 404, 400]

    daemon.call("thread.set", name="x\x1by %41")
    fields = {one["name"]: one["value"] for _, one in tags_in(web.page("/threads")) if one.get("type") == "hidden"}
    web.http.post("/do/thread", data=fields)
    assert [(one["name"], one["status"]) for one in daemon.call("thread.list")["threads"]] == [
        ("x\x1by %41", "resolved")
    ]


def test_what_was_taken_back_is_marked(web, daemon):
    session = daemon.call("session.append", session="k", messages=[user("Hello"), user("Plant tulips")])["id"]
    daemon.call("session.rewind", session="k", last=1)
    old = daemon.call("record.add", session="k", kind="record", content="Red tulips")["id"]
    new = daemon.call("record.add", session="k", kind="record", content="Roses", supersedes=old)["id"]
    hits = web.page("/search?q=tulips")
    assert ">abandoned<" in hits and ">superseded<" in hits
    page = web.page(f"/sessions/{session}?around=4")
    assert page.count("Plant tulips") == page.count("card withdrawn") == 1 and f"superseded by <code>{new}" in page


def test_sessions_are_found_by_what_they_did_and_a_page_shows_that(web, daemon):
    calls = editing("src/billing.py"), editing(HOSTILE), committing("3f9a1c2", "<b>Round</b> once")
    daemon.out("import", transcript(daemon.home, "one", "/work/shop", *calls, branch=HOSTILE))
    daemon.out("import", transcript(daemon.home, "two", "/work/other"))
    for page in ("/sessions?", "/search?q=rounding&"):
        for chosen in ("file=billing.py&commit=&branch=", "commit=3f9a1c2", "project=shop"):
            assert_harmless(html := web.page(page + chosen).partition("<main")[2])
            assert ("/sessions/one" in html, "/sessions/two" in html) == (True, False)
    assert_harmless(html := web.page("/sessions/one"))
    assert "<code>src/billing.py</code>" in html
    assert "&lt;b&gt;Round&lt;/b&gt; once</bdi>" in html


def test_search_groups_partial_matches_by_session(web, daemon):
    for key, count in (("one", 2), ("two", 1)):
        daemon.call("session.append", session=key, messages=[user("A walrus", agent="claude")] * count)
    html = web.page("/search?q=walrus+zebra")
    assert "No message has every word" in html
    groups = html.split('<section class="card found">')[1:]
    assert [(group.count('class="hit"'), "Claude Code" in group) for group in groups] == [(2, True), (1, True)]
    assert "Nothing matches" in web.page("/search?q=walrus+zebra&mode=words")
    assert "search by meaning is off" in web.http.get("/search?q=walrus&mode=meaning").text
