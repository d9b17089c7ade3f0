"""Server-sent events: log lines for programs, and for the pages word of which sessions have changed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ...protocol import jsontext
from ...protocol.errors import Invalid, SessiondError
from .. import steps
from ..asynchronous import AsyncSubscription
from ..pool import Pool
from .exchange import client_of, given, number

# A comment now and then keeps proxies from giving up, and shows whether the reader is still there.
_QUIET_SECONDS = 15
_GATHER_SECONDS = 0.4


class _Changes(steps.Feed):
    """The ids that changed. None stands for any: it comes with each new connection."""

    def attach(self) -> steps.Steps[None]:
        yield "events.subscribe", {"lines": False}
        self.ready.append(None)

    def announced(self, _method: str, event: Any) -> None:
        self.ready.append(event["session"])


async def _stream(request: Request, feed: steps.Feed, frames: Callable[[AsyncSubscription[Any]], Any]) -> Response:
    """It has subscribed before the response begins, so a reader misses nothing that happens after that."""
    subscription = await AsyncSubscription[Any](Pool(None, None, patience=1), feed)
    stopping: asyncio.Event = request.app.state.stopping

    async def body() -> AsyncIterator[bytes]:
        source: AsyncIterator[bytes] = frames(subscription)
        coming, stopped = asyncio.ensure_future(anext(source)), asyncio.ensure_future(stopping.wait())
        try:
            yield b"retry: 2000\n\n"
            while not stopped.done():
                await asyncio.wait((coming, stopped), timeout=_QUIET_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not coming.done():
                    yield b":\n\n"
                    continue
                yield coming.result()
                coming = asyncio.ensure_future(anext(source))
        except SessiondError as error:
            yield b"event: refused\ndata: %s\n\n" % jsontext.dumps({"kind": error.kind, "message": str(error)})
        finally:
            coming.cancel()
            stopped.cancel()
            await subscription.close()

    return StreamingResponse(body(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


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

    return await _stream(request, steps.Feed(session_id, after, events=True), frames)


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

    return await _stream(request, _Changes(None, None, events=True), frames)
