"""Server-sent events: log lines for programs, and for the pages word of which sessions have changed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ....protocol import jsontext
from ....protocol.errors import Invalid, SessiondError
from ... import steps
from ...asynchronous import AsyncSubscription
from ..exchange import client_of, given, number

# A comment now and then keeps proxies from giving up.
_QUIET_SECONDS = 15
_GATHER_SECONDS = 0.4
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
_Frames = Callable[[AsyncSubscription[Any]], AsyncIterator[bytes]]


class _Changes(steps.Feed):
    """The ids that changed. None stands for any: it comes when the daemon is reached, or lost."""

    def attach(self) -> steps.Steps[None]:
        yield "events.subscribe", {"lines": False}
        self.ready.append(None)

    def announced(self, _method: str, event: Any) -> None:
        self.ready.append(event["session"])


class _Following(AsyncSubscription[Any]):
    def _drop(self) -> None:
        if self._awaited and isinstance(self._feed, _Changes):
            self._feed.ready.append(None)
        super()._drop()


class _Stream(Response):
    """It has subscribed before the response begins, so a reader misses nothing that happens after that."""

    def __init__(self, request: Request, feed: steps.Feed, frames: _Frames) -> None:
        self._subscription, self._frames = _Following(client_of(request).pool, feed), frames
        self._stopping: asyncio.Event = request.app.state.stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": bool(data)})

        async def pass_on() -> None:
            try:
                async for frame in self._frames(self._subscription):
                    await write(frame)
            except SessiondError as error:
                await write(
                    b"event: refused\ndata: %s\n\n" % jsontext.dumps({"kind": error.kind, "message": str(error)})
                )

        async def until_gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async with self._subscription:
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await write(b"retry: 2000\n\n")
            tasks = [asyncio.create_task(one) for one in (pass_on(), until_gone(), self._stopping.wait())]
            try:
                while not (await asyncio.wait(tasks, timeout=_QUIET_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
                    await write(b":\n\n")
            finally:
                for task in tasks:
                    task.cancel()
        await write(b"")


async def events(request: Request) -> Response:
    name, after = given(request, "session"), number(request, "after")
    if name is None and after is not None:
        raise Invalid("after: give it with session")
    if (last := request.headers.get("last-event-id", "")).isdecimal() and len(last) < 19 and name:
        after = int(last)
    session_id = name and (await run_in_threadpool(client_of(request).session_get, name))["id"]

    async def frames(subscription: AsyncSubscription[Any]) -> AsyncIterator[bytes]:
        async for item in subscription:
            if session_id:
                yield b"id: %d\ndata: %s\n\n" % (item["seq"], jsontext.dumps({"session": session_id, "line": item}))
            else:
                yield b"data: %s\n\n" % jsontext.dumps(item)

    return _Stream(request, steps.Feed(session_id, after, events=True), frames)


async def changes(request: Request) -> Response:
    async def frames(subscription: AsyncSubscription[Any]) -> AsyncIterator[bytes]:
        async for first in subscription:
            changed = {first}
            try:
                async with asyncio.timeout(_GATHER_SECONDS):
                    async for session_id in subscription:
                        changed.add(session_id)
            except TimeoutError:
                yield b"data: %s\n\n" % jsontext.dumps(list(changed))

    return _Stream(request, _Changes(None, None, events=True), frames)
