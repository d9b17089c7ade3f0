"""The pages that look across sessions."""

import time
from collections.abc import Iterator
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ....protocol.results.records import TaskStatus
from ....protocol.results.search import Hit, Hits
from ..exchange import client_of, given, number
from .frame import only_frame, page

_PAGE = 50
_ROLES = ("user", "assistant", "tool", "system", "record")


def _overview(request: Request) -> Response:
    client = client_of(request)
    stats = client.store_stats(utc_offset=time.localtime().tm_gmtoff // 60)
    return page(request, "overview.html", stats=stats, daemon=client.daemon_status())


def _sessions(request: Request) -> Response:
    chosen: dict[str, Any] = {name: given(request, name) for name in ("status", "agent", "since", "before", "parent")}
    listed = client_of(request).session_list(**chosen, cursor=given(request, "cursor"), limit=2 * _PAGE, detail=True)
    return page(request, "sessions.html", listed=listed, chosen=chosen)


def _pieces(hit: Hit) -> Iterator[tuple[str, bool]]:
    """Of its snippet, and whether each is a match."""
    done = 0
    for start, end in hit["matches"]:
        yield hit["snippet"][done:start], False
        yield hit["snippet"][max(done, start) : end], True
        done = max(done, end)
    yield hit["snippet"][done:], False


def _search(request: Request) -> Response:
    query, limit = given(request, "q") or "", min(number(request, "limit") or _PAGE, 20 * _PAGE)
    chosen: dict[str, Any] = {name: given(request, name) for name in ("role", "agent", "session")}
    found = client_of(request).search(query, limit, **chosen) if query else Hits(hits=[], partial=False)
    more = 2 * limit if len(found["hits"]) == limit < 20 * _PAGE else None
    return page(
        request, "search.html", query=query, found=found, chosen=chosen, roles=_ROLES, pieces=_pieces, more=more
    )


def _flags(request: Request) -> Response:
    client = client_of(request)
    waiting = client.flag_list(limit=_PAGE, cursor=given(request, "cursor"))
    reviewed = client.record_list(kind="flag", status="reviewed", limit=_PAGE // 5)["records"]
    return page(request, "flags.html", waiting=waiting, reviewed=reviewed)


def _tasks(request: Request) -> Response:
    columns = {
        status: client_of(request).record_list(kind="task", status=status, limit=_PAGE, cursor=given(request, status))
        for status in get_args(TaskStatus)
    }
    return page(request, "tasks.html", columns=columns)


def _threads(request: Request) -> Response:
    client, name = client_of(request), request.query_params.get("name")
    records = client.record_list(thread=name, limit=_PAGE, cursor=given(request, "cursor")) if name else None
    threads = client.thread_list()["threads"]
    return page(request, "threads.html", threads=threads, name=name, records=records)


def _memory(request: Request) -> Response:
    client, scope, words = client_of(request), request.query_params.get("scope") or None, given(request, "words")
    if scope and words:
        found = {"items": client.memory_recall(scope, words, any_word=True, limit=_PAGE)["items"], "cursor": None}
    else:
        found = client.memory_list(scope, limit=_PAGE, cursor=given(request, "cursor"))
    return page(request, "memory.html", found=found, scope=scope, words=words)


def _new(request: Request) -> Response:
    return page(request, "new.html")


ROUTES = [
    Route("/", _overview),
    Route("/frame", only_frame),
    Route("/sessions", _sessions),
    Route("/new", _new),
    Route("/search", _search),
    Route("/flags", _flags),
    Route("/tasks", _tasks),
    Route("/threads", _threads),
    Route("/memory", _memory),
]
