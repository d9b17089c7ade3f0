"""Whatever goes through a text in slices gives what it would for the text as a whole."""

import base64
import itertools
import random
import sys
import unicodedata

import pytest

from sessiond.protocol import slices
from sessiond.state.context import tags
from sessiond.state.search import snippets, terms
from sessiond.state.sessions import titles
from sessiond.state.tokens import media
from sessiond.state.tokens.memo import SliceMemo
from sessiond.storage.agents.builtin.openclaw.prompts import inbound_of

SLICE = 50
WORDS = (
    "cache",
    "é",
    "服务器",
    " ",
    " ",
    "\n",
    " \t" * 40,
    "x" * 70,
    "<delegation>\n",
    "\n</delegation>",
    "请重启" * 40,
    "🐟",
    "\n[message_id: 7]",
    "\n[Bootstrap truncation warning]\n",
)


def shrink(monkeypatch):
    for module in (slices, terms, titles, tags):
        monkeypatch.setattr(module, "SLICE_CHARACTERS", SLICE)
    monkeypatch.setattr(slices, "_SEARCH_OVERLAP", SLICE)
    monkeypatch.setattr(slices, "_MOST_JOINED_AT_ONCE", SLICE)
    monkeypatch.setattr(snippets, "_WINDOW", SLICE)


@pytest.mark.parametrize(
    "work",
    [
        titles.one_line,
        tags.without_quotations,
        lambda text: inbound_of([{"type": "text", "text": text}]),
        lambda text: slices.joined_lines([text, "", text]),
        lambda text: terms.indexable(text)[0].split(),
        lambda text: snippets.snippet(text, terms.search_terms("caches 服务器"), 60),
        lambda text: snippets.has_prefixes(text, terms.search_terms("cachex*")),
        lambda text: media._decoded(base64.encodebytes(text.encode()).decode()),
    ],
)
def test_the_size_of_a_slice_changes_no_result(work, monkeypatch):
    chance = random.Random(1)
    texts = ["".join(chance.choices(WORDS, k=30)) for _ in range(100)]
    whole = list(map(work, texts))
    shrink(monkeypatch)
    assert list(map(work, texts)) == whole


def test_a_long_join_is_the_string_that_python_would_make(monkeypatch):
    shrink(monkeypatch)
    for characters in itertools.product(("", "a", "\0", "é", "服", "\ud83d", "\udc1f", "🐟"), repeat=3):
        parts = [character * SLICE for character in characters]
        text, expected = slices.joined(parts), "".join(parts)
        assert (text, hash(text), sys.getsizeof(text)) == (expected, hash(expected), sys.getsizeof(expected))


def test_a_long_run_of_marks_is_normalized_in_short_parts(monkeypatch):
    lengths = []
    normalize = unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))
    text, _ = terms.indexable("e" + "\u0301\u0316" * 5000 + " a" + "\uff9e\u0f73\u0316" * 5000 + " zebra")
    assert text.endswith(" zebra")
    assert max(lengths) < 100


def test_a_phrase_of_marks_does_not_backtrack():
    phrase = "-".join(["\u0301"] * 20 + ["x"])
    assert snippets.snippet("\u0301" * 3000, terms.search_terms(phrase), 10) == ("\u0301" * 10 + "…", [])


def test_a_long_text_is_measured_once():
    measured = []
    memo = SliceMemo(lambda text: measured.append(text) or len(text))
    text = " ".join(map(str, range(30_000)))
    assert memo.total(text) == memo.total(text) == len(text)
    assert "".join(measured) == text


def test_a_long_join_works_under_a_debugger():
    def look_at_variables(frame, *_):
        assert frame.f_locals is not None
        return look_at_variables

    parts = ["a" * 600_000] * 3 + ["😀"]
    earlier = sys.gettrace()
    sys.settrace(look_at_variables)
    try:
        text = slices.joined(parts)
    finally:
        sys.settrace(earlier)
    assert text == "".join(parts)
