"""What the daemon asks of a summarizer, and how one fails."""

from typing import Protocol

from ....protocol.jsontext import Object
from ....state.compaction.summary import Limit

# More than any summary that could be used, so reading stops there.
LARGEST_REPLY_BYTES = 8 << 20


class Failed(Exception):
    """The message is shown to the user and kept in the log, so it holds no key."""


class TooLong(Failed):
    """The input did not fit the model. A smaller piece may."""


class Summarizer(Protocol):
    name: str
    # The most that one call's input and reply may come to together, if that is counted in tokens.
    window: int | None

    async def __call__(self, previous: str, messages: list[Object], limit: Limit) -> str:
        """One summary of `previous`, which tells of all that came before, and of the messages."""
        ...


def characters(limit: Limit, sample: str = "") -> int:
    """A length that is safely within the limit, for text in the sample's script."""
    if limit.unit == "characters":
        return limit.amount
    return int(limit.amount * (min(2.5, 0.9 * len(sample) / limit.size(sample)) if sample else 2.5))


def tokens(limit: Limit) -> int:
    """The same in a model's own tokens, of which our estimate counts more."""
    return max(1, int(limit.amount / (1.6 if limit.unit == "tokens" else 5)))
