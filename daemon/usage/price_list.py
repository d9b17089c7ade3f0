"""Finding models' prices: the user's own, or else the list's."""

import asyncio
from collections.abc import Collection
from fnmatch import fnmatchcase

from ...protocol.prices import OwnPrice
from ...state.usage.prices import PriceHistory, history_of
from ..runtime.config import LiveConfig
from ..runtime.process_pool import ProcessPool
from . import list_prices

_MODELS_AT_ONCE = 200
_MOST_REMEMBERED = 1000


class PriceList:
    """The prices in force. A worker process looks a model up the first time that a report has it."""

    def __init__(self, config: LiveConfig) -> None:
        self._config = config
        self._processes = ProcessPool(list_prices.look_up)
        # None for a model that the list lacks.
        self._remembered: dict[str, PriceHistory | None] = {}

    def find(self, models: Collection[str]) -> dict[str, PriceHistory]:
        """The prices of those of the models that have any. It blocks, and is for one thread."""
        own = {model: history_of(price) for model in models if (price := self._own_price(model))}
        return own | self._list_prices([model for model in models if model and model not in own])

    def _own_price(self, model: str) -> OwnPrice | None:
        """The last that matches, as with rules."""
        for price in reversed(self._config.policy.prices):
            pattern = price.model.casefold()
            # A name such as `claude-opus-4-6[1m]` does not match itself as a glob.
            if model.casefold() == pattern or fnmatchcase(model.casefold(), pattern):
                return price
        return None

    def _list_prices(self, models: list[str]) -> dict[str, PriceHistory]:
        new = [model for model in models if model not in self._remembered]
        for start in range(0, len(new), _MODELS_AT_ONCE):
            self._remembered |= self._processes.submit(new[start : start + _MODELS_AT_ONCE]).result()
        found = {model: history for model in models if (history := self._remembered[model])}
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered = {}
        return found

    async def run(self, stop: asyncio.Event) -> None:
        await stop.wait()
        await self._processes.close()

    def problems(self) -> list[str]:
        return []
