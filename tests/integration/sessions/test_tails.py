"""`session.read` with `last`, which answers from memory for a session that was read before."""

import random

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
