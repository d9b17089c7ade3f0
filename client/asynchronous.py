"""The client for asyncio."""

import asyncio
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar
from weakref import WeakKeyDictionary

from ..protocol.results.events import Event
from ..protocol.results.sessions import Appended, Line
from . import steps
from .attachment import Attachment
from .calls import Awaits, ClientCalls, Message, SessionCalls, flatten_messages
from .subscription import RECONNECT_SECONDS
from .transport.connection import READ_BYTES, Connection, Disconnected, NoDaemon, reach
from .transport.pool import PAUSE_SECONDS, Attempts, Pool

T = TypeVar("T")
# Further calls wait their turn, so that a thousand tasks do not use up the process's files.
_AT_ONCE = 32


class _Awaited:
    """A connection's socket, used through the running loop. It is tied to none, so a client outlives `asyncio.run`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        connection.socket.setblocking(False)

    async def receive(self) -> Any:
        """Nothing is awaited between taking bytes and keeping them, so a cancellation loses none."""
        while (message := self.connection.next_message()) is None:
            try:
                data = self.connection.socket.recv(READ_BYTES)
            except BlockingIOError:
                await self._readable()
                continue
            except OSError:
                data = b""
            self.connection.received(data)
        return message

    async def _readable(self) -> None:
        loop, descriptor, ready = asyncio.get_running_loop(), self.connection.socket.fileno(), asyncio.Event()
        loop.add_reader(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)

    async def call(self, method: str, /, **params: Any) -> Any:
        request = self.connection.request(method, params)
        with suppress(OSError):
            await asyncio.get_running_loop().sock_sendall(self.connection.socket, request)
        while "method" in (reply := await self.receive()):
            self.connection.on_notification(reply["method"], reply["params"])
        return self.connection.result(reply)


class AsyncClient(ClientCalls, Awaits):
    """`Client` for asyncio. Tasks may share one, in any number of event loops.

    A call that is cancelled may still be carried out.
    """

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, profile: str | None = None, patience: float = 30
    ) -> None:
        self._pool = Pool(home, profile, patience)
        self._turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()

    def session(self, name: str) -> "AsyncSession":
        """A handle on the session with this key or id. It need not exist until it is appended to."""
        return AsyncSession(self, name)

    async def call(self, method: str, /, **params: Any) -> Any:
        """Any method, by its name on the socket."""
        attempts = Attempts(self._pool, method, params)
        async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(_AT_ONCE)):
            while True:
                try:
                    connection = self._pool.idle() or await asyncio.to_thread(self._pool.open)
                    try:
                        return await _Awaited(connection).call(method, **params)
                    finally:
                        self._pool.give_back(connection)
                except (NoDaemon, Disconnected) as error:
                    attempts.failed(error)
                await asyncio.sleep(PAUSE_SECONDS)

    def subscribe(self) -> "AsyncSubscription[Event]":
        """Each new line of every session. Those written while it has no connection are missed."""
        return AsyncSubscription(self._pool, steps.Feed(None, None, events=True))

    async def close(self) -> None:
        """Close its idle connections. It can still be used."""
        self._pool.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncSession(SessionCalls, Awaits):
    """`Session` for asyncio. `AsyncClient.session` makes it."""

    def __init__(self, client: AsyncClient, name: str) -> None:
        self.client, self.name = client, name

    async def call(self, method: str, /, **params: Any) -> Any:
        """Any method that takes a `session`."""
        return await self.client.call(method, session=self.name, **params)

    async def append(
        self,
        *messages: Message | Sequence[Message],
        expected_seq: int | None = None,
        settings: Mapping[str, Any] | None = None,
        brief_of: str | None = None,
    ) -> Appended:
        """As `Session.append`."""
        return await self.call(
            "session.append",
            messages=flatten_messages(messages),
            expected_seq=expected_seq,
            settings=settings,
            brief_of=brief_of,
        )

    async def read(self, *, last: int | None = None, after: int | None = None, limit: int | None = None) -> list[Line]:
        """As `Session.read`."""
        return await steps.run_async(steps.read(self.name, last, after, limit), self.client.call)

    def subscribe(self, *, after: int | None = None, events: bool = False) -> "AsyncSubscription[Line]":
        """As `Session.subscribe`."""
        return AsyncSubscription(self.client._pool, steps.Feed(self.name, after, events))  # pyright: ignore[reportPrivateUsage]

    def attach(self, *, every: float = 60) -> Attachment:
        """As `Session.attach`, for `async with`."""
        return Attachment(self.client._pool, self.name, every)  # pyright: ignore[reportPrivateUsage]

    def __repr__(self) -> str:
        return f"AsyncSession({self.name!r})"


class AsyncSubscription(Generic[T]):
    """It begins when it is awaited, entered or first iterated, and ends when it is closed."""

    def __init__(self, pool: Pool, feed: steps.Feed) -> None:
        self._pool, self._feed = pool, feed
        self._has_begun = self._is_closed = False
        self._awaited: _Awaited | None = None

    async def _begin(self) -> Self:
        if not (self._has_begun or self._is_closed):
            await self._attach(await asyncio.to_thread(self._pool.open_patiently))
            self._has_begun = True
        return self

    async def _attach(self, connection: Connection) -> None:
        self._awaited, connection.on_notification = _Awaited(connection), self._feed.announced
        try:
            await steps.run_async(self._feed.attach(), self._awaited.call)
        except BaseException:
            self._drop()
            raise

    def _drop(self) -> None:
        awaited, self._awaited = self._awaited, None
        if awaited:
            awaited.connection.hang_up()

    def __await__(self) -> Generator[Any, None, Self]:
        return self._begin().__await__()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        await self._begin()
        while not (self._is_closed or self._feed.ready):
            try:
                await self._advance()
            except (NoDaemon, Disconnected):
                self._drop()
        if self._is_closed:
            self._drop()
            raise StopAsyncIteration
        return self._feed.ready.popleft()

    async def _advance(self) -> None:
        if self._awaited is None or self._awaited.connection.is_busy:
            # Busy, it was cancelled in the middle of a call. It starts no daemon: without one, there is nothing new.
            self._drop()
            await asyncio.sleep(RECONNECT_SECONDS)
            await self._attach(await asyncio.to_thread(reach, self._pool.locations))
        elif self._feed.is_behind:
            await steps.run_async(self._feed.catch_up(), self._awaited.call)
        else:
            self._feed.announced("event", (await self._awaited.receive())["params"])

    async def close(self) -> None:
        self._is_closed = True
        self._drop()

    async def __aenter__(self) -> Self:
        return await self._begin()

    async def __aexit__(self, *_: object) -> None:
        await self.close()
