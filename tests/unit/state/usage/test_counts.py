import pytest

from sessiond.state.usage.counts import TokenCounts, counts_in


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 20},
        {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 400}, "completion_tokens": 20},
        {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 20},
        {"input_tokens": 1000, "input_token_details": {"cache_read": 400}, "output_tokens": 20},
        {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 400, "completion_tokens": 20},
        {"input": 600, "cacheRead": 400, "output": 20},
        {
            "promptTokenCount": 900,
            "toolUsePromptTokenCount": 100,
            "cachedContentTokenCount": 400,
            "candidatesTokenCount": 15,
            "thoughtsTokenCount": 5,
        },
    ],
)
def test_each_providers_fields_come_to_the_same(usage):
    assert counts_in(usage) == TokenCounts(input=600, cache_read=400, output=20)


def test_writes_are_split_by_their_lifetime():
    usage = {"cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_1h_input_tokens": 10}}
    assert counts_in(usage) == TokenCounts(cache_write=20, cache_write_1h=10)


def test_counts_that_contradict_each_other_give_none_below_zero():
    usage = {"prompt_tokens": 5, "prompt_tokens_details": {"cached_tokens": 9}, "cache_creation": "x"}
    assert counts_in(usage) == TokenCounts(cache_read=9)
