import inspect
import json
import textwrap

import pytest

from sessiond.state.tokens.estimate import estimate
from sessiond.state.tokens.rough import rough_count
from support.generated_texts import generate
from support.texts import TEXTS

PROSE = (
    "The nightly job scans every table, so we moved it to a queue. Could you check why two of the tests still fail? "
)


@pytest.mark.parametrize(
    "text",
    [PROSE, inspect.getsource(textwrap), json.dumps(inspect.getsource(textwrap)), generate("hexadecimal", 1)],
    ids=["prose", "code", "json", "hexadecimal"],
)
def test_usual_text_comes_to_about_its_estimate(text):
    assert rough_count(text) == pytest.approx(estimate(text), rel=0.2)


@pytest.mark.parametrize("text", ["请重启服务器。" * 50, "Перезапусти сервер. " * 50, "🙂" * 100, "⨌" * 9, "x" * 1000])
def test_other_scripts_and_endless_words_get_the_estimate(text):
    assert rough_count(text) == estimate(text)


@pytest.mark.parametrize("language", ["german", "finnish"])
def test_other_languages_in_latin_letters_get_the_estimate(language):
    assert rough_count(TEXTS[language]) == estimate(TEXTS[language])


def test_no_pattern_of_pieces_is_free():
    for pair in (first + second for first in "aA1.\t\n " for second in "aA1."):
        assert rough_count(f"{pair} " * 100) >= 50, pair
    assert rough_count("") == 0
