import json

import pytest

from sessiond.storage.imports.fused import split_fused

TORN = json.dumps({"kind": "a", "n": [1.5, True, {"x": None}], "body": {"text": 'é "q" \\ {"kind": 1} {'}})
WHOLE = json.dumps({"kind": "b", "body": {"parts": [{"kind": "inner"}]}})


def whole(line, first_keys=()):
    return [piece.text.strip() for piece in split_fused(line, first_keys) if piece.is_whole]


@pytest.mark.parametrize("between", ["", " ", "\0\0\0", ",", "\r"])
def test_fused_records_come_apart(between):
    assert list(split_fused(between.join([TORN, WHOLE, TORN]) + "\n")) == [(TORN, True), (WHOLE, True), (TORN, True)]


@pytest.mark.parametrize("between", ["", "\0" * 40])
def test_a_record_survives_a_tear_at_any_character_before_it(between):
    for cut in range(1, len(TORN)):
        stub = TORN[:cut] + between
        assert whole(stub + WHOLE + "\n", {"kind"}) == [WHOLE], stub
        assert whole(WHOLE + stub + WHOLE + stub + WHOLE + WHOLE + "\r\n", {"kind"}) == [WHOLE] * 4, stub


def test_no_part_of_a_torn_or_spoiled_record_passes_for_a_record():
    for cut in range(1, len(WHOLE)):
        assert whole(WHOLE[:cut], {"kind"}) == []
        assert whole(WHOLE[cut:] + "\n", {"kind"}) == []
    for cut in range(1, len(TORN)):
        assert whole(TORN[:cut] + "\n", {"kind"}) == []
    assert whole(WHOLE.replace('"b"', '"b"b"') + "\n", {"kind"}) == []


def test_an_object_in_prose_is_no_record():
    assert whole('Send this: {"role": "user", "content": "Hi"}\n') == []
