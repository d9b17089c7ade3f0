"""A session's page."""

import base64
from contextlib import suppress
from typing import Any, NamedTuple, get_args

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from ....protocol.errors import NotFound, TooLarge
from ....protocol.results.records import Verdict
from ....protocol.results.sessions import Description, Line
from ... import steps
from ...blocking import Session
from ...display.text import harmless
from ..exchange import client_of, given, number, whole_number
from . import charts
from .frame import page
from .turns import Turn, turns

_PAGE = 80
# A page that is open grows with its session, up to this many messages.
_GROWN_PAGE = 400
_CONTEXT_HEAD, _CONTEXT_TAIL = 20, 80
_IN_PANEL = 20


class _Stretch(NamedTuple):
    messages: list[Line]
    has_earlier: bool
    has_later: bool


def _stretch(request: Request, session: Session, last_seq: int) -> _Stretch:
    """It finds its place by `seq`, so it costs the same anywhere in a log. What a rewind took back is in it too."""

    def read(**where: int | None) -> list[Line]:
        return session.call("session.read", **where)["messages"]

    around, after, since = (number(request, name) for name in ("around", "after", "since"))
    if around is not None:
        around = min(max(around, 1), last_seq)
        messages = steps.run(steps.around(session.name, around, _PAGE // 2), session.client.call)
    elif after is not None:
        messages = read(after=after, limit=_PAGE)
    elif since is None or not (messages := read(after=since, limit=_GROWN_PAGE)):
        messages = read(last=_PAGE, before=number(request, "before"))
    if not messages and read(last=1):
        return _Stretch([], False, True)
    earlier = messages and read(last=1, before=messages[0]["seq"])
    later = messages and read(after=messages[-1]["seq"], limit=1)
    span = {"after": messages[0]["seq"] if earlier else 0, "through": later[0]["seq"] if later else None}
    taken_back = [line for line in session.call("session.log", **span, only="messages")["lines"] if "abandoned" in line]
    messages += sorted(taken_back, key=lambda line: abs(line["seq"] - (around or last_seq)))[:_PAGE]
    return _Stretch(sorted(messages, key=lambda message: message["seq"]), bool(earlier), bool(later))


def _context(request: Request, session: Session) -> dict[str, Any]:
    budget, question, is_whole = number(request, "budget"), given(request, "question"), given(request, "whole")
    asked = {"budget": budget, "question": question}
    try:
        built = session.context(budget=budget, query=question)
    except TooLarge as error:
        return asked | {"problem": str(error)}
    messages = built["messages"]
    left_out = 0 if is_whole else max(0, len(messages) - _CONTEXT_HEAD - _CONTEXT_TAIL)
    cut = _CONTEXT_HEAD if left_out else len(messages)
    parts = {"head": messages[:cut], "left_out": left_out, "tail": messages[cut + left_out :]}
    return asked | parts | {"problem": None, "tokens": built["tokens"], "count": len(messages)}


def _panel(session: Session, described: Description) -> dict[str, Any]:
    client, timeline = session.client, session.timeline()
    return {
        "timeline": timeline,
        "verdicts": get_args(Verdict),
        "chart": charts.context_chart(described, timeline),
        "children": client.session_list(parent=session.name, detail=True, limit=5 * _IN_PANEL),
        "delegations": session.delegations(limit=_IN_PANEL),
        "records": client.record_list(session.name, limit=_IN_PANEL),
        "checkpoints": session.checkpoints(limit=_IN_PANEL // 2)["checkpoints"],
        "assemblies": client.assembly_list(session.name, limit=_IN_PANEL // 2),
    }


def _session(request: Request) -> Response:
    client, name = client_of(request), request.path_params["session"]
    if (session_id := client.session_resolve(name)["id"]) != name:
        return RedirectResponse(f"/sessions/{session_id}" + f"?{request.url.query}" * bool(request.url.query), 303)
    session = client.session(session_id)
    described, is_beside = session.describe(), given(request, "view") == "context"
    return page(
        request,
        "session.html",
        current=session_id,
        described=described,
        entry=described["session"] | {"relation": described["relation"]},
        stretch=_stretch(request, session, described["seq"]),
        around=number(request, "around"),
        is_latest=not any(given(request, name) for name in ("around", "after", "before")),
        context=_context(request, session) if is_beside else None,
        panel=None if is_beside else _panel(session, described),
    )


def _stored(request: Request) -> Turn:
    name, seq = request.path_params["session"], whole_number("seq", request.path_params["seq"])
    for message in client_of(request).session_log(name, max(0, seq - 1), seq, "messages")["lines"]:
        return next(turns([message]))
    raise NotFound(f"there is no message at seq {seq}")


def _text(request: Request) -> Response:
    turn = _stored(request)
    parts = ["[image]" if part.kind == "picture" else part.value for part in turn.parts]
    calls = [f"{use.call['name']} {name}:\n{value}" for use in turn.calls for name, value in use.arguments]
    return PlainTextResponse(harmless("\n\n".join([*parts, *calls])))


def _picture(request: Request) -> Response:
    place = whole_number("part", request.path_params["part"])
    for part in _stored(request).parts[place : place + 1]:
        kind, _, data = part.value.removeprefix("data:").partition(";base64,")
        if part.kind == "picture":
            with suppress(ValueError):
                return Response(base64.b64decode(data + "=="), media_type=kind)
    raise NotFound("there is no such image")


ROUTES = [
    Route("/sessions/{session}", _session),
    Route("/sessions/{session}/{seq}", _text),
    Route("/sessions/{session}/{seq}/{part}", _picture),
]
