"""`session.read` with `last`, which answers from memory for a session that was read before."""

import json
import random

import pytest

from sessiond.storage.log.store import session_log
from support.embedded import Embedded
from support.talk import assistant, contents, user


def test_the_last_messages_are_those_of_the_log_whatever_happens_between_reads(app):
    chance = random.Random(0)
    app.append("k", user("first"))
    changes = [
        lambda n: app.append("k", user(f"one {n}"), once=f"once {n}"),
        lambda n: app.append("k", user(f"é\u2028{n}"), assistant("two") | {"extra": 10**30}),
        lambda n: app.append("k", user("x" * 50_000)),
        lambda n: app.call("session.title", session="k", title=f"Title {n}"),
        lambda n: app.call("session.rewind", session="k", last=1),
        lambda n: app.call("session.rewind", session="k", keep=[[0, 1000]]),
        lambda n: app.call("session.archive", session="k"),
    ]
    for number in range(120):
        chance.choices(changes, weights=[8, 4, 1, 2, 1, 1, 1])[0](number)
        count = chance.choice([1, 3, 3, 20])
        assert app.read("k", last=count) == app.read("k")[-count:]
    assert app.read("k", last=0) == []


@pytest.mark.local_store
def test_a_second_read_does_not_parse_the_log_again(app, monkeypatch):
    app.append("k", user("a"), user("b"))
    app.read("k", last=2)
    monkeypatch.setattr(type(app.parts.admin.reader(session_log("any"))), "tail", None)

    app.append("k", user("c"))

    assert contents(app.read("k", last=2)) == ["b", "c"]


def test_a_log_that_was_edited_is_read_again(home):
    with Embedded(home / "store", "files") as app:
        path = app.path(app.append("k", user("quagga"))["id"])
        app.read("k", last=5)

        path.write_bytes(path.read_bytes().replace(b"quagga", b"okapi"))

        assert contents(app.read("k", last=5)) == ["okapi"]


def test_an_import_that_extends_or_amends_a_session_shows_in_its_last_messages(app, home):
    path = home / "talk.jsonl"
    for said in (["One", "Two"], ["One", "Two", "Thr"], ["One", "Two", "Three"], ["One", "Two", "Three", "Four"]):
        path.write_text("".join(json.dumps(user(text, id=f"m{n}")) + "\n" for n, text in enumerate(said)))
        (session,) = app.take_in(path)["sessions"]
        assert contents(app.read(session["id"], last=9)) == said


def test_a_purged_session_does_not_show_in_another_that_takes_its_id(app, other, home):
    session_id = other.append("k", user("quagga"))["id"]
    log = "".join(json.dumps(line) + "\n" for line in other.lines(session_id))
    path = home / "talk.jsonl"
    for text in ("quagga", "okapi"):
        path.write_text(log.replace("quagga", text))
        app.take_in(path)
        assert contents(app.read(session_id, last=9)) == [text]
        app.call("store.purge", sessions=[session_id])
