"""`app` pulls from `other`, unless a test says otherwise."""

import json
import random
import re

import pytest

from sessiond.client.pulls.remote import Broken
from sessiond.state.log import events
from support.everything import fill
from support.pulls import pull
from support.talk import assistant, chat, contents, user

pytestmark = pytest.mark.usefixtures("clock")


def said(store, session):
    return contents(store.read(session))


def conversations(store):
    return sorted(said(store, entry["id"]) for entry in store.entries())


def log_lengths(*stores):
    """Without the lines that memory adds in the background."""

    def length(store, session):
        return sum(line.get("type") != "learned" for line in store.lines(session))

    return [{entry["id"]: length(store, entry["id"]) for entry in store.entries()} for store in stores]


def assert_settled(one, another):
    """After a pull each way, more of them write nothing, and soon ask for nothing."""
    before = log_lengths(one, another)
    for _ in range(2):
        last = [pull(one, another), pull(another, one, "desk")]
        assert [each.problems + each.sessions for each in last] == [[], []]
    assert log_lengths(one, another) == before
    assert not any(b"pull.offer" in each.sent for each in last)


def test_a_pulled_session_is_whole_and_has_its_host(app, other):
    fill(other)
    done = pull(app, other)
    assert done.problems == [] and done.outcomes.keys() == {entry["id"] for entry in other.entries()}
    for entry in other.entries():
        assert app.get(entry["id"]) == entry | {"host": "laptop"}
        theirs, ours = (store.call("session.log", session=entry["id"])["lines"] for store in (other, app))
        assert [line for line in ours if "role" in line] == [line for line in theirs if "role" in line]
    assert app.call("search", query="重启", host="laptop")["hits"]
    assert_settled(app, other)
    assert {entry["host"] for entry in other.entries()} == {None}


def test_a_second_pull_moves_only_the_new_lines(app, other, later):
    session = other.append("k", *chat(200))["id"]
    other.append("untouched", user("Another matter"))
    pull(app, other)
    later(hours=1)
    other.append("k", user("One more"))
    done = pull(app, other)
    assert done.outcomes == {session: ("extended", 1)}
    assert re.findall(rb'"content":"(.*?)"', done.received) == [b"One more"] and len(done.received) < 3000
    assert said(app, session) == said(other, session)


def test_a_pull_with_nothing_new_names_no_session(app, other):
    for number in range(5):
        other.append(f"k{number}", user())
    pull(app, other)
    app.restart()
    assert json.loads(pull(app, other).received) == {"result": {"buckets": {}, "unreadable": []}}


def test_what_came_from_here_is_not_sent_back(app, other):
    other.append("k", *chat(20))
    pull(app, other)
    assert b'"role"' not in pull(other, app, "desk").received


def test_events_that_point_at_earlier_lines_arrive_where_the_seqs_differ(app, other, later):
    session = other.append("k", *chat(1))["id"]
    pull(app, other)
    app.call("session.title", session=session, title="Named here")
    other.append("k", *chat(3, start=1))
    task = other.call("record.add", session=session, kind="task", content="Add an index")["id"]
    other.call("session.rewind", session=session, last=2)
    pull(app, other)
    later()
    other.call("task.update", id=task, status="done")
    other.call("session.rewind", session=session, last=2)
    other.call("session.pin", session=session, seq=other.read(session)[2]["seq"])
    assert pull(app, other).outcomes == {session: ("extended", 0)}
    assert said(app, session) == said(other, session) and len(said(app, session)) == 4
    assert app.call("record.list", session=session)["records"][0]["status"] == "done"
    pins = [line["message"] for line in app.lines(session) if line.get("type") == "pin_message"]
    assert pins == [app.read(session)[2]["seq"]] != [other.read(session)[2]["seq"]]


def test_a_record_of_an_agents_that_comes_again_is_kept_again(app, other):
    session = other.append("k", user())["id"]
    for count in (1, 2):
        other.run(other.parts.writer.record(session, events.SourceRecord({"type": "mode"})))
        pull(app, other)
        assert sum(line.get("type") == "source_record" for line in app.lines(session)) == count


def test_each_sides_timers_and_compactions_are_no_second_way(app, other, later):
    session = other.append("k", *chat(30))["id"]
    pull(app, other)
    for store in (app, other):
        later()
        store.call("session.compact", session=session)
    later(days=30)
    other.append(session, user("Back again"))
    assert pull(app, other).outcomes == {session: ("extended", 1)}
    pull(other, app, "desk")
    assert_settled(app, other)
    assert len(app.entries()) == len(other.entries()) == 1


def go_two_ways(app, other, later):
    session = other.append("k", user("Common"))["id"]
    pull(app, other)
    later()
    app.append(session, assistant("Here"))
    other.append(session, assistant("There"))
    return session


def test_a_session_that_went_on_in_both_places_is_kept_as_both(app, other, later):
    session = go_two_ways(app, other, later)
    done = pull(app, other)
    (copy,) = done.outcomes
    assert "went on in both places" in done.notes[0] and said(app, copy) == ["Common", "There"]
    (their_copy,) = pull(other, app, "desk").outcomes
    assert other.get(their_copy)["host"] == "desk"
    assert_settled(app, other)
    assert app.get("k")["id"] == other.get("k")["id"] == session

    other.append(session, user("More there"))
    assert pull(app, other).outcomes == {copy: ("extended", 1)}
    app.append(copy, assistant("And here"))
    assert pull(other, app, "desk").outcomes == {session: ("extended", 1)}
    assert conversations(app) == conversations(other) and len(app.entries()) == 2


@pytest.mark.parametrize("purge", [False, True])
def test_what_was_deleted_here_does_not_come_back(app, other, later, purge):
    session = other.append("k", user("A secret"))["id"]
    pull(app, other)
    app.call("session.delete", session=session)
    if purge:
        app.call("store.purge", sessions=[session])
    later()
    other.append(session, user("It goes on"))
    for host in ("laptop", "alias"):
        done = pull(app, other, host)
        assert done.deleted == 1 and b"It goes on" not in done.received and app.entries() == []
    assert b"pull.offer" not in pull(app, other).sent
    if purge:
        files = [path for path in app.home.rglob("*") if path.is_file()]
        assert not any(session.encode() in path.read_bytes() for path in files)
    else:
        app.call("session.undelete", session=session)
        assert pull(app, other).outcomes == {session: ("extended", 1)}


def test_a_deleted_second_way_does_not_come_back_either(app, other, later):
    session = go_two_ways(app, other, later)
    (copy,) = pull(app, other).outcomes
    app.call("store.purge", sessions=[copy])
    other.append(session, user("More there"))
    assert [pull(app, other, host).deleted for host in ("laptop", "alias")] == [1, 1]
    assert conversations(app) == [["Common", "Here"]]


def test_what_was_deleted_there_stays_here(app, other):
    session = other.append("k", user("Keep me"))["id"]
    pull(app, other)
    other.call("store.purge", sessions=[session])
    assert pull(app, other).outcomes == {} and said(app, session) == ["Keep me"]
    assert json.loads(pull(app, other).received)["result"]["buckets"] == {}


@pytest.mark.parametrize(("goes_on_with", "count"), [("Second", 1), ("Another second", 2)])
def test_a_log_that_was_put_back_there_loses_nothing_here(app, other, home, later, goes_on_with, count):
    session = other.append("k", user("First"))["id"]
    backup = home / "backup.jsonl"
    backup.write_bytes(other.logs.read(session))
    other.append(session, user("Second"))
    pull(app, other)
    other.call("store.purge", sessions=[session])
    other.take_in(backup)
    assert pull(app, other).outcomes == {}
    later()
    other.call("session.title", session=session, title="Named since")
    other.append(session, user(goes_on_with))
    (changed,) = pull(app, other).sessions
    assert changed["title"] == "Named since" and len(app.entries()) == count
    assert said(app, session) == ["First", "Second"]


def test_a_full_pull_brings_back_a_log_that_was_lost_here(app, other):
    session = other.append("k", user("Keep me"))["id"]
    pull(app, other)
    app.stop()
    app.logs.remove(session)
    app.start()
    assert pull(app, other, is_full=True).outcomes == {session: ("created", 1)}


def test_a_key_that_is_taken_here_stays_with_its_session_on_both_machines(app, other):
    ours, theirs = (store.append("main", user(text))["id"] for store, text in ((app, "Here"), (other, "There")))
    assert "has taken the key" in pull(app, other).notes[0]
    pull(other, app, "desk")
    assert_settled(app, other)
    assert (app.get("main")["id"], other.get("main")["id"]) == (ours, theirs)


def test_a_key_passes_to_the_session_that_has_it_next(app, other, later):
    other.append("main", user("Yesterday"))
    pull(app, other)
    later()
    other.call("session.clear", session="main")
    today = other.append("main", user("Today"))["id"]
    assert pull(app, other).notes == [] and app.get("main")["id"] == today


def test_no_action_is_owed_for_what_happened_there(app, other, later):
    old = other.append("old", user())["id"]
    later(days=30)
    recent = other.append("recent", user())["id"]
    app.configure('on_idle = ["true"]\non_archive = ["true"]')
    pull(app, other)
    later()
    other.call("session.archive", session=recent)
    pull(app, other)
    for session in (old, recent):
        assert app.get(session)["status"] == "archived"
        assert not any(line.get("type") == "action_due" for line in app.lines(session))


def test_a_fork_has_the_copy_of_its_parent_for_a_parent(app, other, later):
    session = go_two_ways(app, other, later)
    fork = other.call("session.fork", session=session)["id"]
    (copy,) = pull(app, other).outcomes.keys() - {fork}
    assert app.get(fork)["parentId"] == copy


def test_another_name_for_a_host_and_the_store_itself_bring_nothing(app, other):
    other.append("k", *chat(3))
    pull(app, other)
    before = log_lengths(app)
    for done in (pull(app, other, "laptop.lan"), pull(app, app, "localhost")):
        assert done.problems == done.sessions == [] and b'"role"' not in done.received
    assert log_lengths(app) == before and app.get("k")["host"] == "laptop"


def test_a_session_keeps_its_host_through_a_third_machine(app, other, third):
    session = third.append("k", user("From the server"))["id"]
    pull(other, third, "server")
    pull(app, other)
    assert app.get(session)["host"] == "server"
    third.append(session, user("More"))
    assert pull(app, third, "server").outcomes == {session: ("extended", 1)}
    assert pull(app, other).outcomes == pull(third, app, "desk").outcomes == {}


def test_a_pull_that_is_cut_off_is_run_again(app, other, later):
    for key in ("one", "two", "three"):
        other.append(key, user(f"Begin {key}"), assistant(f"End {key}"))
        later()
    with pytest.raises(Broken, match="pull again"):
        pull(app, other, alter=lambda answer: answer.partition(b"End two")[0])
    assert conversations(app) == [["Begin one", "End one"]]
    done = pull(app, other)
    assert conversations(app) == conversations(other) and b"Begin one" not in done.received


def test_a_log_that_cannot_be_read_there_is_named(app, other):
    bad, good = (other.append(key, user())["id"] for key in ("bad", "good"))
    other.path(bad).write_bytes(b"no log\n")
    for _ in range(2):
        (problem,) = pull(app, other).problems
        assert problem.startswith(f"{bad} is not pulled")
    assert [entry["id"] for entry in app.entries()] == [good]


@pytest.mark.one_backend
@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (b'"content":"Spoiled"', b'"content":Spoiled', "cannot be read"),
        (b'"content":"Spoiled"', b'"content":5', "malformed"),
        (b'"content":"Spoiled"', b'"content":"","seq":1000000000', "cannot follow"),
        (b'"format":1,"id":"ID"', b'"format":9,"id":"ID"', "upgrade it"),
    ],
)
def test_a_bad_line_refuses_its_session_and_no_other(app, other, old, new, why):
    bad, good = (other.append(text, user(text))["id"] for text in ("Spoiled", "Sound"))
    old, new = (text.replace(b"ID", bad.encode()) for text in (old, new))
    done = pull(app, other, alter=lambda answer: answer.replace(old, new))
    assert why in done.problems[0] and list(done.outcomes) == [good]
    assert list(pull(app, other).outcomes) == [bad]


@pytest.mark.one_backend
@pytest.mark.parametrize(
    "answer", [b"Hello\n", b"[]\n", b'{"result": {"buckets": {"00": {"../up": "1"}}, "unreadable": []}}\n']
)
def test_what_is_no_reply_ends_the_pull(app, other, answer):
    with pytest.raises(Broken, match="laptop sent what is no reply"):
        pull(app, other, alter=lambda _: answer)


@pytest.mark.one_backend
def test_a_session_past_the_limit_ends_the_pull(app, other, monkeypatch):
    monkeypatch.setattr("sessiond.client.pulls.remote.PULLED_BYTES", 1000)
    other.append("k", *chat(10))
    with pytest.raises(Broken, match="a session of over"):
        pull(app, other)


@pytest.mark.one_backend
@pytest.mark.parametrize("seed", range(3))
def test_three_machines_that_pull_from_each_other_end_with_the_same_conversations(app, other, third, later, seed):
    chance = random.Random(seed)
    stores = {"desk": app, "laptop": other, "server": third}
    pairs = [(here, host) for here in stores.values() for host in stores if stores[host] is not here]
    written = set()
    for step in range(50):
        later(minutes=chance.choice([1, 1, 60, 20_000]))
        here, host = chance.choice(pairs)
        # Ids are random, so the choice goes by what was said.
        ids = sorted((entry["id"] for entry in here.entries()), key=lambda each: all_said(here, each))
        session = chance.choice(ids) if ids and chance.random() < 0.95 else None
        deed = chance.choice(["pull"] * 4 + ["append"] * 4 + ["title", "rewind", "archive", "restore", "record"])
        if deed == "pull":
            assert pull(here, stores[host], host).problems == []
        elif deed == "append" or session is None:
            here.append(session or f"key {step}", user(f"Step {step}"))
            written.add(f"Step {step}")
        elif deed == "title":
            here.call("session.title", session=session, title=f"Title {step}")
        elif deed == "rewind":
            here.call("session.rewind", session=session, last=1)
        elif deed == "record":
            here.call("record.add", session=session, kind="log", content=f"Record {step}")
        else:
            here.call(f"session.{deed}", session=session)

    for here, host in pairs * 2:
        assert pull(here, stores[host], host).problems == []
    lengths = log_lengths(*stores.values())
    assert [pull(here, stores[host], host).sessions for here, host in pairs] == [[]] * len(pairs)
    assert log_lengths(*stores.values()) == lengths
    held = [sorted(all_said(store, entry["id"]) for entry in store.entries()) for store in stores.values()]
    assert held[0] == held[1] == held[2] and len(set(held[0])) == len(held[0])
    assert {text for conversation in held[0] for text in conversation} == written


def all_said(store, session):
    """Rewound messages too."""
    return tuple(line["content"] for line in store.lines(session) if "role" in line)
