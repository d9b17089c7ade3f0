"""The dashboard in real Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.dashboard import HOSTILE, fill_with_hostile_text
from support.everything import fill
from support.scratch import eventually
from support.talk import assistant, calling, chat, contents, result, user
from support.transcripts import claude_chat, put

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="it needs Chromium on the PATH")
expect.set_options(timeout=15_000)


@pytest.fixture
def page(web):
    """It may ask no other server, and break no rule of its policy."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        context = browser.new_context(base_url=web.origin, permissions=["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", lambda one: one.url.startswith((web.origin, "data:", "file:")) or faults.append(one.url))
        page.goto(web.link)
        yield page
        browser.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_session_is_started_renamed_and_managed(page, web, daemon):
    assert page.url == f"{web.origin}/"
    page.get_by_role("link", name="New Session").click()
    # This waits for the page's script too.
    page.wait_for_url("**/new")
    page.get_by_label("Key").fill("k")
    page.get_by_label("First message").fill("Why is **billing** slow?")
    page.keyboard.press("Control+Enter")
    page.wait_for_url("**/sessions/*")
    expect(page.locator(".turn .typed")).to_have_text("Why is **billing** slow?")

    page.locator("#title").click()
    page.keyboard.type("Not this")
    page.keyboard.press("Escape")
    page.locator("#listed [aria-current]").click()
    page.keyboard.type("Billing\n")
    for place in ("#title", "#listed .name"):
        expect(page.locator(place)).to_have_text("Billing")
    expect(page.locator("#title")).to_be_focused()

    for button, fact in (("Pin", "pinned"), ("Archive", "archived"), ("Restore", "active")):
        press(page, button)
        expect(page.locator("#facts")).to_contain_text(fact)
    expect(page.locator(".coming")).to_contain_text(re.compile(r"idle.*in (29m|30m)"))
    daemon.call("session.append", session="k", messages=chat(60, words=100))
    press(page, "Compact")
    expect(page.locator(".chart .compaction")).to_have_count(1)

    page.get_by_role("button", name="Copy").click()
    session = daemon.call("session.get", session="k")["id"]
    eventually(lambda: page.evaluate("navigator.clipboard.readText()") == f"sessions resume {session}")
    page.locator("#exports summary").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML, secrets masked").click()
    download.value.save_as(path := daemon.home / download.value.suggested_filename)
    page.goto(path.as_uri())
    expect(page.locator(".turn")).to_have_count(121)
    expect(page.locator(".turn.user").first).to_have_css("border-radius", "8px")


def test_pages_are_live_and_keep_what_is_open_or_typed(page, daemon):
    daemon.call("session.append", session="k", messages=[user(), *chat(50), calling("c")])
    expect(page.locator("#tiles")).to_contain_text("active1")
    page.locator("#listed .name").click()
    page.wait_for_url("**/sessions/*")
    page.locator(".fold summary").click()
    page.get_by_label("Message", exact=True).fill("Half typed")
    daemon.call("session.append", session="k", messages=[result("c", "the output"), assistant("The latest")])
    expect(page.get_by_text("the output")).to_be_visible()
    expect(page.locator(".turn").last).to_contain_text("The latest")
    expect(page.locator(".turn").last).to_be_in_viewport()
    daemon.call("session.rewind", session="k", last=1)
    expect(page.locator(".turn.abandoned")).to_contain_text("The latest")

    daemon.kill()
    press(page, "Add")
    expect(page.locator("#notice")).to_contain_text("daemon")
    daemon.start()
    press(page, "Add")
    expect(page.locator(".turn").last).to_contain_text("Half typed")
    expect(page.get_by_label("Message", exact=True)).to_be_empty()
    assert contents(daemon.call("session.read", session="k")["messages"]).count("Half typed") == 1

    daemon.call("session.import", path=str(put(daemon.home / "t.jsonl", claude_chat("Imported one"))))
    expect(page.locator("#listed .name")).to_have_count(2)
    page.get_by_label("Agent").select_option("claude")
    expect(page.locator("#listed .name")).to_have_text(["Imported one"])
    page.reload()
    expect(page.locator("#listed .name")).to_have_text(["Imported one"])


def test_the_boards_are_worked_in_place(page, daemon):
    fill(daemon)
    page.goto("/flags")
    page.get_by_label("Verdict").fill("Go ahead")
    daemon.call("record.add", session="everything", kind="flag", content="A later one")
    expect(page.locator("#places .count")).to_have_text("2")
    page.keyboard.press("Enter")
    expect(page.locator("#reviewed")).to_contain_text("Go ahead")
    assert [flag["content"] for flag in daemon.call("flag.list")["flags"]] == ["A later one"]

    page.goto("/tasks")
    page.get_by_label("Status").select_option("done")
    press(page, "Move")
    expect(page.locator("#column-done")).to_contain_text("Write it")
    page.goto("/threads")
    press(page, "Resolve")
    expect(page.locator("#board .badge")).to_have_text("resolved")

    page.goto("/memory?scope=own")
    page.get_by_text("Remember something").click()
    page.get_by_label("What to remember").fill("Deploy on Fridays")
    press(page, "Remember")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Forget")
    expect(page.locator("#empty")).to_be_visible()

    page.goto("/sessions/everything")
    page.get_by_label("Feedback").select_option("too_large")
    press(page, "Note")
    expect(page.locator("#assemblies .said")).to_have_count(2)


def test_keys_themes_and_a_narrow_window(page, daemon):
    for key in ("a", "b"):
        daemon.call("session.append", session=key, messages=[*chat(60), user(f"Needle{key}"), *chat(60)])
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    expect(page.locator("#sidebar")).to_be_hidden()
    page.keyboard.type("jj\n")
    page.wait_for_url("**/sessions/*")
    expect(page.locator("#facts")).to_contain_text("key a")
    page.keyboard.type("/needleb\n")
    page.locator(".hit").press("Enter")
    expect(page.locator(".sought")).to_contain_text("Needleb")
    expect(page.locator(".sought")).to_be_in_viewport()

    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 23, 28)")
    page.locator("#theme").press("Enter")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_hostile_text_runs_nothing_loads_nothing_and_fits_a_narrow_window(page, daemon):
    page.set_viewport_size({"width": 360, "height": 700})
    for path in fill_with_hostile_text(daemon):
        page.goto(path)
        page.evaluate("document.querySelectorAll('.fold').forEach((fold) => (fold.open = true))")
        assert page.evaluate("window.harmed") is None
        assert page.evaluate("[...document.querySelectorAll('html, main')].every((e) => e.scrollWidth <= 360)"), path
    daemon.out("export", HOSTILE, "-o", "one.html")
    page.goto((daemon.home / "one.html").as_uri())
    assert page.evaluate("window.harmed") is None


def test_an_update_moves_no_focus_fold_or_place(page, daemon):
    daemon.call("session.append", session="k", messages=[*chat(30), calling("c", text="line\n" * 300)])
    daemon.call("session.pin", session="k")
    daemon.call("session.checkpoint", session="k", state={"first": 1})
    page.goto("/sessions/k")
    page.locator("#checkpoints summary").click()
    page.locator(".fold summary").click()
    page.locator(".fold pre").evaluate("(pre) => (pre.scrollTop = 900)")
    page.locator("#m9").scroll_into_view_if_needed()
    page.get_by_role("button", name="Unpin").focus()
    daemon.call("session.append", session="k", messages=[result("c"), *chat(300, words=0)])
    daemon.call("session.checkpoint", session="k", state={"second": 2})
    daemon.call("session.interrupt", session="k")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    expect(page.locator("#checkpoints details[open]")).to_contain_text("first")
    expect(page.locator("#m9")).to_be_in_viewport()
    expect(page.locator("#later")).to_be_attached()
    assert page.locator(".fold pre").first.evaluate("(pre) => pre.scrollTop") == 900
    daemon.call("session.delete", session="k")
    expect(page.locator("#offline")).to_have_text("Deleted")


def test_an_open_page_starts_no_daemon_and_comes_back_with_one(page, web, daemon):
    daemon.out("stop")
    expect(page.locator("#offline")).to_have_text("No daemon")
    assert page.reload().status == 503
    daemon.start()
    expect(page.get_by_role("heading", name="No sessions yet")).to_be_visible(timeout=40_000)


@pytest.mark.parametrize("has_move_before", [True, False])
def test_an_update_above_keeps_the_readers_place_and_selection(page, daemon, has_move_before):
    """Without `moveBefore`, as in older browsers, an element that is moved loses its scroll position."""
    if not has_move_before:
        page.add_init_script("delete Element.prototype.moveBefore")
    messages = [*chat(30, words=100), calling("c"), result("c", "line\n" * 300), *chat(8, words=100)]
    daemon.call("session.append", session="k", messages=messages)
    page.goto("/sessions/k")
    page.locator(".fold summary").click()
    output = page.locator(".fold pre").last
    output.evaluate("(pre) => (pre.scrollTop = 900)")
    output.evaluate("(pre) => { document.activeElement.blur(); getSelection().selectAllChildren(pre); }")
    top = output.bounding_box()["y"]

    daemon.call("session.compact", session="k", keep_messages=30)
    expect(page.locator("#kept")).to_be_attached()
    assert output.evaluate("(pre) => pre.scrollTop") == 900
    assert output.bounding_box()["y"] == pytest.approx(top, abs=2)
    assert page.evaluate("getSelection().toString()").count("line") == 300


def test_an_update_keeps_what_is_typed_or_chosen_in_a_field_without_focus(page, daemon):
    fill(daemon)
    page.goto("/flags")
    page.get_by_label("Verdict").fill("Half typed")
    page.get_by_label("Verdict").blur()
    daemon.call("record.add", session="everything", kind="flag", content="A later one")
    expect(page.locator("#board form")).to_have_count(2)
    verdicts = page.get_by_label("Verdict")
    assert [field.input_value() for field in verdicts.all()] == ["", "Half typed"]

    page.goto("/tasks")
    page.get_by_label("Status").select_option("done")
    daemon.call("record.add", session="everything", kind="task", content="A later one")
    expect(page.locator("#board form")).to_have_count(2)
    assert [field.input_value() for field in page.get_by_label("Status").all()] == ["", "done"]


def test_a_new_title_waits_behind_the_one_being_typed(page, daemon):
    daemon.call("session.append", session="k", messages=[user()])
    page.goto("/sessions/k")
    page.locator("#title").click()
    page.keyboard.type("Mine")
    page.keyboard.press("ArrowLeft")
    daemon.call("session.title", session="k", title="Theirs")
    expect(page.locator("#title")).to_have_text("Theirs")
    expect(page.locator("#title")).to_be_hidden()
    page.keyboard.type("-")
    expect(page.get_by_label("Title")).to_have_value("Min-e")

    page.keyboard.press("Escape")
    page.locator("#title").click()
    expect(page.get_by_label("Title")).to_have_value("Theirs")


def test_a_focused_button_never_turns_into_another(page, daemon):
    daemon.call("session.append", session="k", messages=[user()])
    page.goto("/sessions/k")
    page.locator("#exports summary").click()
    page.get_by_role("button", name="Archive").focus()
    daemon.call("session.archive", session="k")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    expect(page.locator("button:focus")).to_have_count(0)
    expect(page.locator("#exports")).to_have_attribute("open", "")

    daemon.call("thread.set", name="first")
    page.goto("/threads")
    page.get_by_role("button", name="Resolve").focus()
    daemon.call("thread.set", name="second")
    expect(page.locator("#board .card")).to_have_count(2)
    expect(page.locator(".card", has_text="first").get_by_role("button", name="Resolve")).to_be_focused()


def test_a_form_stays_busy_through_an_update(page, daemon):
    daemon.call("session.append", session="k", messages=[user()])
    page.goto("/sessions/k")
    held = []
    page.route("**/do/fork", lambda route: held.append(route))
    press(page, "Fork")
    daemon.call("session.pin", session="k")
    expect(page.locator("#facts")).to_contain_text("pinned")
    expect(page.locator("form[action='/do/fork']")).to_have_attribute("aria-busy", "true")
    assert len(held) == 1
    held[0].abort()
