"""Using an index from the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from ...storage.index.base import Index

IndexT = TypeVar("IndexT", bound=Index)
T = TypeVar("T")


class IndexRunner(Generic[IndexT]):
    """An index, and the one thread that uses it."""

    def __init__(self, index: IndexT) -> None:
        self._index = index
        self._thread = ThreadPoolExecutor(1, type(index).__name__)

    @property
    def generation(self) -> int:
        return self._index.generation

    async def run(self, work: Callable[[IndexT], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._index)

    async def close(self) -> None:
        await self.run(lambda index: index.close())
        self._thread.shutdown()
