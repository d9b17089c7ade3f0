"""Sessions that an earlier reader has read. That reader is made up here, as the present one with some faults."""

import json
import shutil
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessiond.daemon.agents import rereader
from sessiond.storage.agents.reader import Metadata
from sessiond.storage.agents.registry import SPECS
from sessiond.storage.imports.source import Source
from support.pulls import pull
from support.repositories import editing, repository, transcript
from support.talk import user
from support.transcripts import (
    EVERY_TRAP,
    ONE,
    TWO,
    OpenClawDatabase,
    claude,
    claude_chat,
    claude_path,
    codex,
    codex_count,
    codex_says,
    gemini,
    jsonl,
    pi,
    put,
    texts,
)

SAID = ["Plant beans", "The beans are in the first bed.", "And peas", "The peas are beside them.", "Water", "Watered"]
LONG_AGO = "2026-03-01T08:00:00.000Z"


@pytest.fixture(autouse=True)
def no_background_work(monkeypatch):
    """A test says when the worker goes through the sessions, and it does not pause."""
    monkeypatch.setattr(rereader, "_START_AFTER_SECONDS", 10**6)
    monkeypatch.setattr(rereader, "_LONGEST_PAUSE_SECONDS", 0)


@contextmanager
def reading_with(agent, reader, version):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SPECS[agent], "reader", reader)
        patch.setattr(SPECS[agent], "reader_version", version)
        yield


def earlier_reader(agent="claude", missed=(), wrong=None, rewound=()):
    """It drops the messages with the ids `missed`, gives others the fields in `wrong`, and takes back `rewound`."""

    class Earlier(SPECS[agent].reader):
        def items(self, records):
            abandoned = self.tree.abandoned
            self.tree.abandoned = lambda: abandoned() | set(rewound)
            for item in super().items(records):
                if item.get("id") not in missed:
                    yield item | (wrong or {}).get(item.get("id"), {})

    return reading_with(agent, Earlier, 1)


def correct(app):
    app.run(app.parts.rereader.catch_up())
    assert app.parts.rereader.problems() == []


def visible(app):
    """All that a user can tell of the sessions, but for their seqs."""
    found = {}
    for entry in app.entries():
        described = app.call("session.describe", session=entry["id"])
        exported = app.call("session.log", session=entry["id"], only="messages")["lines"]
        found[entry["id"]] = {
            "entry": entry,
            "size": (described["usage"], described["context"]["tokens"]),
            "live": [one | {"seq": 0} for one in app.read(entry["id"])],
            "exported": [(one["id"], one["content"], one.get("abandoned")) for one in exported],
            "compactions": len(app.call("session.timeline", session=entry["id"])["agent_compactions"]),
        }
    assert found
    return found


def hits(app, query):
    return len(app.call("search", query=query)["hits"])


def chat_file(home, **fields):
    return put(claude_path(home), claude_chat(*SAID, **fields))


FAULTS = {
    "a missed prompt": {"missed": ["m2"]},
    "a missed first prompt": {"missed": ["m0"]},
    "a missed last reply": {"missed": ["m5"]},
    "a prompt that passed for injected": {"wrong": {"m0": {"origin": "injected"}}},
    "machine text as the title": {"wrong": {"m0": {"content": "<ide> Plant beans"}}},
    "too much text": {"wrong": {"m4": {"content": "Water <reminder>"}}},
    "wrong usage": {"wrong": {"m1": {"usage": {"input_tokens": 900, "output_tokens": 9}}}},
    "a wrong time": {"wrong": {"m5": {"timestamp": "2026-03-01T09:00:00.000Z"}}},
    "a wrong rewind": {"rewound": ["m2", "m3"]},
    "two messages of one record": {"wrong": {"m2": {"id": "m2#0", "content": "And"}}},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_comes_to_what_a_new_import_gives(app, other, home, fault):
    path = chat_file(home, time=LONG_AGO)
    with earlier_reader(**FAULTS[fault]):
        app.take_in(path)
    other.take_in(path)
    assert visible(app) != visible(other)
    before = app.lines(ONE)
    correct(app)
    assert visible(app) == visible(other)
    assert [hits(app, word) for word in ("plant", "peas", "water")] == [1, 2, 2]
    assert app.lines(ONE)[: len(before)] == before
    assert [entry["outcome"] for entry in app.take_in(path)["sessions"]] == ["unchanged"]
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    assert visible(app) == visible(other)


@pytest.mark.one_backend
@settings(max_examples=8)
@given(st.data())
def test_so_does_any_mix_of_faults(app, other, home, data):
    agent = data.draw(st.sampled_from(list(EVERY_TRAP)))
    name, records = EVERY_TRAP[agent]
    path = put(home / name, records)
    other.take_in(path)
    ids = [line["id"] for line in other.call("session.log", session=ONE, only="messages")["lines"]]
    missed, changed, rewound = (data.draw(st.sets(st.sampled_from(ids), max_size=3)) for _ in range(3))
    with earlier_reader(agent, missed, {name: {"content": "Misread"} for name in changed}, rewound):
        app.take_in(path)
    correct(app)
    assert visible(app) == visible(other)
    for daemon in (app, other):
        daemon.call("store.purge", sessions=[ONE])


def test_the_worker_does_it_unasked_and_once(app, home, monkeypatch):
    with earlier_reader(missed=["m2"]):
        app.take_in(chat_file(home))
    monkeypatch.setattr(rereader, "_START_AFTER_SECONDS", 0)
    app.restart()
    app.until(lambda: app.cataloged(ONE).session.message_count == len(SAID))
    assert texts(app.read(ONE)) == SAID
    app.stop()
    shutil.rmtree(app.home / "cache")
    monkeypatch.setattr(Source, "objects", lambda *_: pytest.fail("it was read again"))
    app.start()
    correct(app)


def test_a_write_that_fails_is_reported_and_made_later(app, home, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with earlier_reader(missed=["m2"]):
        app.take_in(chat_file(home))
    with monkeypatch.context() as patch:
        patch.setattr(app.parts.store, "append", full)
        app.run(app.parts.rereader.catch_up())
    (problem,) = app.call("daemon.status")["problems"]
    assert ONE in problem and "No space left" in problem
    app.restart()
    correct(app)
    assert texts(app.read(ONE)) == SAID


def test_what_the_user_has_done_stays(clock, app, home):
    with earlier_reader(missed=["m0"]):
        app.take_in(chat_file(home))
    app.call("session.title", session=ONE, title="Garden")
    app.call("session.pin", session=ONE, seq=app.read(ONE)[1]["seq"])
    app.call("record.add", session=ONE, kind="task", content="Buy stakes")
    app.call("session.complete", session=ONE)
    before = app.get(ONE), app.states(ONE), app.call("record.list")
    clock.tick(timedelta(days=3))
    correct(app)
    assert (app.get(ONE) | {"messageCount": 5}, app.states(ONE), app.call("record.list")) == before
    session = app.cataloged(ONE).session
    assert (session.outcome, session.has_own_turns) == ("completed", False)
    assert [anchor.seq for anchor in session.live_anchors] == [app.read(ONE)[2]["seq"]]


@pytest.mark.parametrize("users_title", [None, "Garden"])
def test_an_agents_title_that_is_machine_text_goes_but_the_users_stays(app, home, users_title):
    class Trusting(SPECS["claude"].reader):
        def finish(self):
            self.metadata.title = "API Error: 500"

    path = put(claude_path(home), [*claude_chat(*SAID), {"type": "ai-title", "aiTitle": "API Error: 500"}])
    with reading_with("claude", Trusting, 1):
        app.take_in(path)
    if users_title:
        app.call("session.title", session=ONE, title=users_title)
    correct(app)
    assert app.get(ONE)["title"] == (users_title or "Plant beans")


def test_a_missed_reply_that_a_fork_shares_counts_in_its_parent(app, other, home):
    put(claude_path(home, TWO), claude_chat(*SAID[:4], session=TWO))
    put(claude_path(home), claude_chat(*SAID, forkedFrom={"sessionId": TWO}))
    with earlier_reader(missed=["m1"]):
        app.take_in(home / ".claude")
    correct(app)
    other.take_in(home / ".claude")
    assert visible(app) == visible(other)


def test_own_turns_and_rewinds_stay_and_the_agents_later_turns_stay_out(app, home):
    path = chat_file(home)
    with earlier_reader(missed=["m2"]):
        app.take_in(path)
    app.call("session.rewind", session=ONE, last=1)
    live = texts(app.read(ONE))
    app.append(ONE, {"role": "system", "content": "Be brief"}, user("Mine"))
    put(path, claude_chat("Theirs", start=6), "a")
    correct(app)
    assert texts(app.read(ONE)) == [*live[:2], "And peas", *live[2:], "Be brief", "Mine"]
    assert "Watered" not in live
    session = app.cataloged(ONE).session
    assert session.has_own_turns and len(session.live_anchors) == 1


@pytest.mark.parametrize("is_worker_first", [True, False])
def test_a_followed_session_is_corrected_before_it_goes_on(clock, app, home, is_worker_first):
    path = chat_file(home, time=LONG_AGO)
    with earlier_reader(missed=["m2"]):
        app.call("follow.add", agents=["claude"])
    app.stop()
    put(path, claude_chat("Weed", start=6), "a")
    app.start()
    if is_worker_first:
        correct(app)
    app.call("follow.add", agents=["claude"])
    put(path, claude_chat("Weeded", start=7), "a")
    app.call("follow.add", agents=["claude"])
    assert (texts(app.read(ONE)), app.get(ONE)["status"]) == ([*SAID, "Weed", "Weeded"], "active")


def test_what_the_file_no_longer_has_stays(app, home):
    records = claude_chat(*SAID)
    with earlier_reader(missed=["m2"]):
        app.take_in(put(claude_path(home), records))
    put(claude_path(home), records[1:4])
    correct(app)
    assert texts(app.read(ONE)) == SAID


def test_a_file_that_is_gone_changes_nothing_until_it_is_imported_from_elsewhere(app, home):
    path = chat_file(home)
    with earlier_reader(missed=["m2"]):
        app.take_in(path)
    moved = path.replace(home / path.name)
    before = app.lines(ONE)
    correct(app)
    assert app.lines(ONE) == before
    app.take_in(moved)
    assert texts(app.read(ONE)) == SAID


def test_a_file_that_now_holds_another_conversation_is_not_taken_in(app, home):
    path = put(home / "talk.jsonl", claude_chat(*SAID))
    with earlier_reader():
        app.take_in(path)
    before = visible(app)
    put(path, [claude("user", "x", None, "Private", TWO)])
    correct(app)
    assert visible(app) == before


def test_a_deleted_session_stays_deleted_and_is_corrected_when_it_is_back(app, home):
    with earlier_reader(missed=["m2"]):
        app.take_in(chat_file(home))
    app.call("session.delete", session=ONE)
    correct(app)
    assert app.entries() == []
    app.take_in(claude_path(home))
    assert texts(app.read(ONE)) == SAID


def test_a_corrected_session_is_exported_and_imported_whole(app, other, home):
    with earlier_reader(missed=["m2"], wrong={"m1": {"content": "Misread"}}):
        app.take_in(chat_file(home))
    correct(app)
    lines = app.call("session.log", session=ONE)["lines"]
    assert json.dumps(lines).count("Watered") == 1
    other.take_in(put(home / "export.jsonl", lines))
    assert visible(other) == visible(app)


def test_a_transcript_that_was_written_back_is_not_doubled(app, home):
    with earlier_reader():
        app.take_in(chat_file(home))
        claude_path(home).unlink()
        path = app.call("session.resume", session=ONE, environment={"HOME": str(home)})["path"]
    before = visible(app)
    correct(app)
    app.take_in(path)
    assert visible(app) == before


def test_conversations_that_were_taken_for_one_are_apart_again(app, other, home):
    class Merging(SPECS["codex"].reader):
        def finish(self):
            if self.metadata.id != ONE:
                self.metadata.set_parent(self.metadata.id, "fork")
            self.metadata.id = ONE

    for number, thread in enumerate([ONE, TWO, *(f"thread-{number}" for number in range(4))]):
        records = [
            codex("session_meta", id=thread),
            codex_says("user", f"Question {number}"),
            codex_says("assistant", f"This is the answer to {number}"),
            codex_count(12),
            codex("event_msg", type="thread_name_updated", thread_name=f"Run {number}" if number else ""),
        ]
        put(home / f"runs/{number}.jsonl", records)
    with reading_with("codex", Merging, 1):
        app.take_in(home / "runs")
    assert len(app.entries()) == 1
    correct(app)
    other.take_in(home / "runs")
    assert visible(app) == visible(other)
    assert [cursor.place for cursor in app.cataloged(ONE).session.cursors] == [str(home / "runs/0.jsonl")]


def test_a_session_that_had_another_id_stays_one(app, home):
    class Misnaming(SPECS["claude"].reader):
        def finish(self):
            self.metadata.id = TWO

    with reading_with("claude", Misnaming, 1):
        app.take_in(chat_file(home))
    correct(app)
    app.take_in(claude_path(home))
    assert [(entry["id"], entry["messageCount"]) for entry in app.entries()] == [(TWO, len(SAID))]


def test_a_conversation_in_a_database_keeps_its_key(app, home):
    with closing((database := OpenClawDatabase(home)).connection):
        database.begin(ONE, "main")
        database.add(ONE, pi("a", None, "user", "One"), pi("b", "a", "user", "Two"), pi("c", "b", "assistant", "3"))
    with earlier_reader("openclaw", missed=["b"]):
        app.take_in(database.path)
    correct(app)
    assert texts(app.read("main")) == ["One", "Two", "3"]


@pytest.mark.parametrize("is_worker_first", [True, False])
def test_records_in_a_sessions_own_log_are_read_again(app, is_worker_first):
    def write(records):
        transcript = {"agent": "claude", "id": ONE, "records": [{"text": json.dumps(one)} for one in records]}
        app.call("binding.write", space="sdk", name="one", transcript=transcript)

    with earlier_reader(missed=["m2"]):
        write(claude_chat(*SAID))
    if is_worker_first:
        binding = app.call("binding.get", space="sdk", name="one")
        correct(app)
        assert (texts(app.read(ONE)), app.call("binding.get", space="sdk", name="one")) == (SAID, binding)
    write(claude_chat("Weed", start=6))
    assert texts(app.read(ONE)) == [*SAID, "Weed"]


# Records of a type that the present reader does not know


def wrapped(record):
    """A record in a format that is yet to come."""
    return {"type": "envelope", "contents": record}


def later_reader(agent):
    class Later(SPECS[agent].reader):
        def read_record(self, record):
            super().read_record(record["contents"] if record.get("type") == "envelope" else record)

    return reading_with(agent, Later, SPECS[agent].reader_version + 1)


def with_envelopes(agent):
    """Its transcript, in which the exchange that is taken back and the last one are wrapped, and a record is new."""
    name, records = EVERY_TRAP[agent]
    turns = [index for index, record in enumerate(records) if '"Again"' in json.dumps(record)]
    return name, [
        *(wrapped(record) if index in (turns[-1], turns[-1] + 1) else record for index, record in enumerate(records)),
        {"type": "novelty", "secret": "quokka"},
    ]


def unknown(app):
    return {kind["type"]: kind["count"] for kind in app.call("daemon.status")["unknown_records"]}


@pytest.mark.parametrize("is_file_gone", [True, False])
@pytest.mark.parametrize("agent", EVERY_TRAP)
def test_a_later_reader_makes_messages_of_the_kept_records(app, other, home, agent, is_file_gone):
    name, records = with_envelopes(agent)
    path = put(home / name, records)
    app.take_in(path)
    assert (unknown(app), texts(app.read(ONE)).count("Again")) == ({"envelope": 2, "novelty": 1}, 1)
    with later_reader(agent):
        other.take_in(path)
        if is_file_gone:
            path.unlink()
        correct(app)
        assert (texts(app.read(ONE)), unknown(app)) == (texts(other.read(ONE)), {"novelty": 1})
        assert texts(app.read(ONE))[-2:] == ["Again", "Same"]
        after = app.lines(ONE)
        correct(app)
        assert app.lines(ONE) == after
        # The file comes back from a backup.
        app.take_in(put(path, records))
        assert visible(app) == visible(other)


def test_kept_records_get_their_places_and_their_branches(app, home):
    records = claude_chat(*SAID)
    again = claude("user", "x", "m3", "Rest")
    app.take_in(put(claude_path(home), [wrapped(records[0]), *records[1:5], wrapped(records[5]), again]))
    claude_path(home).unlink()
    with later_reader("claude"):
        correct(app)
    assert (texts(app.read(ONE)), app.get(ONE)["title"]) == ([*SAID[:4], "Rest"], "Plant beans")
    assert texts(app.call("session.log", session=ONE, only="messages")["lines"]) == [*SAID, "Rest"]


def test_a_conversation_that_is_all_in_unknown_records_is_kept(app, home):
    path = put(home / "rollout.jsonl", [codex("session_meta", id=ONE), wrapped(codex_says("user", "Hello"))])
    app.take_in(path)
    path.unlink()
    with later_reader("codex"):
        correct(app)
    assert texts(app.read(ONE)) == ["Hello"]


def test_an_unknown_record_is_kept_once_stays_out_of_contexts_and_goes_with_a_purge(app, home):
    name, records = with_envelopes("claude")
    for record in [*records, *claude_chat("More", start=20)]:
        put(home / name, jsonl([record]), "a")
        app.call("follow.add", agents=["claude"])
    assert [line["record"] for line in app.lines(ONE) if line.get("unknown") == "novelty"] == [records[-1]]
    assert "quokka" not in json.dumps(app.context(ONE)) and hits(app, "quokka") == 0
    app.call("store.purge", sessions=[ONE])
    assert unknown(app) == {}
    app.stop()
    assert not [path for path in app.home.rglob("*") if path.is_file() and b"quokka" in path.read_bytes()]
    app.start()


def imported_without_a_prompt(app, home):
    with earlier_reader(missed=["m2"]):
        app.take_in(chat_file(home, time=LONG_AGO))


def test_an_old_seq_still_names_its_message(app, home):
    imported_without_a_prompt(app, home)
    old_seq = next(message["seq"] for message in app.read(ONE) if message["id"] == "m4")
    correct(app)

    for branch in (False, True):
        around = app.read(ONE, around=old_seq, limit=1, branch=branch)
        assert (texts(around), any("abandoned" in message for message in around)) == (SAID[3:], False)
    assert texts(app.read(app.call("session.fork", session=ONE, at=old_seq)["id"])) == SAID[:5]


def test_a_compaction_stays(app, home):
    with earlier_reader(missed=["m0"]):
        app.take_in(put(claude_path(home), claude_chat(*[f"Line {n}. " * 40 for n in range(20)], time=LONG_AGO)))
    app.call("session.compact", session=ONE, keep_messages=2)
    before = texts(app.context(ONE))
    correct(app)

    assert app.call("session.describe", session=ONE)["context"]["kept_from"] == app.read(ONE)[-2]["seq"]
    assert texts(app.context(ONE)) == before


def test_a_move_keeps_its_earlier_history_through_an_export(app, other, home):
    with earlier_reader(missed=["m2"]):
        app.take_in(chat_file(home, time=LONG_AGO))
        moved = app.call("session.resume", session=ONE, agent="pi", environment={"HOME": str(home)})["session"]["id"]
    correct(app)
    for session in (ONE, moved):
        other.take_in(put(home / f"{session}.jsonl", app.call("session.log", session=session)["lines"]))

    assert texts(other.read(other.call("session.fork", session=moved)["id"])) == SAID


def gemini_chat(output):
    response = {"functionResponse": {"id": "c", "name": "sh", "response": {"output": output}}}
    call = {"id": "c", "name": "sh", "args": {}, "status": "success", "result": [response]}
    messages = [gemini("u", "user", "Run it"), gemini("a", "gemini", "Running", toolCalls=[call])]
    return json.dumps(
        {"sessionId": ONE, "projectHash": "0" * 64, "messages": [*messages, gemini("b", "gemini", "Done")]}
    )


def test_an_output_that_the_file_has_since_masked_stays(app, home):
    path = put(home / ".gemini/tmp/shop/chats/session-1.json", gemini_chat("The whole output"))
    with earlier_reader("gemini"):
        app.take_in(path)
    put(path, gemini_chat("<tool_output_masked/>"))
    correct(app)

    assert "The whole output" in texts(app.read(ONE))


def test_a_reply_keeps_the_end_that_an_older_copy_lacks(app, home):
    call = {"type": "tool_use", "id": "c", "name": "Bash", "input": {}}
    records = [
        claude("user", "u", None, "Go"),
        claude("assistant", "a", "u", [call]),
        claude("user", "r", "a", [{"type": "tool_result", "tool_use_id": "c", "content": "Output"}]),
        claude("assistant", "b", "r", [{"type": "text", "text": "The conclusion"}]),
    ]
    records[3]["message"]["id"] = records[1]["message"]["id"] = "one reply"
    with earlier_reader():
        app.take_in(put(claude_path(home), records))
    put(claude_path(home), records[:-1])
    correct(app)

    assert texts(app.read(ONE)) == ["Go", "The conclusion", "Output"]


def test_what_was_purged_as_part_of_another_conversation_stays_gone(app, home):
    def chat(name, kind):
        header = {"sessionId": ONE, "projectHash": "0" * 64, "startTime": LONG_AGO, "kind": kind}
        return put(home / f".gemini/tmp/shop/chats/session-{name}.jsonl", [header, gemini(name, "user", "A secret")])

    app.take_in(chat("main", "main"))
    app.call("store.purge", sessions=[ONE])
    chat("helper", "subagent")
    app.take_in(home / ".gemini")

    assert app.entries() == []


@pytest.mark.one_backend
@pytest.mark.parametrize("fault", ["a missed prompt", "a missed last reply", "wrong usage", "a wrong rewind"])
def test_a_correction_reaches_a_copy_that_was_pulled_before_it(app, other, home, fault):
    with earlier_reader(**FAULTS[fault]):
        app.take_in(chat_file(home))
    pull(other, app)
    correct(other)
    correct(app)
    pull(other, app)
    app.take_in(put(claude_path(home), claude_chat("And carrots", start=6), "a"))
    pull(other, app)
    assert len(other.entries()) == 1 and texts(other.read(ONE)) == [*SAID, "And carrots"]
    pull(app, other, "desk")
    assert len(app.entries()) == 1 and texts(app.read(ONE)) == [*SAID, "And carrots"]
    assert pull(other, app).sessions == pull(app, other, "desk").sessions == []


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_stored_session_gets_its_project_and_from_its_transcript_its_branch(app, home, is_kept):
    shop = home / "shop"
    path = transcript(home, ONE, shop / "src", editing("a.py"), branch="fix/tax")
    with reading_with("claude", SPECS["claude"].reader, 1), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Metadata, "note_branch", lambda *_: None)
        app.take_in(path)
    assert (app.get(ONE)["project"], app.get(ONE)["branch"]) == (str(shop / "src"), None)
    repository(shop)
    if not is_kept:
        path.unlink()
    correct(app)
    assert (app.get(ONE)["project"], app.get(ONE)["branch"]) == (str(shop), "fix/tax" if is_kept else None)
    assert len(app.call("session.list", project=str(shop), file=str(shop / "src/a.py"))["sessions"]) == 1
