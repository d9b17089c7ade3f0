"""JSON-RPC 2.0: from a line to a method's handler, and from its result or error to a line."""

import asyncio
import logging
from typing import Any

from ...protocol import jsontext
from ...protocol.errors import BadRequest, NotJson, SessiondError, TooLarge, Unavailable, UnknownMethod, suggestion
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import MIB, NESTING, PAGE_BYTES
from ...protocol.methods.compaction import Compact
from ...protocol.methods.registry import METHODS
from ...protocol.settings import DECLARED
from ...state.log.validation import parse
from ...storage.index.cache import CacheLost
from ..methods import HANDLERS
from .handler import Call

log = logging.getLogger(__name__)
_LARGEST_BATCH = 1000


async def answer(call: Call, line: bytes | SessiondError) -> bytes | None:
    """None where JSON-RPC wants no reply."""
    if isinstance(line, SessiondError):
        return refusal(line)
    request: Any = None
    try:
        request = await asyncio.to_thread(jsontext.loads, line) if len(line) > MIB else jsontext.loads(line)
        if line.count(b"{") + line.count(b"[") > NESTING:
            jsontext.check_nesting(request)
        if is_array(request) and not 0 < len(request) <= _LARGEST_BATCH:
            raise (TooLarge if request else BadRequest)(f"a batch holds 1 to {_LARGEST_BATCH} requests")
    except jsontext.NotFinite as error:
        return jsontext.dumps(_refusal(error.document, error))
    except (NotJson, BadRequest, TooLarge) as error:
        return jsontext.dumps(_refusal(request, error))
    if is_array(request):
        return await _answer_batch(call, request)
    reply = await _reply(call, request)
    return None if reply is None else jsontext.dumps(reply)


async def _answer_batch(call: Call, requests: list[Any]) -> bytes | None:
    replies: list[bytes] = []
    size = 0
    for request in requests:
        if size > PAGE_BYTES:
            reply = _refusal(request, TooLarge("the batch's reply is full, so this was not carried out; send it again"))
        else:
            reply = await _reply(call, request)
        if reply:
            replies.append(jsontext.dumps(reply))
            size += len(replies[-1])
    return b"[%s]" % b",".join(replies) if replies else None


def refusal(error: SessiondError) -> bytes:
    """Of a request that was not read."""
    return jsontext.dumps(_refusal(None, error))


def _refusal(request: Any, error: SessiondError) -> Object:
    identity = request.get("id") if is_object(request) else None
    return {
        "jsonrpc": "2.0",
        "id": identity if isinstance(identity, str | int | float) else None,
        "error": {"code": error.code, "message": str(error), "data": {"kind": error.kind}},
    }


async def _reply(call: Call, request: Any) -> Object | None:
    if not is_object(request) or not isinstance(request.get("method"), str):
        return _refusal(
            request, BadRequest('method: a request is an object such as {"id": 1, "method": "session.list"}')
        )
    if request.get("jsonrpc", "2.0") != "2.0":
        return _refusal(request, BadRequest('jsonrpc: must be "2.0"'))
    if isinstance(request.get("id"), dict | list):
        return _refusal(request, BadRequest("id: must be a string or a number"))
    try:
        reply: Object = {"jsonrpc": "2.0", "id": request.get("id"), "result": await _result(call, request)}
    except SessiondError as error:
        reply = _refusal(request, error)
    except OSError as error:
        log.error("%s failed: %s", request["method"], error)
        reply = _refusal(request, Unavailable(f"the store at {call.services.locations.home} failed: {error}"))
    except Exception as error:
        log.exception("%s failed", request["method"])
        reply = _refusal(request, Unavailable(f"sessiond has a fault, which is in its log: {error!r}"))
    if "id" not in request and "error" in reply:
        log.warning("%s was sent with no id, and refused: %s", request["method"][:80], reply["error"]["message"])
    return reply if "id" in request else None


async def _result(call: Call, request: Object) -> Any:
    name, given = request["method"], request.get("params")
    if name not in METHODS:
        raise UnknownMethod(f'method: there is no "{name[:80]}"{suggestion(name[:80], list(METHODS))}')
    if given is not None and not is_object(given):
        raise BadRequest("params: must be an object, with the parameters by name")
    # Many clients send null for what they leave out.
    fields: Object = {field: value for field, value in (given or {}).items() if value is not None}
    declared = METHODS[name].params
    if declared is Compact and is_object(fields.setdefault("settings", {})):
        fields["settings"] |= {setting: fields.pop(setting) for setting in DECLARED if setting in fields}
    params = parse(fields, declared)
    try:
        return await HANDLERS[declared](call, params)
    except CacheLost as error:
        # It is raised only before a request writes. The next try waits for the catalog to be rebuilt.
        log.warning("%s", error)
        return await HANDLERS[declared](call, params)
