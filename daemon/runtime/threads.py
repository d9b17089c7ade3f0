"""Blocking context managers, off the event loop."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import TypeVar

T = TypeVar("T")


@asynccontextmanager
async def entered(manager: AbstractContextManager[T]) -> AsyncGenerator[T]:
    """Only entering is taken to be slow."""
    with ExitStack() as stack:
        yield await asyncio.to_thread(stack.enter_context, manager)
