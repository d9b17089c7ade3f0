"""Files with a damaged line, of which all else is read."""

import json

import pytest

from support.talk import assistant, chat, contents, user
from support.transcripts import ONE, claude_chat, claude_path, jsonl, texts

SAID = ["One", "Two", "Three", "Four"]


def problems(done):
    return [(problem["line"], problem["message"]) for problem in done["problems"]]


def transcript_lines():
    return jsonl(claude_chat(*SAID)).splitlines(keepends=True)


def follow(app, path):
    return app.call("follow.add", agents=[], paths=[str(path)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_fused_and_torn_lines_of_a_chat_file(app, write, encoding):
    first, second, third, fourth = (json.dumps(user(text)) for text in SAID)
    done = app.take_in(write(f'{first}{second}\n{{"role": "user", "content": "Lo{third}\n{fourth}\n'.encode(encoding)))
    assert contents(app.read(done["sessions"][0]["id"])) == SAID
    ((line, message),) = problems(done)
    assert line == 2
    assert message.endswith('"Lo')


@pytest.mark.parametrize("damage", ["", '{"type":"last-prompt","lastPrompt":"Tw', '{"type":"summary","summary":'])
@pytest.mark.parametrize("place", [1, 2, 3])
def test_a_followed_transcript_keeps_each_whole_record_once(app, other, home, damage, place):
    lines = transcript_lines()
    lines[place - 1] = lines[place - 1].rstrip("\n") + damage
    path = claude_path(home)
    path.parent.mkdir(parents=True)
    for line in lines:
        for piece in (line[:30], line[30:]):
            with path.open("a") as file:
                file.write(piece)
            follow(app, path)
    other.take_in(path)
    assert texts(app.read(ONE)) == texts(other.read(ONE)) == SAID
    assert len([line for line in app.lines(ONE) if "role" in line]) == len(SAID)


@pytest.mark.parametrize("is_followed", [False, True])
def test_a_line_that_is_too_long_is_reported_and_the_rest_is_stored(app, write, monkeypatch, is_followed):
    for module in ("storage.imports.source", "storage.log.lines"):
        monkeypatch.setattr(f"sessiond.{module}.LINE_BYTES", 5000)
    lines = jsonl(claude_chat("One", "Two", "long " * 3000, "Four", "Five")).splitlines(keepends=True)
    path = write("".join(lines[:4]), f"{ONE}.jsonl")
    done = follow(app, path) if is_followed else app.take_in(path)
    assert "the most that one line" in str(done["problems"])
    with path.open("a") as file:
        file.write(lines[4])
    follow(app, path) if is_followed else app.take_in(path)
    assert texts(app.read(ONE)) == ["One", "Two", "Four", "Five"]


def test_an_ambiguous_time_in_a_transcript_spoils_only_that_time(app, write):
    records = claude_chat(*SAID)
    records[1]["timestamp"] = "04/06/2026 08:00"
    done = app.take_in(write(jsonl(records), f"{ONE}.jsonl"))
    assert texts(app.read(ONE)) == SAID
    assert [line for line, _ in problems(done)] == [2]


def log_of(other):
    session = other.append("k", *chat(3))["id"]
    other.call("session.title", session="k", title="Kept")
    other.append("k", user("Last"), assistant("word"))
    return session, other.call("session.log", session=session)["lines"]


@pytest.mark.parametrize("seq", [4, 9])
def test_an_ambiguous_time_in_a_log_does_not_lose_its_line(app, other, write, seq):
    session, lines = log_of(other)
    lines[seq - 1]["timestamp"] = "04/06/2026 08:00"
    assert [line for line, _ in problems(app.take_in(write(jsonl(lines))))] == [seq]
    assert contents(app.read(session)) == contents(other.read(session))
    assert app.get(session)["title"] == "Kept"


@pytest.mark.one_backend
@pytest.mark.parametrize("as_export", [False, True])
@pytest.mark.parametrize("garbled", [{4: 5}, {4: 7}, {4: 904}, {4: 10**9}, {4: 2}, {4: 40, 5: 50}, {1: 71}, {2: 72}])
def test_a_garbled_seq_loses_no_line(app, other, write, garbled, as_export):
    session, lines = log_of(other)
    damaged = [line | {"seq": garbled.get(line["seq"], line["seq"])} for line in lines]
    export = {
        "format": "sessiond/1",
        "messages": [line for line in damaged if "role" in line],
        "events": [line for line in damaged if "type" in line],
    }
    done = app.take_in(write(json.dumps(export) if as_export else jsonl(damaged)))
    assert len(done["problems"]) == len(garbled)
    assert app.call("session.log", session=session)["lines"] == lines


def test_lines_that_are_swapped_or_repeated_come_in_once_and_in_order(app, other, write):
    session, lines = log_of(other)
    app.take_in(write(jsonl([*lines[:3], lines[4], lines[3], lines[4], *lines[5:], *lines[2:4]])))
    assert app.call("session.log", session=session)["lines"] == lines
