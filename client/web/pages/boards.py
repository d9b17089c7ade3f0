"""The pages that look across sessions."""

from collections.abc import Iterator
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ....protocol.results.records import TaskStatus
from ....protocol.results.search import Hit, Hits
from ....protocol.zones import local_zone_name
from ...display.hits import by_session, fallback_note, match_label
from ..exchange import client_of, query_number, query_text
from .frame import frame_only, page

_PAGE = 50
_SESSIONS_IN_A_PAGE = 100
_MAX_HITS = 1000
_REVIEWED_FLAGS = 10
_WORK_FILTERS = ("project", "branch", "file", "commit")
_MODES = ("best", "words", "meaning")
_ROLES = ("user", "assistant", "tool", "system", "record")


def _filters(request: Request, *names: str) -> dict[str, Any]:
    return {name: query_text(request, name) for name in names}


def _overview(request: Request) -> Response:
    client = client_of(request)
    stats = client.store_stats(time_zone=local_zone_name())
    return page(request, "overview.html", stats=stats, daemon=client.daemon_status())


def _sessions(request: Request) -> Response:
    filters = _filters(request, "key", "status", "agent", "since", "before", "on", "parent", *_WORK_FILTERS)
    cursor = query_text(request, "cursor")
    listed = client_of(request).session_list(**filters, cursor=cursor, limit=_SESSIONS_IN_A_PAGE, detail=True)
    return page(request, "sessions.html", listed=listed, filters=filters)


def _snippet_pieces(hit: Hit) -> Iterator[tuple[str, bool]]:
    """Yield the pieces of a hit's snippet, each with whether it is a match. Matches may overlap."""
    snippet = hit["snippet"]
    position = 0
    for start, end in hit["matches"]:
        yield snippet[position:start], False
        yield snippet[max(position, start) : end], True
        position = max(position, end)
    yield snippet[position:], False


def _search(request: Request) -> Response:
    query = query_text(request, "q") or ""
    limit = min(query_number(request, "limit") or _PAGE, _MAX_HITS)
    filters = _filters(request, "role", "agent", "session", *_WORK_FILTERS)
    filters["mode"] = query_text(request, "mode") or "best"
    found = client_of(request).search(query, limit, **filters) if query else Hits(hits=[], partial=False)
    can_show_more = len(found["hits"]) == limit and limit < _MAX_HITS
    next_limit = 2 * limit if can_show_more else None
    return page(
        request,
        "search.html",
        query=query,
        found=found,
        groups=by_session(found["hits"]),
        note=fallback_note(found["hits"]) if filters["mode"] == "best" else "",
        match_label=match_label,
        filters=filters,
        modes=_MODES,
        roles=_ROLES,
        snippet_pieces=_snippet_pieces,
        next_limit=next_limit,
    )


def _flags(request: Request) -> Response:
    client = client_of(request)
    waiting = client.flag_list(limit=_PAGE, cursor=query_text(request, "cursor"))
    reviewed = client.record_list(kind="flag", status="reviewed", limit=_REVIEWED_FLAGS)["records"]
    return page(request, "flags.html", waiting=waiting, reviewed=reviewed)


def _tasks(request: Request) -> Response:
    client = client_of(request)
    # Each column has a cursor of its own, under its status in the query.
    columns = {
        status: client.record_list(kind="task", status=status, limit=_PAGE, cursor=query_text(request, status))
        for status in get_args(TaskStatus)
    }
    return page(request, "tasks.html", columns=columns)


def _threads(request: Request) -> Response:
    client = client_of(request)
    name = request.query_params.get("name")
    records = client.record_list(thread=name, limit=_PAGE, cursor=query_text(request, "cursor")) if name else None
    threads = client.thread_list()["threads"]
    return page(request, "threads.html", threads=threads, name=name, records=records)


def _memory(request: Request) -> Response:
    client = client_of(request)
    scope = request.query_params.get("scope") or None
    words = query_text(request, "words")
    if scope and words:
        recalled = client.memory_recall(scope, words, any_word=True, limit=_PAGE)
        found = {"items": recalled["items"], "cursor": None}
    else:
        found = client.memory_list(scope, limit=_PAGE, cursor=query_text(request, "cursor"))
    return page(request, "memory.html", found=found, scope=scope, words=words)


def _new(request: Request) -> Response:
    return page(request, "new.html")


ROUTES = [
    Route("/", _overview),
    Route("/frame", frame_only),
    Route("/sessions", _sessions),
    Route("/new", _new),
    Route("/search", _search),
    Route("/flags", _flags),
    Route("/tasks", _tasks),
    Route("/threads", _threads),
    Route("/memory", _memory),
]
