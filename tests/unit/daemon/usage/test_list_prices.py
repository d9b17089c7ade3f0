import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot

from sessiond.daemon.usage.list_prices import look_up
from sessiond.protocol.times import from_datetime
from sessiond.state.usage.counts import TokenCounts
from sessiond.state.usage.prices import QUARTER_HOUR


def test_every_model_of_the_list_costs_what_the_library_says():
    chance = random.Random(1)
    names = [f"{provider.id}/{model.id}" for provider in get_snapshot().providers for model in provider.models]
    compared = 0
    for name, history in look_up(names).items():
        provider, _, model = name.partition("/")
        for _ in range(12 if history and len(sum(history.periods, ())) > 1 else 2 if history else 0):
            at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=chance.randrange(2 * 365 * 24 * 60))
            counts = TokenCounts(*(chance.randrange(chance.choice((10_000, 200_000))) for _ in TokenCounts._fields))
            usage = Usage(
                input_tokens=counts.prompt,
                cache_read_tokens=counts.cache_read,
                cache_write_tokens=counts.cache_write + counts.cache_write_1h,
                cache_write_1h_tokens=counts.cache_write_1h,
                output_tokens=counts.output,
            )
            try:
                theirs = calc_price(usage, model, provider_id=provider, genai_request_timestamp=at).total_price
            except LookupError:
                # A few of its ids are not among their models' own names.
                continue
            tariff = history.tariff_at(from_datetime(at) // QUARTER_HOUR)
            ours = tariff.rates[tariff.tier_of(counts.prompt)].cost_of((*counts, 1))
            assert ours == pytest.approx(float(theirs)), (name, at, counts)
            compared += 1
    assert compared > 2000


@pytest.mark.parametrize(
    "name",
    ["anthropic/claude-haiku-4-5", "my-proxy/claude-haiku-4-5", "global.anthropic.claude-haiku-4-5-20251001-v1:0"],
)
def test_a_model_is_found_behind_its_provider(name):
    assert look_up([name])[name].tariff_at(2_000_000).rates[0].output == 5


def test_a_model_that_is_unknown_or_not_paid_by_tokens_has_no_price():
    names = ["mock-model", "gpt-oss:20b", "/", "groq/whisper-large-v3", " (fast)", "claude-haiku-4-5 (fast)"]
    assert look_up(names) == dict.fromkeys(names)


def test_the_daemon_does_not_import_the_library_and_a_lookup_opens_no_socket():
    program = """
import sys, threading
import sessiond.daemon.app
assert not {"genai_prices", "pydantic"} & sys.modules.keys()
used = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and used.append(event))
from sessiond.daemon.usage.list_prices import look_up
print(bool(look_up(["gpt-5", "unknown"])["gpt-5"]), used, threading.active_count())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True [] 1\n"
