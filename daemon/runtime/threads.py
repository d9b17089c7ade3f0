"""Keeping blocking work off the event loop."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import TypeVar

T = TypeVar("T")


@asynccontextmanager
async def enter_in_thread(manager: AbstractContextManager[T]) -> AsyncGenerator[T]:
    """Use a context manager that is slow to enter, and quick to leave."""
    with ExitStack() as stack:
        yield await asyncio.to_thread(stack.enter_context, manager)


async def in_thread_if(is_slow: bool, work: Callable[[], T]) -> T:
    """Do quick work right here, since handing it to a thread would take longer."""
    return await asyncio.to_thread(work) if is_slow else work()
