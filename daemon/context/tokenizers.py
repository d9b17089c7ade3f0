"""Exact token counts, where the settings ask for them and tiktoken is there."""

import asyncio
import logging

from ...state.tokens.counter import ESTIMATE, TokenCounter

log = logging.getLogger(__name__)
# tiktoken's pattern takes quadratic time on a long run of one kind of character. Cutting can only add tokens.
_SLICE = 20_000
_PATIENCE_SECONDS = 30


class Tokenizers:
    def __init__(self) -> None:
        self._loading: dict[str, asyncio.Task[TokenCounter]] = {}
        self.problem: str | None = None

    async def counter(self, name: str) -> TokenCounter:
        """The estimate stands in for one that cannot be loaded, or is still being fetched."""
        if name == "estimate":
            self._loading.clear()
            self.problem = None
            return ESTIMATE
        if name not in self._loading:
            self._loading[name] = asyncio.create_task(asyncio.to_thread(self._load, name))
            await asyncio.wait([self._loading[name]], timeout=_PATIENCE_SECONDS)
        task = self._loading.get(name)
        return task.result() if task and task.done() else ESTIMATE

    def _load(self, name: str) -> TokenCounter:
        try:
            import tiktoken

            encode = tiktoken.get_encoding(name).encode_ordinary
        except (ImportError, OSError, ValueError) as error:
            remedy = (
                "install sessiond's extra `tiktoken`" if isinstance(error, ImportError) else "set TIKTOKEN_CACHE_DIR"
            )
            self.problem = f"tokens are estimated, since {name} cannot be loaded ({error}); {remedy} and restart"
            log.error("%s", self.problem)
            return ESTIMATE

        def count(text: str) -> int:
            return sum(len(encode(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))

        return TokenCounter(count)
