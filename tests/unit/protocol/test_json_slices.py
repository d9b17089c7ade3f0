import json
import random

import pytest

from sessiond.protocol import json_slices, jsontext
from sessiond.protocol.errors import NotJson, TooLarge

SLICE = 40
CHARACTERS = 'ab ,:[]{}"\\\\\n\x01u\u2028é服😀'


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(json_slices, "SLICE_SIZE", SLICE)
    monkeypatch.setattr(jsontext, "SLICE_SIZE", SLICE)


def any_value(chance, depth=0):
    def text():
        return "".join(chance.choices(CHARACTERS, k=chance.choice((0, 2, 9, 90))))

    count = chance.choice((0, 1, 1, 1, 2, 5))
    match chance.randrange(0 if depth else 2, 4 if depth < 12 else 2):
        case 0:
            return chance.choice((None, True, 0, -1.5e-3, 2**70))
        case 1:
            return text()
        case 2:
            return [any_value(chance, depth + 1) for _ in range(count)]
        case _:
            return {text(): any_value(chance, depth + 1) for _ in range(count)}


def outcome(parse, data):
    try:
        return parse(data)
    except NotJson:
        return NotJson


def test_slices_give_what_one_call_would():
    chance = random.Random(1)
    for _ in range(400):
        value = any_value(chance)
        assert jsontext.dumps(value) == jsontext.dumps_at_once(value)
        text = json.dumps(value, ensure_ascii=chance.random() < 0.5, indent=chance.choice((None, 0, 9)))
        data = text.encode() + b" " * 4 * SLICE
        assert jsontext.loads(data) == value

        at = chance.randrange(len(text))
        insert = chance.choice((b"", b",", b'"', b"]", b"}", b"\\", b"\\ud83d", b"\xff", b" 1"))
        damaged = data[:at] + insert + data[at + chance.randrange(2) :]
        assert outcome(jsontext.loads, damaged) == outcome(jsontext._loads_at_once, damaged)


def test_no_call_is_given_much_more_than_a_slice(monkeypatch):
    value = {"text": "服" * 1000, "x" * 1000: [[]] * 1000, "fields": {str(n): n for n in range(1000)}}
    sizes = [len(part) for part in jsontext.dump_slices(value)]
    parse = jsontext.orjson.loads
    monkeypatch.setattr(jsontext.orjson, "loads", lambda data: sizes.append(len(data)) or parse(data))
    assert jsontext.loads(jsontext.dumps(value)) == value
    assert max(sizes) <= 3 * SLICE


def test_errors_name_their_place_in_the_whole():
    with pytest.raises(jsontext.NotFinite, match=r"^rows\[300\]\.cost: ") as raised:
        jsontext.loads(json.dumps({"id": 7, "rows": [*range(300), {"cost": float("nan")}]}).encode())
    assert raised.value.document["id"] == 7
    with pytest.raises(NotJson, match="at column 402"):
        jsontext.loads(b"[" + b"1," * 200 + b"x]")
    with pytest.raises(TooLarge):
        jsontext.loads(b"[" * 5000)
