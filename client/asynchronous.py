"""The client for asyncio."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import Any, Generic, Self, TypeVar
from weakref import WeakKeyDictionary

from ..protocol.results.events import Event
from ..protocol.results.sessions import Appended, Line
from . import steps
from .attachment import Attachment
from .calls import Awaits, ClientCalls, Message, SessionCalls, flatten_messages
from .feeds import Feed, SessionFeed, StoreFeed
from .subscription import RECONNECT_SECONDS
from .transport.address import find_address
from .transport.autostart import connect_to_current
from .transport.connection import Connection, Disconnected, NoDaemon, is_whole_but_for
from .transport.pool import RETRY_SECONDS, Attempts, Pool
from .transport.timeouts import Deadline, TimedOut

T = TypeVar("T")
# Further calls wait their turn, so that a thousand tasks do not use up the process's files.
_MAX_CONCURRENT_CALLS = 32


class _Checks:
    """A timer that checks a deadline again and again, and ends a block when that fails.

    Once it is cancelled it is in no reference cycle, so a connection that was dropped in the block closes at once.
    """

    def __init__(self, deadline: Deadline, block: asyncio.Timeout) -> None:
        self._deadline = deadline
        self._block = block
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(deadline.pause(), self._check)

    def _check(self) -> None:
        try:
            self._deadline.check()
        except TimedOut:
            self._block.reschedule(self._loop.time())
        else:
            self._timer = self._loop.call_later(self._deadline.pause(), self._check)

    def close(self) -> None:
        self._timer.cancel()


async def _within(deadline: Deadline, work: Awaitable[T]) -> T:
    """Await work, and cancel it if the deadline passes or the daemon is hung."""
    block = asyncio.timeout(None)
    try:
        async with block:
            with closing(_Checks(deadline, block)):
                return await work
    except TimeoutError:
        if block.expired():
            raise deadline.error() from None
        raise
    finally:
        # It refers to the task, whose error refers to this frame.
        del block


class _AsyncConnection:
    """A connection that is used through the running loop. It is tied to no loop, so a client outlives `asyncio.run`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._is_waiting = False
        self._has_hung_up = False

    def hang_up(self) -> None:
        """End the connection. Its socket is closed at once, or else as soon as the loop has stopped watching it."""
        self._has_hung_up = True
        self.connection.hang_up()
        if not self._is_waiting:
            self.connection.close()

    async def _receive(self) -> Any:
        """Return the next message from the daemon.

        Nothing is awaited between taking bytes and keeping them, so a cancellation loses none.
        """
        loop = asyncio.get_running_loop()
        while (message := self.connection.next_message()) is None:
            if not self.connection.receive_some():
                await self._wait(loop.add_reader, loop.remove_reader)
        return message

    async def _wait(self, watch: Callable[[int, Callable[[], None]], None], unwatch: Callable[[int], bool]) -> None:
        """Wait until the socket can be read, or written."""
        descriptor = self.connection.socket.fileno()
        is_ready = asyncio.Event()
        watch(descriptor, is_ready.set)
        self._is_waiting = True
        try:
            await is_ready.wait()
        finally:
            self._is_waiting = False
            unwatch(descriptor)
            if self._has_hung_up:
                self.connection.close()
        if self._has_hung_up:
            raise Disconnected("the connection was closed")

    async def request(self, method: str, params: dict[str, Any], deadline: Deadline) -> Any:
        """Call a method. The caller holds it to the deadline."""
        loop = asyncio.get_running_loop()
        unsent = memoryview(self.connection.start_request(method, params))
        while unsent := self.connection.send_some(unsent):
            deadline.was_sent |= is_whole_but_for(unsent)
            await self._wait(loop.add_writer, loop.remove_writer)
        deadline.was_sent = True
        while "method" in (message := await self._receive()):
            self.connection.on_notification(message["method"], message["params"])
        return self.connection.finish_request(message)

    async def call(self, method: str, /, **params: Any) -> Any:
        deadline = self.connection.timeout.start(method)
        return await _within(deadline, self.request(method, params, deadline))

    async def next_notification(self) -> Any:
        """Wait for a notification, and return its parameters."""
        notification = await _within(self.connection.timeout.start(), self._receive())
        return notification["params"]


class AsyncClient(ClientCalls, Awaits):
    """`Client` for asyncio. Tasks may share one, in any number of event loops.

    A call that is cancelled may still be carried out.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        profile: str | None = None,
        url: str | None = None,
        token: str | None = None,
        patience: float = 30,
        timeout: float | None = None,
    ) -> None:
        self._pool = Pool(find_address(home, profile, url, token), patience, timeout)
        self._semaphores: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()

    def session(self, name: str) -> "AsyncSession":
        """Return a handle on the session with this key or id. It need not exist until it is appended to."""
        return AsyncSession(self, name)

    async def call(self, method: str, /, **params: Any) -> Any:
        """Call any method by its name on the socket."""
        attempts = Attempts(self._pool, method, params)
        return await _within(attempts.deadline, self._call_with_retries(method, params, attempts))

    async def _call_with_retries(self, method: str, params: dict[str, Any], attempts: Attempts) -> Any:
        semaphore = self._semaphores.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(_MAX_CONCURRENT_CALLS))
        async with semaphore:
            while True:
                try:
                    return await self._call_once(method, params, attempts.deadline)
                except (NoDaemon, Disconnected) as error:
                    attempts.raise_unless_retryable(error)
                await asyncio.sleep(RETRY_SECONDS)

    async def _call_once(self, method: str, params: dict[str, Any], deadline: Deadline) -> Any:
        connection = self._pool.take_idle() or await asyncio.to_thread(self._pool.open, deadline)
        try:
            return await _AsyncConnection(connection).request(method, params, deadline)
        finally:
            self._pool.release(connection)

    def subscribe(self) -> "AsyncSubscription[Event]":
        """Subscribe to each new line of every session, as `Client.subscribe` does."""
        return AsyncSubscription(self._pool, StoreFeed())

    async def close(self) -> None:
        """Close the idle connections. The client can still be used."""
        self._pool.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncSession(SessionCalls, Awaits):
    """`Session` for asyncio. `AsyncClient.session` makes it."""

    def __init__(self, client: AsyncClient, name: str) -> None:
        self.client = client
        self.name = name

    async def call(self, method: str, /, **params: Any) -> Any:
        """Call any method that takes a `session`."""
        return await self.client.call(method, session=self.name, **params)

    async def append(
        self,
        *messages: Message | Sequence[Message],
        expected_seq: int | None = None,
        settings: Mapping[str, Any] | None = None,
        brief_of: str | None = None,
        wake: bool | None = None,
    ) -> Appended:
        """Store messages, as `Session.append` does."""
        return await self.call(
            "session.append",
            messages=flatten_messages(messages),
            expected_seq=expected_seq,
            settings=settings,
            brief_of=brief_of,
            wake=wake,
        )

    async def read(self, *, last: int | None = None, after: int | None = None, limit: int | None = None) -> list[Line]:
        """Return messages, as `Session.read` does."""
        return await steps.run_async(steps.read(self.name, last, after, limit), self.client.call)

    def subscribe(self, *, after: int | None = None, events: bool = False) -> "AsyncSubscription[Line]":
        """Subscribe to the session, as `Session.subscribe` does."""
        return AsyncSubscription(self.client._pool, SessionFeed(self.name, after, events))  # pyright: ignore[reportPrivateUsage]

    def attach(self, *, every: float = 60) -> Attachment:
        """Return an attachment, as `Session.attach` does, for `async with`."""
        return Attachment(self.client._pool, self.name, every)  # pyright: ignore[reportPrivateUsage]

    def __repr__(self) -> str:
        return f"AsyncSession({self.name!r})"


class AsyncSubscription(Generic[T]):
    """`Subscription` for asyncio. It begins when it is awaited, entered or first iterated, and ends when closed."""

    def __init__(self, pool: Pool, feed: Feed) -> None:
        self._pool = pool
        self._timeout = pool.timeout.for_stream()
        self._feed = feed
        self._has_begun = False
        self._is_closed = False
        self._awaited: _AsyncConnection | None = None

    async def _begin(self) -> Self:
        if not (self._has_begun or self._is_closed):
            await self._attach(await asyncio.to_thread(self._pool.open_with_retries))
            self._has_begun = True
        return self

    async def _attach(self, connection: Connection) -> None:
        self._awaited = _AsyncConnection(connection)
        connection.on_notification = self._feed.announced
        try:
            await steps.run_async(self._feed.attach(), self._awaited.call)
        except BaseException:
            self._drop()
            raise
        connection.timeout = self._timeout

    def _drop(self) -> None:
        awaited, self._awaited = self._awaited, None
        if awaited:
            awaited.hang_up()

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
        """Reconnect, read what was missed, or wait for a notification: whichever is due."""
        if self._awaited is None or self._awaited.connection.is_busy:
            # A connection is busy if it was cancelled, or timed out, in the middle of a call.
            # Reconnecting starts no daemon: without one, there is nothing new.
            self._drop()
            await asyncio.sleep(RECONNECT_SECONDS)
            await self._attach(await asyncio.to_thread(connect_to_current, self._pool.address, self._timeout.start()))
        elif self._feed.is_behind:
            await steps.run_async(self._feed.catch_up(), self._awaited.call)
        else:
            self._feed.announced("event", await self._awaited.next_notification())

    async def close(self) -> None:
        self._is_closed = True
        self._drop()

    async def __aenter__(self) -> Self:
        return await self._begin()

    async def __aexit__(self, *_: object) -> None:
        await self.close()
