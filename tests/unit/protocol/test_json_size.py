import json
import random

import pytest

from sessiond.protocol.json_size import TooManyValues, ValueCounter, check_values


def some_value(rng, depth=0):
    def text():
        return "".join(rng.choices('"\\[]{},: é\n', k=rng.randrange(5)))

    kind = rng.randrange(4 if depth < 4 else 2)
    if kind < 2:
        return text() if kind else rng.choice([None, True, -1.5, 7])
    items = [some_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return items if kind == 2 else {text(): item for item in items}


def values_in(value):
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(values_in, value.values()))
    return 1 + sum(map(values_in, value)) if isinstance(value, list) else 1


@pytest.mark.parametrize("step", [1, 2, 3, 7, 1000])
def test_the_count_and_the_end_are_exact_wherever_the_text_is_cut(step):
    rng = random.Random(step)
    for _ in range(150):
        value = [some_value(rng), some_value(rng)]
        data = json.dumps(value, indent=rng.choice([None, 1])).encode()
        counter = ValueCounter()
        for start in range(0, len(data), step):
            counter.add(data[start : start + step])
        assert counter.count == values_in(value), data

        counter = ValueCounter()
        followed = data + b', ["]"]'
        start = 0
        while (end := counter.add_until_end(followed[start : start + step])) is None:
            start += step
        assert start + end == len(data), data


def test_the_limit_is_exact_and_json_in_a_string_is_one_value():
    check_values(json.dumps([[]] * 99).encode(), 100)
    check_values(json.dumps(json.dumps([{"a": []}] * 1000)).encode(), 1)
    with pytest.raises(TooManyValues, match="limit of 100 "):
        check_values(json.dumps([0] * 100, separators=",:").encode(), 100)
