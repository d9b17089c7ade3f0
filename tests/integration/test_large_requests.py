"""Work that grows with a request is done off the event loop, and is not done again."""

import threading

import pytest

from sessiond.protocol import jsontext
from sessiond.protocol.json_slices import SLICE_SIZE
from sessiond.state.tokens import features
from sessiond.storage.index import cache
from sessiond.storage.log.history import StoredHistory
from support.talk import assistant, calling, result, user

pytestmark = pytest.mark.one_backend
OUTPUT = " ".join(f"line{number}" for number in range(40_000))


@pytest.fixture(autouse=True)
def only_on_command(app):
    app.configure('compact_mode = "never"')


def watch(monkeypatch, owner, name):
    """The list of a function's calls: the thread and the arguments of each."""
    calls, function = [], getattr(owner, name)

    def watched(*arguments, **keywords):
        calls.append((threading.current_thread(), *arguments))
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, watched)
    return calls


def test_a_large_message_is_not_parsed_or_serialized_on_the_loop(app, monkeypatch):
    app.append("k", user())
    parsed = watch(monkeypatch, jsontext, "_loads_at_once")
    serialized = watch(monkeypatch, jsontext, "dumps_at_once")
    app.append("k", user(OUTPUT))
    assert app.read("k", last=1)[0]["content"] == OUTPUT
    for calls in (parsed, serialized):
        assert max(len(str(value)) for _, value, *_ in calls) < 2 * SLICE_SIZE
        assert sum(len(str(value)) for thread, value, *_ in calls if thread is threading.main_thread()) < 5000


def test_a_large_result_is_read_once_for_a_context_and_not_counted_again(app, monkeypatch):
    app.append("k", user(), calling("c"), result("c", OUTPUT), assistant(), user())
    first = app.context("k", budget=20_000)
    counted = watch(monkeypatch, features, "shortened")
    reads = watch(monkeypatch, StoredHistory, "backward")
    assert app.context("k", budget=20_000) == first
    assert sum(len(text) for _, text in counted) < 10_000
    assert len(reads) == 1


def test_every_part_of_a_long_message_is_found(app):
    app.append("k", user(f"{OUTPUT} {'请重启' * 20_000}服务器 e" + "\u0301\u0316" * 25_000 + " zebra"))
    assert len(OUTPUT) > cache._LONG_TEXT
    for query in ("line0", "line39999", "启服务", "zebra"):
        (hit,) = app.call("search", query=query)["hits"]
        start, end = hit["matches"][0]
        assert hit["snippet"][start:end] == query
