"""What every `LogStore` does alike."""

import asyncio
from contextlib import closing

import pytest

from sessiond.protocol.errors import Conflict
from sessiond.protocol.locations import STORES
from sessiond.state.sessions.session import Session
from sessiond.storage.log.store import HeadMoved, LogId, session_log
from sessiond.storage.sessions.rows import Snapshot
from support.backends import backend_in
from support.damage import rewrite

WHEN = "2026-04-06T08:00:00Z"
HEADER = {"seq": 1, "type": "session", "format": 1, "id": "s", "timestamp": WHEN}
STARTED = {"seq": 2, "type": "state", "from": "new", "to": "active", "reason": "message", "timestamp": WHEN}
LOG = session_log("s")


def line(seq, content="hello"):
    return {"seq": seq, "role": "user", "content": content, "timestamp": WHEN}


def session_of(*lines):
    session = Session("s")
    for each in lines:
        session.apply(each)
    return session


@pytest.fixture(params=STORES)
def kind(request):
    return request.param


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def store(kind, tmp_path):
    with closing(backend_in(tmp_path, kind)) as admin:
        admin.prepare()
        with closing(admin.open_store()) as opened:
            opened.catalog.load_stale = lambda: asyncio.sleep(0)
            yield opened


def stored(store, through, log=LOG):
    return list(store.reader(log).forward(0, through))


@pytest.mark.parametrize("content", ["small", "large " * 10_000], ids=["in a group", "alone"])
def test_an_append_to_a_head_that_has_moved_is_refused_and_stores_nothing(store, run, content):
    first = run(store.create(LOG, [HEADER]))
    second = run(store.append(first, [line(2, "won")]))

    with pytest.raises(HeadMoved):
        run(store.append(first, [line(2, content)], is_urgent=True))

    assert (first.seq, second.seq) == (1, 2)
    assert (run(store.is_current(first)), run(store.is_current(second))) == (False, True)
    assert run(store.replay(LOG)) == second
    assert stored(store, 2) == [HEADER, line(2, "won")]


def test_of_two_appends_at_once_to_one_head_one_wins(store, run):
    head = run(store.create(LOG, [HEADER]))

    async def race():
        appends = [store.append(head, [line(2, content)], is_urgent=True) for content in ("one", "two")]
        return await asyncio.gather(*appends, return_exceptions=True)

    won, lost = run(race())

    assert isinstance(lost, HeadMoved)
    assert run(store.replay(LOG)) == won
    assert stored(store, 2) == [HEADER, line(2, "one")]


def test_a_rewrite_by_another_program_moves_the_head(store, run, kind, tmp_path):
    head = run(store.create(LOG, [HEADER, line(2, "tulip")]))
    rewrite(tmp_path, kind, "s", lambda data: data.replace(b"tulip", b"orchid"))

    with pytest.raises(HeadMoved):
        run(store.append(head, [line(3)]))


def test_a_log_is_created_once(store, run):
    run(store.create(LOG, [HEADER]))

    with pytest.raises(Conflict):
        run(store.create(LOG, [HEADER, line(2)]))

    assert run(store.replay(LOG)).seq == 1


def test_the_catalog_has_a_write_when_it_returns_and_loses_a_log_that_is_moved_away(store, run):
    head = run(store.create(LOG, [HEADER, STARTED], session_of(HEADER, STARTED)))
    message = line(3) | {"id": "m"}
    session = session_of(HEADER, STARTED, message)
    head = run(store.append(head, [message], session))

    assert run(store.catalog.get("s")) == Snapshot(session, head)
    assert run(store.catalog.seqs_of("s", ["m"])) == {"m": 3}
    assert run(store.stale_sessions()) == []

    run(store.move(LOG, "trash"))

    assert run(store.catalog.get("s")) is None
    assert (run(store.names("sessions")), run(store.names("trash"))) == ([], ["s"])


def test_a_system_log_is_apart_from_a_session_of_its_name(store, run):
    system_log = LogId("system", "s")
    run(store.create(system_log, [HEADER]))

    assert (run(store.exists(system_log)), run(store.exists(LOG))) == (True, False)
    assert stored(store, 1, system_log) == [HEADER]
