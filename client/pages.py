"""Going through what the daemon gives a page at a time."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from .transport.connection import Connection

_ENTRIES = 1000


def items(daemon: Connection, method: str, field: str, limit: int = 0, **filters: Any) -> Iterator[Any]:
    """Of a method that has a cursor. All of them if `limit` is 0."""
    cursor, given = None, 0
    while not limit or given < limit:
        page = daemon.call(method, limit=min(limit - given, _ENTRIES) if limit else _ENTRIES, cursor=cursor, **filters)
        yield from page[field]
        given += len(page[field])
        if not (cursor := page["cursor"]):
            return


def entries(daemon: Connection, limit: int = 0, **filters: Any) -> Iterator[Any]:
    return items(daemon, "session.list", "sessions", limit, **filters)


def log_lines(daemon: Connection, session: str, after: int = 0, **bounds: Any) -> Iterator[Any]:
    page: Any = {"more": True, "after": after}
    while page["more"]:
        page = daemon.call("session.log", session=session, after=page["after"], **bounds)
        yield from page["lines"]


def messages(daemon: Connection, session: str, last: int | None = None) -> Iterator[Any]:
    if last is not None:
        yield from daemon.call("session.read", session=session, last=last)["messages"]
        return
    page: Any = {"more": True, "messages": [{"seq": 0}]}
    while page["more"]:
        page = daemon.call("session.read", session=session, after=page["messages"][-1]["seq"], limit=_ENTRIES)
        yield from page["messages"]


def live_lines(daemon: Connection, session: str, after: int) -> Iterator[Any]:
    """Every line after that `seq`, once and in order, as it comes. It ends by raising `Disconnected`."""
    # Subscribe first and then read what was missed. The seq weeds out what comes both ways.
    early: list[Any] = []
    daemon.on_notification = lambda _method, params: early.append(params)
    daemon.call("events.subscribe", session=session)
    announced = (event["line"] for event in chain(early, daemon.notifications()))
    for line in chain(log_lines(daemon, session, after), announced):
        if line["seq"] > after:
            after = line["seq"]
            yield line
