"""The page of usage and cost."""

from datetime import datetime, timedelta
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ....protocol.results.usage import Grouping
from ...display import usage as display
from ..exchange import client_of, query_text
from .frame import page

_MOST_ROWS = 400
_RECENT_DAYS = (7, 30, 365)
_FILTERS = ("since", "before", "agent", "host", "session", "project", "branch", "file", "commit")


def _usage(request: Request) -> Response:
    by: Any = query_text(request, "by") or "day"
    filters: dict[str, Any] = {name: query_text(request, name) for name in _FILTERS}
    report = client_of(request).usage_report(by, **filters, limit=_MOST_ROWS)
    rows = list(zip(report["rows"], display.bar_shares(report), strict=True))
    today = datetime.now().astimezone().date()
    return page(
        request,
        "usage.html",
        report=report,
        rows=rows[::-1] if by == "day" else rows,
        by=by,
        groupings=get_args(Grouping),
        filters=filters,
        periods={f"{days} days": (today - timedelta(days - 1)).isoformat() for days in _RECENT_DAYS},
        display=display,
    )


ROUTES = [Route("/usage", _usage)]
