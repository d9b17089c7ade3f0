"""Letting the requests that come together share one trip to the database."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from .database import Database

Request = TypeVar("Request")
Answer = TypeVar("Answer")

_LARGEST_BATCH = 64


class Batcher(Generic[Request, Answer]):
    """A queue of requests of one kind. While one batch is at the database, the next gathers.

    A request is never answered from a batch that began before it was made, so it sees every write before it.
    """

    def __init__(self, database: Database, answer_all: Callable[[list[Request]], Sequence[Answer]]) -> None:
        """`answer_all` blocks, and gives an answer for each request. If it raises, so does each of them."""
        self._database = database
        self._answer_all = answer_all
        self._waiting: list[tuple[Request, asyncio.Future[Answer]]] = []
        self._sending: asyncio.Task[None] | None = None

    def ask(self, request: Request) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if self._sending is None:
            self._sending = asyncio.create_task(self._send_all())
        return answer

    async def _send_all(self) -> None:
        try:
            while self._waiting:
                batch = self._waiting[:_LARGEST_BATCH]
                del self._waiting[:_LARGEST_BATCH]
                await self._send(batch)
        finally:
            self._sending = None

    async def _send(self, batch: list[tuple[Request, asyncio.Future[Answer]]]) -> None:
        requests = [request for request, _ in batch]
        try:
            answers = await self._database.call(lambda: self._answer_all(requests))
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
            return
        for (_, future), answer in zip(batch, answers, strict=True):
            if not future.done():
                future.set_result(answer)
