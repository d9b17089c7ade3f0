import pytest

from sessiond.client.hooks.json5_document import Json5Document
from sessiond.protocol.errors import Invalid


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("""'say "hi" // to all,]'""", 'say "hi" // to all,]'),
        (r"'it\'s \x41\u00e9\n\\\d'", "it's Aé\n\\d"),
        ('"one \\\r\nline\t"', "one line\t"),
        ("[0xFF, -0x1, +1, .5, 5., 1e3, Infinity,]", [255, -1, 1, 0.5, 5, 1000, float("inf")]),
        ("{$ref: true, größe: null, 'a b' : false, /* it's */ }", {"$ref": True, "größe": None, "a b": False}),
    ],
)
def test_values_are_read_as_javascript_reads_them(typed, value):
    assert Json5Document(f"{{key: {typed}}}").root.value == {"key": value}


@pytest.mark.parametrize("typed", ["yes", "'open", "[,]", "{,}", "[1,,]", "1 other: 2", "/* open"])
def test_a_mistake_is_refused_with_its_line(typed):
    with pytest.raises(Invalid, match="line 2"):
        Json5Document(f"{{\nkey: {typed}}}")
