"""Seeded mutations of what our own parsers read. FUZZ_ROUNDS multiplies their number, and FUZZ_SEED picks others."""

import copy
import json
import os
import random
from contextlib import suppress
from types import SimpleNamespace

import pytest

from sessiond.client.display.exports import FORMATS
from sessiond.daemon.rpc import dispatch
from sessiond.daemon.rpc.handler import Call
from sessiond.protocol.errors import SessiondError
from sessiond.protocol.methods.registry import METHODS
from sessiond.storage.log import recovery
from sessiond.storage.log.lines import decode
from support.damage import rewrite
from support.everything import fill
from support.talk import calling, result, system, user
from support.transcripts import EVERY_TRAP, jsonl

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 1)), os.environ.get("FUZZ_SEED", "1")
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


def garbled(chance, data):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        end, other = start + chance.choice([0, 1, 1, 9, 200]), chance.randrange(len(data) + 1)
        between = chance.choice([b"", b"\0" * 9, b"\n", b'"', b"9", chance.randbytes(3), data[other : other + 300]])
        data = data[:start] + between + data[end:]
    return data


@pytest.fixture(autouse=True)
def no_fault_is_logged(caplog):
    yield
    faults = {repr(record.exc_info[1]): record for record in caplog.get_records("call") if record.exc_info}
    assert not faults, "\n".join(caplog.handler.format(record)[-900:] for record in faults.values())


def use(app, session):
    """Whatever was taken in can be read, shown, fitted to a budget and replayed."""
    lines, entry = app.call("session.log", session=session)["lines"], app.get(session)
    assert len(list(recovery.checked(app.services.sessions.store.dump(session)))) >= len(lines)
    for write in FORMATS.values():
        assert "".join(
            write(
                entry, lambda only: [one for one in lines if only in (None, "messages" if "role" in one else "events")]
            )
        )
    for method, params in (
        *(("context.build", {"format": format, "budget": 600, "query": "first"}) for format in ("openai", "anthropic")),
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
    chance, call = random.Random(SEED), Call(app.services, SimpleNamespace(client="fuzz"))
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
        reply = app.run(dispatch.answer(call, garbled(chance, data) if chance.random() < 0.15 else data))
        assert reply is None or (b"\n" not in reply and json.loads(reply.decode()))
    for entry in app.entries()[:20]:
        use(app, entry["id"])


def test_framing(daemon):
    chance = random.Random(SEED)
    whole = b'{"jsonrpc":"2.0","id":1,"method":"session.list","params":{"limit":1}}'
    for _ in range(10 * ROUNDS):
        noise = b"\n".join(garbled(chance, whole) for _ in range(50))
        data = noise + b'\n{"id":"last","method":"session.list"}\n'
        with daemon.raw() as connection:
            while data:
                data = data[connection.send(data[: chance.choice([1, 7, 500])]) :]
            replies = map(json.loads, connection.makefile("rb"))
            assert next(reply for reply in replies if reply["id"] == "last")["result"]["sessions"] == []
    assert "Traceback" not in daemon.said()


def test_log_recovery(either):
    app, chance = either, random.Random(SEED)
    fill(app)
    store = app.services.sessions.store
    lines = [decode(raw) for raw in store.dump(app.get("everything")["id"])]
    for n in range(25 * ROUNDS):
        store.create(name := f"log{n}", lines)
        whole = b"".join(store.dump(name))
        is_bent = n % 2
        data = jsonl(bent(chance, lines)).encode() if is_bent else garbled(chance, whole)
        rewrite(app.home, app.kind, name, lambda _, data=data: data)
        use(app, name)
        kept = b"".join(store.dump(name)).splitlines()
        assert is_bent or len(set(whole.splitlines()) & set(data.split(b"\n")) - set(kept)) <= 3


def test_archive_recovery(app):
    chance, store = random.Random(SEED), app.services.sessions.store
    session = app.append("k", user("First"))["id"]
    app.call("session.archive", session="k")
    for n in range(5):
        app.call("session.title", session="k", title=f"Title {n}")
    whole = app.path(session).read_bytes()
    for n in range(30 * ROUNDS):
        (path := app.logs / f"archive/log{n}.jsonl.zst").write_bytes(data := garbled(chance, whole))
        with suppress(SessiondError):
            use(app, f"log{n}")
        aside = [one.read_bytes() for one in app.logs.glob(f"damaged/log{n}.*")]
        assert data in aside or (path.exists() and path.read_bytes().startswith(data)) or list(store.replay(f"log{n}"))


@pytest.mark.parametrize("format", [*EVERY_TRAP, "chat", "export", "log"])
def test_importers(app, other, home, format):
    chance, name = random.Random(SEED), "file.json"
    if format in EVERY_TRAP:
        name, records = EVERY_TRAP[format]
    elif format == "chat":
        records = [
            system(),
            user(timestamp=1.7e9, id=1),
            calling("c"),
            result("c"),
            {"title": "T", "messages": [user()]},
        ]
    else:
        fill(other)
        records = other.call("session.log", session="everything")["lines"]
    for n in range(20 * ROUNDS):
        given = bent(chance, records) if n % 4 else records
        if format == "export":
            parts = {
                part: [one for one in records if ("role" in one) == (part == "messages")]
                for part in ("messages", "events")
            }
            given = [bent(chance, {"format": "sessiond/1", "session": other.get("everything")} | parts)]
        data = jsonl(given).encode()
        (path := home / str(n) / name).parent.mkdir(parents=True)
        path.write_bytes(data if n % 4 else garbled(chance, data))
        report = app.take_in(path)
        assert report["sessions"] or report["problems"] or report["notes"]
        for entry in report["sessions"]:
            use(app, entry["id"])
        if n % 3:
            for entry in app.entries():
                app.run(app.services.trash.delete(entry["id"]))
                app.services.trash.store.remove(entry["id"])
