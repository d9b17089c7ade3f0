"""What the pages' forms do. With script the answer is JSON; without, it is a way back to the page."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from ....protocol.errors import Conflict, Invalid, NotFound
from ...blocking import Client
from ..exchange import body_of, client_of
from .frame import FILTER_COOKIE

_CLIENT = "dashboard"


class _Form(dict[str, Any]):
    def __missing__(self, name: str) -> str:
        raise Invalid(f"{name}: it is blank")


class _Done(NamedTuple):
    notice: str
    # Where to go, if not back.
    place: str | None = None


def _append(client: Client, session: str, form: _Form) -> str:
    message = {"role": form.get("role", "user"), "content": form["content"]}
    return client.session_append(session, [message], client=_CLIENT)["id"]


def _start(client: Client, form: _Form) -> _Done:
    key = form.get("key", "").strip() or f"web-{secrets.token_hex(4)}"
    with suppress(NotFound):
        raise Conflict(f'key: {client.session_get(key)["id"]} has "{key[:80]}" already; choose another')
    return _Done("Started.", f"/sessions/{_append(client, key, form)}")


def _add(client: Client, form: _Form) -> _Done:
    _append(client, client.session_get(form["session"])["id"], form)
    return _Done("")


def _compact(client: Client, form: _Form) -> _Done:
    done = client.session_compact(form["session"])
    if not done["compacted"]:
        return _Done("Nothing to compact: all of it is recent, or summarized already.")
    notice = f"Compacted from {done['tokens_before']:,} to {done['tokens_after']:,} tokens. The log keeps everything."
    is_followed = client.session_describe(form["session"])["followed"]
    return _Done(notice + " The agent's own context is not changed." * is_followed)


def _fork(client: Client, form: _Form) -> _Done:
    return _Done("Forked.", f"/sessions/{client.session_fork(form['session'])['id']}")


def _calling(method: str, notice: str, *fields: str, **fixed: Any) -> Callable[[Client, _Form], _Done]:
    def act(client: Client, form: _Form) -> _Done:
        client.call(method, **{name: form[name] for name in fields}, **fixed)
        return _Done(notice)

    return act


_ACTIONS: dict[str, Callable[[Client, _Form], _Done]] = {
    "start": _start,
    "append": _add,
    "compact": _compact,
    "fork": _fork,
    "title": _calling("session.title", "Renamed.", "session", "title"),
    "archive": _calling("session.archive", "Archived.", "session"),
    "restore": _calling("session.restore", "Restored.", "session"),
    "pin": _calling("session.pin", "Pinned: its timer will not archive it.", "session"),
    "unpin": _calling("session.pin", "Unpinned.", "session", pinned=False),
    "review": _calling("flag.review", "Reviewed.", "id", "verdict"),
    "task": _calling("task.update", "Moved.", "id", "status"),
    "thread": _calling("thread.set", "Saved.", "name", "status"),
    "feedback": _calling("assembly.feedback", "Noted.", "id", "verdict"),
    "remember": _calling("memory.remember", "Remembered.", "scope", "content"),
    "forget": _calling("memory.forget", "Forgotten.", "id"),
    "filter": lambda _client, _form: _Done(""),
}


def wants_json(request: Request) -> bool:
    return "application/json" in request.headers.get("accept", "")


def _way_back(request: Request) -> str:
    with suppress(ValueError):
        before = urlsplit(request.headers.get("referer", ""))
        return "/" + before.path.lstrip("/\\") + f"?{before.query}" * bool(before.query)
    return "/"


async def _act(request: Request) -> Response:
    if (name := request.path_params["action"]) not in _ACTIONS:
        raise NotFound(f'there is no action "{name[:40]}"')
    fields = parse_qsl((await body_of(request)).decode(errors="replace"))
    # A form sends each line break as two characters.
    form = _Form((field, value.replace("\r\n", "\n")) for field, value in fields if value.strip())
    form |= {field[1:]: unquote(value) for field, value in fields if field.startswith("%")}
    done = await run_in_threadpool(_ACTIONS[name], client_of(request), form)
    response = (
        JSONResponse(done._asdict()) if wants_json(request) else RedirectResponse(done.place or _way_back(request), 303)
    )
    if name == "filter":
        chosen = urlencode({field: form.get(field, "")[:100] for field in ("status", "agent")})
        response.set_cookie(FILTER_COOKIE, chosen, httponly=True, samesite="lax")
    return response


ROUTES = [Route("/do/{action}", _act, methods=["POST"])]
