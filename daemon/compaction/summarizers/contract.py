"""What the daemon asks of a summarizer, and how one fails."""

from typing import Protocol

from ....protocol.jsontext import Object
from ....protocol.limits import MIB
from ....state.compaction.summary import Limit

# More than any summary that could be used, so reading stops there.
MAX_REPLY_BYTES = 8 * MIB

# A summarizer cannot count as we do, so it is asked for a length that errs on the short side.
_MAX_CHARACTERS_PER_TOKEN = 2.5
_SAFETY_FACTOR = 0.9
_ESTIMATED_TOKENS_PER_MODEL_TOKEN = 1.6
_CHARACTERS_PER_MODEL_TOKEN = 5


class SummarizerFailed(Exception):
    """A summarizer's failure. Its message is shown to the user and kept in the log, so it must hold no API key."""


class TooLong(SummarizerFailed):
    """A failure because the input did not fit the model. A smaller chunk may."""


class Summarizer(Protocol):
    """A program or a model outside the daemon that summarizes one chunk of messages in each call."""

    name: str
    # The most that one call's input and reply may come to together, if that is counted in tokens.
    window: int | None

    async def __call__(self, previous: str, messages: list[Object], limit: Limit) -> str:
        """Return one summary of both the messages and `previous`, the summary of all that came before them."""
        ...


def safe_characters(limit: Limit, sample: str = "") -> int:
    """A number of characters that is safely within the limit, for text in the sample's script."""
    if limit.unit == "characters":
        return limit.amount
    characters_per_token = _MAX_CHARACTERS_PER_TOKEN
    if sample:
        in_sample = _SAFETY_FACTOR * len(sample) / limit.size(sample)
        characters_per_token = min(characters_per_token, in_sample)
    return int(limit.amount * characters_per_token)


def safe_tokens(limit: Limit) -> int:
    """A number of a model's own tokens that is safely within the limit. Our estimate counts more than a model does."""
    units_per_token = _ESTIMATED_TOKENS_PER_MODEL_TOKEN if limit.unit == "tokens" else _CHARACTERS_PER_MODEL_TOKEN
    return max(1, int(limit.amount / units_per_token))
