"""Exact token counts, where the settings ask for them and tiktoken is there."""

import asyncio
import logging

from ...state.tokens.counter import ESTIMATE, TokenCounter
from ...state.tokens.memo import SliceMemo
from ..runtime.health import as_problems

logger = logging.getLogger(__name__)
_LOAD_TIMEOUT_SECONDS = 30


class Tokenizers:
    """The token counters that have been asked for, each loaded once."""

    def __init__(self) -> None:
        self._loading: dict[str, asyncio.Task[TokenCounter]] = {}
        self._problem: str | None = None

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def counter(self, name: str) -> TokenCounter:
        """The counter of that name. The estimate stands in for one that cannot be loaded, or is still being fetched."""
        if name == "estimate":
            self._loading.clear()
            self._problem = None
            return ESTIMATE
        task = self._loading.get(name)
        if task is None:
            task = self._loading[name] = asyncio.create_task(asyncio.to_thread(self._load, name))
            await asyncio.wait([task], timeout=_LOAD_TIMEOUT_SECONDS)
        return task.result() if task.done() else ESTIMATE

    def _load(self, name: str) -> TokenCounter:
        try:
            import tiktoken

            encode = tiktoken.get_encoding(name).encode_ordinary
        except ImportError as error:
            return self._give_up(name, error, "install sessiond's extra `tiktoken`")
        except (OSError, ValueError) as error:
            return self._give_up(name, error, "set TIKTOKEN_CACHE_DIR")

        # tiktoken's pattern takes quadratic time on a long run of one kind of character. Slicing can only add tokens.
        counts = SliceMemo(lambda text: len(encode(text)))

        def count(text: str) -> int:
            return int(counts.total(text))

        return TokenCounter(count)

    def _give_up(self, name: str, error: Exception, remedy: str) -> TokenCounter:
        self._problem = f"tokens are estimated, since {name} cannot be loaded ({error}); {remedy} and restart"
        logger.error("%s", self._problem)
        return ESTIMATE
