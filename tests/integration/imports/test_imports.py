import gzip
import json

import pytest

from sessiond.protocol.errors import Invalid, NotFound
from support.talk import assistant, chat, contents, user

TALK = [user("Café “open”?", timestamp="2026-04-16T08:00:00Z"), assistant("Yes.", timestamp="2026-04-16T08:00:05Z")]


def jsonl(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records)


def imported_messages(app, path, **params):
    done = app.take_in(path, **params)
    assert done["problems"] == []
    return [
        {name: value for name, value in message.items() if name != "seq"}
        for message in app.read(done["sessions"][0]["id"])
    ]


SAVED = {
    "bom": jsonl(TALK).encode("utf-8-sig"),
    "crlf and blank lines": "\r\n" + jsonl(TALK, "\r\n \r\n"),
    "cr": jsonl(TALK, "\r"),
    "utf-16": jsonl(TALK).encode("utf-16"),
    "utf-16 with no mark": jsonl(TALK).encode("utf-16-be"),
    "windows-1252": jsonl(TALK).encode("cp1252"),
    "gzip": gzip.compress(jsonl(TALK).encode()),
    "array": json.dumps(TALK),
    "indented array": json.dumps(TALK, indent=2).encode("utf-16"),
    "indented objects": "\n".join(json.dumps(message, indent=2) for message in TALK),
    "wrapped": json.dumps({"messages": TALK}, indent=1),
    "other names": jsonl([
        {"Speaker": "Human", "Text": "Café “open”?", "createdAt": 1776326400000},
        {"role": " AI", "message": "Yes.", "ts": "1776326405"},
    ]),
}  # fmt: skip


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(app, write, how):
    assert imported_messages(app, write(SAVED[how])) == TALK


@pytest.mark.parametrize(
    ("encoding", "named", "text"),
    [
        ("cp1252", "Windows-1252", "Le café était fermé, alors nous sommes allés à la crêperie “Chez Zoé”."),
        ("cp1251", "Windows-1251", "Привет! Подскажите, пожалуйста, когда открывается магазин?"),
        ("cp932", "cp932", "こんにちは。お店は何時に開きますか。表を見せてください。"),
        ("utf-16-le", "utf-16-le", "Only ASCII"),
        ("utf-32", "UTF-32", "Café 🙂"),
    ],
)
def test_an_encoding_other_than_utf8_is_detected_and_named(app, write, encoding, named, text):
    done = app.take_in(write(jsonl([user(text)]).encode(encoding)))
    assert done["problems"] == []
    assert [note["message"].lower() for note in done["notes"]] == [f"it is not utf-8, and was read as {named.lower()}"]
    assert contents(app.read(done["sessions"][0]["id"]))[-1] == text


@pytest.mark.parametrize("odd_line", [jsonl([user("café")]).encode("cp1252"), '{"content": "Пр'.encode()[:-1] + b"\n"])
def test_a_chat_that_is_utf8_but_for_a_line_is_refused_and_not_garbled(app, write, odd_line):
    said = jsonl([user("Привет, как дела")]).encode()
    done = app.take_in(write(said + odd_line + said))
    assert done["sessions"] == []
    assert ["line 2 is not UTF-8, but other lines are" in problem["message"] for problem in done["problems"]] == [True]


def test_the_encoding_is_detected_after_megabytes_of_ascii(app, write):
    done = app.take_in(write(jsonl([user("plain " * 400_000), *TALK]).encode("cp1252")))
    assert contents(app.read(done["sessions"][0]["id"]))[1:] == contents(TALK)


@pytest.mark.parametrize("text", ["é", "a +AGEAYg- b", "日本語" * 200_000], ids=["short", "like utf-7", "long"])
def test_utf8_is_read_with_no_note(app, write, text):
    done = app.take_in(write(jsonl([user(text)])))
    assert (done["problems"], done["notes"]) == ([], [])
    assert contents(app.read(done["sessions"][0]["id"])) == [text]


def test_a_damaged_byte_in_a_log_spoils_only_its_own_character(app, other, write):
    session = other.append("k", user("Café"), assistant("a#b"))["id"]
    done = app.take_in(write(other.path(session).read_bytes().replace(b"a#b", b"a\xe9b")))
    assert ["U+FFFD" in problem["message"] for problem in done["problems"]] == [True]
    assert contents(app.read(session)) == ["Café", "a\ufffdb"]


@pytest.mark.parametrize(
    "time",
    [
        "2026-04-16 08:00:00",
        "2026-04-16t10:00:00+0200",
        "2026/04/16 08:00 UTC",
        "16.04.2026 08:00",
        "4/16/2026 8:00 AM",
        "16/04/2026 08:00",
        "Thu, 16 Apr 2026 04:00:00 EDT",
        "Thu Apr 16 2026 10:00:00 GMT+0200 (Central European Summer Time)",
        "2026-04-16 10:00:00 +0200 CEST",
        1776326400.0,
    ],
)
def test_spellings_of_a_time(app, write, time):
    assert imported_messages(app, write(jsonl([user(timestamp=time)])))[0]["timestamp"] == "2026-04-16T08:00:00Z"


def test_an_ambiguous_date_is_not_guessed(app, write):
    path = write(jsonl([user(), user(timestamp="04/06/2026 08:00")]))
    done = app.take_in(path)
    assert (done["sessions"], done["problems"][0]["line"]) == ([], 2)
    assert imported_messages(app, path, date_order="day")[1]["timestamp"] == "2026-06-04T08:00:00Z"


def test_each_bad_line_is_reported_and_the_rest_is_kept(app, write):
    odd = [{"role": "wizard", "content": "abracadabra"}, 7, user("late", timestamp="teatime")]
    path = write('{"role": "us\n' + jsonl([TALK[0], *odd, TALK[1]]))
    done = app.take_in(path)
    assert [(problem["file"], problem["line"]) for problem in done["problems"]] == [
        (str(path), n) for n in (1, 3, 4, 5)
    ]
    session = done["sessions"][0]["id"]
    assert contents(app.read(session)) == ["Café “open”?", "late", "Yes."]
    assert "abracadabra" in str(app.lines(session))
    assert app.read(session)[1]["_sd"] == {"caller": {"timestamp": "teatime"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no messages"), ("hello\n", "not JSON"), ('{"a": 1}', "no sessiond export"), ('[\n{"role":\n', "not JSON")],
)
def test_what_is_no_transcript_says_why(app, write, text, cause):
    done = app.take_in(write(text))
    assert done["sessions"] == []
    assert cause in done["problems"][0]["message"]


def test_the_path_must_be_absolute_and_there(app, home):
    with pytest.raises(Invalid, match="absolute"):
        app.take_in("talk.jsonl")
    with pytest.raises(NotFound):
        app.take_in(home / "absent")


def test_importing_again_adds_only_what_is_new(app, write):
    def outcome(messages, name="talk.jsonl"):
        (entry,) = app.take_in(write(jsonl(messages), name))["sessions"]
        return entry["outcome"], entry["added"]

    assert outcome(TALK) == ("created", 2)
    session = app.entries()[0]["id"]
    log = app.logs.read(session)
    assert outcome(TALK) == outcome(TALK, "copy.json") == outcome(TALK[:1]) == ("unchanged", 0)
    assert app.logs.read(session) == log
    assert outcome([*TALK, user("ok"), user("ok")]) == ("extended", 2)
    assert outcome([TALK[0], assistant("No.")]) == ("created", 2)
    assert outcome([TALK[0], assistant("No.")]) == ("unchanged", 0)
    assert contents(app.read(session))[1:] == ["Yes.", "ok", "ok"]


def test_a_message_that_grew_between_imports_counts_as_if_it_had_come_whole(app, other, write):
    def chat_file(repeats):
        return write(jsonl([user("Well?", id="q"), assistant("something, everything. " * repeats, id="a")]))

    def tokens_after_import(store, path):
        (session,) = store.take_in(path)["sessions"]
        return store.call("session.describe", session=session["id"])["context"]["tokens"]

    app.take_in(chat_file(100))

    assert tokens_after_import(app, chat_file(101)) == tokens_after_import(other, chat_file(101))


def test_conversations_of_one_file_stay_apart_and_each_can_grow(app, write):
    def outcomes(*conversations):
        path = write(jsonl({"title": "T", "messages": messages} for messages in conversations), "caf\udce9.jsonl")
        return [entry["outcome"] for entry in app.take_in(path.parent)["sessions"]]

    assert outcomes(TALK, [*TALK, user("refund")]) == ["created", "created"]
    assert outcomes([*TALK, user("more")], [*TALK, user("refund")]) == ["extended", "unchanged"]


def test_a_later_export_brings_its_title_and_pin(app, other):
    session = other.append("k", user())["id"]
    app.take_in(other.path(session))
    other.append("k", assistant())
    other.call("session.title", session="k", title="Later")
    other.call("session.pin", session="k")
    assert [app.take_in(other.path(session))["sessions"][0]["outcome"] for _ in "12"] == ["extended", "unchanged"]
    described = app.call("session.describe", session="k")
    assert (described["session"]["title"], described["pinned"]) == ("Later", True)


def test_an_array_that_is_cut_short_gives_what_it_has(app, write):
    done = app.take_in(write(json.dumps([*TALK, user()], indent=1)[:-20]))
    assert (done["sessions"][0]["messageCount"], done["problems"][0]["line"]) == (2, 14)


def test_imported_messages_count_from_their_own_time(clock, app, write):
    for name, time in {
        "archived": "2026-04-01T00:00:00Z",
        "idle": "2026-04-06T07:00:00Z",
        "active": "2099-01-01T00:00:00Z",
    }.items():
        (entry,) = app.take_in(write(jsonl([user(timestamp=time)])))["sessions"]
        assert entry["status"] == name
    assert entry["lastMessageAt"] == "2026-04-06T08:00:00Z"


def test_a_folder_with_an_index(app, write):
    taken_id = app.append("billing", user("mine"))["id"]
    index = [
        {"id": "session-001", "startedAt": "2026-04-16T07:59:00Z", "summary": "Opening hours", "key": "billing"},
        {"id": taken_id},
        {"id": "with.dot"},
        {"id": "lost"},
    ]
    folder = write(json.dumps(index), "sessions.json").parent
    for name in ("session-001", taken_id, "with.dot"):
        write(jsonl(TALK), f"{name}.jsonl")
    write("notes", "README.md")
    done = app.take_in(folder)
    assert [problem["message"] for problem in done["problems"]] == ["it lists lost, but there is no lost.jsonl"]
    first = app.get("session-001")
    assert (first["startedAt"], first["summary"], first["key"]) == ("2026-04-16T07:59:00Z", "Opening hours", None)
    assert contents(app.read("billing")) == ["mine"]
    assert {entry["outcome"] for entry in app.take_in(folder)["sessions"]} == {"unchanged"}
    assert len(app.entries()) == 4


def test_another_store_comes_in_whole(app, other):
    other.append("a", *chat(40), settings={"keep_turns": 1})
    other.call("session.compact", session="a")
    other.append("b", user())
    other.call("session.archive", session="b")
    entries = other.entries()
    other.stop()
    assert app.take_in(other.home)["problems"] == []
    assert app.entries() == entries
    assert [app.call("session.log", session=entry["id"])["lines"][-1] for entry in entries] == [
        other.lines(entry["id"])[-1] for entry in entries
    ]
    assert len(app.context("a")) == 3
