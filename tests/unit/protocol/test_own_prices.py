import re

import pytest

from sessiond.protocol import config
from sessiond.protocol.errors import Invalid
from sessiond.protocol.prices import OwnPrice

PRICE = '[[price]]\nmodel = "m"\n'


def load(folder, text):
    (folder / "config.toml").write_text(text)
    return config.load(folder / "config.toml", {})


def test_the_cache_costs_as_input_unless_it_has_a_price(tmp_path):
    assert load(tmp_path, PRICE + "input = 1\noutput = 2").prices == (OwnPrice("m", 1, 2, 1, 1, 1),)
    assert load(tmp_path, PRICE + "input = 1\noutput = 2\ncache_write = 3").prices == (OwnPrice("m", 1, 2, 1, 3, 3),)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('[price]\nmodel = "m"', "in two pairs of brackets"),
        ('[[prices]]\nmodel = "m"', "with no s"),
        ("[[price]]\ninput = 1\noutput = 1", "price 1: needs a model"),
        (PRICE + "input = 1", "price 1: needs output"),
        (PRICE + "input = 1\nouput = 1", 'did you mean "output"'),
        (PRICE + 'input = 1\noutput = 1\nidle_after = "1h"', "settings go above the first [[price]]"),
        *(
            (PRICE + f"output = 1\ninput = {bad}", "input: expected a number")
            for bad in ("-1", "nan", "inf", "true", '"$3"')
        ),
    ],
)
def test_a_bad_price_is_refused_with_what_to_do(tmp_path, text, error):
    with pytest.raises(Invalid, match=re.escape(error)):
        load(tmp_path, text)
