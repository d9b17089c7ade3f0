import gzip
import io
import json
import tracemalloc

import pytest
import zstandard

from sessiond.protocol.limits import MIB
from sessiond.protocol.text import UTF_8, detect_encoding
from sessiond.storage.imports.decoding import detect_file_encoding, open_text
from sessiond.storage.imports.documents import DocumentScanner, Malformed
from sessiond.storage.imports.layout import LARGE_BYTES, Layout, detect_layout
from sessiond.storage.imports.report import Report, Unreadable
from sessiond.storage.imports.source import Source


@pytest.fixture
def source_of(tmp_path):
    def save(data, **fields):
        (tmp_path / "file").write_bytes(data)
        return Source(tmp_path / "file", Report(), tmp_path, **fields)

    return save


@pytest.mark.parametrize(
    ("text", "encoding", "layout"),
    [
        ("", UTF_8, Layout.BYTE_LINES),
        ('{"a": 1}\r\n{"a": 2}\r\n', UTF_8, Layout.BYTE_LINES),
        ('{"a": \n{"a": 2}\n', UTF_8, Layout.BYTE_LINES),
        ('{"a": 1}]}\n{"a": "\nb"}\n{"a": 4}\n', UTF_8, Layout.BYTE_LINES),
        ('{"a": 1}{\n"a": [\n{"b": 2}\n]\n}', UTF_8, Layout.DOCUMENT),
        ("[1]\n[2]\n", UTF_8, Layout.BYTE_LINES),
        ('{"a": 1}\r{"a": 2}\r', UTF_8, Layout.TEXT_LINES),
        ('{"a": 1}\n', "utf-16", Layout.TEXT_LINES),
        ("[1, 2]", UTF_8, Layout.DOCUMENT),
        ('{\n "a": 1\n}', UTF_8, Layout.DOCUMENT),
    ],
)
def test_the_layout_is_told_from_the_first_lines(text, encoding, layout):
    data = text.encode(encoding)
    assert detect_layout(open_text(io.BytesIO(data), encoding), len(data)) is layout


def test_only_a_large_export_is_spooled():
    text = '[{"format": "sessiond/1"}]'
    assert detect_layout(io.StringIO(text), LARGE_BYTES) is Layout.DOCUMENT
    assert detect_layout(io.StringIO(text), LARGE_BYTES + 1) is Layout.LARGE_EXPORT


@pytest.mark.parametrize("large", [40, MIB])
@pytest.mark.parametrize("step", [1, 3, 1000])
def test_values_are_whole_wherever_the_buffer_ends(monkeypatch, step, large):
    monkeypatch.setattr("sessiond.storage.imports.documents.MIB", large)
    monkeypatch.setattr("sessiond.storage.imports.documents._STEP", step)
    values = [12345678901234567890, "a\\é]", {"b": [True, None] * 9}, -1e-7]
    text = json.dumps(values, indent=1)
    scanner = DocumentScanner(io.StringIO(text))
    assert scanner.take("[")
    assert [json.loads(scanner.take_value()) for _ in values] == values
    assert (scanner.take("]"), scanner.peek(), scanner.line) == (True, "", text.count("\n") + 1)


def test_a_fault_in_a_document_has_its_line_and_column():
    with pytest.raises(Malformed, match="column 7") as caught:
        DocumentScanner(io.StringIO('\n{\n "a": ?}')).take_value()
    assert caught.value.line == 3


def test_an_array_may_have_nan_and_a_trailing_comma(source_of):
    assert list(source_of(b'[\n{"a": NaN},\n{"a": 2},\n]').records()) == [(2, {"a": "NaN"}), (3, {"a": 2})]


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_the_encoding_of_a_compressed_file_is_that_of_its_content(source_of, pack):
    source = source_of(pack('{"a": "é"}\n'.encode("utf-16")), encoding=None)
    assert list(source.records()) == [(1, {"a": "é"})]
    assert source.progress == 1


def test_a_compressed_file_that_is_cut_short_is_unreadable(source_of):
    with pytest.raises(Unreadable, match="cannot be decompressed"):
        source_of(gzip.compress(b"{}\n")[:-6]).sample()


def test_reading_can_go_on_from_the_last_line(source_of):
    source = source_of(b'{"a": 1}\n{"a": 2}\n{"a": 3}\n')
    objects = source.objects()
    next(objects)
    next(objects)
    start = (source.last_line.offset, source.last_line.number)
    assert list(source.objects(start)) == [(2, {"a": 2}), (3, {"a": 3})]


@pytest.mark.parametrize(("is_growing", "problems"), [(True, 0), (False, 1)])
def test_half_a_last_line_is_a_problem_unless_the_file_is_growing(source_of, is_growing, problems):
    source = source_of(b'{"a": 1}\n{"a"', is_growing=is_growing)
    assert list(source.objects()) == [(1, {"a": 1})]
    assert len(source.report.problems) == problems


@pytest.mark.parametrize("character", ["a", "語"])
def test_detecting_an_encoding_does_not_hold_the_file(tmp_path, character):
    """What is examined ends inside one of the three-byte characters."""
    detect_encoding(b"load its models")
    (tmp_path / "file").write_bytes(character.encode() * 50 * MIB)
    tracemalloc.start()
    try:
        with (tmp_path / "file").open("rb") as file:
            assert detect_file_encoding(file) == UTF_8
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 49 * MIB
