import json
import statistics
import zlib
from pathlib import Path

import pytest

from sessiond.state.tokens.calibration import Calibration
from sessiond.state.tokens.estimate import estimate
from support.generated_texts import GENERATORS, counted_texts, generate
from support.texts import TEXTS

# What a real tokenizer makes of each text. count_o200k.py writes it.
O200K_COUNTS = json.loads(Path(__file__).with_name("o200k_counts.json").read_text())


def ratios(kind, texts):
    counted = O200K_COUNTS[kind]
    assert counted["crc32"] == zlib.crc32("".join(texts).encode()), "the text has changed: run count_o200k.py"
    return [estimate(text) / tokens for text, tokens in zip(texts, counted["tokens"], strict=True)]


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_errs_high_but_not_wildly(kind):
    (ratio,) = ratios(kind, [TEXTS[kind]])
    assert 1 <= ratio < 1.9


@pytest.mark.parametrize("kind", GENERATORS)
def test_it_errs_high_on_what_tools_print(kind):
    found = ratios(kind, counted_texts(kind))
    assert min(found) >= 1
    assert statistics.median(found) < (3 if kind == "whitespace" else 1.7)


@pytest.mark.parametrize("kind", GENERATORS)
def test_it_is_never_under_a_real_tokenizer(o200k, kind):
    for seed in range(100, 160):
        text = generate(kind, seed, length=(40, 400, 4000)[seed % 3])
        assert estimate(text) >= o200k(text), f"seed {seed}: {text[:80]!r}"


def test_dense_text_counts_for_more_than_its_length_suggests():
    def rate(kind):
        return estimate(TEXTS[kind]) / len(TEXTS[kind])

    assert rate("english") < 0.4 < rate("json")
    assert min(map(rate, ("chinese", "korean", "base64", "emoji"))) > 0.68
    assert (estimate(""), estimate("a")) == (0, 1)


@pytest.mark.parametrize(
    "usage",
    [
        lambda tokens: {"prompt_tokens": tokens},
        lambda tokens: {"input_tokens": 3, "cache_read_input_tokens": tokens - 13, "cache_creation_input_tokens": 10},
        lambda tokens: {"input": 1, "cacheRead": tokens - 1},
    ],
)
def test_calibration_finds_the_ratio_behind_tool_definitions_and_compactions(usage):
    calibration = Calibration()
    for turn in range(1, 30):
        sent = 200 * (turn if turn < 20 else turn - 15)
        calibration = calibration.after(usage(9000 + round(1.5 * sent)), 200 * turn)
    assert calibration.scale == 1.6


@pytest.mark.parametrize(
    "usage", [{}, {"prompt_tokens": 0}, {"prompt_tokens": "many"}, {"prompt_tokens": 600}, {"input": 10**30}]
)
def test_no_usage_lowers_the_estimate(usage):
    assert Calibration().after(usage, 1000).scale == 1


def test_tool_definitions_in_the_first_report_are_no_miscount():
    assert Calibration().after({"prompt_tokens": 8000}, 3000).scale == 1
