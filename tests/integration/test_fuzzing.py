"""Seeded mutations of what our own parsers read. FUZZ_ROUNDS multiplies their number, and FUZZ_SEED picks others."""

import copy
import json
import os
import random
import re
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import NamedTuple

import pytest
import zstandard

from sessiond.client.display.exports import FORMATS, export_session, redactor_for
from sessiond.protocol.errors import SessiondError
from sessiond.protocol.methods.registry import METHODS
from sessiond.storage.log import recovery
from sessiond.storage.log.lines import decode
from sessiond.storage.log.store import trashed_log
from support.everything import fill
from support.talk import calling, result, system, user
from support.transcripts import EVERY_TRAP, jsonl, put, texts

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 1)), os.environ.get("FUZZ_SEED", "1")
pytestmark = pytest.mark.timeout(180 * ROUNDS)

ODD = [
    None,
    True,
    -1,
    0,
    1.5,
    2**62,
    2**64,
    -(2**70),
    1e308,
    "",
    " ",
    "\ud83d",
    "\0",
    "x" * 300,
    "9999-12-31T23:59:59Z",
]
ODD += ["0001-01-01T00:00:00Z", [], [None], [[]], [{}], ["a"], {}, {"type": "text"}, {"type": []}, {"role": "user"}]


def places(value):
    for step, inner in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield value, step
        yield from places(inner)


def bent(chance, value):
    """With a value or two made odd, taken out, or copied from elsewhere in it."""
    value = copy.deepcopy(value)
    for _ in range(chance.randint(1, 3)):
        if found := list(places(value)):
            (holder, step), (other, name) = chance.choice(found), chance.choice(found)
            if chance.random() < 0.2:
                del holder[step]
            else:
                holder[step] = copy.deepcopy(chance.choice(ODD) if chance.random() < 0.75 else other[name])
    return value


class Garbled(NamedTuple):
    """Bytes with a few stretches replaced."""

    data: bytes
    # For each byte, its offset in the original, or None if the garbling put it there.
    origins: list[int | None]

    def untouched(self, parts):
        """The indexes of those parts that are still whole. The original was these parts, joined."""
        place_of = {origin: place for place, origin in enumerate(self.origins)}
        indexes = []
        for index, (start, end) in enumerate(pairwise(accumulate(map(len, parts), initial=0))):
            place = place_of.get(start, 0)
            if self.origins[place : place + end - start] == list(range(start, end)):
                indexes.append(index)
        return indexes

    def has_inserted(self, text):
        return any(self.origins[found.start()] is None for found in re.finditer(re.escape(text), self.data))


def garbled(chance, data):
    origins = list(range(len(data)))
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        end, other = start + chance.choice([0, 1, 1, 9, 200]), chance.randrange(len(data) + 1)
        between = chance.choice([b"", b"\0" * 9, b"\n", b'"', b"9", chance.randbytes(3), data[other : other + 300]])
        data = data[:start] + between + data[end:]
        origins[start:end] = [None] * len(between)
    return Garbled(data, origins)


def serialized(records):
    return jsonl(records).encode().splitlines(keepends=True)


def damaged(chance, records, as_bytes):
    """The records as JSON Lines with damage to their bytes or their values, and the indexes of those it spared."""
    lines = serialized(records)
    if as_bytes:
        garbling = garbled(chance, b"".join(lines))
        return garbling.data, garbling.untouched(lines)
    bent_lines = serialized(bent(chance, records))
    matches = SequenceMatcher(a=lines, b=bent_lines, autojunk=False).get_matching_blocks()
    return b"".join(bent_lines), [index for match in matches for index in range(match.a, match.a + match.size)]


@pytest.fixture(autouse=True)
def no_fault_is_logged(caplog):
    yield
    faults = {repr(record.exc_info[1]): record for record in caplog.get_records("call") if record.exc_info}
    assert not faults, "\n".join(caplog.handler.format(record)[-900:] for record in faults.values())


def use(app, session):
    """Whatever was taken in can be read, shown, fitted to a budget and replayed."""
    lines = app.call("session.log", session=session)["lines"]
    assert len(list(recovery.checked_lines(app.logs.read(session).splitlines(keepends=True)))) >= len(lines)
    for kind in FORMATS:
        assert "".join(export_session(app, session, kind, redactor_for(kind, None)))
    for method, params in (
        *(
            ("context.build", {"format": format, "budget": 600, "query": "first"})
            for format in ("openai", "openai-responses", "anthropic")
        ),
        *(
            (method, {})
            for method in ("session.brief", "session.describe", "session.provenance", "session.checkpoints")
        ),
        *((method, {}) for method in ("record.list", "delegation.list", "assembly.list")),
        ("session.compact", {"keep_messages": 1}),
    ):
        with suppress(SessiondError):
            app.call(method, session=session, **params)


def test_requests(app):
    chance = random.Random(SEED)
    requests = [
        {"id": 1, "method": method, "params": params}
        for method, params in fill(app)
        if not METHODS[method].local and method != "session.delete"
    ]
    for _ in range(400 * ROUNDS):
        request = chance.choice(requests)
        request = (
            request | {"params": bent(chance, request["params"])} if chance.random() < 0.9 else bent(chance, request)
        )
        data = json.dumps([request] if chance.random() < 0.1 else request).encode()
        is_garbled = chance.random() < 0.15
        reply = app.run(app.answer(garbled(chance, data).data if is_garbled else data))
        if reply is None:
            assert is_garbled or "id" not in request, "only a notification goes unanswered"
        else:
            assert b"\n" not in reply and json.loads(reply.decode())
    for entry in app.entries()[:20]:
        use(app, entry["id"])


def test_framing(daemon):
    chance = random.Random(SEED)
    whole = b'{"jsonrpc":"2.0","id":1,"method":"session.list","params":{"limit":1}}'
    for _ in range(10 * ROUNDS):
        noise = b"\n".join(garbled(chance, whole).data for _ in range(50))
        data = noise + b'\n{"id":"last","method":"session.list"}\n'
        with daemon.raw() as connection:
            while data:
                data = data[connection.send(data[: chance.choice([1, 7, 500])]) :]
            replies = map(json.loads, connection.makefile("rb"))
            assert next(reply for reply in replies if reply["id"] == "last")["result"]["sessions"] == []
    assert "Traceback" not in daemon.said()


def test_log_recovery(app):
    """Every line that the damage spared keeps its bytes and its seq, and no line is made up but to fill a gap."""
    chance = random.Random(SEED)
    fill(app)
    records = app.call("session.log", session="everything")["lines"]
    lines = serialized(records)
    for n in range(25 * ROUNDS):
        data, spared = damaged(chance, records, as_bytes=n % 2 == 0)
        app.logs.write(f"log{n}", data)
        use(app, f"log{n}")
        kept = app.logs.read(f"log{n}").splitlines(keepends=True)
        assert [kept[index] for index in spared] == [lines[index] for index in spared], n
        made_up = [json.loads(line) for line in kept[: spared[-1]] if line.strip() not in data]
        assert {line.get("type") for line in made_up} <= {"session", "gap"}, n


@pytest.mark.files_layout
def test_archive_recovery(clock, app):
    """Every frame that the damage spared keeps its lines, and a line that may be altered says so."""
    chance = random.Random(SEED)
    session = app.append("k", user("First"))["id"]
    app.call("session.archive", session="k")
    for n in range(5):
        app.call("session.title", session="k", title=f"Title {n}")
    # With a fixed id and time, the same seed makes the same damage.
    lines = app.logs.read(session).replace(session.encode(), b"log").splitlines(keepends=True)
    original = [decode(line) for line in lines]
    parts = [lines[:-5], *([title] for title in lines[-5:])]
    frames = [zstandard.ZstdCompressor(write_checksum=True).compress(b"".join(part)) for part in parts]
    for n in range(30 * ROUNDS):
        log = f"log{n}"
        garbling = garbled(chance, b"".join(frames))
        app.path(log).write_bytes(garbling.data)
        spared = garbling.untouched(frames)
        if not spared:
            with suppress(SessiondError):
                use(app, log)
        else:
            use(app, log)
            kept = [decode(line) for line in app.logs.read(log).splitlines()]
            # Where a frame was copied to another place, two orders can keep equally many lines.
            if not garbling.has_inserted(zstandard.FRAME_HEADER):
                expected = [decode(line) for index in spared for line in parts[index]]
                assert [line for line in expected if line not in kept] == [], n
            unmarked = [line for line in kept if line not in original and "unverified" not in line.get("_sd", {})]
            assert {line.get("type") for line in unmarked} <= {"session", "gap", "state"}, n
        quarantined = [path.read_bytes() for path in app.home.glob(f"sessions/damaged/{log}.*")]
        was_repaired = not app.path(log).read_bytes().startswith(garbling.data)
        if was_repaired:
            assert quarantined == [garbling.data], n


CHAT = [
    system(),
    user(timestamp=1.7e9, id=1),
    calling("c"),
    result("c"),
    {"title": "T", "messages": [user("Another conversation")]},
]


def as_export(entry, records):
    return {
        "format": "sessiond/1",
        "session": entry,
        "messages": [record for record in records if "role" in record],
        "events": [record for record in records if "role" not in record],
    }


def sources_by_text(app, report, records):
    """For each text that the undamaged records gave, as it stands in JSON, the indexes of the records that make it."""
    lines = [json.dumps(record) for record in records]
    sources = {}
    for entry in report["sessions"]:
        for text in texts(app.call("session.log", session=entry["id"], only="messages")["lines"]):
            quoted = json.dumps(text)[1:-1]
            # Gemini's "Done" is a patch to the message "Draft".
            marks = [quoted, "Draft"] if text == "Done" else [quoted]
            indexes = {index for index, line in enumerate(lines) if any(mark in line for mark in marks)}
            if text and indexes:
                sources[quoted] = indexes
    return sources


def refused_by_seq(report, records):
    """The indexes of a log's records that the report names as left out."""
    messages = [problem["message"] for problem in report["problems"]]
    seqs = {int(seq) for message in messages for seq in re.findall(r"^seq (\d+) is not imported", message)}
    return {index for index, record in enumerate(records) if record.get("seq") in seqs}


def remove_every_session(app):
    for entry in app.entries():
        app.run(app.parts.trash.delete(entry["id"]))
        app.parts.admin.remove(trashed_log(entry["id"]))
    # The index is to forget them before their ids are used again, as it does when a session is really erased.
    app.call("search", query="x")


def repeated(data, records):
    """The indexes of the records that the damage has copied. A later copy may undo what came between."""
    lines = serialized(records)
    return {index for index, line in enumerate(lines) if data.count(line.strip()) > lines.count(line)}


@pytest.mark.parametrize("format", [*EVERY_TRAP, "chat", "export", "log"])
def test_importers(app, other, home, format):
    """A file is refused with a reason, or every message that the damage spared is stored."""
    chance, name = random.Random(SEED), "file.json"
    if format in EVERY_TRAP:
        name, records = EVERY_TRAP[format]
    elif format == "chat":
        records = CHAT
    else:
        fill(other)
        records = other.call("session.log", session="everything")["lines"]
    sources = sources_by_text(app, app.take_in(put(home / "whole" / name, records)), records)
    remove_every_session(app)
    survivors = 0
    for n in range(20 * ROUNDS):
        if format == "export":
            data, _ = damaged(chance, [as_export(other.get("everything"), records)], as_bytes=n % 4 == 0)
            spared = [index for index, line in enumerate(serialized(records)) if line.strip() in data]
        else:
            data, spared = damaged(chance, records, as_bytes=n % 4 == 0)
        path = home / str(n) / name
        path.parent.mkdir(parents=True)
        path.write_bytes(data)
        was_empty = app.entries() == []
        report = app.take_in(path)
        if not report["sessions"]:
            assert report["problems"], n
        elif was_empty:
            stored = json.dumps([app.lines(entry["id"]) for entry in report["sessions"]])
            importable = set(spared) - refused_by_seq(report, records) - repeated(data, records)
            expected = [text for text, indexes in sources.items() if indexes <= importable]
            assert [text for text in expected if text not in stored] == [], (n, report["problems"])
            survivors += len(expected)
        for entry in report["sessions"]:
            use(app, entry["id"])
        # One file in three meets the sessions of the file before it.
        if n % 3:
            remove_every_session(app)
    assert survivors >= 4 * ROUNDS * len(sources) > 0, "nearly every file was refused"
