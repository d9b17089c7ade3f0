"""Server-sent events: log lines for programs, and the ids of changed sessions for the pages."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ....protocol import jsontext
from ....protocol.errors import Invalid, SessiondError
from ....protocol.results.sessions import Line
from ... import steps
from ...asynchronous import AsyncSubscription
from ...feeds import Feed, SessionFeed, StoreFeed
from ...transport.timeouts import TimedOut
from ..exchange import body_of, client_of, is_whole_number, parse_params, query_number, query_text

# A comment now and then keeps proxies from giving up.
_KEEPALIVE_SECONDS = 15
# Changes within this time are sent as one event.
_BATCH_SECONDS = 0.4
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
# Turns what a subscription delivers into the frames of a stream.
_Encoder = Callable[[AsyncSubscription[Any]], AsyncIterator[bytes]]


async def events(request: Request) -> Response:
    """Stream the new log lines of one session, or of all."""
    client = client_of(request)
    name = query_text(request, "session")
    after = query_number(request, "after")
    if name is None:
        if after is not None:
            raise Invalid("after: give it with session")
        return _EventStream(request, AsyncSubscription(client.pool, StoreFeed()), _plain_frames)

    session_id, _, seq = request.headers.get("last-event-id", "").rpartition(":")
    feed = _EventFeed(name, int(seq) if is_whole_number(seq) else after)
    if session_id and is_whole_number(seq):
        feed.resume_in(session_id)
    else:
        # A name that no session has is refused, and not waited for.
        await run_in_threadpool(client.session_get, name)
    return _EventStream(request, AsyncSubscription(client.pool, feed), partial(_frames_of_session, name))


async def subscription(request: Request) -> Response:
    """Stream what the socket sends for `events.subscribe`: its result, and then each notification.

    It ends when the daemon is lost, so that the reader, which keeps its own place, can catch up.
    """
    async with body_of(request) as body:
        params = await run_in_threadpool(parse_params, body)
    return _EventStream(request, _BareSubscription(client_of(request).pool, _BareFeed(params)), _plain_frames)


async def changes(request: Request) -> Response:
    """Stream lists of the sessions that have changed, so that a page knows when to redraw."""
    subscription = _ChangeSubscription(client_of(request).pool, _ChangeFeed())
    return _EventStream(request, subscription, _frames_of_changes)


async def _plain_frames(subscription: AsyncSubscription[Any]) -> AsyncIterator[bytes]:
    async for event in subscription:
        yield b"data: %s\n\n" % jsontext.dumps(event)


async def _frames_of_session(name: str, subscription: AsyncSubscription[Any]) -> AsyncIterator[bytes]:
    async for event in subscription:
        seq = event["line"]["seq"]
        # A key can pass to another session, so a seq alone would not say where the stream was.
        event_id = str(seq) if event["session"] == name else f"{event['session']}:{seq}"
        yield b"id: %s\ndata: %s\n\n" % (event_id.encode(), jsontext.dumps(event))


async def _frames_of_changes(subscription: AsyncSubscription[Any]) -> AsyncIterator[bytes]:
    async for first in subscription:
        changed = {first}
        try:
            async with asyncio.timeout(_BATCH_SECONDS):
                async for session_id in subscription:
                    changed.add(session_id)
        except TimedOut:
            raise
        except TimeoutError:
            yield b"data: %s\n\n" % jsontext.dumps(list(changed))


class _EventFeed(SessionFeed):
    """A feed of one name's lines, each with the id of the session that has the name then."""

    def __init__(self, name: str, after: int | None) -> None:
        super().__init__(name, after, events=True)

    def _deliver(self, line: Line) -> None:
        self.ready.append({"session": self._id, "line": line})


class _BareFeed(Feed):
    """A feed of the result of one `events.subscribe`, and then of its notifications as they are."""

    def __init__(self, params: jsontext.Object) -> None:
        super().__init__()
        self._params = params

    def attach(self) -> steps.Steps[None]:
        subscribed = yield "events.subscribe", self._params
        self.ready.appendleft(subscribed)

    def announced(self, _method: str, event: Any) -> None:
        self.ready.append(event)


class _BareSubscription(AsyncSubscription[Any]):
    """A subscription that ends with its connection, since notifications would be missed before another."""

    def _drop(self) -> None:
        self._is_closed = True
        super()._drop()


class _ChangeFeed(Feed):
    """A feed of the ids of sessions that change. None stands for any: it comes when the daemon is reached, or lost."""

    def attach(self) -> steps.Steps[None]:
        yield "events.subscribe", {"lines": False}
        self.ready.append(None)

    def announced(self, _method: str, event: Any) -> None:
        self.ready.append(event["session"])


class _ChangeSubscription(AsyncSubscription[Any]):
    """A subscription to a `_ChangeFeed`, which delivers None when it loses the daemon."""

    def _drop(self) -> None:
        if self._awaited:
            self._feed.ready.append(None)
        super()._drop()


class _EventStream(Response):
    """A response of server-sent events.

    It has subscribed before the response begins, so a reader misses nothing that happens after that.
    """

    def __init__(self, request: Request, subscription: AsyncSubscription[Any], encode: _Encoder) -> None:
        self._subscription = subscription
        self._encode = encode
        self._stopping: asyncio.Event = request.app.state.stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._subscription:
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await _write(send, b"retry: 2000\n\n")
            tasks = [
                asyncio.create_task(self._send_frames(send)),
                asyncio.create_task(_wait_for_disconnect(receive)),
                asyncio.create_task(self._stopping.wait()),
            ]
            try:
                while True:
                    done, _ = await asyncio.wait(tasks, timeout=_KEEPALIVE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                    if done:
                        break
                    await _write(send, b":\n\n")
            finally:
                for task in tasks:
                    task.cancel()
        await send({"type": "http.response.body", "body": b"", "more_body": False})

    async def _send_frames(self, send: Send) -> None:
        try:
            async for frame in self._encode(self._subscription):
                await _write(send, frame)
        except SessiondError as error:
            refusal = jsontext.dumps({"kind": error.kind, "message": str(error)})
            await _write(send, b"event: refused\ndata: %s\n\n" % refusal)


async def _write(send: Send, data: bytes) -> None:
    await send({"type": "http.response.body", "body": data, "more_body": True})


async def _wait_for_disconnect(receive: Receive) -> None:
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            return
