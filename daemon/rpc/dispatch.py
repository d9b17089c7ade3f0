"""JSON-RPC 2.0: from a line to a method's handler, and from its result or error to a line."""

import asyncio
import logging
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ...protocol import jsontext
from ...protocol.errors import BadRequest, NotJson, SessiondError, TooLarge, Unavailable, UnknownMethod, suggestion
from ...protocol.json_size import check_request_values
from ...protocol.json_slices import rough_size
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import ERROR_CHARACTERS, NAME_CHARACTERS, NESTING, PAGE_BYTES
from ...protocol.methods.compaction import Compact
from ...protocol.methods.declaration import Params
from ...protocol.methods.registry import METHODS
from ...protocol.settings import DECLARED
from ...state.log.validation import parse
from ...storage.log.store import StoreUnreachable
from ..runtime.threads import in_thread_if
from .handler import Caller, Handler, Serialized, handlers_of
from .request_counts import RequestCounts

logger = logging.getLogger(__name__)
_LARGEST_BATCH = 1000
# JSON of more than this is parsed or serialized in a thread.
_LARGE_BYTES = 1 << 17
_NEVER_HELD = ("daemon.status", "daemon.version", "daemon.ping", "daemon.metrics", "daemon.stop")


class Dispatcher:
    """The table of handlers, which turns a request into its reply. It runs a handler exactly once for each request."""

    def __init__(
        self, home: Path, features: list[object], check_store: Callable[[], None], counts: RequestCounts
    ) -> None:
        """`check_store` raises if the store is no longer the daemon's, and so no reply may be trusted."""
        self._check_store = check_store
        self._home = home
        self._counts = counts
        self._released: asyncio.Event | None = None
        self._handlers: dict[type[Params[Any]], Handler[Any, Any]] = {}
        for feature in features:
            self._handlers.update(handlers_of(feature))
        unhandled = [name for name, method in METHODS.items() if method.params not in self._handlers]
        assert not unhandled, f"no handler for {unhandled}; is its class among those in daemon/app.py?"

    @contextmanager
    def holding_requests(self) -> Generator[None]:
        """Have requests wait during the block, but for those about the daemon itself."""
        self._released = released = asyncio.Event()
        try:
            yield
        finally:
            self._released = None
            released.set()

    async def answer(self, line: bytes, caller: Caller) -> bytes | None:
        """The reply to a line, or None where JSON-RPC wants none."""
        request: Any = None
        try:
            if len(line) > _LARGE_BYTES:
                request = await asyncio.to_thread(_parse, line)
                await asyncio.to_thread(_check_size, request, line)
            else:
                request = _parse(line)
                _check_size(request, line)
        except jsontext.NotFinite as error:
            return jsontext.dumps(_error_reply(error.document, error))
        except (NotJson, BadRequest, TooLarge) as error:
            return jsontext.dumps(_error_reply(request, error))
        if is_array(request):
            return await self._answer_batch(request, caller)
        reply = await self._reply(request, caller)
        return None if reply is None else await _serialized(reply)

    async def _answer_batch(self, requests: list[Any], caller: Caller) -> bytes | None:
        replies: list[bytes] = []
        size = 0
        for request in requests:
            if size > PAGE_BYTES:
                full = TooLarge("the batch's reply is full, so this was not carried out; send it again")
                reply = _error_reply(request, full)
            else:
                reply = await self._reply(request, caller)
            if reply:
                replies.append(await _serialized(reply))
                size += len(replies[-1])
            # Requests that need no I/O would otherwise never give way.
            await asyncio.sleep(0)
        return await in_thread_if(size > _LARGE_BYTES, partial(_as_array, replies)) if replies else None

    async def _reply(self, request: Any, caller: Caller) -> Object | None:
        if malformed := _fault_in(request):
            return _error_reply(request, malformed)
        wants_reply = "id" in request
        # A name that is no method's is not counted under itself, or a client could make any number of counters.
        counted_as = request["method"] if request["method"] in METHODS else "unknown"
        started = time.perf_counter()
        try:
            result = await self._call(request["method"], request.get("params"), caller)
        except Exception as error:
            refusal = self._as_refusal(request["method"], error)
            self._counts.note_refusal(counted_as, refusal.kind)
            if wants_reply:
                return _error_reply(request, refusal)
            logger.warning("%s was sent with no id, and refused: %s", request["method"][:80], refusal)
            return None
        finally:
            self._counts.note_request(counted_as, time.perf_counter() - started)
        return {"jsonrpc": "2.0", "id": request["id"], "result": result} if wants_reply else None

    async def _call(self, name: str, given: Any, caller: Caller) -> Any:
        if name not in METHODS:
            raise UnknownMethod(f'method: there is no "{name[:80]}"{suggestion(name[:80], list(METHODS))}')
        if given is not None and not is_object(given):
            raise BadRequest("params: must be an object, with the parameters by name")
        # Many clients send null for what they leave out.
        fields: Object = {field: value for field, value in (given or {}).items() if value is not None}
        if self._released and name not in _NEVER_HELD:
            await self._released.wait()
        declared = METHODS[name].params
        if declared is Compact:
            _gather_settings(fields)
        try:
            return await self._handlers[declared](parse(fields, declared), caller)
        finally:
            self._check_store()

    def _as_refusal(self, method: str, error: Exception) -> SessiondError:
        if isinstance(error, SessiondError):
            return error
        if isinstance(error, OSError):
            logger.error("%s failed: %s", method, error)
            names_its_place = isinstance(error, StoreUnreachable)
            return Unavailable(str(error) if names_its_place else f"the store at {self._home} failed: {error}")
        logger.error("%s failed", method, exc_info=error)
        return Unavailable(f"sessiond has a fault, which is in its log: {error!r}")


def refusal_of_unread(error: SessiondError) -> bytes:
    """The reply to a request that was not read, and so has no id."""
    return jsontext.dumps(_error_reply(None, error))


def _parse(line: bytes) -> Any:
    check_request_values(line)
    return jsontext.loads(line)


async def _serialized(reply: Object) -> bytes:
    if isinstance(result := reply.get("result"), Serialized):
        return b'{"jsonrpc":"2.0","id":%b,"result":%b}' % (jsontext.dumps_at_once(reply["id"]), result.data)
    if rough_size(reply, _LARGE_BYTES) <= _LARGE_BYTES:
        return jsontext.dumps_at_once(reply)
    return await asyncio.to_thread(jsontext.dumps, reply)


def _as_array(replies: list[bytes]) -> bytes:
    """Unlike `+` and `%`, a join lets other threads run while it copies."""
    return b"".join([b"[", b",".join(replies), b"]"])


def _check_size(request: Any, line: bytes) -> None:
    may_nest_too_deep = len(line) > _LARGE_BYTES or line.count(b"{") + line.count(b"[") > NESTING
    if may_nest_too_deep:
        jsontext.check_nesting(request)
    if is_array(request) and not 0 < len(request) <= _LARGEST_BATCH:
        message = f"a batch holds 1 to {_LARGEST_BATCH} requests"
        raise TooLarge(message) if request else BadRequest(message)


def _fault_in(request: Any) -> BadRequest | None:
    """What keeps a value from being a JSON-RPC request."""
    if not is_object(request) or not isinstance(request.get("method"), str):
        return BadRequest('method: a request is an object such as {"id": 1, "method": "session.list"}')
    if request.get("jsonrpc", "2.0") != "2.0":
        return BadRequest('jsonrpc: must be "2.0"')
    if not _is_id(request.get("id")):
        return BadRequest(f"id: must be a number, or a string of at most {NAME_CHARACTERS:,} characters")
    return None


def _is_id(value: Any) -> bool:
    return len(value) <= NAME_CHARACTERS if isinstance(value, str) else not isinstance(value, dict | list)


def _shortened(message: str) -> str:
    """An error's message, less the middle of a long one. Its end says what to do."""
    half = ERROR_CHARACTERS // 2
    return message if len(message) <= ERROR_CHARACTERS else f"{message[: half - 1]}…{message[-half:]}"


def _gather_settings(fields: Object) -> None:
    """Move the settings that were given as parameters of their own into the parameter `settings`."""
    settings = fields.setdefault("settings", {})
    if is_object(settings):
        settings.update({name: fields.pop(name) for name in DECLARED if name in fields})


def _error_reply(request: Any, error: SessiondError) -> Object:
    request_id = request.get("id") if is_object(request) else None
    return {
        "jsonrpc": "2.0",
        "id": request_id if _is_id(request_id) else None,
        "error": {"code": error.code, "message": _shortened(str(error)), "data": {"kind": error.kind}},
    }
