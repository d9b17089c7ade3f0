import gzip
import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import zstandard

from sessiond.protocol.errors import Invalid, TooLarge, Unavailable
from sessiond.protocol.limits import JSON_VALUES, MIB
from support.embedded import Embedded
from support.scratch import eventually
from support.talk import chat, contents, user


def test_connections_beyond_the_limit_are_told_so_and_the_others_go_on(scratch):
    scratch.start("prlimit", "--nofile=80")
    with ExitStack() as stack:
        first = scratch.connect()
        for _ in range(70):
            stack.enter_context(scratch.raw())
        with pytest.raises(Unavailable, match="has 60 connections"):
            scratch.call("session.list")
        assert first.call("session.append", session="k", messages=[user()])["status"] == "active"
    assert eventually(lambda: scratch.call("session.list"))["sessions"]


def test_unfinished_requests_and_unread_replies_are_bounded(daemon):
    daemon.call("session.append", session="k", messages=[user("x", padding="y" * 30 * MIB)])
    with ExitStack() as stack:
        senders = [stack.enter_context(daemon.raw()) for _ in range(5)]
        for sender in senders:
            sender.sendall(b" " * 60 * MIB)
        assert "other requests are under way" in json.loads(senders[-1].makefile().readline())["error"]["message"]
        assert daemon.call("session.append", session="other", messages=[user()])["status"] == "active"
    with ExitStack() as stack:
        readers = [stack.enter_context(daemon.raw()) for _ in range(10)]
        for reader in readers:
            reader.sendall(b'{"id":1,"method":"session.read","params":{"session":"k"}}\n')
            reader.recv(1, socket.MSG_PEEK)
        assert [reader.makefile("rb").readline().endswith(b"\n") for reader in readers] == [False] * 2 + [True] * 8


@pytest.mark.parametrize("pack", [zstandard.compress, gzip.compress])
def test_a_file_that_unpacks_to_too_much_is_refused(app, home, pack, monkeypatch):
    monkeypatch.setattr("sessiond.storage.imports.decoding.UNPACKED_BYTES", 4 * MIB)
    (home / "bomb").write_bytes(pack(b"\n" * 5 * MIB))
    assert "unpacks to over 4 MiB" in app.take_in(home / "bomb")["problems"][0]["message"]


@pytest.mark.one_backend
@pytest.mark.parametrize("opening", ['{"role": "user", "content": "', '[{"role": "user", "content": "'])
def test_a_line_or_value_that_is_too_long_is_refused(app, home, opening):
    with (home / "long").open("w") as file:
        file.writelines([opening, *["x" * MIB] * 130])
    assert "over 129 MiB" in app.take_in(home / "long")["problems"][0]["message"]


@pytest.mark.parametrize("indent", ["as exported", None, 2])
def test_a_large_export_is_read_a_value_at_a_time(daemon, other, monkeypatch, indent):
    monkeypatch.setattr("sessiond.storage.imports.layout.LARGE_BYTES", 2000)
    monkeypatch.setattr("sessiond.storage.imports.documents._STEP", 7)
    for key in "ab":
        daemon.call(
            "session.append", session=key, messages=[*chat(9), user('"}] \\ 🙂', n=[1e-7, 12345678, True, None])]
        )
        daemon.call("session.title", session=key, title="T")
    text = daemon.out("export", "--all")
    (path := daemon.home / "all.json").write_text(
        text if indent == "as exported" else json.dumps(json.loads(text), indent=indent)
    )
    assert other.take_in(path)["problems"] == []
    for key in "ab":
        assert other.call("session.log", session=key) == daemon.call("session.log", session=key)


def test_a_13_mb_line_between_two_small_ones_survives_everything(app):
    said = ["before", "long " * 2_600_000, "after"]
    for text in said:
        app.append("k", user(text))
    for method in ("session.compact", "session.archive", "session.restore"):
        app.call(method, session="k")
        assert contents(app.read("k")) == contents(app.read("k", last=3)) == said


@pytest.mark.one_backend
def test_a_request_with_too_many_values_is_refused_but_json_in_a_string_is_not(app):
    many = [0] * JSON_VALUES
    with pytest.raises(TooLarge, match="limit of 500,000 JSON values"):
        app.append("k", user(data=many))
    calls = [{"function": {"name": "f", "arguments": json.dumps({"a": many[::3]})}}] * 3
    app.append("k", *({"role": "assistant", "tool_calls": [call]} for call in calls))
    assert [type(message["tool_calls"][0]["arguments"]) for message in app.read("k")] == [dict, dict, str]


@pytest.fixture
def few_values(monkeypatch):
    """A record may have 1,000 values."""
    for module in ("source", "documents"):
        monkeypatch.setattr(f"sessiond.storage.imports.{module}.RECORD_VALUES", 1000)
    monkeypatch.setattr("sessiond.storage.imports.source.LOG_LINE_VALUES", 1500)
    monkeypatch.setattr("sessiond.storage.imports.layout.LARGE_BYTES", 2000)
    monkeypatch.setattr("sessiond.storage.imports.documents._STEP", 100)


@pytest.mark.one_backend
@pytest.mark.parametrize("layout", ["lines", "array", "utf-16"])
def test_a_record_with_too_many_values_is_reported_and_the_rest_imported(app, home, few_values, layout):
    messages = [json.dumps(message) for message in (user("before"), user(data=[[]] * 5000), user("[]," * 5000))]
    text = "[" + ",\n".join(messages) + "]" if layout == "array" else "\n".join(messages)
    (home / "chat").write_bytes(zstandard.compress(text.encode("utf-16" if layout == "utf-16" else "utf-8")))
    result = app.take_in(home / "chat")
    assert [(problem["line"], "JSON values" in problem["message"]) for problem in result["problems"]] == [(2, True)]
    assert contents(app.read(result["sessions"][0]["id"])) == ["before", "[]," * 5000]


@pytest.mark.one_backend
def test_a_record_at_the_limit_on_values_comes_back_whole_from_its_log(app, home, few_values):
    data = [0] * 993
    (home / "chat").write_text(json.dumps(user(data=data)) + "\n")
    session_id = app.take_in(home / "chat")["sessions"][0]["id"]
    (home / "log").write_text("".join(json.dumps(line) + "\n" for line in app.lines(session_id)))
    with Embedded(home / "other") as other:
        assert other.take_in(home / "log")["problems"] == []
        assert other.read(session_id)[0]["data"] == data


@pytest.mark.one_backend
def test_an_account_in_one_object_is_read_a_conversation_at_a_time(app, home, few_values):
    messages = [{"uuid": f"m{number}", "sender": "human", "text": "Hello"} for number in range(60)]
    conversations = [{"uuid": f"c{number}", "chat_messages": messages} for number in range(4)]
    (home / "account").write_text(json.dumps({"user": {"id": 1}, "conversations": conversations, "more": [1]}))
    result = app.take_in(home / "account")
    assert (result["problems"], [entry["added"] for entry in result["sessions"]]) == ([], [60] * 4)


LONG = "long " * 20_000


@pytest.mark.one_backend
def test_a_field_past_its_limit_is_named_and_not_echoed(app):
    call = {"role": "assistant", "tool_calls": [{"id": "1", "name": LONG}]}
    refusals = {
        "query: may have at most 65,536 characters": ("search", {"query": LONG}),
        "cwd: may have at most 4,096 characters": ("session.list", {"cwd": LONG}),
        "settings: a name in it may have at most 1,000 characters": (
            "session.configure",
            {"session": "k", "settings": {LONG: 1}},
        ),
        **{
            f"messages[0].{field}: may have at most 1,000 characters": (
                "session.append",
                {"session": "k", "messages": [message]},
            )
            for field, message in {
                "agent": user(agent=LONG),
                "model": user(model=LONG),
                "tool_calls[0].name": call,
            }.items()
        },
    }
    for expected, (method, params) in refusals.items():
        with pytest.raises(Invalid) as refusal:
            app.call(method, **params)
        assert str(refusal.value) == expected
    for request in ({"id": LONG, "method": "session.list"}, {"id": 1, LONG: float("nan")}):
        assert len(app.run(app.answer(json.dumps(request).encode()))) < 500


@pytest.mark.one_backend
def test_long_labels_of_an_import_lose_no_message_and_stay_out_of_lists(app, home):
    (folder := home / "files").mkdir()
    labels = dict.fromkeys(("agent", "parentId", "title", "key", "summary"), LONG)
    (folder / "chat.json").write_text(json.dumps({**labels, "messages": [user("chat", name=LONG, agent=LONG)]}))
    said = {"type": "user", "sessionId": "s", "uuid": "u", "parentUuid": None, "cwd": f"/{LONG}", "message": user("hi")}
    titled = {"type": "custom-title", "sessionId": "s", "customTitle": LONG}
    (folder / "s.jsonl").write_text(f"{json.dumps(said)}\n{json.dumps(titled)}\n")
    assert [entry["added"] for entry in app.take_in(folder)["sessions"]] == [1, 1]
    assert [entry["outcome"] for entry in app.take_in(folder)["sessions"]] == ["unchanged"] * 2
    assert len(json.dumps(app.call("session.list", detail=True))) < 5000


@pytest.mark.parametrize("command", [["append", "k", "-"], ["record", "add", "k", "-"], ["import", "-"], ["mcp"]])
def test_endless_input_is_read_only_up_to_the_limit(daemon, command):
    daemon.call("session.append", session="k", messages=[user()])
    program = "import sessiond.protocol.limits as limits; limits.REQUEST_BYTES = limits.PIPED_BYTES = 1 << 20\n"
    program += "import sys, sessiond.client.cli.main as cli; sys.exit(cli.main())"
    with open("/dev/zero", "rb") as endless:
        process = daemon.spawn(sys.executable, "-c", program, *command, stdin=endless, stderr=subprocess.PIPE)
    assert b"standard input is over the limit of 1 MiB" in process.stderr.read()
    assert process.wait() == 1


def test_a_flood_of_connections_is_logged_once(scratch):
    scratch.start("prlimit", "--nofile=128")
    first = scratch.connect()
    with ExitStack() as stack:
        flood = [stack.enter_context(scratch.raw()) for _ in range(300)]
        assert b"takes no more" in flood[-1].recv(1000)
        first.call("session.append", session="k", messages=[user("kept")])
        assert first.call("search", query="kept")["hits"]
        assert "takes no more" in scratch.run("doctor").stdout
        assert scratch.out("stop") == f"Stopped sessiond, pid {scratch.process.pid}.\n"
    assert (scratch.said().count("takes no more"), "Traceback" in scratch.said()) == (1, False)


@pytest.mark.one_backend
def test_junk_lines_are_counted_and_only_the_first_are_listed(app, home):
    (home / "junk").write_text("junk\n" * 1500 + "\n" + json.dumps(user()))
    result = app.take_in(home / "junk")
    assert (len(result["problems"]), result["problems"][-1]["message"]) == (1001, "and 500 more problems")
    assert result["sessions"][0]["added"] == 1


@pytest.mark.parametrize("checks_passed", [0, 30, 60])
def test_an_import_whose_client_has_gone_stores_no_part_of_a_conversation(app, home, monkeypatch, checks_passed):
    monkeypatch.setattr("sessiond.storage.cancellation._GRACE_SECONDS", 0)
    monkeypatch.setattr("sessiond.storage.cancellation._POLL_SECONDS", 0)
    (home / "chat").write_text("\n".join(json.dumps(user(f"Line {number}")) for number in range(13)))
    answers = iter([False] * checks_passed)
    caller = SimpleNamespace(has_left=lambda: next(answers, True))
    request = json.dumps({"id": 1, "method": "session.import", "params": {"path": str(home / "chat")}}).encode()
    assert b"importing again adds the rest" in app.run(app.parts.dispatcher.answer(request, caller))
    app.restart()
    assert app.entries() == []
    assert app.take_in(home / "chat")["sessions"][0]["added"] == 13


@pytest.mark.one_backend
def test_a_stored_message_with_too_many_values_is_imported_with_those_as_text(app, other, home, few_values):
    arguments = {"path": "a", "rows": [[]] * 5000}
    call = {"role": "assistant", "content": "See", "tool_calls": [{"id": "1", "name": "f", "arguments": arguments}]}
    session = app.append("k", call, user("after"))["id"]
    (home / "log").write_bytes(app.logs.read(session))
    assert "as strings of JSON" in other.take_in(home / "log")["problems"][0]["message"]
    first, second = other.read("k")
    imported = first["tool_calls"][0]["arguments"]
    assert (imported["path"], json.loads(imported["rows"]), second["content"]) == ("a", arguments["rows"], "after")


@pytest.mark.one_backend
def test_a_page_ends_at_the_limit_on_values(app, monkeypatch):
    monkeypatch.setattr("sessiond.state.log.pages.RECORD_VALUES", 1000)
    app.append("k", *[user(data=[0] * 400)] * 3)
    page = app.call("session.read", session="k")
    assert (len(page["messages"]), page["more"]) == (2, True)


@pytest.mark.one_backend
def test_a_backup_whose_client_has_gone_leaves_nothing(app, home, monkeypatch):
    monkeypatch.setattr("sessiond.storage.cancellation._GRACE_SECONDS", 0)
    app.append("k", user())
    request = json.dumps({"id": 1, "method": "store.backup", "params": {"path": str(home / "disk/copy")}}).encode()
    assert b"no backup was made" in app.run(
        app.parts.dispatcher.answer(request, SimpleNamespace(has_left=lambda: True))
    )
    assert list((home / "disk").iterdir()) == []
