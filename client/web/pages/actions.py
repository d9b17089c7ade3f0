"""What the pages' forms do. A script is answered with JSON, and a plain form with a redirect."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from ....protocol.errors import Conflict, Invalid, NotFound, TooLarge
from ....protocol.limits import MIB
from ...blocking import Client
from ..exchange import body_of, client_of, wants_json
from .frame import FILTER_COOKIE
from .renderer import with_query

_CLIENT = "dashboard"

# Decoding takes a hundred times the room of a percent sign.
_FORM_BYTES = 4 * MIB
_FORM_FIELDS = 1000


class _Form(dict[str, Any]):
    """A form's fields, without the blank ones. Asking for one that is missing refuses the request."""

    def __missing__(self, name: str) -> str:
        raise Invalid(f"{name}: it is blank")


class _Outcome(NamedTuple):
    """What an action did, which is also the JSON that page.js gets."""

    notice: str
    # Where to go, if not back.
    place: str | None = None


_Action = Callable[[Client, _Form], _Outcome]


def _append_message(client: Client, session: str, form: _Form) -> str:
    """Append the form's message, and return the session's id."""
    message = {"role": form.get("role", "user"), "content": form["content"]}
    return client.session_append(session, [message], client=_CLIENT)["id"]


def _start(client: Client, form: _Form) -> _Outcome:
    key = form.get("key", "").strip() or f"web-{secrets.token_hex(4)}"
    with suppress(NotFound):
        owner = client.session_get(key)["id"]
        raise Conflict(f'key: {owner} has "{key[:80]}" already; choose another')
    session_id = _append_message(client, key, form)
    return _Outcome("Started.", f"/sessions/{session_id}")


def _append(client: Client, form: _Form) -> _Outcome:
    # An append by itself would start a session that does not exist.
    session_id = client.session_get(form["session"])["id"]
    _append_message(client, session_id, form)
    return _Outcome("")


def _compact(client: Client, form: _Form) -> _Outcome:
    result = client.session_compact(form["session"])
    if not result["compacted"]:
        return _Outcome("Nothing to compact: all of it is recent, or summarized already.")
    before = result["tokens_before"]
    after = result["tokens_after"]
    notice = f"Compacted from {before:,} to {after:,} tokens. The log keeps everything."
    if client.session_describe(form["session"])["followed"]:
        notice += " The agent's own context is not changed."
    return _Outcome(notice)


def _fork(client: Client, form: _Form) -> _Outcome:
    fork_id = client.session_fork(form["session"])["id"]
    return _Outcome("Forked.", f"/sessions/{fork_id}")


def _method_action(method: str, notice: str, *fields: str, **fixed: Any) -> _Action:
    """Make an action that calls one method, with these fields of the form and the `fixed` parameters."""

    def act(client: Client, form: _Form) -> _Outcome:
        client.call(method, **{name: form[name] for name in fields}, **fixed)
        return _Outcome(notice)

    return act


_ACTIONS: dict[str, _Action] = {
    "start": _start,
    "append": _append,
    "compact": _compact,
    "fork": _fork,
    "title": _method_action("session.title", "Renamed.", "session", "title"),
    "archive": _method_action("session.archive", "Archived.", "session"),
    "restore": _method_action("session.restore", "Restored.", "session"),
    "pin": _method_action("session.pin", "Pinned: its timer will not archive it.", "session"),
    "unpin": _method_action("session.pin", "Unpinned.", "session", pinned=False),
    "review": _method_action("flag.review", "Reviewed.", "id", "verdict"),
    "task": _method_action("task.update", "Moved.", "id", "status"),
    "thread": _method_action("thread.set", "Saved.", "name", "status"),
    "feedback": _method_action("assembly.feedback", "Noted.", "id", "verdict"),
    "remember": _method_action("memory.remember", "Remembered.", "scope", "content"),
    "forget": _method_action("memory.forget", "Forgotten.", "id"),
    # It only sets a cookie, in `_run_action`.
    "filter": lambda _client, _form: _Outcome(""),
}


def _parse_form(body: bytes) -> _Form:
    if len(body) > _FORM_BYTES or body.count(b"&") >= _FORM_FIELDS:
        raise TooLarge(f"a form may hold {_FORM_BYTES // MIB} MiB, in {_FORM_FIELDS:,} fields")
    fields = parse_qsl(body.decode(errors="replace"))
    # A form sends each line break as two characters.
    form = _Form((name, value.replace("\r\n", "\n")) for name, value in fields if value.strip())
    # The `action` macro percent-encodes its values, and marks their names so.
    for name, value in fields:
        if name.startswith("%"):
            form[name.removeprefix("%")] = unquote(value)
    return form


def _referring_page(request: Request) -> str:
    """Return the page that the form was on, as a path that cannot lead to another host."""
    try:
        referrer = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return "/"
    return with_query("/" + referrer.path.lstrip("/\\"), referrer.query)


async def _run_action(request: Request) -> Response:
    name = request.path_params["action"]
    if name not in _ACTIONS:
        raise NotFound(f'there is no action "{name[:40]}"')
    async with body_of(request) as body:
        form = _parse_form(body)
    outcome = await run_in_threadpool(_ACTIONS[name], client_of(request), form)
    if wants_json(request):
        response = JSONResponse(outcome._asdict())
    else:
        response = RedirectResponse(outcome.place or _referring_page(request), 303)
    if name == "filter":
        filters = urlencode({field: form.get(field, "")[:100] for field in ("status", "agent")})
        response.set_cookie(FILTER_COOKIE, filters, httponly=True, samesite="lax")
    return response


ROUTES = [Route("/do/{action}", _run_action, methods=["POST"])]
