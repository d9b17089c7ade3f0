"""Posting to a summarizer's endpoint, and trying again when it is busy."""

import asyncio
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from ....protocol import jsontext, times
from ....protocol.jsontext import Object
from .contract import MAX_REPLY_BYTES, SummarizerFailed

# The waits before each retry, where the endpoint names none.
_BACKOFF_SECONDS = (0.5, 2)
# For a longer wait than this, the built-in summary is better.
_LONGEST_WAIT_SECONDS = 60
_BUSY_STATUSES = (408, 409, 429)


class Reply(NamedTuple):
    """What an endpoint has answered."""

    status: int
    headers: Mapping[str, str]
    body: bytes


class Unreachable(Exception):
    """A request that got no reply."""


async def post(url: str, key: str | None, request: Object) -> Reply:
    """Send a request once."""
    import httpx

    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    body = bytearray()
    try:
        # The caller times the whole call, which httpx's timeouts between bytes would not bound.
        async with (
            httpx.AsyncClient(timeout=None) as client,
            client.stream("POST", url, content=jsontext.dumps(request), headers=headers) as response,
        ):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise SummarizerFailed("the endpoint sent far more than a summary")
            return Reply(response.status_code, response.headers, bytes(body))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unreachable(str(error) or type(error).__name__) from None


async def wait_to_retry(reply: Reply, retries_so_far: int) -> bool:
    """Wait for as long as a busy or failing endpoint asks. False, at once, if it is not to be tried again."""
    may_pass = reply.status in _BUSY_STATUSES or reply.status >= 500
    if not may_pass or retries_so_far >= len(_BACKOFF_SECONDS):
        return False
    asked = seconds_to_wait(reply.headers)
    if asked is not None and asked > _LONGEST_WAIT_SECONDS:
        return False
    await asyncio.sleep(_BACKOFF_SECONDS[retries_so_far] if asked is None else asked)
    return True


def seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    """What `Retry-After` says, as a number or a date, or the more exact `Retry-After-Ms`. None if neither is sound."""
    milliseconds = headers.get("retry-after-ms", "")
    if _is_number(milliseconds):
        return float(milliseconds) / 1000
    value = headers.get("retry-after", "")
    if _is_number(value):
        return float(value)
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - times.now() / times.SECOND)
    except ValueError:
        return None


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()
