"""Work that takes several calls, written once for the commands and both clients.

It is written as generators that do no I/O. One yields each request, as `method, params`, and is sent the result.
`run`, `run_async`, `iterate` and `fetch_all` make the calls:

    messages = run(read("billing", last=5), daemon.call)
    for entry in iterate(entries(), daemon.call): ...

The commands import this module, so it imports nothing heavy.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ..protocol.errors import Invalid, NotFound, SessiondError
from .display.text import record_as_message

if TYPE_CHECKING:
    from ..protocol.results.sessions import Line, Lines, ListedEntry, Messages

T = TypeVar("T")
Request: TypeAlias = tuple[str, dict[str, Any]]
# Yields requests, and returns a T.
Steps: TypeAlias = Generator[Request, Any, T]
# Yields requests, and between them each page of Ts as a list.
Pages: TypeAlias = Generator[Request | list[T], Any, None]

PAGE_SIZE = 1000


def run(steps: Steps[T], call: Callable[..., Any]) -> T:
    """Make the calls that `steps` asks for, and return its result. A call's error is raised inside `steps`."""
    try:
        method, params = next(steps)
        while True:
            try:
                result = call(method, **params)
            except SessiondError as error:
                method, params = steps.throw(error)
            else:
                method, params = steps.send(result)
    except StopIteration as done:
        return done.value


async def run_async(steps: Steps[T], call: Callable[..., Awaitable[Any]]) -> T:
    """Do as `run` does, with calls that are awaited."""
    try:
        method, params = next(steps)
        while True:
            try:
                result = await call(method, **params)
            except SessiondError as error:
                method, params = steps.throw(error)
            else:
                method, params = steps.send(result)
    except StopIteration as done:
        return done.value


def iterate(pages: Pages[T], call: Callable[..., Any]) -> Iterator[T]:
    """Yield the items of `pages`. Each page is fetched only when the one before it is used up."""
    result = None
    while step := _advance(pages, result):
        if isinstance(step, list):
            result = None
            yield from step
        else:
            method, params = step
            result = call(method, **params)


def fetch_all(pages: Pages[T], call: Callable[..., Any]) -> list[T]:
    """Return the items of all `pages`."""
    return list(iterate(pages, call))


def collected(pages: Pages[T]) -> Steps[list[T]]:
    """Return the items of all `pages`, for `run_async`."""
    return _collect(pages, into=[])


def _collect(pages: Pages[T], into: list[T]) -> Steps[list[T]]:
    """Add the items of all `pages` to a list, and return it."""
    result = None
    while step := _advance(pages, result):
        if isinstance(step, list):
            result = None
            into += step
        else:
            result = yield step
    return into


def _advance(pages: Pages[T], result: Any) -> Request | list[T] | None:
    """Send `pages` the last result, and return its next request or non-empty page. None means that it has ended."""
    try:
        step = pages.send(result)
        while not step:
            step = next(pages)
    except StopIteration:
        return None
    return step


def items(method: str, field: str, limit: int = 0, **filters: Any) -> Pages[Any]:
    """Page through a method that has a cursor, and its items in `field`. A `limit` of 0 means all."""
    cursor = None
    count = 0
    while not limit or count < limit:
        size = min(limit - count, PAGE_SIZE) if limit else PAGE_SIZE
        page = yield method, {"limit": size, "cursor": cursor, **filters}
        yield page[field]
        count += len(page[field])
        cursor = page["cursor"]
        if not cursor:
            return


def entries(limit: int = 0, **filters: Any) -> Pages[ListedEntry]:
    """Page through the sessions, latest first. A `limit` of 0 means all."""
    return items("session.list", "sessions", limit, **filters)


def log_lines(session: str, after: int = 0, through: int | None = None, only: str | None = None) -> Pages[Line]:
    """Page through a session's log."""
    while True:
        page: Lines = yield "session.log", {"session": session, "after": after, "through": through, "only": only}
        yield page["lines"]
        if not page["more"]:
            return
        after = page["after"]


def messages(session: str, last: int | None = None, **filters: Any) -> Pages[Line]:
    """Page through a session's messages, or its `last` ones, oldest first. The filters are `session.read`'s."""
    if last is None:
        return _messages_after(session, after=0, limit=None, page_size=PAGE_SIZE, **filters)
    return _last_messages(session, last, **filters)


def _messages_after(
    session: str, after: int | None, limit: int | None, page_size: int | None = None, **filters: Any
) -> Pages[Line]:
    """Page forward. Give at most one of `limit` and `page_size`; the daemon also limits a page by its bytes."""
    while True:
        page: Messages = yield (
            "session.read",
            {"session": session, "after": after, "limit": page_size or limit, **filters},
        )
        yield page["messages"]
        if limit is not None:
            limit -= len(page["messages"])
        if not page["more"] or limit == 0:
            return
        after = page["messages"][-1]["seq"]


def _last_messages(session: str, last: int, **filters: Any) -> Pages[Line]:
    """Page backward until there are `last` messages, and then yield them as one page."""
    page: Messages = yield "session.read", {"session": session, "last": last, **filters}
    found = page["messages"]
    while page["more"]:
        earlier = {"last": last - len(found), "before": found[0]["seq"]}
        page = yield "session.read", {"session": session, **earlier, **filters}
        found = page["messages"] + found
    yield found


def read(
    session: str, last: int | None = None, after: int | None = None, limit: int | None = None
) -> Steps[list[Line]]:
    """Read messages, however many pages it takes. A session that has not begun has none."""
    if last is None:
        pages = _messages_after(session, after, limit)
    elif after is None and limit is None:
        pages = _last_messages(session, last)
    else:
        raise Invalid("last: give either this, or after and limit")
    found: list[Line] = []
    try:
        yield from _collect(pages, into=found)
    except NotFound:
        was_deleted_midway = bool(found)
        if was_deleted_midway:
            raise
    return found


def around(session: str, seq: int, each_side: int | None, branch: bool = True, **filters: Any) -> Steps[list[Line]]:
    """Read the message at `seq` and its neighbours, in order. A record at `seq` is included, as a message.

    With `branch`, a message that a rewind took back is read too, among those of its own branch.
    """
    place = {"around": seq, "limit": each_side, "branch": branch}
    page: Messages = yield "session.read", {"session": session, **place, **filters}
    events: Lines = yield "session.log", {"session": session, "after": seq - 1, "through": seq, "only": "events"}
    records: list[Line] = []
    for line in events["lines"]:
        if line["type"] == "record":
            record = yield "record.get", {"id": line["id"]}
            message = record_as_message(line)
            if record["status"]:
                message["name"] += f", {record['status']}"
            records.append(message)
    return sorted(page["messages"] + records, key=lambda message: message["seq"])
