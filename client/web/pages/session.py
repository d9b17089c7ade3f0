"""A session's page, and the plain text and the images of its messages."""

import base64
from typing import Any, NamedTuple, get_args

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from ....protocol.errors import Invalid, NotFound, TooLarge
from ....protocol.results.records import Verdict
from ....protocol.results.sessions import Description, Line
from ... import steps
from ...blocking import Session
from ...display.text import harmless
from ...display.turns import Turn, turns
from ..exchange import client_of, parse_number, query_number, query_text
from . import charts
from .frame import page
from .renderer import with_query

_PAGE = 80
# A page that is open grows with its session, up to this many messages.
_GROWN_PAGE = 400
# Of a long context, so many messages are shown from the start and from the end.
_CONTEXT_HEAD = 20
_CONTEXT_TAIL = 80


class _Showing(NamedTuple):
    """A choice of the menu "Show", with its filters for `session.read`."""

    label: str
    filters: dict[str, Any]


# By the query's `only`.
_SHOWINGS = {
    None: _Showing("All messages", {}),
    "talk": _Showing("No tools", {"tools": False}),
    "user": _Showing("Only the user", {"role": "user"}),
    "assistant": _Showing("Only the assistant", {"role": "assistant", "tools": False}),
}


def _session_page(request: Request) -> Response:
    client = client_of(request)
    name = request.path_params["session"]
    session_id = client.session_resolve(name)["id"]
    if name != session_id:
        return RedirectResponse(with_query(f"/sessions/{session_id}", request.url.query), 303)
    session = client.session(session_id)
    description = session.describe()
    shows_context = query_text(request, "view") == "context"
    only = query_text(request, "only")
    if only not in _SHOWINGS:
        raise Invalid(f"only: expected one of {', '.join(filter(None, _SHOWINGS))}")
    return page(
        request,
        "session.html",
        current=session_id,
        described=description,
        entry=description["session"] | {"relation": description["relation"]},
        excerpt=_excerpt(request, session, description["seq"], _SHOWINGS[only].filters),
        only=only,
        showings=_SHOWINGS,
        around=query_number(request, "around"),
        is_latest=not any(query_text(request, place) for place in ("around", "after", "before")),
        context=_context(request, session) if shows_context else None,
        panel=None if shows_context else _panel(session, description),
    )


class _Excerpt(NamedTuple):
    """The messages of a session that one page shows."""

    messages: list[Line]
    has_earlier: bool
    has_later: bool


def _excerpt(request: Request, session: Session, last_seq: int, filters: dict[str, Any]) -> _Excerpt:
    """Read the messages that the query asks for, and unless it filters them, those among them that a rewind took back.

    It finds its place by `seq`, so it costs the same anywhere in a log.
    """
    around = query_number(request, "around")
    if around is not None:
        around = min(max(around, 1), last_seq)
    messages = _live_messages(request, session, around, filters)

    earlier: list[Line] = []
    later: list[Line] = []
    if messages:
        earlier = _read(session, last=1, before=messages[0]["seq"], **filters)
        later = _read(session, after=messages[-1]["seq"], limit=1, **filters)
    elif _read(session, last=1, **filters):
        return _Excerpt([], has_earlier=False, has_later=True)
    if filters:
        return _Excerpt(messages, has_earlier=bool(earlier), has_later=bool(later))

    after = messages[0]["seq"] if earlier else 0
    through = later[0]["seq"] if later else None
    lines = session.call("session.log", after=after, through=through, only="messages")["lines"]
    abandoned = [line for line in lines if "abandoned" in line]
    centre = around or last_seq
    abandoned.sort(key=lambda line: abs(line["seq"] - centre))
    messages += abandoned[:_PAGE]
    messages.sort(key=lambda message: message["seq"])
    return _Excerpt(messages, has_earlier=bool(earlier), has_later=bool(later))


def _live_messages(request: Request, session: Session, around: int | None, filters: dict[str, Any]) -> list[Line]:
    after = query_number(request, "after")
    # An open page sends this when it redraws, so that it keeps its first message.
    since = query_number(request, "since")
    if around is not None:
        return steps.run(steps.around(session.name, around, _PAGE // 2, branch=False, **filters), session.client.call)
    if after is not None:
        return _read(session, after=after, limit=_PAGE, **filters)
    if since is not None:
        messages = _read(session, after=since, limit=_GROWN_PAGE, **filters)
        if messages:
            return messages
    return _read(session, last=_PAGE, before=query_number(request, "before"), **filters)


def _read(session: Session, **params: Any) -> list[Line]:
    return session.call("session.read", **params)["messages"]


def _context(request: Request, session: Session) -> dict[str, Any]:
    """Build the values of the column "What the model would see now"."""
    budget = query_number(request, "budget")
    question = query_text(request, "question")
    form = {"budget": budget, "question": question}
    try:
        context = session.context(budget=budget, query=question)
    except TooLarge as error:
        return form | {"problem": str(error)}

    messages = context["messages"]
    head = messages
    tail = []
    is_long = len(messages) > _CONTEXT_HEAD + _CONTEXT_TAIL
    if is_long and not query_text(request, "whole"):
        head = messages[:_CONTEXT_HEAD]
        tail = messages[-_CONTEXT_TAIL:]
    return form | {
        "problem": None,
        "tokens": context["tokens"],
        "count": len(messages),
        "head": head,
        "left_out": len(messages) - len(head) - len(tail),
        "tail": tail,
    }


def _panel(session: Session, description: Description) -> dict[str, Any]:
    """Build the values of the panel of details beside the conversation."""
    client = session.client
    timeline = session.timeline()
    return {
        "timeline": timeline,
        "footprint": session.footprint(limit=200),
        "verdicts": get_args(Verdict),
        "chart": charts.context_chart(description, timeline),
        "children": client.session_list(parent=session.name, detail=True, limit=100),
        "delegations": session.delegations(limit=20),
        "records": client.record_list(session.name, limit=20),
        "checkpoints": session.checkpoints(limit=10)["checkpoints"],
        "assemblies": client.assembly_list(session.name, limit=10),
    }


def _requested_turn(request: Request) -> Turn:
    name = request.path_params["session"]
    seq = parse_number("seq", request.path_params["seq"])
    messages = client_of(request).session_log(name, after=max(0, seq - 1), through=seq, only="messages")["lines"]
    if not messages:
        raise NotFound(f"there is no message at seq {seq}")
    return next(turns(messages))


def _message_text(request: Request) -> Response:
    turn = _requested_turn(request)
    parts = ["[image]" if part.kind == "picture" else part.value for part in turn.parts]
    calls = [f"{use.call['name']} {name}:\n{value}" for use in turn.calls for name, value in use.arguments]
    return PlainTextResponse(harmless("\n\n".join([*parts, *calls])))


def _message_image(request: Request) -> Response:
    index = parse_number("part", request.path_params["part"])
    parts = _requested_turn(request).parts
    no_image = NotFound("there is no such image")
    if index >= len(parts) or parts[index].kind != "picture":
        raise no_image
    media_type, _, data = parts[index].value.removeprefix("data:").partition(";base64,")
    try:
        # Its padding may be missing, and more does no harm.
        image = base64.b64decode(data + "==")
    except ValueError:
        raise no_image from None
    return Response(image, media_type=media_type)


ROUTES = [
    Route("/sessions/{session}", _session_page),
    Route("/sessions/{session}/{seq}", _message_text),
    Route("/sessions/{session}/{seq}/{part}", _message_image),
]
