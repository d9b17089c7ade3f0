import pytest

from sessiond.client.display.usage import describe_gauge, format_cost, format_tokens


@pytest.mark.parametrize(
    ("count", "shown"),
    [(0, "0"), (999, "999"), (1000, "1.00K"), (12_345, "12.3K"), (999_600, "1.00M"), (54_693_675, "54.7M")],
)
def test_tokens_have_three_digits(count, shown):
    assert format_tokens(count) == shown


@pytest.mark.parametrize(
    ("cost", "unpriced", "shown"),
    [(None, 5, "no price"), (0, 0, "$0.00"), (0.001, 0, "<$0.01"), (1234.5, 0, "$1,234.50"), (2, 5, "$2.00+")],
)
def test_only_what_is_free_costs_nothing(cost, unpriced, shown):
    assert format_cost({"cost_usd": cost, "unpriced_tokens": unpriced}) == shown


@pytest.mark.parametrize(
    ("reported", "shown"),
    [
        ([], "500 of 1,000 tokens (50%)"),
        (["tokens"], "500 tokens, as its agent last reported"),
        (["tokens", "window"], "500 of 1,000 tokens (50%), as its agent last reported"),
    ],
)
def test_a_gauge_says_whose_figures_it_has(reported, shown):
    assert describe_gauge({"tokens": 500, "window": 1000, "reported": reported}) == shown
