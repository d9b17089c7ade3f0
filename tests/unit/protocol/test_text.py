import pytest

from sessiond.protocol.text import decode

FRENCH = "Le café était fermé, alors nous sommes allés à la crêperie “Chez Zoé”."


@pytest.mark.parametrize(
    "text",
    ["", "a", "é", "€", "🙂", "a +AGEAYg- b", "~{<:Ky2;S{#,NpJ)l6HK!#~}", "\x1b[31mred", "GIF89a", "one\0two\0"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_valid_utf8_is_never_misread(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("text", [FRENCH, 'idle_after = "1h"'])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_other_encodings_are_detected(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_every_line_ending_becomes_a_newline():
    assert decode(b"a\r\nb\rc\n") == "a\nb\nc\n"


def test_utf8_that_is_cut_inside_a_character_loses_only_that():
    assert decode("café 日本".encode()[:-1]) == "café 日\ufffd"


def test_binary_data_is_decoded_with_replacements():
    assert decode(b"\x00\x01\xff\x02") == "\x00\x01\ufffd\x02"
